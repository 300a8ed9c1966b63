//! The table of analysis requests, from which the protocol's messages are made.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::Hash;

use serde::{Deserialize, Serialize};
use trace_analysis as analysis;
use trace_core::read::TrackIndex;

use super::context::Context;
use super::{
    compare, counter_map, hang, messages, overview, profiles, sample_search, search, source_profile,
    stack_depths, waits,
};
use crate::failure::Failure;

/// A question for [`crate::Source::ask`], typed with its answer.
pub trait Request: Clone + Debug + Eq + Hash + Send + Sync + Into<AnyRequest> + 'static {
    /// What the analysis gives.
    type Answer: Send + Sync + 'static;

    /// The contents of `answer`, if that answers a request of this type.
    fn take_answer(answer: AnyAnswer) -> Option<Self::Answer>;
}

/// Takes rows of `module::Request => Answer`. Each request has a method
/// `fn answer(&self, &Context) -> Result<Answer, Failure>`.
macro_rules! requests {
    ($($module:ident::$name:ident => $answer:ty,)*) => {
        /// A request of any type: what travels to another machine, and a key for a cache of answers.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum AnyRequest {
            $($name($module::$name),)*
        }

        /// The answer to a request of any type, as it travels back.
        #[derive(Debug, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum AnyAnswer {
            $($name($answer),)*
        }

        impl AnyRequest {
            pub(crate) fn answer(&self, context: &Context) -> Result<AnyAnswer, Failure> {
                match self {
                    $(Self::$name(request) => request.answer(context).map(AnyAnswer::$name),)*
                }
            }
        }

        $(
            impl From<$module::$name> for AnyRequest {
                fn from(request: $module::$name) -> Self {
                    Self::$name(request)
                }
            }

            impl Request for $module::$name {
                type Answer = $answer;

                fn take_answer(answer: AnyAnswer) -> Option<$answer> {
                    match answer {
                        AnyAnswer::$name(answer) => Some(answer),
                        _ => None,
                    }
                }
            }
        )*
    };
}

requests! {
    overview::Summary => analysis::Summary,
    overview::Series => Vec<analysis::Series>,
    overview::SimilarRanks => Vec<Vec<usize>>,
    messages::Launches => Vec<analysis::Launch>,
    messages::Messages => messages::Arrows,
    messages::Traffic => messages::Matrices,
    search::Matches => analysis::Matches,
    search::Highlights => BTreeMap<TrackIndex, Vec<analysis::Highlight>>,
    search::NextMatch => Option<analysis::Call>,
    sample_search::SampledMatches => sample_search::SampledTotals,
    sample_search::NextSampledMatch => Option<sample_search::SampledMatch>,
    stack_depths::StackDepths => BTreeMap<TrackIndex, usize>,
    profiles::Profile => profiles::Profiles,
    source_profile::SourceProfile => source_profile::AnnotatedSource,
    profiles::Tree => profiles::CallPaths,
    profiles::Roles => analysis::RoleTimes,
    counter_map::CounterMap => counter_map::HeatMap,
    hang::Hang => hang::Standstill,
    profiles::Files => Vec<analysis::FileUse>,
    profiles::Locks => analysis::LockProfile,
    waits::Overlay => analysis::Overlay,
    waits::Analyze => waits::Findings,
    compare::Compare => compare::Comparison,
}
