//! OTF2 archives, as version 3.0 writes them. A tick is a nanosecond.
//!
//! Each track becomes one or more locations, whose `events` are written first. They gather the `definitions`, which
//! `global_files` writes at the end.

mod chunks;
mod definitions;
mod events;
mod global_files;
mod lanes;
mod numbered;
mod regions;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use trace_analysis::base::SpanStream;
use trace_core::read::{Cancel, Process, Run, Track};
use trace_core::{Paradigm, TrackKind, meta};

use super::common::{estimates, is_shown_without_samples};
use crate::otf2::{self, location};
use crate::run_facts::{is_complete, origin};
use chunks::{ChunkWriter, EVENT_CHUNK_BYTES};
use definitions::Definitions;
use events::{EventWriter, ProcessState};
use global_files::Clock;

/// Ranks from this one on are damage, and get no locations.
const RANK_LIMIT: u32 = 1 << 20;

pub fn write(run: &Run, anchor: &Path) -> io::Result<()> {
    let folder = otf2::locations_folder(anchor);
    std::fs::create_dir(&folder)?;
    let world = world_of(run);
    let mut archive = ArchiveWriter { definitions: Definitions::default(), folder };

    // By rank: the first location of its process, or of that one of its processes which uses MPI.
    let mut main_locations = BTreeMap::new();
    for process in run.processes() {
        let first_location = archive.next_location();
        archive.write_process(&mut ProcessState::new(process, origin(run), &world))?;
        let has_locations = archive.next_location() > first_location;
        let uses_mpi = process.has_mpi_communicator();
        if has_locations && (uses_mpi || !main_locations.contains_key(&process.meta.rank)) {
            main_locations.insert(process.meta.rank, first_location);
        }
    }
    for rank in world.members.iter() {
        let location = match main_locations.get(&rank) {
            Some(&location) => location,
            None => archive.add_unrecorded_rank(rank)?,
        };
        archive.definitions.world.push(location);
    }
    if !is_complete(run) {
        archive.definitions.add_property(0, otf2::INCOMPLETE);
    }
    global_files::write(archive.definitions, anchor, clock_of(run))
}

/// The communicator of all ranks that the run has, or that MPI's communicators name.
fn world_of(run: &Run) -> meta::Communicator {
    let mut size = 0;
    let mut include = |rank: u32| {
        if rank < RANK_LIMIT {
            size = size.max(rank + 1);
        }
    };
    let mut lists = FxHashSet::default();
    for process in run.processes() {
        include(process.meta.rank);
        for communicator in process.communicators.iter().filter(|known| known.paradigm == Paradigm::Mpi) {
            lists.extend([&communicator.members, &communicator.remote_members]);
        }
    }
    for rank in lists.into_iter().flat_map(meta::Members::iter) {
        include(rank);
    }
    meta::Communicator {
        id: 0,
        parent: 0,
        key: u64::MAX,
        name: "MPI_COMM_WORLD".into(),
        members: (0..size).collect(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    }
}

fn clock_of(run: &Run) -> Clock {
    let mut unix_ns = None;
    if let Some(process) = run.processes().first()
        && process.meta.started_unix_ns > 0
    {
        let started_in_run = process.run_from_local(process.meta.started);
        unix_ns = Some(process.meta.started_unix_ns.saturating_sub_signed(started_in_run));
    }
    Clock { first_tick: origin(run), length: run.duration().max(0) as u64, unix_ns }
}

/// What a location's definition says before its events are counted.
#[derive(Clone, Copy)]
struct LocationInfo<'a> {
    name: &'a str,
    kind: u8,
    group: u32,
}

struct ArchiveWriter {
    definitions: Definitions,
    /// The folder of the locations' files.
    folder: PathBuf,
}

impl ArchiveWriter {
    fn next_location(&self) -> u64 {
        self.definitions.locations.len() as u64
    }

    /// Makes the files of the next location, and returns the one for its events. It has no definitions of its own.
    fn begin_location(&self) -> io::Result<ChunkWriter> {
        let id = self.next_location();
        ChunkWriter::create(&self.folder.join(format!("{id}.def")), EVENT_CHUNK_BYTES)?.finish()?;
        ChunkWriter::create(&self.folder.join(format!("{id}.evt")), EVENT_CHUNK_BYTES)
    }

