//! Which processes, threads and streams a Chrome trace's `pid` and `tid` stand for.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use trace_core::{Category, TrackKind, meta};

use super::events::LATEST;
use super::known::Short;
use super::scan::Value;
use crate::spans::{BIAS, Layout, Location};

/// The keys beside the events that say something about them.
pub const HEADERS: [&[u8]; 5] =
    [b"distributedInfo", b"baseTimeNanoseconds", b"beginningOfTime", b"host_name", b"rtraceComplete"];

/// What a location's spans say that it is. The highest wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Unknown,
    /// It calls a device's API.
    Caller,
    /// It runs PyTorch's operators.
    Host,
    Stream,
    /// No thread's, such as the asynchronous events of one category.
    Shared,
    /// The instants of one thread that have arguments.
    Instants,
}

/// A `pid` or a `tid`. Numbers come first, in their order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Id(Result<i64, String>);

impl Id {
    fn of(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        // A table library writes whole numbers with a point once a column has gaps.
        Self(text.trim().strip_suffix(".0").unwrap_or(text.trim()).parse().map_err(|_| text.into()))
    }

    fn text(&self) -> String {
        self.0.clone().map_or_else(|text| text, |number| number.to_string())
    }
}

#[derive(Default)]
struct Named {
    name: Option<String>,
    /// What our own export adds: a process's rank and id and a stream's device, and a process's host and fate.
    numbers: [Option<u32>; 3],
    host: Option<String>,
    is_unfinished: bool,
}

#[derive(Default)]
pub struct Places {
    all: Vec<(Id, Id, Role)>,
    /// By the ids as they are written, and as they are meant.
    numbers: FxHashMap<Vec<u8>, u32>,
    meant: BTreeMap<(Id, Id, Role), u32>,
    /// The same for threads whose ids are short.
    threads: FxHashMap<[Short; 2], u32>,
    key: Vec<u8>,
    /// Of threads, and with no `tid` of processes.
    named: BTreeMap<(Id, Option<Id>), Named>,
    rank: Option<u32>,
    world_size: u32,
    base_ns: i64,
    host: String,
    /// Whether the file gives a time to count from that is no number, or out of range.
    pub has_bad_base: bool,
    /// Whether it is our export of a run that lacks events.
    pub is_incomplete: bool,
}

fn text(value: Value) -> String {
    String::from_utf8_lossy(&value.text()).trim().into()
}

impl Places {
    /// How many threads, streams and queues it has met.
    pub fn count(&self) -> usize {
        self.all.len().max(self.named.len())
    }

    pub fn header(&mut self, key: &[u8], value: Value) {
        match key {
            b"distributedInfo" => {
                self.rank = value.get("rank").and_then(Value::parse);
                self.world_size = value.get("world_size").and_then(Value::parse).unwrap_or(0);
            }
            _ if value.is_absent() => {}
            b"baseTimeNanoseconds" => self.set_base(
                value.parse().or_else(|| value.parse().filter(|ns: &f64| ns.is_finite()).map(|ns| ns as i64)),
            ),
            b"beginningOfTime" => self.set_base(value.nanoseconds()),
            b"rtraceComplete" => self.is_incomplete = value.bytes == b"false",
            _ => self.host = text(value),
        }
    }

    fn set_base(&mut self, ns: Option<i64>) {
        let ns = ns.filter(|ns| (-BIAS..LATEST).contains(ns));
        (self.base_ns, self.has_bad_base) = (ns.unwrap_or(0), ns.is_none());
    }

    pub fn metadata(&mut self, pid: Value, tid: Value, what: &[u8], args: Value) {
        let tid = match what {
            b"process_name" => None,
            b"thread_name" => Some(Id::of(&tid.text())),
            _ => return,
        };
        let [name, host] =
            ["name", "host"].map(|key| args.get(key).map(text).filter(|text| !text.is_empty()));
        let numbers = ["rank", "pid", "device"].map(|key| args.get(key).and_then(Value::parse));
        let is_unfinished = args.get("finished").is_some_and(|value| value.bytes == b"false");
        self.named.insert((Id::of(&pid.text()), tid), Named { name, numbers, host, is_unfinished });
    }

    fn number_of(&mut self, place: (Id, Id, Role)) -> u32 {
        *self.meant.entry(place).or_insert_with_key(|place| {
            self.all.push(place.clone());
            self.all.len() as u32 - 1
        })
    }

    fn number(&mut self, pid: &[u8], tid: &[u8], role: Role) -> u32 {
        self.key.clear();
        [pid, &[0xff, role as u8], tid].iter().for_each(|part| self.key.extend_from_slice(part));
        self.numbers.get(&self.key).copied().unwrap_or_else(|| {
            let number = self.number_of((Id::of(pid), Id::of(tid), role));
            self.numbers.insert(self.key.clone(), number);
            number
        })
    }

    #[inline]
    pub fn thread(&mut self, pid: Value, tid: Value) -> u32 {
        let key = Short::of(pid.bytes).zip(Short::of(tid.bytes)).map(<[_; 2]>::from);
        key.and_then(|key| self.threads.get(&key).copied()).unwrap_or_else(|| {
            let number = self.number(&pid.text(), &tid.text(), Role::Unknown);
            self.threads.extend(key.map(|key| (key, number)));
            number
        })
    }

    /// Takes in what a later piece of the file has shown, and returns the number here of each of its locations.
    pub fn absorb(&mut self, piece: Self) -> Vec<u32> {
        self.named.extend(piece.named);
        let take = |(pid, tid, role): (Id, Id, Role)| {
            let number = self.number_of((pid, tid, if role >= Role::Shared { role } else { Role::Unknown }));
            self.note(number, role);
            number
        };
        piece.all.into_iter().map(take).collect()
    }

