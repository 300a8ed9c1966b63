//! Why a question has no answer.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use trace_core::read::Cancelled;

/// Why a question has no answer. A cause may come from another machine, so it travels as a sentence for users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The caller cancelled the question.
    #[error("cancelled")]
    Cancelled,
    /// The run or the question is at fault.
    #[error("{0}")]
    Refused(String),
    /// The connection to the other machine is gone, or never came about.
    #[error("{0}")]
    Lost(String),
}

impl Failure {
    /// A refusal in the words of `cause`.
    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }
}

impl From<Cancelled> for Failure {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}
