//! What each of a location's records becomes.

use rustc_hash::FxHashMap;
use trace_core::{Category, Detail, Event, LocalNs, NameId};

use super::contexts::{self, Contexts, Step};
use super::local::{Ids, Local};
use super::process::Process;
use super::records::{Fields, Taker};
use super::timeline::{Awaited, Timeline};
use crate::otf2::{self, event, value};
use crate::sink::plain_name;

/// Regions with ids below this are found in a table, and others in a map.
const DENSE: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Region {
    name: NameId,
    is_mpi: bool,
    /// Whether it may be a blocking receive.
    receives: bool,
}

pub struct Events<'a, 'b> {
    process: &'a mut Process<'b>,
    local: Local,
    is_on_device: bool,
    timeline: Timeline,
    now: LocalNs,
    dense: Vec<Option<Region>>,
    sparse: FxHashMap<u32, Region>,
    contexts: Contexts,
    /// The MPI call that was entered last, until any region is left.
    call: Option<NameId>,
    /// When the latest blocking collective began.
    began: LocalNs,
    /// Those of the next event.
    attributes: Vec<Detail>,
    pub unshown: [u64; 256],
}

/// OTF2's requests count from 0, and ours from 1.
fn request(fields: &mut Fields) -> Option<u64> {
    fields.long().map(|id| id.wrapping_add(1).max(1))
}

impl<'a, 'b> Events<'a, 'b> {
    pub fn new(process: &'a mut Process<'b>, local: Local, timeline: Timeline, is_on_device: bool) -> Self {
        let (dense, sparse, contexts, call, attributes) = Default::default();
        Self {
            process,
            local,
            is_on_device,
            timeline,
            now: 0,
            dense,
            sparse,
            contexts,
            call,
            began: LocalNs::MAX,
            attributes,
            unshown: [0; 256],
        }
    }

    /// Returns how many enters and leaves were left out.
    pub fn finish(mut self) -> u64 {
        let last = self.contexts.unwind(&[], 0);
        self.take_steps(last);
        self.timeline.finish(self.process)
    }

    #[inline(always)]
    fn region(&mut self, own: u32) -> Region {
        self.dense.get(own as usize).copied().flatten().unwrap_or_else(|| {
            let region = self.global_region(self.local.global(Ids::Region, own));
            if (own as usize) < DENSE {
                self.dense.resize(self.dense.len().max(own as usize + 1), None);
                self.dense[own as usize] = Some(region);
            }
            region
        })
    }

    #[inline(never)]
    fn global_region(&mut self, id: u32) -> Region {
        *self.sparse.entry(id).or_insert_with(|| {
            let name = self.process.archive.definitions.region(id, self.is_on_device);
            let (is_mpi, text) = (name.category == Category::Mpi, name.text.to_ascii_lowercase());
            Region {
                name: self.process.name(name),
                is_mpi,
                receives: is_mpi && text.contains("recv") && !text.contains("_i"),
            }
        })
    }

    fn add(&mut self, detail: Detail) {
        self.timeline.add(self.process, self.now, Event::Detail(detail));
    }

    #[inline(always)]
    fn enter(&mut self, region: Region) {
        self.timeline.add(self.process, self.now, Event::Enter(region.name));
        self.call = region.is_mpi.then_some(region.name);
        if region.receives {
            self.timeline.keep_place(self.now, Awaited::Receive);
        }
        self.add_attributes();
    }

    #[inline(always)]
    fn leave(&mut self, region: Region) {
        self.add_attributes();
        if region.is_mpi {
            self.timeline.fill(Awaited::Receive, None);
            self.timeline.fill(Awaited::Collective(0), None);
        }
        self.call = None;
        self.timeline.add(self.process, self.now, Event::Leave(region.name));
    }

    #[inline(always)]
    fn add_attributes(&mut self) {
        if !self.attributes.is_empty() {
            std::mem::take(&mut self.attributes).into_iter().for_each(|detail| self.add(detail));
        }
    }

