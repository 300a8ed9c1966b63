//! OTF2 archives, of versions 2 and 3. Their processes are read on all cores.

mod contexts;
mod definitions;
mod events;
mod local;
mod process;
mod records;
mod scopes;
mod timeline;

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_analysis::units::duration;
use trace_core::{LocalNs, TrackKind, meta};

use super::{Job, tell, tell_incomplete, tell_unshown};
use crate::Error;
use crate::otf2::{self, location, paradigm};
use crate::sink::Sink;
use definitions::Definitions;
use events::Events;
use local::Local;
use process::Process;
use timeline::Timeline;

/// This many damaged files are named.
const NAMED: usize = 8;
/// Clocks that disagree by less than this are taken for one.
const SKEW_NS: u64 = 10_000;

struct Archive {
    definitions: Definitions,
    /// By the location group that is a process: its rank, and its locations from the main one on.
    processes: BTreeMap<u32, (u32, Vec<u64>)>,
    /// By the instance of a metric, what it measures.
    scopes: FxHashMap<u32, String>,
}

/// What reading a process has shown.
#[derive(Default)]
struct Found {
    faults: Vec<String>,
    unshown: BTreeMap<String, u64>,
    unpaired: u64,
    open_receives: u64,
    samples: u64,
    callers: u64,
    has_events: bool,
    has_offsets: bool,
    about: meta::Process,
    meetings: Vec<((u32, u64), [LocalNs; 2])>,
}

/// The group that stands for a location's process. An accelerator has a group of its own.
fn process_of(definitions: &Definitions, location: u64) -> Option<u32> {
    let group = definitions.locations.get(&location)?.group;
    let creator = definitions.location_groups.get(&group).map(|group| group.creator);
    let is_accelerator = definitions.locations[&location].kind != location::THREAD;
    Some(
        creator
            .filter(|creator| is_accelerator && definitions.location_groups.contains_key(creator))
            .unwrap_or(group),
    )
}

impl Archive {
    fn new(definitions: Definitions, first_rank: u32) -> Self {
        let mut processes = BTreeMap::new();
        let world = definitions.worlds.get(&paradigm::MPI).map_or(&[][..], Vec::as_slice);
        for (rank, &main) in (0..).zip(world) {
            process_of(&definitions, main)
                .into_iter()
                .for_each(|group| _ = processes.entry(group).or_insert((rank, vec![main])));
        }
        let mut others = Vec::from_iter(
            definitions.locations.keys().filter_map(|&id| Some((process_of(&definitions, id)?, id))),
        );
        others.sort_unstable();
        let mut ranks = if world.is_empty() { first_rank } else { world.len() as u32 }..=u32::MAX;
        for (group, id) in others {
            // A rank's further processes are not in MPI's list.
            let named = || {
                let name = definitions.string(definitions.location_groups.get(&group)?.name);
                name.strip_prefix(otf2::RANK)?.parse().ok().filter(|&rank| (rank as usize) < world.len())
            };
            let mut rank = || named().or_else(|| ranks.next()).unwrap_or(u32::MAX);
            let (_, own) = processes.entry(group).or_insert_with(|| (rank(), Vec::new()));
            own.extend((own.first() != Some(&id)).then_some(id));
        }
        Self { scopes: scopes::labels(&definitions), definitions, processes }
    }

    fn rank_of(&self, location: u64) -> Option<u32> {
        Some(self.processes.get(&process_of(&self.definitions, location)?)?.0)
    }

    fn write_process(&self, job: &Job, sink: &Sink, slot: u32, group: u32) -> Found {
        let (definitions, (rank, locations), [_, folder]) =
            (&self.definitions, &self.processes[&group], otf2::beside(job.path));
        let (own, world) = (definitions.location_groups.get(&group), definitions.worlds.get(&paradigm::MPI));
        let about = meta::Process {
            rank: *rank,
            world_size: world.map_or(0, Vec::len) as u32,
            started: Local::new(definitions).time(definitions.first_tick),
            started_unix_ns: definitions.unix_ns,
            host: own
                .and_then(|own| definitions.nodes.get(&own.node))
                .map_or("", |&name| definitions.string(name))
                .into(),
            // Its offsets have put all hosts on one clock.
            clock: format!("OTF2 {}", job.first_rank),
            // Its name is worth showing unless it only repeats the rank.
            command: Vec::from_iter(
                own.map(|own| definitions.string(own.name).to_owned())
                    .filter(|name| !name.starts_with(otf2::RANK)),
            ),
            ..Default::default()
        };
        let (mut process, mut found) =
            (Process::new(self, about.clone(), sink.process(slot, &about)), Found::default());
        // The analyses know an MPI process by its having a communicator, also if it never uses one.
        let is_world =
            |(_, comm): &(&u32, &definitions::Comm)| definitions.string(comm.name) == "MPI_COMM_WORLD";
        let is_listed = world.and_then(|world| world.get(*rank as usize)) == locations.first();
        if let Some((&id, _)) = definitions.comms.iter().find(is_world).filter(|_| is_listed) {
            process.communicator(id);
        }
        let mut devices = Vec::new();
        for (number, id) in (0..).zip(locations) {
            let [own_path, path] = ["def", "evt"].map(|ending| folder.join(format!("{id}.{ending}")));
            let (place, mut local) = (definitions.locations[id], Local::new(definitions));
            let mut note = |path: &std::path::Path, outcome: Result<(), String>| {
                found.faults.extend(
                    outcome.err().map(|fault| format!("not all of {} can be read: {fault}", path.display())),
                );
            };
            if own_path.metadata().is_ok_and(|about| about.len() > 0) {
                note(
                    &own_path,
                    records::read(&own_path, definitions.definition_chunk, false, job.progress, &mut local),
                );
            }
            found.has_offsets |= local.has_offsets();
            let kind = match place.kind {
                location::STREAM => TrackKind::Device,
                location::METRIC => TrackKind::Async,
                location::UNKNOWN if number > 0 => TrackKind::Async,
                _ => TrackKind::Thread,
            };
            devices.extend(
                (kind == TrackKind::Device && !devices.contains(&place.group)).then_some(place.group),
            );
            let device = devices
                .iter()
                .position(|&group| kind == TrackKind::Device && group == place.group)
                .unwrap_or(0);
            let track = process.out.track(
                number as usize,
                definitions.string(place.name),
                kind,
                device as u32,
                number,
            );
            if place.events == 0 && !path.exists() {
                continue;
            }
            let mut events = Events::new(
                &mut process,
                local,
                Timeline::new(track, kind == TrackKind::Thread),
                kind == TrackKind::Device,
            );
            note(&path, records::read(&path, definitions.event_chunk, true, job.progress, &mut events));
            for (kind, &count) in (0..=u8::MAX).zip(&events.unshown).filter(|(_, count)| **count > 0) {
                *found.unshown.entry(otf2::event::family(kind)).or_default() += count;
            }
            found.unpaired += events.finish();
            found.has_events |= path.exists();
        }
        process.out.finish(!definitions.has_property(group, otf2::UNFINISHED));
        let Process { about, meetings, open_receives, samples, callers, .. } = process;
        Found { about, meetings, open_receives: open_receives.max(0) as u64, samples, callers, ..found }
    }
}

