//! Requests about the run as a whole.

use serde::{Deserialize, Serialize};
use trace_analysis as analysis;

use super::context::Context;
use crate::failure::Failure;

/// Asks for the figures of `rtrace info`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Summary;

impl Summary {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::Summary, Failure> {
        Ok(analysis::health::summary(context.run)?)
    }
}

/// Asks which counters and marks there are. Once it is answered, [`crate::Query::Points`] gives their points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Series;

impl Series {
    pub(super) fn answer(&self, context: &Context) -> Result<Vec<analysis::Series>, Failure> {
        let series = analysis::lookup::series(context.run)?;
        context.points.fill(context.run, series.iter().map(|one| one.id))?;
        Ok(series)
    }
}

/// Asks which processes behave alike. The answer has the indexes of each group's processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SimilarRanks;

impl SimilarRanks {
    pub(super) fn answer(&self, context: &Context) -> Result<Vec<Vec<usize>>, Failure> {
        Ok(analysis::profiles::similar_ranks(context.run)?)
    }
}
