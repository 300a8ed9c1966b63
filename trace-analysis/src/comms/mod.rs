//! Communication between processes: matching messages, and fitting the hosts' clocks by them.

mod clocks;
pub(crate) mod messages;

pub use clocks::fit_clocks;
pub use messages::{Listing, Message, MessageEnd, Messages, Traffic, messages, traffic};
