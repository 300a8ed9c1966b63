//! Who waits for whom for how long, as a matrix.

use trace_core::read::{Cancelled, Run};

use super::charges::PairWaits;
use super::replay::replay_on;
use super::tracks::Tracks;
use crate::base::readers::Readers;
use crate::base::remembered::remembered;
use crate::base::{RankBlocks, Scope};

/// The waits between the ranks of `scope`: a row for each block that is waited for, with a cell for each that waits.
///
/// The blocks are those of [`crate::comms::traffic`]. A wait goes to the rank that it is for, whatever held that rank up.
pub fn waits_by_pair(run: &Run, scope: &Scope, side: usize) -> Result<Vec<Vec<u64>>, Cancelled> {
    remembered(run, &("waits by pair", scope, side), || {
        let scope = &scope.within_one_stretch(run);
        let mut tracks = Tracks::new(run, &scope.ranks, None);
        tracks.charges.by_awaited = Some(PairWaits::new(RankBlocks::new(run, &scope.ranks, side)));
        let replayed = replay_on(&Readers::alone(run), scope, tracks)?;
        Ok(replayed.tracks.charges.by_awaited.map(|waits| waits.ns).unwrap_or_default())
    })
}
