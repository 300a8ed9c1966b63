//! Where all thread time went, and the time in each region.

use trace_analysis::{FunctionProfile, RegionKind, RegionProfile, ThreadTime, TimeKind};

use super::functions::{counters, functions, helpers};
use crate::table::{Table, TableBuilder, Unit, WhenMissing};
use crate::wording;

/// A whole profile as one record. `regions` is a [`regions`] table in any order.
pub fn profile<'a>(time: &'a ThreadTime, sampled: &'a FunctionProfile, regions: Table<'a>) -> Table<'a> {
    let mut record = TableBuilder::record(());
    record.nested("regions", "Regions", regions);
    record.nested("time", "Time", time_by_kind(time));
    record.column("dormant_ns", "Dormant", Unit::Nanoseconds, |()| time.dormant_ns);
    record.nested("functions", "Functions", functions(sampled, time.awake_ns()));
    record.nested("counters", "Counters", counters(&sampled.counters));
    record.nested("helpers", "Helpers", helpers(&sampled.helpers));
    record.build()
}

/// A row for each kind of time, in the order of [`TimeKind::ALL`]. People see it without dormant threads' sleep.
pub fn time_by_kind(time: &ThreadTime) -> Table<'_> {
    let mut table = TableBuilder::of_items(TimeKind::ALL);
    table.column("kind", "Kind", Unit::Text, |kind| kind.label());
    table.column("ns", "Time", Unit::Nanoseconds, |kind| time.ns(kind));
    table.derived("awake_ns", "Time", Unit::Nanoseconds, |kind| time.awake_ns_of(kind));
    table.derived("share", "Share", Unit::Share, |kind| time.share(time.awake_ns_of(kind)));
    table.build().showing(&["awake_ns", "share", "kind"])
}

/// A row for each region.
pub fn regions(regions: &[RegionProfile]) -> Table<'_> {
    let shown = ["exclusive_ns", "inclusive_ns", "calls", "mean_ns", "min_ns", "max_ns", "label"];
    region_columns(regions).build().showing(&shown)
}

/// [`regions`] with each one's `share` of all thread time. Work that is on no thread has no such share.
pub fn regions_with_shares<'a>(regions: &'a [RegionProfile], time: &'a ThreadTime) -> Table<'a> {
    let mut table = region_columns(regions);
    table.derived("share", "Share", Unit::Share, |region| {
        if region.kind == RegionKind::Host { Some(time.share(region.exclusive_ns)) } else { None }
    });
    let mut shown = vec!["exclusive_ns", "share", "inclusive_ns", "calls", "mean_ns", "min_ns", "max_ns"];
    if regions.iter().any(|region| region.bytes > 0) {
        shown.push("moved_bytes");
    }
    shown.push("label");
    table.build().showing(&shown)
}

fn region_columns(regions: &[RegionProfile]) -> TableBuilder<'_, &RegionProfile> {
    let mut table = TableBuilder::of_slice(regions);
    table.column("name", "Name", Unit::Text, |region| &region.name);
    table.column("kind", "Kind", Unit::Text, |region| region.kind.label());
    table.column("category", "Category", Unit::Text, |region| region.category.label());
    table.column("calls", "Calls", Unit::Count, |region| region.calls);
    table.column("throttled", "Throttled", Unit::Count, |region| region.throttled);
    table.column("total_ns", "Total", Unit::Nanoseconds, |region| region.total_ns);
    table.column("inclusive_ns", "Inclusive", Unit::Nanoseconds, |region| region.inclusive_ns);
    table.column("exclusive_ns", "Exclusive", Unit::Nanoseconds, |region| region.exclusive_ns);
    table
        .column("min_ns", "Min", Unit::Nanoseconds, |region| if_any_call_was_timed(region, region.min_ns))
        .export_missing_as(WhenMissing::Zero);
    table
        .column("max_ns", "Max", Unit::Nanoseconds, |region| if_any_call_was_timed(region, region.max_ns))
        .export_missing_as(WhenMissing::Zero);
    table.column("unfinished", "Unfinished", Unit::Count, |region| region.unfinished);
    table.column("bytes", "Bytes", Unit::Bytes, |region| region.bytes);
    table
        .derived("moved_bytes", "Bytes", Unit::Bytes, |region| Some(region.bytes).filter(|&bytes| bytes > 0));
    table.derived("mean_ns", "Mean", Unit::Nanoseconds, RegionProfile::mean_ns);
    table.derived("label", "Region", Unit::Text, |region| {
        region.name.clone() + &wording::region_remarks(region)
    });
    table
}

/// A region's shortest or longest call. The analysis gives 0 for those if it has timed no call.
fn if_any_call_was_timed(region: &RegionProfile, ns: u64) -> Option<u64> {
    if ns == 0 && region.mean_ns().is_none() { None } else { Some(ns) }
}
