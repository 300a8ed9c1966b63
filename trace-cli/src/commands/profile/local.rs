//! `rtrace profile` in one process.

use anyhow::Result;
use trace_analysis::base::uses_mpi;
use trace_analysis::{Scope, profiles};
use trace_core::read::{Cancelled, Run};

use super::args::{ProfileArgs, ProfileKind};
use super::figures::Figures;
use crate::output;

pub fn run(args: &ProfileArgs) -> Result<()> {
    let run = if args.kind().needs_events() { args.run.open_with_events()? } else { args.run.open()? };
    let scope = args.scope.scope_to_analyze(&run)?;
    let figures = output::with_progress("reading events", || compute(&run, &scope, args))?;
    output::warn_of_problems(&run);
    if matches!(figures, Figures::Files(_)) && run.processes().iter().any(|process| !process.finished) {
        output::say("a process that has not finished may lack its last 10 ms of brief calls");
    }
    Ok(figures.print(args)?)
}

fn compute(run: &Run, scope: &Scope, args: &ProfileArgs) -> Result<Figures, Cancelled> {
    Ok(match args.kind() {
        ProfileKind::Regions => {
            let flat = profiles::flat_profile(run, scope)?;
            let sampled = profiles::functions(run, scope)?;
            let shows_callers = args.shows_callers_after_regions(run.processes().iter().any(uses_mpi));
            let callers = if shows_callers { profiles::callers(run, scope)? } else { Vec::new() };
            Figures::Regions { flat, sampled, callers }
        }
        ProfileKind::Functions => {
            Figures::Functions(profiles::functions(run, scope)?, profiles::flat_profile(run, scope)?.time)
        }
        ProfileKind::Lines => {
            Figures::Lines(profiles::functions(run, scope)?, profiles::flat_profile(run, scope)?.time)
        }
        ProfileKind::Tree(view) => {
            Figures::Tree { tree: profiles::tree_of(run, scope, view, args.tree_content())?, view }
        }
        ProfileKind::Files => Figures::Files(profiles::files(run, scope)?),
        ProfileKind::Locks => Figures::Locks(profiles::locks(run, scope)?),
        ProfileKind::Callers => Figures::Callers(profiles::callers(run, scope)?),
        ProfileKind::Devices => Figures::Devices(profiles::devices(run, scope)?),
        ProfileKind::FilterSuggestion => {
            let regions = profiles::profile(run, scope)?;
            Figures::FilterSuggestion(profiles::suggest_filter(&regions, run.duration() as u64))
        }
    })
}
