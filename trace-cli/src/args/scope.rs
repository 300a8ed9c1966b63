//! `--from`, `--to` and `--ranks`, which limit a command to a part of a run.

use anyhow::{Result, bail};
use clap::Args;
use trace_analysis::{Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_report::units::{duration, parse_time};

use crate::output::say;

#[derive(Args, Default)]
pub struct ScopeArgs {
    /// Start at this time since the run began, such as 1.5s, 20ms, 300us or 12ns
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<RunNs>,
    /// End at this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<RunNs>,
    /// Only these ranks, such as 0,4-7
    #[arg(long, value_name = "LIST")]
    ranks: Option<Ranks>,
}

impl ScopeArgs {
    /// The scope, before any run is known. Fails if its times are out of order.
    pub fn scope(&self) -> Result<Scope> {
        if self.to.is_some_and(|to| to <= self.from.unwrap_or(0)) {
            bail!("--to must be later than --from, which is 0 unless given");
        }
        Ok(Scope { ranks: self.ranks.clone().unwrap_or_default(), from: self.from, to: self.to })
    }

    /// Fails unless one of a run's ranks is in the scope.
    pub fn check_ranks(&self, mut ranks_of_run: impl Iterator<Item = u32>) -> Result<()> {
        let Some(wanted) = &self.ranks else { return Ok(()) };
        if !ranks_of_run.any(|rank| wanted.contains(rank)) {
            bail!("--ranks {wanted} names none of this run's ranks; `rtrace info` lists them");
        }
        Ok(())
    }

    /// The scope for a view of `run`. Fails unless it holds some of the run.
    pub fn scope_to_view(&self, run: &Run) -> Result<Scope> {
        let scope = self.scope()?;
        self.check_ranks(run.processes().iter().map(|process| process.meta.rank))?;
        if scope.from.is_some_and(|from| from > run.duration()) {
            bail!("--from is past the end of the run, which lasts {}", duration(run.duration() as u64));
        }
        Ok(scope)
    }

    /// The scope for figures about `run`. Fails unless it holds some of the run, or if it would cut a time table.
    pub fn scope_to_analyze(&self, run: &Run) -> Result<Scope> {
        let limits_time = self.from.is_some() || self.to.is_some();
        let time_table = run.processes().iter().find(|process| process.table_ns.is_some());
        if limits_time && let Some(table) = time_table {
            bail!("{} has totals for the whole run, so --from and --to cannot apply", table.path().display());
        }
        let scope = self.scope_to_view(run)?;
        if limits_time && !run.kept_stretches().is_empty() {
            check_is_kept(&scope, run)?;
        }
        Ok(scope)
    }
}

/// Fails if the flight recorder has kept none of the time in `scope`, and says so if the figures are of only a part.
fn check_is_kept(scope: &Scope, run: &Run) -> Result<()> {
    let kept = scope.within_one_stretch(run).time_in(run);
    if kept.is_empty() {
        bail!(
            "the flight recorder has let go of the time from --from to --to; `rtrace info` says what it has kept"
        );
    }
    if kept != scope.time_in(run) {
        let [from, to] = [kept.start, kept.end].map(|time| time as f64 / 1e9);
        say(&format!(
            "only {from:.3}s to {to:.3}s is used, which is one stretch that the flight recorder has kept"
        ));
    }
    Ok(())
}
