//! The charts of the Summary tab. Each covers the ranks and the time that are in view.

pub mod by_rank;
pub mod counters;
pub mod functions;
pub mod message_sizes;
pub mod over_time;
