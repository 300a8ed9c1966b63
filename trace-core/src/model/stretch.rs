//! What the span of a coroutine's call adds to a profile.
//!
//! A call that is suspended and resumed has a span for each *stretch* in which it runs. A detail just
//! before the span's leave says which stretch of its call the span is.

use super::detail::Detail;

/// Which part of its call a span is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stretch {
    /// The whole call, as for any call outside a coroutine.
    #[default]
    Whole,
    /// A part after which the call is suspended.
    Suspended,
    /// The part in which the call ends.
    Last {
        /// The sum of the lengths of the call's earlier parts.
        earlier_ns: u64,
    },
}

impl Stretch {
    /// What a detail says of the span whose leave comes next.
    #[inline]
    pub fn of(detail: &Detail) -> Self {
        match *detail {
            Detail::Suspended {} => Self::Suspended,
            Detail::Resumed { earlier_ns } => Self::Last { earlier_ns },
            _ => Self::Whole,
        }
    }

    /// The length of the call that ends with a span of `span_ns`, if a call ends with this stretch.
    #[inline]
    pub fn call_ns(self, span_ns: u64) -> Option<u64> {
        match self {
            Self::Whole => Some(span_ns),
            Self::Suspended => None,
            Self::Last { earlier_ns } => Some(span_ns.saturating_add(earlier_ns)),
        }
    }

    /// This stretch, with the earlier parts cut down to at most `ns`.
    #[inline]
    pub fn with_earlier_at_most(self, ns: u64) -> Self {
        match self {
            Self::Last { earlier_ns } => Self::Last { earlier_ns: earlier_ns.min(ns) },
            other => other,
        }
    }
}
