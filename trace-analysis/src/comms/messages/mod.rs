//! Matching each send with its receive.
//!
//! `numbering` gives each of one process's sends and receives a [`MessageId`], with no look at other processes.
//! `matching` then joins those that have the same id for a fair subset, and `stream` for all in turn.

mod arrows;
mod matching;
mod message;
mod numbering;
mod process;
mod queue;
mod stream;
mod traffic;

pub use arrows::message_arrows;
pub(crate) use matching::read_messages;
pub use matching::{Listing, Messages, messages};
pub(crate) use message::MessageId;
pub use message::{Message, MessageEnd};
pub(crate) use numbering::Numbering;
pub(crate) use queue::Output;
pub use stream::for_each_message;
pub use traffic::{Traffic, traffic};