    fn take_steps(&mut self, steps: Vec<Step>) {
        for step in steps {
            let (Step::Enter(id) | Step::Leave(id) | Step::EnterCaller(id) | Step::LeaveCaller(id)) = step;
            let region = self.global_region(id);
            match step {
                Step::Enter(_) => self.enter(region),
                Step::Leave(_) => self.leave(region),
                Step::EnterCaller(_) => {
                    self.process.callers += 1;
                    self.timeline.add(self.process, self.now, Event::Enter(region.name));
                }
                Step::LeaveCaller(_) => self.timeline.add(self.process, self.now, Event::Leave(region.name)),
            }
        }
    }

    fn context(&mut self, kind: u8, mut it: Fields) -> Option<()> {
        let path =
            contexts::path_of(&self.process.archive.definitions, self.local.global(Ids::Context, it.id()?));
        let steps = match kind {
            event::CONTEXT_ENTER => self.contexts.enter(&path, it.id()?),
            event::CONTEXT_LEAVE => self.contexts.leave(*path.last()?),
            _ => self.contexts.unwind(&path, it.id()?),
        };
        self.take_steps(steps);
        if kind == event::CONTEXT_SAMPLE {
            let name = self.global_region(*path.last()?).name;
            self.process.samples += 1;
            self.add(Detail::Mark { name });
        }
        Some(())
    }

    fn string(&mut self, own: u32) -> NameId {
        self.process.string(self.local.global(Ids::String, own))
    }

    /// Values that refer to other definitions than strings are left out.
    fn read_attributes(&mut self, mut it: Fields) {
        let definitions = &self.process.archive.definitions;
        (0..it.id().unwrap_or(0)).try_for_each(|_| {
            let (id, kind) = (self.local.global(Ids::Attribute, it.id()?), it.byte()?);
            let key =
                self.process.string(definitions.attributes.get(&id).copied().unwrap_or(otf2::UNDEFINED));
            let whole = |value: i64| Some(Detail::AttributeInt { key, value });
            let attribute = match kind {
                1 => whole(it.byte()?.into()),
                2 => whole(u16::from_le_bytes(it.raw()?).into()),
                3 => whole(it.id()?.into()),
                5 => whole((it.byte()? as i8).into()),
                6 => whole(i16::from_le_bytes(it.raw()?).into()),
                7 => whole((it.id()? as i32).into()),
                9 => Some(Detail::AttributeFloat { key, value: f32::from_le_bytes(it.raw()?).into() }),
                value::UNSIGNED => Some(unsigned(key, it.long()?)),
                value::SIGNED => whole(it.long()? as i64),
                value::DOUBLE => Some(Detail::AttributeFloat { key, value: f64::from_bits(it.full()?) }),
                value::STRING => Some(Detail::AttributeText { key, value: self.string(it.id()?) }),
                _ => it.long().map(|_| None)?,
            };
            self.attributes.extend(attribute);
            Some(())
        });
    }

    /// A message's communicator, peer, tag and size.
    fn envelope(&mut self, it: &mut Fields) -> Option<(u32, u32, i64, u64)> {
        let (peer, communicator) =
            (it.id()?, self.process.communicator(self.local.global(Ids::Comm, it.id()?)));
        Some((communicator.id, communicator.peer(peer), (it.id()? as i32).into(), it.long()?))
    }

