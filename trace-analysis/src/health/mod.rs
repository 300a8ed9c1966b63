//! What a run holds, and what is wrong with it.

mod counts;
mod exits;
mod flaws;
mod sampling;
mod summary;

pub use exits::{Death, crash, first_to_die};
pub use flaws::{Flaw, FlawKind, TrackFlaw};
pub use sampling::{SamplingSummary, ThreadStates};
pub use summary::{BackwardMessage, Summary, TrackSummary, summary};