    fn end_location(&mut self, info: LocationInfo, events: ChunkWriter) -> io::Result<()> {
        let event_count = events.finish()?;
        self.definitions.add_location(info.name, info.kind, event_count, info.group);
        Ok(())
    }

    /// A rank that has no trace still needs a location, for the others' messages to name. Returns its id.
    fn add_unrecorded_rank(&mut self, rank: u32) -> io::Result<u64> {
        let id = self.next_location();
        let group = self.definitions.add_location_group(&format!("{}{rank}", otf2::RANK_PREFIX), "", None);
        let events = self.begin_location()?;
        self.end_location(LocationInfo { name: "not recorded", kind: location::THREAD, group }, events)?;
        Ok(id)
    }

    fn write_process(&mut self, state: &mut ProcessState) -> io::Result<()> {
        let process = state.process;
        let Process { meta: about, tracks, finished, .. } = process;
        let name = format!("{}{}", otf2::RANK_PREFIX, about.rank);
        let process_group = self.definitions.add_location_group(&name, &about.host, None);
        state.location_group = process_group;
        if !finished {
            self.definitions.add_property(process_group, otf2::UNFINISHED);
        }
        let mut device_groups = BTreeMap::new();
        for track in tracks.iter().filter(|track| is_shown_without_samples(process, track)) {
            let name = track.meta.name.as_str();
            let info = match track.meta.kind {
                TrackKind::Thread => LocationInfo { name, kind: location::THREAD, group: process_group },
                TrackKind::Async => LocationInfo { name, kind: location::UNKNOWN, group: process_group },
                TrackKind::Device => {
                    let device = track.meta.device;
                    let group = *device_groups.entry(device).or_insert_with(|| {
                        let name = format!("Device {device} of rank {}", about.rank);
                        self.definitions.add_location_group(&name, &about.host, Some(process_group))
                    });
                    LocationInfo { name, kind: location::STREAM, group }
                }
            };
            self.write_track(state, track, info)?;
        }
        for track in tracks {
            self.write_estimates(state, track, process_group)?;
        }
        Ok(())
    }

    /// A thread's estimates are a location of their own, since they are not among its events.
    fn write_estimates(&mut self, state: &mut ProcessState, track: &Track, group: u32) -> io::Result<()> {
        let estimates = estimates(state.process, track)?;
        if estimates.is_empty() {
            return Ok(());
        }
        let mut values = Vec::new();
        for estimate in &estimates {
            values.extend(estimate.values.iter().map(|&(time, value)| (time, &estimate.name, value)));
        }
        values.sort_by_key(|&(time, ..)| time);
        let name = format!("counters of {}", track.meta.name);
        self.write_location(state, LocationInfo { name: &name, kind: location::METRIC, group }, |events| {
            for (time, name, value) in values {
                events.write_float_metric(time, name, value);
            }
            Ok(())
        })
    }

    /// A thread is one location. Any other track is one for each lane.
    fn write_track(&mut self, state: &mut ProcessState, track: &Track, info: LocationInfo) -> io::Result<()> {
        if track.is_nested() {
            return self.write_location(state, info, |events| {
                SpanStream::new(track).read_all(events).map_err(io::Error::other)
            });
        }
        let lanes = Cancel::whole_or_cancelled(|| lanes::of(track)).map_err(io::Error::other)?;
        for lane in lanes {
            self.write_location(state, info, |events| {
                lanes::write(&lane, events);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn write_location(
        &mut self,
        state: &mut ProcessState,
        info: LocationInfo,
        write_events: impl FnOnce(&mut EventWriter) -> io::Result<()>,
    ) -> io::Result<()> {
        let out = self.begin_location()?;
        let mut events = EventWriter::new(state, &mut self.definitions, out, info.kind == location::STREAM);
        write_events(&mut events)?;
        let out = events.finish();
        self.end_location(info, out)
    }
}