    fn collective(&mut self, kind: u8, mut it: Fields) -> Option<()> {
        let (code, communicator, root) = (it.byte()?, self.local.global(Ids::Comm, it.id()?), it.id()?);
        let (sent_bytes, received_bytes) = (it.long()?, it.long()?);
        let request = if kind == event::COLLECTIVE_END { 0 } else { request(&mut it)? };
        let began = std::mem::replace(&mut self.began, LocalNs::MAX).min(self.now);
        let operation = otf2::COLLECTIVES.get(usize::from(code));
        if request == 0
            && (operation == Some(&"Barrier") || (operation == Some(&"Allreduce") && sent_bytes > 0))
        {
            self.process.meet(communicator, [began, self.now]);
        }
        let has_root = otf2::has_root(code) && root < otf2::UNDEFINED - 2;
        let root = if has_root { self.process.communicator(communicator).peer(root).into() } else { -1 };
        let operation = self.call.filter(|_| request == 0).unwrap_or_else(|| {
            let name = operation.unwrap_or(&"Comm_create");
            let name = if request == 0 {
                format!("MPI_{name}")
            } else {
                format!("MPI_I{}", name.to_ascii_lowercase())
            };
            self.process.name(plain_name(&name, Category::Mpi))
        });
        let part = Detail::Collective {
            communicator,
            operation,
            root,
            sent_bytes,
            received_bytes,
            request,
            sequence: 0,
        };
        if !self.timeline.fill(Awaited::Collective(request), Some(part)) {
            self.add(part);
        }
        self.add(Detail::RequestCompleted { request });
        Some(())
    }

    fn metric(&mut self, mut it: Fields) -> Option<()> {
        let (definitions, id) = (&self.process.archive.definitions, self.local.global(Ids::Metric, it.id()?));
        let class = definitions.metric_instances.get(&id).map_or(id, |instance| instance.class);
        let members = definitions.metric_classes.get(&class);
        for index in 0..usize::from(it.byte()?) {
            let (kind, bits) = (it.byte()?, it.long()?);
            let member =
                members.and_then(|members| definitions.metric_members.get(&(*members.get(index)? as u32)));
            let (name, scale) = match member {
                Some(&(name, scale)) => (self.process.counter(id, name), scale),
                None => (self.process.word(&format!("(undefined metric {id}, value {index})")), 1.0),
            };
            self.add(match kind {
                value::DOUBLE => Detail::Counter { name, value: f64::from_bits(bits) * scale },
                value::SIGNED if scale != 1.0 => Detail::Counter { name, value: bits as i64 as f64 * scale },
                _ if scale == 1.0 && (kind == value::SIGNED || bits as i64 >= 0) => {
                    Detail::CounterInt { name, value: bits as i64 }
                }
                _ => Detail::Counter { name, value: bits as f64 * scale },
            });
        }
        Some(())
    }

