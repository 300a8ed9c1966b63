//! How a training job spends its steps.

use trace_analysis::training::Times;
use trace_analysis::{Activity, CollectiveUse, StepTimes, Straggler, Training};

use crate::table::{Table, TableBuilder, Unit};

/// The whole summary as a record, which is empty for a run that does not train.
pub fn training(training: Option<&Training>) -> Table<'_> {
    let mut record = TableBuilder::optional_record(training);
    record.column("ranks", "Ranks", Unit::Table, |training| step_times(&training.ranks));
    record.column("steps", "Steps", Unit::Table, |training| step_times(&training.steps));
    record.column("stragglers", "Stragglers", Unit::Table, |training| stragglers(&training.stragglers));
    record.column("collectives", "Collectives", Unit::Table, |training| collectives(&training.collectives));
    record.build()
}

/// A row for each of `rows`.
pub fn step_times(rows: &[StepTimes]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(rows);
    table.column("step", "Step", Unit::Number, |row| row.step);
    table.column("rank", "Rank", Unit::Rank, |row| row.rank);
    table.column("device", "Device", Unit::Number, |row| row.device);
    table.column("from_ns", "From", Unit::Nanoseconds, |row| row.from);
    table.column("elapsed_ns", "Time", Unit::Nanoseconds, |row| row.times.elapsed_ns);
    table.column("compute_ns", "Compute", Unit::Nanoseconds, |row| row.times.compute_ns);
    table.column("communication_ns", "Comm.", Unit::Nanoseconds, |row| row.times.communication_ns);
    table.column("overlap_ns", "Overlap", Unit::Nanoseconds, |row| row.times.overlap_ns);
    table.column("wait_ns", "Waits", Unit::Nanoseconds, |row| row.times.wait_ns);
    table.column("caused_wait_ns", "Waited for", Unit::Nanoseconds, |row| row.caused_wait_ns);
    table.column("unmatched_ns", "Unmatched", Unit::Nanoseconds, |row| row.times.unmatched_ns);
    table.column("copy_ns", "Copies", Unit::Nanoseconds, |row| row.times.copy_ns);
    table.column("idle_ns", "Idle", Unit::Nanoseconds, |row| row.times.idle_ns());
    table.column("launches_ns", "Launches", Unit::Nanoseconds, |row| row.times.launches_ns);
    table.column("data_loading_ns", "Data", Unit::Nanoseconds, |row| row.times.data_loading_ns);
    table.column("synchronising_ns", "Sync.", Unit::Nanoseconds, |row| row.times.synchronising_ns);
    table.column("latency_ns", "Latency", Unit::Nanoseconds, |row| row.times.latency_ns);
    table.column("unfinished_ns", "Unfinished", Unit::Nanoseconds, |row| row.times.unfinished_ns);
    table.column("unrecorded_ns", "Unrecorded", Unit::Nanoseconds, |row| row.times.unrecorded_ns);
    let mut shown = vec!["rank", "elapsed_ns", "compute_ns"];
    if rows.windows(2).any(|pair| pair[0].rank == pair[1].rank) {
        shown.insert(1, "device");
    }
    if rows.iter().any(|row| row.times.communication_ns > 0) {
        shown.extend(["communication_ns", "overlap_ns", "wait_ns", "caused_wait_ns"]);
    }
    if rows.iter().any(|row| row.device.is_some()) {
        shown.extend(["idle_ns", "launches_ns", "data_loading_ns", "synchronising_ns"]);
    } else {
        shown.push("data_loading_ns");
    }
    let is_notable =
        |ns_of: fn(&Times) -> u64| rows.iter().any(|row| ns_of(&row.times) > row.times.elapsed_ns / 100);
    let rare_columns = [
        ("unmatched_ns", is_notable(|times| times.unmatched_ns)),
        ("unfinished_ns", is_notable(|times| times.unfinished_ns)),
        ("unrecorded_ns", is_notable(|times| times.unrecorded_ns)),
    ];
    for (key, is_shown) in rare_columns {
        if is_shown {
            shown.push(key);
        }
    }
    table.build().showing(&shown)
}

/// A row for each of `rows`.
pub fn stragglers(rows: &[Straggler]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(rows);
    table.column("step", "Step", Unit::Number, |row| row.step);
    table.column("all_wait_ns", "Waits", Unit::Nanoseconds, |row| row.all_wait_ns);
    table.column("rank", "Last rank", Unit::Rank, |row| row.rank);
    table.column("caused_wait_ns", "Waited for", Unit::Nanoseconds, |row| row.caused_wait_ns);
    table.column("cause", "Because of", Unit::Text, |row| row.cause.map(Activity::label));
    table.build()
}

/// A row for each operation in each group.
pub fn collectives(rows: &[CollectiveUse]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(rows);
    table.column("calls", "Calls", Unit::Count, |row| row.calls);
    table.column("wait_ns", "Waits", Unit::Nanoseconds, |row| row.wait_ns);
    table.column("transfer_ns", "Transfer", Unit::Nanoseconds, |row| row.transfer_ns);
    table.column("bytes", "Bytes", Unit::Bytes, |row| Some(row.bytes).filter(|&bytes| bytes > 0));
    table.column("bandwidth", "Bandwidth", Unit::Bandwidth, |row| row.bandwidth);
    table.column("bus_bandwidth", "On the bus", Unit::Bandwidth, |row| row.bus_bandwidth);
    table.column("group_size", "Ranks", Unit::Count, |row| row.group_size);
    table.column("group", "Group", Unit::Text, |row| Some(&row.group).filter(|name| !name.is_empty()));
    table.column("operation", "Collective", Unit::Text, |row| &row.operation);
    table.build()
}
