//! Problems: what users should know about a run that did open.
//!
//! A [`Problem`] is data: a kind, a place and a count. Code decides by those three, and never by the
//! problem's sentence. The sentence is the problem's `Display`, and is made in `wording.rs` alone.

mod kind;
mod log;
mod place;
mod record;
pub(crate) mod wording;

pub use kind::{DeathCause, ProblemKind, RankRange};
pub(crate) use log::ProblemLog;
pub use place::{ProblemPlace, ProcessLabel};
pub use record::Problem;
