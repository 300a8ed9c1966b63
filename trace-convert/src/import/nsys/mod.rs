//! Nsight Systems' SQLite exports. Only tables of events and of names are read, and never the environment.

mod calls;
mod collector;
mod communicators;
mod device_work;
mod layout;
mod mpi;
mod nvtx;
mod payloads;
mod tables;

use rusqlite::{Connection, OpenFlags};

use crate::error::Error;
use crate::import::collectives;
use crate::import::input::Input;
use crate::import::notes::{Unshown, note_count, note_lost_count};
use crate::import::spans::write_tracks;
use crate::sink::Sink;
use collector::Collector;
use communicators::Communicators;
use layout::Labels;
use tables::Tables;

/// These tables have times, and hold no events of the program's.
const TABLES_WITHOUT_EVENTS: [&str; 2] = ["DIAGNOSTIC_EVENT", communicators::TABLE];

pub fn import(input: &Input, sink: &Sink) -> Result<(), Error> {
    let unreadable =
        |error: rusqlite::Error| Error::at(input.path, format!("the database cannot be read: {error}"));
    let connection =
        Connection::open_with_flags(input.path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(unreadable)?;
    let tables = Tables::new(connection, input.progress).map_err(unreadable)?;
    if !tables.has("StringIds") {
        let cause = "this SQLite database is no export of Nsight Systems: it has no table StringIds";
        return Err(Error::at(input.path, cause));
    }
    let row_counts = tables.count_timed_rows().map_err(unreadable)?;
    let mut labels = Labels::read(&tables).map_err(unreadable)?;
    input.progress.begin(row_counts.values().sum());

    let mut collector = Collector::new(sink.dir);
    let communicators = Communicators::read(&tables, &labels.ranks).map_err(unreadable)?;
    let refused_rows =
        read_events(&tables, &mut collector, &mut labels, &communicators).map_err(unreadable)?;
    if collector.items.count() == 0 {
        return Err(Error::at(input.path, "this export holds no CUDA, NVTX, MPI or system calls"));
    }
    let mut layout = labels.layout(&collector.sites, &communicators, input.first_rank);
    let items = collector.items.finish().map_err(Error::io(sink.dir))?;
    collectives::find(&mut layout, &items, &mut collector.texts, &[], sink).map_err(Error::io(sink.dir))?;
    write_tracks(&layout, &items, |_| true, &collector.texts, sink, input.progress)
        .map_err(Error::io(sink.dir))?;

    note_count(
        sink,
        collector.mpi_ranges,
        "MPI calls whose waits cannot be found, since the export has no messages",
    );
    note_lost_count(sink, refused_rows, "rows that lack a time, a thread or a name, and are left out");
    note_count(sink, collector.backward_spans, "rows that end before they start, and are given no length");
    note_count(
        sink,
        collector.unknown_peers,
        "sends and receives whose peer the export does not give, and which are only spans",
    );
    let mut unshown = Unshown::default();
    for (table, rows) in row_counts {
        if !is_known_table(&table) {
            unshown.add(table, rows);
        }
    }
    unshown.note(sink);
    Ok(())
}

/// Reads every table of events, and returns how many rows were refused.
///
/// The order matters: of two spans with the same times, the one that is read first holds the other.
fn read_events(
    tables: &Tables,
    collector: &mut Collector,
    labels: &mut Labels,
    communicators: &Communicators,
) -> rusqlite::Result<u64> {
    let mut refused = nvtx::read(tables, collector, &mut labels.nvtx)?;
    refused += mpi::read(tables, collector, communicators)?;
    refused += calls::read(tables, collector)?;
    refused += device_work::read(tables, collector)?;
    Ok(refused)
}

fn is_known_table(table: &str) -> bool {
    let known: [&[&str]; 5] =
        [&[nvtx::TABLE], &mpi::TABLES, &calls::TABLES, &device_work::TABLES, &TABLES_WITHOUT_EVENTS];
    known.iter().any(|tables| tables.contains(&table))
}
