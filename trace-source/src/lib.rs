//! Opens runs, and answers the viewer's questions about them.
//!
//! [`open`] is how every command opens a run, in any format.
//!
//! A [`Source`] is an open run that answers questions. Questions and answers are plain data, so the source can
//! answer here or have `rtrace serve` do it on another machine. A [`Query`] costs about what its pixels do. An
//! analysis [`Request`] may read every event, and can be cancelled.

mod failure;
mod local;
mod location;
mod lock;
mod open;
mod point_cache;
mod query;
mod remote;
pub mod request;
mod samples;
mod setup;
mod source;
#[cfg(test)]
mod tests;

pub use failure::Failure;
pub use location::{RunLocation, SeveralHosts, Ssh};
pub use open::{ClockFit, OpenError, RunFiles, open};
pub use query::{
    Activity, Answer, Band, BandImage, BandRegion, FrameFacts, Probe, Query, Ribbon, SampleBin, SampleTile,
    ShownFrame, ShownStack, SourceLines, StackView, Stretch, StretchFacts, Subject,
};
#[cfg(feature = "fuzzing")]
pub use remote::fuzzing;
pub use remote::serve;
pub use request::{
    AnyRequest, Arrows, Comparison, Findings, Flight, PathChange, Request, SampledMatch, SampledPathChange,
    SampledTotals,
};
pub use samples::{FrameId, ShownFunction, StateShares};
pub use setup::{Arrangement, Layout, Order, ParseSetupError, RowKey, Setup};
pub use source::Source;
pub use trace_convert::{Progress, is_named_like_a_trace};
