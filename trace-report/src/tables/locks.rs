//! The waits for each lock.

use trace_analysis::{LockProfile, LockWaits};

use crate::table::{Cell, Table, TableBuilder, Unit};
use crate::units::percent;

/// Both lists as one record.
pub fn lock_profile(profile: &LockProfile) -> Table<'_> {
    let mut record = TableBuilder::record(());
    record.nested("locks", "Locks", locks(&profile.contended));
    record.nested("idle", "Waits for work", waits_for_work(&profile.idle));
    record.build()
}

/// A row for each lock.
pub fn locks(locks: &[LockWaits]) -> Table<'_> {
    waits_by_object(locks, "Lock", "First holder")
}

/// A row for each condition variable, semaphore or join.
pub fn waits_for_work(objects: &[LockWaits]) -> Table<'_> {
    waits_by_object(objects, "Waiting for", "Woken by")
}

fn waits_by_object<'a>(
    objects: &'a [LockWaits],
    name_heading: &'static str,
    holder_heading: &'static str,
) -> Table<'a> {
    let mut table = TableBuilder::of_slice(objects);
    table.column("name", name_heading, Unit::Text, |object| &object.name);
    table.column("waits", "Waits", Unit::Count, |object| object.waits);
    table.column("wait_ns", "Waited", Unit::Nanoseconds, |object| object.wait_ns);
    table.column("max_ns", "Longest", Unit::Nanoseconds, |object| object.max_ns);
    table.column("unfinished", "Unfinished", Unit::Count, |object| object.unfinished);
    table.column("threads", "Threads", Unit::Count, |object| object.threads);
    table.column("ranks", "Ranks", Unit::Ranks, |object| Cell::list(object.ranks.iter().copied()));
    table.column("calls", "Calls", Unit::List, |object| Cell::list(&object.calls));
    table.column("holder", holder_heading, Unit::Text, |object| object.main_holder().map(|(name, _)| name));
    table.derived("holder_share", holder_heading, Unit::Text, |object| {
        let (name, ns) = object.main_holder()?;
        Some(format!("{name} ({})", percent(ns as f64 / object.wait_ns.max(1) as f64)))
    });
    let mut shown = vec!["wait_ns", "waits", "max_ns", "threads", "ranks", "holder_share", "name"];
    if objects.iter().any(|object| object.unfinished > 0) {
        shown.insert(2, "unfinished");
    }
    table.build().showing(&shown)
}
