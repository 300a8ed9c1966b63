//! Which processes, threads and streams a file's `pid`s and `tid`s stand for.
//!
//! Usually each `pid` is a process. But PyTorch and rocprof write one process, and use further `pid`s for its devices
//! and for their own notes.

use std::collections::BTreeSet;

use trace_core::model::meaning::{Paradigm, classify};
use trace_core::{Category, TrackKind, meta};

use super::fields::TIMES_IN_RANGE;
use super::locations::{Described, Id, Locations, Site, Usage};
use super::metadata::{Description, Header};
use crate::import::spans::{Layout, Location, ProcessLayout, TIME_BIAS, Texts};

/// The system id of a track whose `tid` is a text. It sorts after those that are numbers.
const SYSTEM_ID_OF_TEXT_TID: u64 = 1 << 62;

/// PyTorch's older versions cut both a span's start and its length to whole microseconds.
const PYTORCH_ROUNDING_NS: i64 = 1000;
/// A floating-point number of microseconds since 1970 has steps of this size.
const FLOAT_ROUNDING_NS: i64 = 250;

/// `first_time` is that of any early event.
pub fn of(locations: &Locations, header: &Header, texts: &Texts, first_rank: u32, first_time: i64) -> Layout {
    let survey = Survey::of(locations, header);
    let processes = (0..)
        .zip(&survey.processes)
        .map(|(index, pid)| survey.process(pid, first_rank.saturating_add(index), first_time));
    Layout {
        processes: processes.collect(),
        locations: locations.sites.iter().map(|site| survey.location(site)).collect(),
        base_ns: header.base_ns,
        device_runtime: if survey.is_rocprof { Paradigm::Hip } else { device_runtime(locations, texts) },
        rounding_ns: if survey.has_host_threads { PYTORCH_ROUNDING_NS } else { FLOAT_ROUNDING_NS },
        more_details: Default::default(),
    }
}

/// The runtime of the file's kernels and copies, if its calls show only one. Kineto's categories say `cuda` for ROCm
/// too, so only the calls' names tell the two apart.
fn device_runtime(locations: &Locations, texts: &Texts) -> Paradigm {
    let mut runtimes = BTreeSet::new();
    for &call in &locations.device_calls {
        runtimes.insert(classify(texts.get(call), Category::DeviceApi).paradigm);
    }
    runtimes.remove(&Paradigm::OtherDevice);
    match runtimes.first() {
        Some(&runtime) if runtimes.len() == 1 && !locations.has_other_runtime => runtime,
        _ => Paradigm::OtherDevice,
    }
}

/// What all locations together say about the file.
struct Survey<'a> {
    locations: &'a Locations,
    header: &'a Header,
    no_description: Description,
    /// The `pid`s that are processes, sorted.
    processes: Vec<&'a Id>,
    /// The one process that owns all locations, in a file of PyTorch or rocprof.
    only_process: Option<&'a Id>,
    /// Whether some thread runs PyTorch's operators or calls a device's API.
    has_host_threads: bool,
    is_rocprof: bool,
}

impl<'a> Survey<'a> {
    fn of(locations: &'a Locations, header: &'a Header) -> Self {
        let mut survey = Self {
            locations,
            header,
            no_description: Description::default(),
            processes: Vec::new(),
            only_process: None,
            has_host_threads: false,
            is_rocprof: false,
        };
        let mut hosts = pids_where(locations, |site| site.usage == Usage::Operators);
        if hosts.is_empty() {
            hosts = pids_where(locations, |site| site.usage == Usage::DeviceCalls);
        }
        let rocprof_hosts = pids_where(locations, |site| is_rocprof_api_title(survey.title(&site.pid)));
        survey.has_host_threads = !hosts.is_empty();
        survey.is_rocprof = !rocprof_hosts.is_empty();
        if survey.is_rocprof {
            survey.only_process = rocprof_hosts.first().copied();
        } else if hosts.len() == 1 {
            survey.only_process = hosts.first().copied();
        }
        survey.processes = match survey.only_process {
            Some(pid) => vec![pid],
            None => all_pids(locations),
        };
        survey
    }

    fn description(&self, pid: &Id, tid: Option<&Id>) -> &Description {
        let described = Described { pid: pid.clone(), tid: tid.cloned() };
        self.locations.descriptions.get(&described).unwrap_or(&self.no_description)
    }

    /// The name that the file gives a `pid`, or nothing.
    fn title(&self, pid: &Id) -> &str {
        self.description(pid, None).name.as_deref().unwrap_or_default()
    }

