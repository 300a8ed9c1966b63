//! What a click in the overview shows.

use trace_analysis::{Finding, RankedFinding, SymptomKind};

use crate::panels::titles;

/// A view that bears out what the overview says.
#[derive(Clone)]
pub enum Evidence {
    /// The view in which the run is first shown.
    FirstView,
    /// The longest of a finding's waits.
    Wait(Box<Finding>),
    /// The run's work, with the panel of this title under it.
    Panel(&'static str),
    /// Every call of one rank, over the run's work.
    Rank(u32),
    /// How busy all ranks are over the run's work, with this one marked.
    Straggler(u32),
    /// The source of the sampled function with this name, which is lit in the timeline.
    Source(String),
    /// The region or the function with this name, lit in the present view.
    Light(String),
}

impl Evidence {
    pub fn of(finding: RankedFinding) -> Self {
        let symptom = match finding {
            RankedFinding::Wait(waits) => return Self::Wait(Box::new(waits.clone())),
            RankedFinding::Other(symptom) => symptom,
        };
        Self::Panel(match &symptom.kind {
            SymptomKind::HotFunction(code) => return Self::Source(code.function.clone()),
            SymptomKind::UnevenWork { .. } => return Self::Straggler(symptom.rank),
            SymptomKind::NoProcessor { binding: Some(binding), .. } if binding.is_crowded() => {
                titles::PROFILE
            }
            // The strip of states shows the lack of a processor, and the rows the gaps.
            SymptomKind::NoProcessor { .. }
            | SymptomKind::KernelGaps
            | SymptomKind::Synchronising
            | SymptomKind::DataLoading => return Self::Rank(symptom.rank),
            SymptomKind::Deadlock { .. } | SymptomKind::Hang => titles::STUCK,
            SymptomKind::Lock { .. } | SymptomKind::Barrier { .. } | SymptomKind::OtherThreads { .. } => {
                titles::LOCKS
            }
            SymptomKind::Io { .. } => titles::FILES,
            SymptomKind::SmallMessages { .. } => titles::MESSAGE_SIZES,
            SymptomKind::Transfer | SymptomKind::Runtime | SymptomKind::Tracer => titles::FUNCTIONS,
            SymptomKind::ExposedTransfer | SymptomKind::Serial | SymptomKind::Idle => titles::OVER_TIME,
            SymptomKind::Unexplained | SymptomKind::UnseenTraining => titles::OVER_TIME,
            SymptomKind::UnmatchedCommunication { .. } | SymptomKind::SmallWaits(_) => titles::BY_RANK,
        })
    }
}
