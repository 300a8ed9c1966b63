//! Putting the clocks of several hosts on one axis, by the messages and collectives between them.
//!
//! 1. `evidence` finds moments that are known to have come before others.
//! 2. `pair_fit` gives each pair of clocks that has any a straight line.
//! 3. `spanning_tree` relates every clock to the first, along the best known of those lines.
//! 4. `bending` bends the lines where a message would still go backwards.
//!
//! Times in the files are never changed.

mod bending;
mod collectives;
mod evidence;
mod moment;
mod pair_fit;
mod pairs;
mod spanning_tree;

use trace_core::read::{Cancelled, Run};

use crate::base::readers::{Readers, Team};
use crate::base::remembered::remembered;
pub(crate) use collectives::CollectivePass;
use evidence::Evidence;

/// Corrects the clocks of a run that has just been opened, if it has several. That reads all its messages, the first time.
///
/// If the work is cancelled, the clocks stay as they were.
pub fn fit_clocks(run: &mut Run) -> Result<(), Cancelled> {
    fit_clocks_with(run, None)
}

/// Like [`fit_clocks`], with a team to read the messages if there is one.
pub(crate) fn fit_clocks_with(run: &mut Run, team: Option<&Team>) -> Result<(), Cancelled> {
    if run.clocks().len() <= 1 {
        return Ok(());
    }
    let clocks = remembered(run, &"clocks", || {
        let evidence = Evidence::gather(&Readers::new(run, team))?;
        let fits = pairs::fit_pairs(&evidence, run.clocks().len());
        let mut clocks = spanning_tree::relate_clocks(run, &fits);
        bending::bend_clocks(&mut clocks, run.clocks(), &evidence.certain);
        Ok(clocks)
    })?;
    run.set_clocks(clocks);
    Ok(())
}
