//! The values that every crate shares: times, ids, events, meanings and definitions. Nothing here knows a file.

mod category;
mod detail;
mod event;
pub mod files;
mod ids;
pub mod launchers;
pub mod let_go;
mod malformed;
pub mod meaning;
mod members;
pub mod meta;
pub mod polls;
pub mod samples;
pub mod stretch;
pub mod text;
pub mod ticks;
mod time;
pub(crate) mod zigzag;

pub use category::Category;
pub use detail::{Detail, Field, LossCause};
pub use event::{Event, MAX_DEPTH, Open, Span};
pub use ids::{MAX_TRACKS, NameId, TrackId, TrackKind};
pub use malformed::Malformed;
pub use time::{LocalNs, RunNs, TIME_LIMIT};
