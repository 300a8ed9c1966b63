//! Communication between processes: matching messages and NCCL's and gloo's collectives, and fitting the hosts' clocks by them.

mod clocks;
pub(crate) mod groups;
pub(crate) mod messages;

pub use clocks::fit_clocks;
pub(crate) use clocks::{CollectivePass, fit_clocks_with};
pub use groups::collective_arrows;
pub use messages::{
    Listing, Message, MessageEnd, Messages, Traffic, for_each_message, message_arrows, messages, traffic,
};
