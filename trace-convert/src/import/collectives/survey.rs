//! One more pass over a file's sorted spans, for those that have to do with collectives.

use std::io;

use rustc_hash::FxHashMap;
use trace_core::model::meaning::{Collective, Paradigm, device_kernel, group_collective};
use trace_core::{Category, NameId, TrackKind};

use super::arguments::{Arguments, COMMUNICATOR_KEY, MESSAGE_BYTES_KEY, ProcessGroup, parse_ranks};
use crate::import::naming::GLOO_PREFIX;
use crate::import::spans::{Item, Layout, Location, RegionClass, Sorted, Texts, kind};

/// What a name says that a span is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Other,
    NcclKernel,
    Gloo,
    /// PyTorch's annotation around a call of NCCL, such as `nccl:all_reduce`.
    NcclAnnotation,
    /// NCCL's own range around one of its calls, such as `ncclAllReduce`.
    NcclCall,
    /// PyTorch's operator that starts a collective in any library, such as `c10d::allreduce_`.
    Operator,
}

impl Kind {
    fn of(text: &str) -> Self {
        if device_kernel(Paradigm::Cuda, text).paradigm == Paradigm::Nccl {
            Self::NcclKernel
        } else if text.starts_with(GLOO_PREFIX) {
            Self::Gloo
        } else if text.starts_with("nccl:") {
            Self::NcclAnnotation
        } else if text.starts_with("nccl") {
            Self::NcclCall
        } else if text.starts_with("c10d::") {
            Self::Operator
        } else {
            Self::Other
        }
    }
}

/// A kernel of NCCL's, or an operation of gloo's.
pub struct Work {
    pub item: Item,
    pub library: Paradigm,
    pub device: u32,
    pub link: Option<u64>,
    /// PyTorch's name for the operation, which has the last word.
    pub named_operation: Option<Collective>,
    /// The operation in the span's own name. NCCL has one kernel for sends, receives and all-to-alls.
    pub operation_in_name: Option<Collective>,
    pub group: Option<ProcessGroup>,
    pub sequence: Option<u64>,
    pub sent_bytes: Option<u64>,
    pub received_bytes: Option<u64>,
}

/// A span of the host's that names an operation.
pub struct HostCall {
    pub item: Item,
    pub operation: Option<Collective>,
    pub bytes: Option<u64>,
    /// NCCL's id of the communicator.
    pub communicator: Option<u64>,
    pub is_receive: bool,
}

/// One thread's spans of each kind, by their starts.
#[derive(Default)]
pub struct ThreadCalls {
    pub annotations: Vec<HostCall>,
    pub nccl_calls: Vec<HostCall>,
    pub operators: Vec<HostCall>,
}

/// The call that launched a kernel.
#[derive(Clone, Copy)]
pub struct Launch {
    pub thread: u64,
    pub time: i64,
}

/// What one process has.
#[derive(Default)]
pub struct Survey {
    pub work: Vec<Work>,
    /// By the link of a kernel of NCCL's. `None` if the file lacks the launch.
    pub launches: FxHashMap<u64, Option<Launch>>,
    /// By the system's id.
    pub threads: FxHashMap<u64, ThreadCalls>,
    /// When each of the profiler's steps began, and its number, in order.
    pub steps: Vec<(i64, u64)>,
}

impl Survey {
    /// The survey of each process of `layout`.
    pub fn of_processes(layout: &Layout, items: &Sorted, texts: &Texts) -> io::Result<Vec<Self>> {
        let kinds: Vec<Kind> = texts.all().map(Kind::of).collect();
        let mut surveys: Vec<Self> = layout.processes.iter().map(|_| Self::default()).collect();
        // The kernels come first, since they say which launches matter.
        let mut locations: Vec<(u32, &Location)> = (0..).zip(&layout.locations).collect();
        locations.sort_by_key(|(_, location)| location.kind == TrackKind::Thread);
        for (number, location) in locations {
            let survey = &mut surveys[location.process];
            items.visit(number, |item, words| {
                if item.kind == kind::SPAN {
                    survey.add(location, item, kinds[item.name as usize], &Arguments { words, texts });
                }
            })?;
        }
        for survey in &mut surveys {
            survey.steps.sort_unstable();
            for thread in survey.threads.values_mut() {
                for calls in [&mut thread.annotations, &mut thread.nccl_calls, &mut thread.operators] {
                    calls.sort_by_key(|call| call.item.start);
                }
            }
        }
        Ok(surveys)
    }

    fn add(&mut self, location: &Location, item: &Item, kind: Kind, arguments: &Arguments) {
        let text = arguments.texts.get(NameId(item.name));
        if location.kind != TrackKind::Thread {
            if item.class == RegionClass::GLOO {
                self.add_work(Paradigm::Gloo, location, item, text, arguments);
            } else if kind == Kind::NcclKernel && location.kind == TrackKind::Device {
                self.add_work(Paradigm::Nccl, location, item, text, arguments);
            }
        } else if item.class == RegionClass::STEP && text == "ProfilerStep" {
            self.steps.extend(arguments.step().map(|step| (item.start, step)));
        } else if item.class.category() == Category::DeviceApi {
            if let Some(launch) = arguments.link().and_then(|link| self.launches.get_mut(&link)) {
                launch.get_or_insert(Launch { thread: location.system_id, time: item.start });
            }
        } else if kind != Kind::Other {
            self.add_host_call(location, item, kind, text, arguments);
        }
    }

    fn add_work(
        &mut self,
        library: Paradigm,
        location: &Location,
        item: &Item,
        text: &str,
        arguments: &Arguments,
    ) {
        let link = arguments.link();
        if let Some(link) = link {
            self.launches.insert(link, None);
        }
        let group = arguments.text("Process Group Name").map(|name| ProcessGroup {
            name: name.into(),
            ranks: arguments.text("Process Group Ranks").map(parse_ranks).unwrap_or_default(),
        });
        self.work.push(Work {
            item: *item,
            library,
            device: location.device,
            link,
            named_operation: arguments.text("Collective name").and_then(group_collective),
            // A kernel's parameters may have any word in them.
            operation_in_name: text.split(['(', '<']).next().and_then(group_collective),
            group,
            sequence: arguments.number("Seq"),
            sent_bytes: arguments.bytes_of_elements("In msg nelems").or_else(|| arguments.input_bytes()),
            received_bytes: arguments.bytes_of_elements("Out msg nelems"),
        });
    }

    fn add_host_call(
        &mut self,
        location: &Location,
        item: &Item,
        kind: Kind,
        text: &str,
        arguments: &Arguments,
    ) {
        let call = HostCall {
            item: *item,
            operation: group_collective(text),
            bytes: arguments.number(MESSAGE_BYTES_KEY).or_else(|| arguments.input_bytes()),
            communicator: arguments.number(COMMUNICATOR_KEY),
            is_receive: text == "ncclRecv",
        };
        let thread = self.threads.entry(location.system_id).or_default();
        match kind {
            Kind::NcclAnnotation => thread.annotations.push(call),
            Kind::NcclCall if call.operation.is_some() || call.bytes.is_some() => {
                thread.nccl_calls.push(call)
            }
            Kind::Operator => thread.operators.push(call),
            _ => {}
        }
    }
}
