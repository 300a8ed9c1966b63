//! Analysis requests: the questions that may read every event. Each is a struct that knows the type of its answer.
//!
//! ```no_run
//! # use trace_source::{Failure, Source, request};
//! # fn example(source: &Source) -> Result<(), Failure> {
//! let profiles = source.ask(request::Profile { scope: Default::default() }, &Default::default())?;
//! println!("{} regions", profiles.regions.len());
//! # Ok(())
//! # }
//! ```
//!
//! To add one, write its struct and an `answer` method in a file of this folder, and add a row to `table.rs`. The
//! row makes it a [`Request`], and lets it travel to another machine.

mod compare;
mod context;
mod counter_map;
mod diff_flame;
mod hang;
mod messages;
mod overview;
mod profiles;
mod sample_search;
mod search;
mod source_profile;
mod stack_depths;
mod table;
mod waits;

pub use compare::{Compare, Comparison, PathChange, SampledPathChange};
pub(crate) use context::Context;
pub use counter_map::{CounterMap, HeatMap};
pub use diff_flame::DiffNode;
pub use hang::{Hang, Standstill};
pub use messages::{Arrows, Flight, Launches, Matrices, Messages, Traffic};
pub use overview::{Series, SimilarRanks, Summary};
pub use profiles::{CallPaths, Files, Locks, Profile, Profiles, Roles, Tree};
pub use sample_search::{NextSampledMatch, SampledMatch, SampledMatches, SampledTotals};
pub use search::{Highlights, Matches, NextMatch};
pub use source_profile::{AnnotatedSource, LineTime, SourceProfile};
pub use stack_depths::StackDepths;
pub use table::{AnyAnswer, AnyRequest, Request};
pub use waits::{Analyze, Findings, Overlay};
