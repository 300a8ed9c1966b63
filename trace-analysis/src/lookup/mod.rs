//! Finding single things in a run: calls by name, a call's neighbours, links and details, and counters and marks.

mod attached;
mod bandwidth;
mod call;
mod chunk_spans;
mod counter;
mod highlights;
mod links;
mod matches;
mod navigation;
mod pattern;
mod rates;
mod series;
mod work;

pub use attached::details_of;
pub use call::Call;
pub use counter::Counter;
pub use highlights::{Highlight, highlights};
pub use links::{Launch, flows, launches};
pub use matches::{Bucket, Matches, matches};
pub use navigation::{Direction, neighbour, next_match};
pub use pattern::{Matcher, Pattern, PatternError};
pub use rates::{Rate, RateStep, rates};
pub use series::{Point, Series, SeriesId, SeriesIndex, series};
pub use work::work_period;
