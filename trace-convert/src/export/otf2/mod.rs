//! OTF2 archives, as version 3.0 writes them. A tick is a nanosecond.

mod chunks;
mod definitions;
mod events;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use trace_core::chunk::Visitor;
use trace_core::read::{Process, Run, Track};
use trace_core::{Detail, LocalNs, Open, TrackKind, meta};

use crate::otf2::{self, location};
use chunks::Chunks;
use definitions::{Definitions, EVENT_CHUNK, Location, LocationGroup};
use events::{Events, Shared};

/// More ranks than this are damage, and get no locations.
const MOST_RANKS: u32 = 1 << 20;

pub fn write(run: &Run, anchor: &Path) -> io::Result<()> {
    let (mut definitions, [_, folder], origin) =
        (Definitions::default(), otf2::beside(anchor), super::origin(run));
    std::fs::create_dir(&folder)?;
    let members = run
        .processes()
        .iter()
        .flat_map(|process| &process.communicators)
        .flat_map(|known| known.members.iter().chain(&known.remote_members));
    let ranks = members.copied().chain(run.processes().iter().map(|process| process.meta.rank));
    let size = ranks.filter(|&rank| rank < MOST_RANKS).max().map_or(0, |last| last + 1);
    let (name, members) = ("MPI_COMM_WORLD".into(), (0..size).collect());
    let world =
        meta::Communicator { id: 0, parent: 0, key: u64::MAX, name, members, remote_members: Vec::new() };
    // By rank: the first location of its process, or of the one of them that uses MPI.
    let mut mains = BTreeMap::new();
    for process in run.processes() {
        let first = definitions.locations.len() as u64;
        let (regions, comms, collectives) = Default::default();
        write_process(
            &mut Shared {
                process,
                definitions: &mut definitions,
                origin,
                world: &world,
                regions,
                comms,
                collectives,
            },
            &folder,
        )?;
        if first < definitions.locations.len() as u64
            && (!process.communicators.is_empty() || !mains.contains_key(&process.meta.rank))
        {
            mains.insert(process.meta.rank, first);
        }
    }
    // A rank that has no trace still needs a location, for the others' messages to name.
    for rank in 0..size {
        let next = definitions.locations.len() as u64;
        if !mains.contains_key(&rank) {
            let group = add_group(&mut definitions, &format!("{}{rank}", otf2::RANK), "", None);
            add_location(&mut definitions, &folder, ("not recorded", location::THREAD, group), |_, out| out)?;
        }
        definitions.world.push(mains.get(&rank).copied().unwrap_or(next));
    }
    if !super::is_complete(run) {
        definitions.flag(0, otf2::INCOMPLETE);
    }
    let dated = run.processes().first().filter(|process| process.meta.started_unix_ns > 0);
    let date = dated.map(|process| {
        process.meta.started_unix_ns.saturating_sub_signed(process.run_from_local(process.meta.started))
    });
    definitions.write(anchor, [origin, run.duration().max(0) as u64, date.unwrap_or(u64::MAX)])
}

fn add_group(definitions: &mut Definitions, name: &str, host: &str, creator: Option<u32>) -> u32 {
    let (name, host) =
        (definitions.string(name), definitions.string(if host.is_empty() { "unknown host" } else { host }));
    let node = definitions.hosts.of(host);
    definitions.groups.push(LocationGroup { name, node, creator });
    definitions.groups.len() as u32 - 1
}

/// Adds a location with a name, a kind and a group, whose events `write` gives.
fn add_location<D: AsMut<Definitions>>(
    owner: &mut D,
    folder: &Path,
    (name, kind, group): (&str, u8, u32),
    write: impl FnOnce(&mut D, Chunks) -> Chunks,
) -> io::Result<()> {
    let id = owner.as_mut().locations.len();
    Chunks::create(&folder.join(format!("{id}.def")), EVENT_CHUNK)?.finish()?;
    let events = write(owner, Chunks::create(&folder.join(format!("{id}.evt")), EVENT_CHUNK)?).finish()?;
    let name = owner.as_mut().string(name);
    owner.as_mut().locations.push(Location { name, kind, events, group });
    Ok(())
}