    fn process(&self, pid: &Id, default_rank: u32, first_time: i64) -> ProcessLayout {
        let description = self.description(pid, None);
        let rank_of_file = if self.processes.len() == 1 { self.header.rank } else { None };
        let command = match (&description.name, pid) {
            (Some(name), _) | (None, Id::Text(name)) => vec![name.clone()],
            (None, Id::Number(_)) => Vec::new(),
        };
        let mut about = meta::Process {
            rank: description.rank.or(rank_of_file).unwrap_or(default_rank),
            world_size: self.header.world_size,
            pid: description.pid.or(pid.as_u32()).unwrap_or(0),
            started: TIME_BIAS as u64,
            host: description.host.as_ref().unwrap_or(&self.header.host).clone(),
            clock: "Chrome JSON".into(),
            command,
            ..Default::default()
        };
        // The ranks of a distributed job have their hosts' dates for times. Where no host is named, each may have its own.
        let date = first_time.checked_add(self.header.base_ns).filter(|date| TIMES_IN_RANGE.contains(date));
        if self.header.world_size > 1
            && let Some(date @ 1..) = date
        {
            about.clock =
                if about.host.is_empty() { String::new() } else { format!("date on {}", about.host) };
            about.started += date as u64;
            about.started_unix_ns = date as u64;
        }
        ProcessLayout { about, communicators: Vec::new(), has_ended_cleanly: !description.is_unfinished }
    }

    fn location(&self, site: &Site) -> Location {
        let description = self.description(&site.pid, Some(&site.tid));
        let (kind, category) = self.kind_and_category(site, description);
        let device = if kind == TrackKind::Device { self.device(site, description) } else { None };
        Location {
            process: self.processes.binary_search(&&site.pid).unwrap_or(0),
            name: self.track_name(site, description, kind),
            kind,
            device: device.unwrap_or(0),
            system_id: match site.tid {
                Id::Number(tid) => tid as u64,
                Id::Text(_) => SYSTEM_ID_OF_TEXT_TID,
            },
            category,
        }
    }

    /// The kind of a location's track, and the category of its spans that have none.
    fn kind_and_category(&self, site: &Site, description: &Description) -> (TrackKind, Category) {
        if matches!(site.usage, Usage::Shared | Usage::Instants | Usage::Gloo) {
            return (TrackKind::Async, Category::User);
        }
        if self.is_rocprof && self.title(&site.pid) == "COPY" {
            return (TrackKind::Device, Category::Copy);
        }
        if self.is_rocprof && self.gpu_in_title(&site.pid).is_some() {
            return (TrackKind::Device, Category::Kernel);
        }
        // Other tools have a category `kernel` too, and no host threads.
        let is_kineto_stream = site.usage == Usage::Stream && self.has_host_threads;
        if description.device.is_some() || is_kineto_stream {
            return (TrackKind::Device, Category::User);
        }
        (TrackKind::Thread, Category::User)
    }

    /// The number in a title such as `GPU0`.
    fn gpu_in_title(&self, pid: &Id) -> Option<u32> {
        self.title(pid).strip_prefix("GPU")?.parse().ok()
    }

    fn device(&self, site: &Site, description: &Description) -> Option<u32> {
        // PyTorch gives a stream its device's number for a `pid`.
        let is_pid_a_device =
            !self.is_rocprof && self.only_process.is_some_and(|process| *process != site.pid);
        let device_of_pid = if is_pid_a_device { site.pid.as_u32() } else { None };
        description.device.or(self.gpu_in_title(&site.pid)).or(device_of_pid)
    }

    fn track_name(&self, site: &Site, description: &Description, kind: TrackKind) -> String {
        if site.usage == Usage::Instants {
            let thread = description.name.clone().unwrap_or_else(|| format!("thread {}", site.tid));
            return format!("instants of {}", thread.trim_end());
        }
        if site.usage == Usage::Gloo {
            return format!("gloo {}", site.tid);
        }
        if site.usage != Usage::Shared
            && let Some(name) = &description.name
        {
            return name.clone();
        }
        match &site.tid {
            Id::Number(tid) if self.is_rocprof => format!("{} {tid}", self.title(&site.pid)),
            Id::Number(tid) if kind == TrackKind::Device => format!("stream {tid}"),
            Id::Number(tid) if kind == TrackKind::Thread => format!("thread {tid}"),
            Id::Text(tid) if tid.is_empty() => "thread".into(),
            tid => tid.to_string(),
        }
    }
}

/// Whether this is `CPU HIP API` or `CPU HSA API`, as rocprof calls a process's calls.
fn is_rocprof_api_title(title: &str) -> bool {
    title.starts_with("CPU H") && title.ends_with(" API")
}

fn pids_where(locations: &Locations, is_wanted: impl Fn(&Site) -> bool) -> BTreeSet<&Id> {
    locations.sites.iter().filter(|site| is_wanted(site)).map(|site| &site.pid).collect()
}

/// Every `pid` that has events, and the processes of our own export, which count also where they have none.
fn all_pids(locations: &Locations) -> Vec<&Id> {
    let mut pids = pids_where(locations, |_| true);
    for (described, description) in &locations.descriptions {
        if described.tid.is_none() && description.is_our_process() {
            pids.insert(&described.pid);
        }
    }
    pids.into_iter().collect()
}
