//! Importing one process of an archive, a location at a time.

use std::path::PathBuf;

use trace_core::{TrackKind, meta};

use super::archive::{Archive, ArchiveProcess};
use super::definitions::Location;
use super::events::EventReader;
use super::launches::Launches;
use super::local::LocalDefinitions;
use super::process::{ProcessWriter, Synchronisation};
use super::records;
use super::report::Report;
use super::track::TrackWriter;
use crate::import::input::Input;
use crate::otf2::{self, location};
use crate::progress::Progress;
use crate::sink::{Sink, TrackInfo};

/// What is kept of a process once its events are written.
pub struct ImportedProcess {
    pub about: meta::Process,
    pub report: Report,
    pub synchronisations: Vec<Synchronisation>,
    /// Whether the archive corrects the clock of any of the process's locations.
    pub has_clock_offsets: bool,
}

/// Imports the process that the location group `group` stands for, as the sink's process `slot`.
pub fn read_process(archive: &Archive, group: u32, input: &Input, sink: &Sink, slot: u32) -> ImportedProcess {
    let process = &archive.processes[&group];
    let about = describe(archive, group, process.rank, input.first_rank);
    let folder = otf2::locations_folder(input.path);
    let mut reader = ProcessReader {
        writer: ProcessWriter::begin(archive, about, sink, slot),
        launches: Launches::find(&archive.definitions, &folder, &process.locations),
        folder,
        progress: input.progress,
        device_groups: Vec::new(),
        has_clock_offsets: false,
    };
    // The analyses know an MPI process by its having a communicator, also if it never uses one.
    if let Some(world) = world_communicator(archive, process) {
        reader.writer.communicator(world);
    }
    for (track_number, &location) in process.locations.iter().enumerate() {
        reader.read_location(track_number, location);
    }

    let ProcessWriter { out, about, mut report, synchronisations, receive_balance, .. } = reader.writer;
    out.finish(!archive.definitions.has_property(group, otf2::UNFINISHED));
    report.unlinked_work = reader.launches.unlinked_work;
    report.open_receives = receive_balance.max(0) as u64;
    ImportedProcess { about, report, synchronisations, has_clock_offsets: reader.has_clock_offsets }
}

fn describe(archive: &Archive, group: u32, rank: u32, first_rank: u32) -> meta::Process {
    let definitions = &archive.definitions;
    let mut about = meta::Process {
        rank,
        world_size: definitions.mpi_world().len() as u32,
        started: LocalDefinitions::new(definitions).time(definitions.first_tick),
        started_unix_ns: definitions.unix_ns,
        // The archive's offsets have put all its hosts on one clock.
        clock: format!("OTF2 {first_rank}"),
        ..Default::default()
    };
    if let Some(group) = definitions.location_groups.get(&group) {
        if let Some(&host) = definitions.node_names.get(&group.node) {
            about.host = definitions.string(host).into();
        }
        // The group's name is worth showing unless it only repeats the rank.
        let name = definitions.string(group.name);
        if !name.starts_with(otf2::RANK_PREFIX) {
            about.command = vec![name.into()];
        }
    }
    about
}

/// The archive's id of `MPI_COMM_WORLD`, if `process` is in it.
fn world_communicator(archive: &Archive, process: &ArchiveProcess) -> Option<u32> {
    let definitions = &archive.definitions;
    if definitions.mpi_world().get(process.rank as usize) != process.locations.first() {
        return None;
    }
    let (&id, _) =
        definitions.comms.iter().find(|(_, comm)| definitions.string(comm.name) == "MPI_COMM_WORLD")?;
    Some(id)
}

struct ProcessReader<'a> {
    writer: ProcessWriter<'a>,
    launches: Launches,
    /// The folder of the locations' files.
    folder: PathBuf,
    progress: &'a Progress,
    /// The location group of each device so far.
    device_groups: Vec<u32>,
    has_clock_offsets: bool,
}

impl ProcessReader<'_> {
    fn read_location(&mut self, track_number: usize, id: u64) {
        let definitions = &self.writer.archive.definitions;
        let location = definitions.locations[&id];
        let local =
            LocalDefinitions::read(definitions, &self.folder, id, self.progress, &mut self.writer.report);
        self.has_clock_offsets |= local.has_clock_offsets();

        let kind = track_kind(&location, track_number);
        let device = if kind == TrackKind::Device { self.device_number(location.group) } else { 0 };
        let info = TrackInfo {
            name: definitions.string(location.name),
            kind,
            device,
            system_id: track_number as u64,
        };
        let builder = self.writer.out.begin_track(track_number, info);

        let path = self.folder.join(format!("{id}.evt"));
        let has_file = path.exists();
        if location.event_count == 0 && !has_file {
            return;
        }
        let track = TrackWriter::new(builder, kind == TrackKind::Thread);
        let links = self.launches.take_links(id);
        let mut events = EventReader::new(&mut self.writer, local, track, links, kind == TrackKind::Device);
        let outcome = records::read(&path, definitions.chunk_sizes.events, self.progress, &mut events);
        events.finish();
        self.writer.report.check(&path, outcome);
        self.writer.report.has_events |= has_file;
    }

    /// Devices are numbered in the order in which their location groups are met.
    fn device_number(&mut self, group: u32) -> u32 {
        if let Some(number) = self.device_groups.iter().position(|&known| known == group) {
            return number as u32;
        }
        self.device_groups.push(group);
        self.device_groups.len() as u32 - 1
    }
}

fn track_kind(location: &Location, track_number: usize) -> TrackKind {
    match location.kind {
        location::STREAM => TrackKind::Device,
        location::METRIC => TrackKind::Async,
        // Our export writes an asynchronous track so. A process's first location is its main thread all the same.
        location::UNKNOWN if track_number > 0 => TrackKind::Async,
        _ => TrackKind::Thread,
    }
}