    /// The location with this name that a process's threads share.
    pub fn shared(&mut self, pid: Value, name: &[u8]) -> u32 {
        self.number(&pid.text(), if name.is_empty() { b"async" } else { name }, Role::Shared)
    }

    /// The location beside a thread that has its instants with arguments.
    pub fn instants(&mut self, pid: Value, tid: Value) -> u32 {
        self.number(&pid.text(), &tid.text(), Role::Instants)
    }

    #[inline]
    pub fn note(&mut self, location: u32, role: Role) {
        let known = &mut self.all[location as usize].2;
        *known = role.max(*known);
    }

    pub fn layout(&self, first_rank: u32) -> Layout {
        let none = Named::default();
        let about =
            |pid: &Id, tid: Option<&Id>| self.named.get(&(pid.clone(), tid.cloned())).unwrap_or(&none);
        let title = |pid: &Id| about(pid, None).name.as_deref().unwrap_or_default();
        let pids_with = |wanted: &dyn Fn(&Id, Role) -> bool| {
            let mut pids = Vec::from_iter(
                self.all.iter().filter(|(pid, _, role)| wanted(pid, *role)).map(|place| &place.0),
            );
            pids.sort();
            pids.dedup();
            pids
        };
        // PyTorch and rocprof write one process, and use further pids for its devices and their own notes.
        let hosts = [Role::Host, Role::Caller].map(|wanted| pids_with(&|_, role| role == wanted));
        let hosts = hosts.into_iter().find(|pids| !pids.is_empty()).unwrap_or_default();
        let rocprof = pids_with(&|pid, _| title(pid).starts_with("CPU H") && title(pid).ends_with(" API"));
        let only = rocprof.first().or(hosts.first().filter(|_| hosts.len() == 1)).copied();
        // Our own export's processes count also where they have no events.
        let ours = self
            .named
            .iter()
            .filter(|((_, tid), named)| tid.is_none() && named.numbers[..2].iter().all(Option::is_some));
        let all =
            BTreeSet::from_iter(self.all.iter().map(|place| &place.0).chain(ours.map(|((pid, _), _)| pid)));
        let pids = only.map_or_else(|| Vec::from_iter(all), |only| vec![only]);

        let process = |(index, pid): (u32, &&Id)| {
            let Named { numbers: [rank, own_pid, _], host, .. } = about(pid, None);
            let rank =
                rank.or(self.rank.filter(|_| pids.len() == 1)).unwrap_or(first_rank.saturating_add(index));
            let command = Vec::from_iter(
                Some(title(pid).to_owned()).filter(|name| !name.is_empty()).or(pid.0.clone().err()),
            );
            let (pid, host) = (
                own_pid.or(pid.0.clone().ok().and_then(|pid| pid.try_into().ok())),
                host.as_ref().unwrap_or(&self.host),
            );
            let (world_size, started, clock) = (self.world_size, BIAS as u64, "Chrome JSON".into());
            (
                meta::Process {
                    rank,
                    world_size,
                    pid: pid.unwrap_or(0),
                    started,
                    host: host.clone(),
                    clock,
                    command,
                    ..Default::default()
                },
                Vec::new(),
            )
        };
        let location = |(pid, tid, role): &(Id, Id, Role)| {
            let (own, is_borrowed) = (about(pid, Some(tid)), only.is_some_and(|only| only != pid));
            let (gpu, is_copy) =
                (title(pid).strip_prefix("GPU").and_then(|number| number.parse().ok()), title(pid) == "COPY");
            let (kind, category) = match role {
                Role::Shared | Role::Instants => (TrackKind::Async, Category::User),
                _ if !rocprof.is_empty() && is_copy => (TrackKind::Device, Category::Copy),
                _ if !rocprof.is_empty() && gpu.is_some() => (TrackKind::Device, Category::Kernel),
                _ if own.numbers[2].is_some() => (TrackKind::Device, Category::User),
                // Others call a category `kernel` too.
                Role::Stream if !hosts.is_empty() => (TrackKind::Device, Category::User),
                _ => (TrackKind::Thread, Category::User),
            };
            let name = match (own.name.clone().filter(|_| *role != Role::Shared), &tid.0) {
                (name, _) if *role == Role::Instants => {
                    let thread = name.unwrap_or_else(|| format!("thread {}", tid.text()));
                    format!("instants of {}", thread.trim_end())
                }
                (Some(name), _) => name,
                (None, Ok(number)) if !rocprof.is_empty() => format!("{} {number}", title(pid)),
                (None, Ok(number)) if kind == TrackKind::Device => format!("stream {number}"),
                (None, Ok(number)) if kind == TrackKind::Thread => format!("thread {number}"),
                (None, _) => Some(tid.text()).filter(|name| !name.is_empty()).unwrap_or("thread".into()),
            };
            let of_pid = pid
                .0
                .clone()
                .ok()
                .and_then(|pid| pid.try_into().ok())
                .filter(|_| is_borrowed && rocprof.is_empty());
            let device = own.numbers[2].or(gpu).or(of_pid).filter(|_| kind == TrackKind::Device).unwrap_or(0);
            let system_id = tid.0.clone().map_or(1 << 62, |number| number as u64);
            Location {
                process: pids.binary_search(&pid).unwrap_or(0),
                name,
                kind,
                device,
                system_id,
                category,
            }
        };
        Layout {
            processes: (0..).zip(&pids).map(process).collect(),
            unfinished: (0..pids.len()).filter(|&index| about(pids[index], None).is_unfinished).collect(),
            locations: self.all.iter().map(location).collect(),
            base_ns: self.base_ns,
        }
    }
}
