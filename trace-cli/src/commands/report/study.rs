//! The report of runs at several sizes.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use trace_analysis::base::uses_mpi;
use trace_analysis::health;
use trace_analysis::scaling::{Measurement, NoStudy, Scaling, Study};
use trace_core::read::{Process, Run};
use trace_report::documents::{self, MOST_RUNS, StudiedRun};
use trace_report::wording::counted;

use super::args::ReportArgs;
use super::page;
use crate::args::RunArgs;
use crate::output;

const IF_ONE_RUN: &str = "If these are the files of one run, give their directory or add --one-run";

pub fn report(runs: &[RunArgs], args: &ReportArgs) -> Result<()> {
    ensure!(runs.len() <= MOST_RUNS, "a scaling study takes at most {MOST_RUNS} runs. {IF_ONE_RUN}");
    ensure!(
        args.sizes.is_empty() || args.sizes.len() == runs.len(),
        "--sizes needs one size for each of the {} runs",
        runs.len()
    );
    let mut measurements = Vec::new();
    let mut studied = Vec::new();
    let mut names_by_first_process = HashMap::new();
    for (index, run_args) in runs.iter().enumerate() {
        let name = run_args.typed();
        let run = run_args.open_with_events()?;
        require_whole(&run, &name)?;
        if let Some(first) = run.processes().first()
            && let Ok(path) = first.path().canonicalize()
            && let Some(earlier) = names_by_first_process.insert((path, first.meta.run.clone()), name.clone())
        {
            bail!("{earlier} and {name} are the same run, which a study takes only once");
        }
        let size = args.sizes.get(index).map(|size| size.get());
        let measurement = output::with_progress("finding waits", || Measurement::of(&run, size))?;
        let summary = output::with_progress("reading events", || health::summary(&run))?;
        studied.push(StudiedRun::of(&run, &summary, &measurement.analysis, name));
        measurements.push(measurement);
    }
    let scaling = if args.weak { Scaling::Weak } else { Scaling::Strong };
    let study = Study::of(measurements, scaling).map_err(|cause| match cause {
        NoStudy::EmptyRun(index) => anyhow!("{} has no worker with any time to compare", runs[index].typed()),
        NoStudy::OneSize(size) => anyhow!(
            "every run has {}, and a scaling study needs several sizes. --sizes gives them by hand, and \
             `rtrace diff` compares two runs of one size. {IF_ONE_RUN}",
            counted(size as u64, "worker")
        ),
    })?;
    page::write(&documents::scaling(&study, &studied), &args.output)
}

/// Fails if `run` lacks ranks or was cut short. Its time would then pass for a speed-up.
fn require_whole(run: &Run, name: &str) -> Result<()> {
    if let Some(problem) = run.missing_ranks().first() {
        bail!(
            "{name} is only a part of a job, and a scaling study needs whole runs: {problem}. {IF_ONE_RUN}"
        );
    }
    if !run.kept_stretches().is_empty() {
        bail!("the flight recorder has let go of some of {name}, and a scaling study needs whole runs");
    }
    // A program may well kill its own children, as a DataLoader does.
    let is_child = |child: &Process| {
        let mut processes = run.processes().iter();
        processes
            .any(|parent| parent.meta.pid == child.meta.parent_pid && parent.meta.rank == child.meta.rank)
    };
    for process in run.processes() {
        if !process.finished && (uses_mpi(process) || !is_child(process)) {
            bail!(
                "{name}: {} has not finished, and a scaling study needs whole runs. A report of that run alone says more",
                process.label()
            );
        }
    }
    Ok(())
}