    #[inline(never)]
    fn take_other(&mut self, kind: u8, mut it: Fields) -> Option<()> {
        let definitions = &self.process.archive.definitions;
        let detail = match kind {
            event::SEND | event::ISEND => {
                let (communicator, peer, tag, bytes) = self.envelope(&mut it)?;
                Detail::Send {
                    communicator,
                    peer,
                    tag,
                    bytes,
                    request: if kind == event::SEND { 0 } else { request(&mut it)? },
                }
            }
            event::RECV | event::IRECV => {
                let (communicator, peer, tag, bytes) = self.envelope(&mut it)?;
                let request = if kind == event::RECV { 0 } else { request(&mut it)? };
                if request == 0 {
                    self.timeline.fill(
                        Awaited::Receive,
                        Some(Detail::ReceivePosted { communicator, peer: peer.into(), tag, request }),
                    );
                }
                Detail::Receive { communicator, peer, tag, bytes, request }
            }
            event::IRECV_REQUEST => {
                Detail::ReceivePosted { communicator: 0, peer: -1, tag: -1, request: request(&mut it)? }
            }
            event::ISEND_COMPLETE => Detail::RequestCompleted { request: request(&mut it)? },
            event::CANCELLED => Detail::RequestCancelled { request: request(&mut it)? },
            event::COLLECTIVE_BEGIN | event::ICOLLECTIVE_REQUEST => {
                let request = if kind == event::COLLECTIVE_BEGIN { 0 } else { request(&mut it)? };
                self.began = self.now;
                self.timeline.keep_place(self.now, Awaited::Collective(request));
                return Some(());
            }
            event::COLLECTIVE_END | event::ICOLLECTIVE_COMPLETE => return self.collective(kind, it),
            event::METRIC => return self.metric(it),
            event::PARAMETER_STRING | event::PARAMETER_INT | event::PARAMETER_UNSIGNED => {
                let name = definitions
                    .parameters
                    .get(&self.local.global(Ids::Parameter, it.id()?))
                    .copied()
                    .unwrap_or(otf2::UNDEFINED);
                let (key, value) = (self.process.string(name), it.long()?);
                match kind {
                    event::PARAMETER_INT => Detail::AttributeInt { key, value: value as i64 },
                    event::PARAMETER_UNSIGNED => unsigned(key, value),
                    _ if definitions.string(name) == otf2::MARK => {
                        Detail::Mark { name: self.string(value as u32) }
                    }
                    _ => Detail::AttributeText { key, value: self.string(value as u32) },
                }
            }
            event::PUT | event::GET => {
                let (_, target, bytes) = (it.id()?, it.id()?, it.long()?);
                let [target_key, bytes_key] = ["target", "bytes"].map(|key| self.process.word(key));
                self.add(unsigned(target_key, target.into()));
                unsigned(bytes_key, bytes)
            }
            event::CONTEXT_ENTER | event::CONTEXT_LEAVE | event::CONTEXT_SAMPLE => {
                return self.context(kind, it);
            }
            event::FLUSH => Detail::Mark { name: self.process.word("buffer flush") },
            event::MEASUREMENT => Detail::Mark {
                name: self.process.word(if it.byte()? == 1 { "measurement on" } else { "measurement off" }),
            },
            event::PROGRAM_END => Detail::Mark { name: self.process.word("program end") },
            event::PROGRAM_BEGIN => {
                let (program, count) = (it.long()?, it.long()?);
                let text =
                    |own: u64| definitions.string(self.local.global(Ids::String, own as u32)).to_owned();
                self.process.about.command = [program].into_iter().chain(it.list(count)?).map(text).collect();
                self.process.out.define(&self.process.about);
                Detail::Mark { name: self.process.word("program begin") }
            }
            _ => {
                self.unshown[usize::from(kind)] += 1;
                self.attributes.clear();
                return Some(());
            }
        };
        self.process.open_receives += i64::from(kind == event::IRECV_REQUEST);
        self.process.open_receives -= i64::from(matches!(kind, event::IRECV | event::CANCELLED));
        self.add(detail);
        Some(())
    }
}

fn unsigned(key: NameId, value: u64) -> Detail {
    i64::try_from(value).map_or(Detail::AttributeFloat { key, value: value as f64 }, |value| {
        Detail::AttributeInt { key, value }
    })
}

impl Taker for Events<'_, '_> {
    #[inline(always)]
    fn take(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        match kind {
            event::TIME => self.now = self.local.time(fields.full()?),
            event::ENTER => {
                let region = self.region(fields.id()?);
                self.enter(region);
            }
            event::LEAVE => {
                let region = self.region(fields.id()?);
                self.leave(region);
            }
            event::ATTRIBUTES => self.read_attributes(fields),
            _ => {
                self.take_other(kind, fields)?;
                self.add_attributes();
            }
        }
        Some(())
    }

    /// Most of an archive is times, and enters and leaves of regions that are known and are no MPI calls.
    #[inline(never)]
    fn take_many(&mut self, all: &mut &[u8]) {
        let Some(track) = self.timeline.direct().filter(|_| self.attributes.is_empty()) else { return };
        let (mut rest, mut now) = (*all, self.now);
        loop {
            if let [event::TIME, after @ ..] = rest
                && let Some((tick, after)) = after.split_first_chunk()
            {
                (now, rest) = (self.local.time(u64::from_le_bytes(*tick)), after);
            }
            let [kind @ (event::ENTER | event::LEAVE), len @ 0..=2, low, high, ..] = *rest else { break };
            let id = usize::from(u16::from_le_bytes([low, high])) & ((1 << (8 * len)) - 1);
            let Some(&Some(Region { name, is_mpi: false, .. })) = self.dense.get(id) else { break };
            let event = if kind == event::ENTER { Event::Enter(name) } else { Event::Leave(name) };
            self.process.out.event(track, now, event);
            (rest, self.call) = (&rest[2 + usize::from(len)..], None);
        }
        (*all, self.now) = (rest, now);
    }
}
