//! Parquet tables of spans, messages, counters, samples and states.

mod counters;
mod messages;
mod samples;
mod spans;
mod states;
mod table;

pub use counters::write_counters;
pub use messages::write_messages;
pub use samples::write_samples;
pub use spans::write_spans;
pub use states::write_states;
