//! `rtrace profile --suggest-filter`.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::json;
use trace_analysis::units::{count, duration};
use trace_analysis::{RegionKind, RegionProfile};
use trace_core::Category;
use trace_core::text::glob_for;

use crate::output::{self, quoted, say};

/// A region is brief if its mean is under this, or far under a pixel of the whole run.
const BRIEF_NS: u64 = 10_000;
/// Leaving a region out is worth it from this many calls, and this share of all.
const FEWEST_CALLS: u64 = 100;
const LEAST_SHARE: f64 = 0.001;
/// The kernel limits the length of a variable to 128 KiB.
const LONGEST_FILTER: usize = 32 << 10;

fn traced_calls(region: &RegionProfile) -> u64 {
    region.calls - region.throttled
}

/// The brief regions that have the most events, from the most.
fn choose(regions: &[RegionProfile], run_ns: u64, all_calls: f64) -> Vec<&RegionProfile> {
    let is_brief =
        |region: &RegionProfile| region.mean_ns().is_some_and(|ns| ns < BRIEF_NS.max(run_ns / 10_000));
    let is_frequent = |calls: u64| calls >= FEWEST_CALLS && calls as f64 >= LEAST_SHARE * all_calls;
    let can_be_named = |region: &RegionProfile| {
        region.kind == RegionKind::Host && region.category != Category::Tracer && !region.name.is_empty()
    };
    let mut chosen: Vec<_> = regions
        .iter()
        .filter(|region| can_be_named(region) && is_brief(region) && is_frequent(traced_calls(region)))
        .collect();
    chosen.sort_by_key(|region| Reverse(traced_calls(region)));
    let mut room = LONGEST_FILTER;
    chosen.retain(|region| {
        room.checked_sub(glob_for(&region.name).len() + 1).map(|left| room = left).is_some()
    });
    chosen
}

/// Prints the option alone on standard output, and the reasons for it on standard error.
pub fn print(regions: &[RegionProfile], run_ns: u64, as_json: bool) -> io::Result<()> {
    let sum = |calls: &mut dyn Iterator<Item = u64>| calls.fold(0, u64::saturating_add);
    let all = sum(&mut regions.iter().filter(|region| region.category != Category::Tracer).map(traced_calls));
    let chosen = choose(regions, run_ns, all as f64);
    let removed = sum(&mut chosen.iter().copied().map(traced_calls));
    let globs: Vec<String> = chosen.iter().map(|region| glob_for(&region.name)).collect();
    let filter = if globs.is_empty() { String::new() } else { format!("exclude={}", globs.join(",")) };
    if as_json {
        let names: Vec<&str> = chosen.iter().map(|region| region.name.as_str()).collect();
        return output::json(
            &json!({"filter": filter, "excluded": names, "calls": all, "calls_removed": removed}),
        );
    }
    if chosen.is_empty() {
        say("no region is brief and frequent enough to be worth leaving out");
        return Ok(());
    }
    let share = |calls: u64| format!("{:.1}%", 100.0 * calls as f64 / all as f64);
    for region in chosen.iter().take(10) {
        let (calls, mean) = (traced_calls(region), duration(region.mean_ns().unwrap_or(0)));
        say(&format!("{:>6} of calls, {mean:>7} each: {}", share(calls), quoted(&region.name)));
    }
    say(&format!(
        "this value for RTRACE leaves out {} of {} calls ({}):",
        count(removed),
        count(all),
        share(removed)
    ));
    writeln!(io::stdout(), "{filter}")
}
