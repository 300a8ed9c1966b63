//! Parquet tables of spans, messages, samples and states.

mod messages;
mod samples;
mod spans;
mod states;
mod table;

pub use messages::write_messages;
pub use samples::write_samples;
pub use spans::write_spans;
pub use states::write_states;
