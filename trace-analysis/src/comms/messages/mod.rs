//! Matching each send with its receive.
//!
//! `numbering` gives each of one process's sends and receives a [`MessageId`], with no look at other processes.
//! `matching` then joins those that have the same id for a fair subset, and `stream` for all in turn.

mod addresses;
mod matching;
mod message;
mod numbering;
mod process;
mod queue;
mod stream;
mod traffic;

pub(crate) use addresses::{Addresses, Envelope, ReceiveFilter};
pub use matching::{Listing, Messages, messages};
pub(crate) use message::MessageId;
pub use message::{Message, MessageEnd};
pub(crate) use numbering::Numbering;
pub(crate) use queue::Output;
pub use stream::for_each_message;
pub use traffic::{Traffic, traffic};