/// EZTrace counts from each process's own start, and gives no offsets. A barrier that one process leaves well
/// before another comes shows that. Each then has a clock of its own, which is corrected as a host's would be.
fn part_clocks(all: &[Found], sink: &Sink) {
    let mut meetings = BTreeMap::new();
    for &(key, [start, end]) in all.iter().flat_map(|found| &found.meetings) {
        let [last_start, first_end] = meetings.entry(key).or_insert([start, end]);
        (*last_start, *first_end) = (start.max(*last_start), end.min(*first_end));
    }
    let apart = meetings.values().map(|[last_start, first_end]| last_start.saturating_sub(*first_end)).max();
    if let Some(ns) = apart.filter(|&ns| ns > SKEW_NS && !all.iter().any(|found| found.has_offsets)) {
        for (slot, Found { about, .. }) in (0..).zip(all) {
            let clock = format!("{} {slot}", about.clock);
            sink.process::<()>(slot, &meta::Process { clock, ..about.clone() }).pause();
        }
        let ns = duration(ns);
        sink.note(
            format!("its processes' clocks are {ns} or more apart, and are aligned by their MPI calls"),
            false,
        );
    }
}

pub fn import(job: &Job, sink: &Sink) -> Result<(), Error> {
    job.progress.begin(
        otf2::parts_of(job.path).iter().flat_map(|part| part.metadata()).map(|about| about.len()).sum(),
    );
    let (definitions, fault) = Definitions::read(job.path, job.progress)?;
    super::check_tracks(definitions.locations.len()).map_err(|cause| Error::new(job.path, cause))?;
    let (archive, [definitions_path, folder]) =
        (Archive::new(definitions, job.first_rank), otf2::beside(job.path));
    let groups = Vec::from_iter((0..).zip(archive.processes.keys().copied()));
    let each: Vec<Found> =
        groups.into_par_iter().map(|(slot, group)| archive.write_process(job, sink, slot, group)).collect();
    part_clocks(&each, sink);
    let mut all = Found::default();
    all.faults
        .extend(fault.map(|fault| format!("not all of {} can be read: {fault}", definitions_path.display())));
    for found in each {
        all.faults.extend(found.faults);
        found.unshown.into_iter().for_each(|(kind, count)| *all.unshown.entry(kind).or_default() += count);
        all.unpaired += found.unpaired;
        all.open_receives += found.open_receives;
        all.samples += found.samples;
        all.callers += found.callers;
        all.has_events |= found.has_events;
    }
    if !all.has_events {
        return Err(Error::new(
            job.path,
            format!("the archive's events belong in {}, and none are there", folder.display()),
        ));
    }
    let unnamed = all.faults.split_off(all.faults.len().min(NAMED));
    all.faults.into_iter().for_each(|fault| sink.note_damage(fault));
    tell(sink, unnamed.len() as u64, "more files that cannot be read whole", true);
    tell(
        sink,
        archive.definitions.duplicates,
        "definitions that repeat an id, and replace the one before",
        false,
    );
    tell(
        sink,
        all.unpaired,
        "enters and leaves on accelerators that have no partner, and are left out",
        true,
    );
    tell(
        sink,
        all.open_receives,
        "nonblocking receives that never end in the archive, and so have no arrow and no wait",
        false,
    );
    tell(sink, all.samples, "samples, which are marks without their callers, and are in no profile", false);
    tell(
        sink,
        all.callers,
        "spans that are known only as callers, and whose calls and times are estimates",
        false,
    );
    let has = |group, property| archive.definitions.has_property(group, property);
    if has(0, otf2::INCOMPLETE) && !archive.processes.keys().any(|&group| has(group, otf2::UNFINISHED)) {
        tell_incomplete(sink);
    }
    tell_unshown(sink, &all.unshown);
    Ok(())
}
