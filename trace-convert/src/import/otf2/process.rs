//! One process of an archive as it is written: its names and its communicators.

use rustc_hash::FxHashMap;
use trace_core::{Category, LocalNs, NameId, meta};

use super::Archive;
use crate::otf2::{UNDEFINED, group};
use crate::sink::{ProcessSink, plain_name};

pub struct Communicator {
    pub id: u32,
    /// Its peers' world ranks, if events give those and not their places here.
    global: Option<Vec<u32>>,
    /// How many collectives it has had.
    pub collectives: u64,
    /// How many of them no member leaves before all have come.
    meetings: u64,
}

impl Communicator {
    pub fn peer(&self, rank: u32) -> u32 {
        let place = |peers: &Vec<u32>| {
            peers.iter().position(|&peer| peer == rank).map_or(UNDEFINED, |place| place as u32)
        };
        self.global.as_ref().map_or(rank, place)
    }
}

/// A region may have several definitions, and must have one id for its leaves to find their enters. So a name is
/// known by its text, its category, its file and its line.
type Out<'a> = ProcessSink<'a, (String, Category, String, u32)>;

pub struct Process<'a> {
    pub archive: &'a Archive,
    pub about: meta::Process,
    pub out: Out<'a>,
    /// A few of its barriers and the like: the archive's communicator, which one on it, its start and its end.
    pub meetings: Vec<((u32, u64), [LocalNs; 2])>,
    /// Its nonblocking receives that have begun, less those that have ended.
    pub open_receives: i64,
    /// Its samples, and the spans that it knows only as callers.
    pub samples: u64,
    pub callers: u64,
    strings: FxHashMap<u32, NameId>,
    /// By a metric's instance and its member's name.
    counters: FxHashMap<(u32, u32), NameId>,
    communicators: FxHashMap<u32, Communicator>,
}

impl<'a> Process<'a> {
    pub fn new(archive: &'a Archive, about: meta::Process, out: Out<'a>) -> Self {
        let (meetings, strings, counters, communicators) = Default::default();
        Self {
            archive,
            about,
            out,
            meetings,
            open_receives: 0,
            samples: 0,
            callers: 0,
            strings,
            counters,
            communicators,
        }
    }

    pub fn meet(&mut self, communicator: u32, times: [LocalNs; 2]) {
        let known = self.communicator(communicator);
        known.meetings += 1;
        let number = known.meetings;
        self.meetings.extend(number.is_power_of_two().then_some(((communicator, number), times)));
    }

    pub fn name(&mut self, name: meta::Name) -> NameId {
        self.out.name((name.text.clone(), name.category, name.file.clone(), name.line), || name)
    }

    pub fn word(&mut self, text: &str) -> NameId {
        self.name(plain_name(text, Category::User))
    }

    pub fn string(&mut self, id: u32) -> NameId {
        let name =
            self.strings.get(&id).copied().unwrap_or_else(|| self.word(self.archive.definitions.string(id)));
        self.strings.insert(id, name);
        name
    }

    /// The name of a metric's member, with the metric's scope if it has one.
    pub fn counter(&mut self, metric: u32, member: u32) -> NameId {
        let Some(scope) = self.archive.scopes.get(&metric) else { return self.string(member) };
        self.counters.get(&(metric, member)).copied().unwrap_or_else(|| {
            let name = self.word(&format!("{} ({scope})", self.archive.definitions.string(member)));
            self.counters.insert((metric, member), name);
            name
        })
    }

    /// The communicator with this id in the archive. One that is not defined is taken for the world.
    pub fn communicator(&mut self, id: u32) -> &mut Communicator {
        let (archive, rank, next) = (self.archive, self.about.rank, self.communicators.len() as u32 + 1);
        self.communicators.entry(id).or_insert_with(|| {
            let (definitions, comm) = (&archive.definitions, archive.definitions.comms.get(&id));
            let groups = comm.map_or([None; 2], |comm| comm.groups.map(|id| definitions.groups.get(&id)));
            let [mut members, mut remote_members] = groups.map(|found| match found {
                None => Vec::new(),
                Some(found) if found.kind == group::COMM_SELF => vec![rank],
                Some(found) => {
                    let world =
                        definitions.worlds.get(&found.paradigm).filter(|_| found.kind == group::COMM_GROUP);
                    let location = |&member: &u64| {
                        world.map_or(Some(member), |world| world.get(member as usize).copied())
                    };
                    Vec::from_iter(found.members.iter().map(|member| {
                        location(member).and_then(|at| archive.rank_of(at)).unwrap_or(UNDEFINED)
                    }))
                }
            });
            if members.is_empty() {
                members = (0..self.about.world_size).collect();
            } else if remote_members.contains(&rank) {
                std::mem::swap(&mut members, &mut remote_members);
            }
            let name = comm.map_or("", |comm| definitions.string(comm.name)).into();
            let definition =
                meta::Communicator { id: next, parent: 0, key: id.into(), name, members, remote_members };
            self.out.define(&definition);
            let global =
                groups[0].is_some_and(|found| found.has_global_ranks).then(|| definition.peers().to_vec());
            Communicator { id: next, global, collectives: 0, meetings: 0 }
        })
    }
}
