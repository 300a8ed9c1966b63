//! The report of one run.

use anyhow::Result;
use trace_analysis::base::may_have_hung;
use trace_analysis::{Scope, USUAL_THRESHOLD, causality, health, profiles};
use trace_core::read::{Cancelled, Run};
use trace_report::documents::{self, RunResults};
use trace_source::{RunLocation, Source};

use super::args::ReportArgs;
use super::{page, timeline};
use crate::args::{RunArgs, index_cache, require_events};
use crate::output;

pub fn report(run_args: &RunArgs, args: &ReportArgs) -> Result<()> {
    let pick = run_args.options().pick;
    let location = RunLocation { paths: run_args.paths.clone(), pick, ..RunLocation::default() };
    let source = output::with_import_progress(|progress| Source::open(&location, index_cache(), progress))?;
    let run = source.run();
    require_events(run)?;
    let results = output::with_progress("reading events", || analyse(run))?;
    let accounting = &results.analysis.accounting;
    let timeline =
        output::with_progress("drawing", || timeline::draw(&source, accounting, args.plain_timeline))?;
    page::write(&documents::run(run, &results, timeline, &run_args.typed()), &args.output)
}

fn analyse(run: &Run) -> Result<RunResults, Cancelled> {
    let scope = &Scope::default();
    let now = causality::present_time(run);
    Ok(RunResults {
        analysis: causality::analyze(run, scope, USUAL_THRESHOLD)?,
        flat: profiles::flat_profile(run, scope)?,
        functions: profiles::functions(run, scope)?,
        callers: profiles::callers(run, scope)?,
        files: profiles::files(run, scope)?,
        locks: profiles::locks(run, scope)?,
        devices: profiles::devices(run, scope)?,
        stuck: if may_have_hung(run) { Some(causality::stuck(run, now)?) } else { None },
        now,
        // The summary comes last, so that it has any damage that the other analyses have met.
        summary: health::summary(run)?,
    })
}
