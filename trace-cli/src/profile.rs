//! `rtrace profile`.

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use trace_analysis::RegionProfile;
use trace_analysis::units::{count, duration};

use crate::args::{self, Sort};
use crate::{callers, devices, output, suggest};

pub fn run(args: &args::Profile) -> Result<()> {
    let run = if args.device || args.callers { args.run.open_events() } else { args.run.open() }?;
    let scope = args.scope.scope_in(&run)?;
    if args.device {
        let found = output::with_progress("reading events", || trace_analysis::devices(&run, &scope));
        output::warn_of_problems(&run);
        return Ok(if args.json {
            devices::print_json(&found)
        } else {
            devices::print_text(&found, args.top)
        }?);
    }
    let find_callers = || output::with_progress("reading events", || trace_analysis::callers(&run, &scope));
    if args.callers {
        let found = find_callers();
        output::warn_of_problems(&run);
        return Ok(if args.json {
            callers::print_json(&found)
        } else {
            callers::print_table(&found, args.top)
        }?);
    }
    let mut regions = output::with_progress("reading events", || trace_analysis::profile(&run, &scope));
    match args.sort {
        Sort::Exclusive => regions.sort_by_key(|region| Reverse(region.exclusive_ns)),
        Sort::Inclusive => regions.sort_by_key(|region| Reverse(region.inclusive_ns)),
        Sort::Calls => regions.sort_by_key(|region| Reverse(region.calls)),
        Sort::Name => regions.sort_by(|a, b| a.name.cmp(&b.name)),
    }
    output::warn_of_problems(&run);
    if args.suggest_filter {
        return Ok(suggest::print(&regions, run.duration() as u64, args.json)?);
    }
    if args.json {
        return Ok(print_json(&regions)?);
    }
    print_table(&regions, args.top)?;
    let in_mpi = run.processes().iter().any(|process| !process.communicators.is_empty());
    if let Some(found) = in_mpi.then(find_callers).filter(|found| !found.is_empty()) {
        writeln!(io::stdout())?;
        callers::print_table(&found, if args.top == 0 { 0 } else { args.top.min(callers::BRIEFLY) })?;
    }
    Ok(())
}

fn print_json(regions: &[RegionProfile]) -> io::Result<()> {
    let regions = regions.iter().map(|region| {
        json!({
            "name": region.name,
            "kind": region.kind.label(),
            "category": region.category.label(),
            "calls": region.calls,
            "throttled": region.throttled,
            "total_ns": region.total_ns,
            "inclusive_ns": region.inclusive_ns,
            "exclusive_ns": region.exclusive_ns,
            "min_ns": region.min_ns,
            "max_ns": region.max_ns,
            "unfinished": region.unfinished,
        })
    });
    output::json(&json!({"regions": regions.collect::<Vec<_>>()}))
}

/// Prints the first `top` regions, or all if that is 0.
pub fn print_table(regions: &[RegionProfile], top: usize) -> io::Result<()> {
    let all: f64 = regions.iter().map(|region| region.exclusive_ns as f64).sum();
    let shown = if top == 0 { regions.len() } else { top.min(regions.len()) };
    let row = |region: &RegionProfile| {
        let per_call = |ns: u64| region.mean_ns().map_or("-".into(), |_| duration(ns));
        [
            duration(region.exclusive_ns),
            format!("{:.1}%", 100.0 * region.exclusive_ns as f64 / all.max(1.0)),
            duration(region.inclusive_ns),
            count(region.calls),
            per_call(region.mean_ns().unwrap_or(0)),
            per_call(region.min_ns),
            per_call(region.max_ns),
            region.name.clone() + &region.remarks(),
        ]
    };
    let rows: Vec<_> = regions[..shown].iter().map(row).collect();
    output::table(["Exclusive", "Share", "Inclusive", "Calls", "Mean", "Min", "Max", "Region"], &rows)?;
    if shown < regions.len() {
        writeln!(
            io::stdout(),
            "and {} more regions, which --top 0 shows",
            count((regions.len() - shown) as u64)
        )?;
    }
    Ok(())
}