impl AsMut<Self> for Definitions {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl AsMut<Definitions> for Shared<'_> {
    fn as_mut(&mut self) -> &mut Definitions {
        self.definitions
    }
}

fn write_process(shared: &mut Shared, folder: &Path) -> io::Result<()> {
    let Process { meta: about, tracks, .. } = shared.process;
    let group = add_group(shared.definitions, &format!("{}{}", otf2::RANK, about.rank), &about.host, None);
    if !shared.process.finished {
        shared.definitions.flag(group, otf2::UNFINISHED);
    }
    let mut devices = BTreeMap::new();
    for track in tracks {
        let (name, device) = (track.meta.name.as_str(), track.meta.device);
        let is_on_device = track.meta.kind == TrackKind::Device;
        let mut accelerator = || {
            add_group(
                shared.definitions,
                &format!("Device {device} of rank {}", about.rank),
                &about.host,
                Some(group),
            )
        };
        let (kind, group) = match track.meta.kind {
            TrackKind::Thread => (location::THREAD, group),
            TrackKind::Device => (location::STREAM, *devices.entry(device).or_insert_with(&mut accelerator)),
            TrackKind::Async => (location::UNKNOWN, group),
        };
        for lane in if track.is_nested() { vec![Vec::new()] } else { lanes_of(track) } {
            add_location(shared, folder, (name, kind, group), |shared, out| {
                let mut events = Events { shared, out, is_on_device, open: Vec::new(), send: None };
                if track.is_nested() {
                    write_thread(track, &mut events)
                } else {
                    write_lane(&lane, &mut events)
                }
                events.release_send();
                events.out
            })?;
        }
    }
    Ok(())
}

fn write_thread(track: &Track, events: &mut Events) {
    let mut now = 0;
    for (index, chunk) in track.chunks().iter().enumerate() {
        let Some(mut replay) = track.replay(index) else { continue };
        // Where chunks are lost, what was open ends, and what is open after them begins.
        if !track.follows_on(index) || events.open.len() != replay.stack().len() {
            (0..events.open.len()).for_each(|_| events.close(now));
            replay.stack().iter().for_each(|open| events.enter(chunk.head.start.get(), open.name, &[]));
        }
        track.advance(index, &mut replay, LocalNs::MAX, events);
        now = chunk.head.end.get();
    }
}

/// An interval or a point, with its time and its attributes.
type Entry = (LocalNs, Detail, Vec<Detail>);

/// A location's times must rise and its regions nest, so each lane is one, and is sorted. Points have the last.
fn lanes_of(track: &Track) -> Vec<Vec<Entry>> {
    struct Lanes(Vec<Vec<Entry>>, usize);
    impl Visitor for Lanes {
        fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
            if detail.annotates() {
                return self.0[self.1].last_mut().into_iter().for_each(|entry| entry.2.push(detail));
            }
            self.1 =
                if let Detail::Interval { lane, .. } = detail { lane as usize } else { self.0.len() - 1 };
            self.0[self.1].push((time, detail, Vec::new()));
        }
    }
    let mut lanes = Lanes(vec![Vec::new(); track.depth() as usize + 1], 0);
    track.visit(&mut lanes);
    lanes.0.retain(|lane| !lane.is_empty());
    lanes.0.iter_mut().for_each(|lane| lane.sort_by_key(|entry| (entry.0, length(entry.1))));
    lanes.0
}

fn length(detail: Detail) -> u64 {
    if let Detail::Interval { duration_ns, .. } = detail { duration_ns } else { 0 }
}

fn write_lane(lane: &[Entry], events: &mut Events) {
    for &(time, detail, ref attributes) in lane {
        match detail {
            Detail::Interval { name, .. } => events.enter(time, name, &[]),
            _ => events.detail(time, detail, &[]),
        }
        attributes.iter().for_each(|&attribute| events.detail(time, attribute, &[]));
        events.close(time + length(detail));
    }
}
