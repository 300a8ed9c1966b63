//! `rtrace profile`.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use trace_analysis::shared::{Checks, Peers, Share, Sighting};
use trace_analysis::units::{count, duration};
use trace_analysis::{Caller, RegionProfile, Tree};
use trace_convert::{Native, Progress};
use trace_core::read::Run;

use crate::args::{self, Sort};
use crate::{callers, devices, output, records, suggest, tree};

/// The figures that the flags ask for.
struct Figures {
    tree: Option<Tree>,
    regions: Option<Vec<RegionProfile>>,
    callers: Option<Vec<Caller>>,
}

impl args::Profile {
    fn wants_regions(&self) -> bool {
        self.view().is_none() && !self.callers
    }

    /// A plain table ends with the callers of MPI.
    fn wants_callers(&self, uses_mpi: bool) -> bool {
        self.callers || (uses_mpi && self.wants_regions() && !self.format.json && !self.format.csv)
    }
}

pub fn run(args: &args::Profile) -> Result<ExitCode> {
    if let Some(library) = &args.mpi {
        return run_together(args, library);
    }
    let run = if args.device || !args.wants_regions() { args.run.open_events() } else { args.run.open() }?;
    let scope = args.scope.scope_in(&run)?;
    if args.device {
        let found = output::with_progress("reading events", || trace_analysis::devices(&run, &scope));
        output::warn_of_problems(&run);
        if args.format.json { devices::print_json(&found) } else { devices::print_text(&found, args.top) }?;
        return Ok(ExitCode::SUCCESS);
    }
    let uses_mpi =
        !args.suggest_filter && run.processes().iter().any(|process| !process.communicators.is_empty());
    let figures = output::with_progress("reading events", || Figures {
        tree: args.view().map(|view| trace_analysis::tree(&run, &scope, view)),
        regions: args.wants_regions().then(|| trace_analysis::profile(&run, &scope)),
        callers: args.wants_callers(uses_mpi).then(|| trace_analysis::callers(&run, &scope)),
    });
    output::warn_of_problems(&run);
    match &figures.regions {
        Some(regions) if args.suggest_filter => {
            suggest::print(regions, run.duration() as u64, args.format.json)
        }
        _ => print(figures, args),
    }?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(target_os = "linux")]
fn join(library: &Path) -> Result<Box<dyn Peers>> {
    Ok(Box::new(crate::linux::mpi::Job::join(library)?))
}

#[cfg(not(target_os = "linux"))]
fn join(_: &Path) -> Result<Box<dyn Peers>> {
    anyhow::bail!("--mpi works only on Linux")
}

/// The same as one process of an MPI job. Only the first prints.
fn run_together(args: &args::Profile, library: &Path) -> Result<ExitCode> {
    let job = &*join(library)?;
    let processes = |processes: &[Sighting]| {
        if !args.wants_regions() && processes.iter().all(|process| process.is_table) {
            return Err(args::only_tables(&args.run.paths[0]).to_string());
        }
        args.scope
            .check_ranks(processes.iter().map(|process| process.rank))
            .map_err(|error| error.to_string())
    };
    let whole = |run: &Run| args.scope.scope_in(run).map(drop).map_err(|error| error.to_string());
    // The first process imports what is in another format. Only its paths count.
    let paths = if job.index() == 0 { &args.run.paths[..] } else { &[] };
    let native = Native::of(paths, &args.run.options(), &Progress::default());
    let work = || {
        let (scope, checks) = (
            args.scope.scope().map_err(|error| error.to_string())?,
            Checks { processes: &processes, whole: &whole },
        );
        let share = Share::open(
            job,
            native.as_ref().map(|native| &native.paths[..]).map_err(ToString::to_string),
            &args.run.options(),
            &scope,
            &checks,
        )?;
        let figures = Figures {
            tree: args.view().map(|view| share.tree(view)).transpose()?,
            regions: args.wants_regions().then(|| share.profile()).transpose()?,
            callers: args.wants_callers(share.uses_mpi).then(|| share.callers()).transpose()?,
        };
        Ok::<_, String>((figures, share.warnings()?))
    };
    // The first speaks before it finalises: a launcher may kill it as soon as another has exited.
    Ok(match (work(), job.index()) {
        (Ok((figures, warnings)), 0) => {
            let failed =
                native.iter().flat_map(|native| &native.problems).map(|problem| problem.text.clone());
            output::warn(failed.chain(warnings).collect());
            print(figures, args)?;
            ExitCode::SUCCESS
        }
        (Ok(_), _) => ExitCode::SUCCESS,
        (Err(error), index) => {
            if index == 0 {
                output::say(&error);
            }
            ExitCode::FAILURE
        }
    })
}

fn print(figures: Figures, args: &args::Profile) -> io::Result<()> {
    if let Some((found, view)) = figures.tree.zip(args.view()) {
        return tree::print(&found, view, args.depth.map_or(usize::MAX, usize::from), args.top, &args.format);
    }
    let found = figures.callers.unwrap_or_default();
    let Some(mut regions) = figures.regions else { return callers::print(&found, args.top, &args.format) };
    match args.sort {
        Sort::Exclusive => regions.sort_by_key(|region| Reverse(region.exclusive_ns)),
        Sort::Inclusive => regions.sort_by_key(|region| Reverse(region.inclusive_ns)),
        Sort::Calls => regions.sort_by_key(|region| Reverse(region.calls)),
        Sort::Name => regions.sort_by(|a, b| a.name.cmp(&b.name)),
    }
    if args.format.json {
        return output::json(&json!({"regions": rows(&regions).collect::<Vec<_>>()}));
    } else if args.format.csv {
        return records::csv(rows(&regions));
    }
    print_table(&regions, args.top)?;
    if !found.is_empty() {
        writeln!(io::stdout())?;
        callers::print_table(&found, if args.top == 0 { 0 } else { args.top.min(callers::BRIEFLY) })?;
    }
    Ok(())
}

fn rows(regions: &[RegionProfile]) -> impl Iterator<Item = Value> {
    regions.iter().map(|region| {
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
    })
}

/// Prints the first `top` regions, or all if that is 0.
pub fn print_table(regions: &[RegionProfile], top: usize) -> io::Result<()> {
    let all: f64 = regions.iter().map(|region| region.exclusive_ns as f64).sum();
    let shown = if top == 0 { regions.len() } else { top.min(regions.len()) };
    let row = |region: &RegionProfile| {
        let per_call = |ns: u64| region.mean_ns().map_or("-".into(), |_| duration(ns));
        [
            duration(region.exclusive_ns),
            output::percent(region.exclusive_ns as f64 / all.max(1.0)),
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
    output::more(regions.len() - shown, "regions", "--top 0")
}
