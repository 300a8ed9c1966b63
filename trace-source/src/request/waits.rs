//! Requests about who waited for whom.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_analysis::{self as analysis, Accounting, Efficiency, Finding, Scope, Stuck, Symptom};
use trace_core::RunNs;

use super::context::Context;
use super::hang::Hang;
use crate::failure::Failure;

/// Asks for the waits and the critical path, to draw over the timeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Overlay {
    /// The most waits, and the most legs of the critical path, to list.
    pub most: usize,
    /// The time to list them in.
    pub within: Range<RunNs>,
}

impl Overlay {
    pub(super) fn answer(&self, context: &Context) -> Result<analysis::Overlay, Failure> {
        Ok(analysis::causality::overlay(context.run, self.within.clone(), self.most)?)
    }
}

/// Asks why a part of the run was slow, as `rtrace analyze` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Analyze {
    /// The part of the run to explain.
    pub scope: Scope,
}

/// Why a part of a run was slow.
#[derive(Debug, Serialize, Deserialize)]
pub struct Findings {
    /// All of the workers' time.
    pub accounting: Accounting,
    /// The causes of waiting.
    pub findings: Vec<Finding>,
    /// The other losses.
    pub symptoms: Vec<Symptom>,
    /// The parallel efficiency, unless there is only one worker.
    pub efficiency: Option<Efficiency>,
    /// How many receives have no known send.
    pub unexplained_receives: u64,
    /// Who waits for whom at the run's end, if the scope reaches that and some process has not finished.
    pub stuck: Option<Box<Stuck>>,
}

impl Analyze {
    pub(super) fn answer(&self, context: &Context) -> Result<Findings, Failure> {
        let analysis = analysis::causality::analyze(context.run, &self.scope, analysis::USUAL_THRESHOLD)?;
        let reaches_end = self.scope.time_in(context.run).end == context.run.duration();
        let mut stuck = None;
        if reaches_end && context.run.processes().iter().any(|process| !process.finished) {
            stuck = Some(Box::new(Hang.answer(context)?.stuck));
        }
        Ok(Findings {
            stuck,
            accounting: analysis.accounting,
            findings: analysis.findings,
            symptoms: analysis.symptoms,
            efficiency: analysis.efficiency,
            unexplained_receives: analysis.unexplained_receives,
        })
    }
}
