//! The request for where the ranks of an unfinished job stand.

use serde::{Deserialize, Serialize};
use trace_analysis::{Death, Stuck, causality, health};
use trace_core::RunNs;

use super::context::Context;
use crate::failure::Failure;

/// Asks who waits for whom at the run's end, as `rtrace stuck` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hang;

/// The answer to [`Hang`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Standstill {
    /// Where the ranks stand, and why.
    pub stuck: Stuck,
    /// The present on the run's axis, if the job is running.
    pub now: Option<RunNs>,
    /// The death that left the other ranks waiting, if one did.
    pub crash: Option<Death>,
}

impl Hang {
    pub(super) fn answer(&self, context: &Context) -> Result<Standstill, Failure> {
        let now = causality::present_time(context.run);
        Ok(Standstill { stuck: causality::stuck(context.run, now)?, now, crash: health::crash(context.run) })
    }
}
