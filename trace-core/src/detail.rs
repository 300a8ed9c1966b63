//! Every event other than enter and leave, as one table.
//!
//! A detail is a kind and up to [`Detail::MAX_WORDS`] 64-bit words, in the ring and in the file
//! alike. Readers skip kinds that they do not know and words past those that they expect.

use crate::{NameId, varint};

/// The value of one field of a [`Detail`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// A count, size or id.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A floating-point number.
    Float(f64),
    /// A reference to a name.
    Name(NameId),
    /// Why something was lost.
    Cause(LossCause),
}

/// Why a trace differs from what the program reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum LossCause {
    /// Events could not be recorded.
    Dropped = 0,
    /// A leave named a region that was not open, and was left out.
    StrayLeave = 1,
    /// A region was closed because one around it was left.
    MissingLeave = 2,
    /// A time was earlier than the one before it, and was moved up to it.
    TimeReversed = 3,
}

impl LossCause {
    const ALL: [Self; 4] = [Self::Dropped, Self::StrayLeave, Self::MissingLeave, Self::TimeReversed];

    /// The name used in JSON.
    pub fn label(self) -> &'static str {
        ["dropped", "stray_leave", "missing_leave", "time_reversed"][self as usize]
    }
}

trait Word: Copy {
    fn word(self) -> u64;
    fn from_word(word: u64) -> Self;
    fn field(self) -> Field;
}

macro_rules! words {
    ($($type:ty: $to:expr, $from:expr, $field:expr;)*) => {$(
        impl Word for $type {
            #[inline]
            fn word(self) -> u64 { $to(self) }
            #[inline]
            fn from_word(word: u64) -> Self { $from(word) }
            #[inline]
            fn field(self) -> Field { $field(self) }
        }
    )*};
}

words! {
    u64: |v| v, |w| w, Field::Unsigned;
    u32: u64::from, |w| w as u32, |v| Field::Unsigned(u64::from(v));
    i64: varint::zigzag, varint::unzigzag, Field::Signed;
    // Round numbers have zeros in their low bytes; swapped, they make short varints.
    f64: |v: f64| v.to_bits().swap_bytes(), |w: u64| f64::from_bits(w.swap_bytes()), Field::Float;
    NameId: |v: NameId| u64::from(v.0), |w| NameId(w as u32), Field::Name;
    LossCause: |v| v as u64, |w| *LossCause::ALL.get(w as usize).unwrap_or(&LossCause::Dropped), Field::Cause;
}

macro_rules! details {
    ($(#[doc = $doc:literal] $code:literal $label:literal $variant:ident { $($field:ident: $type:ty),* })*) => {
        /// An event other than enter and leave. `docs/format.md` describes each field.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[allow(missing_docs)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub enum Detail {
            $(#[doc = $doc] $variant { $($field: $type),* },)*
        }

        impl Detail {
            /// The most words that a detail may have.
            pub const MAX_WORDS: usize = 16;

            /// Calls `with` on this detail's kind and words.
            #[inline(always)]
            pub fn with_words<R>(&self, with: impl FnOnce(u32, &[u64]) -> R) -> R {
                match *self {
                    $(Self::$variant { $($field),* } => with($code, &[$($field.word()),*]),)*
                }
            }

            /// The detail of this kind, if it is known. Missing words are zero.
            #[inline]
            pub fn from_words(kind: u32, words: &[u64]) -> Option<Self> {
                let mut words = words.iter().copied();
                match kind {
                    $($code => Some(Self::$variant {
                        $($field: Word::from_word(words.next().unwrap_or(0))),*
                    }),)*
                    _ => None,
                }
            }

            /// The same, with each name as `map` gives it.
            #[inline]
            pub fn map_names(self, mut map: impl FnMut(NameId) -> NameId) -> Self {
                match self {
                    $(Self::$variant { $($field),* } => Self::$variant {
                        $($field: match $field.field() {
                            Field::Name(name) => Word::from_word(map(name).word()),
                            _ => $field,
                        }),*
                    },)*
                }
            }

            /// The kind's name in JSON.
            pub fn label(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $label,)*
                }
            }

            /// The fields with their names in JSON.
            pub fn fields(&self) -> Vec<(&'static str, Field)> {
                match *self {
                    $(Self::$variant { $($field),* } => vec![$((stringify!($field), $field.field())),*],)*
                }
            }
        }
    };
}

details! {
    /// Device or asynchronous work that starts at the event's time. The encoder sets `lane`.
    1 "interval" Interval { name: NameId, duration_ns: u64, lane: u32, link: u64 }
    /// An instant.
    2 "mark" Mark { name: NameId }
    /// A counter's new value.
    3 "counter" Counter { name: NameId, value: f64 }
    /// A counter's new value, where 53 bits are too few.
    4 "counter" CounterInt { name: NameId, value: i64 }
    /// A number attached to the innermost open region, or to the interval before it.
    5 "attribute" AttributeInt { key: NameId, value: i64 }
    /// The same, with a floating-point number.
    6 "attribute" AttributeFloat { key: NameId, value: f64 }
    /// The same, with a text.
    7 "attribute" AttributeText { key: NameId, value: NameId }
    /// The enclosing span caused the intervals and link targets that carry this link.
    8 "link_source" LinkSource { link: u64 }
    /// The enclosing span was caused by the source of this link.
    9 "link_target" LinkTarget { link: u64 }
    /// A message was sent.
    10 "send" Send { communicator: u32, peer: u32, tag: i64, bytes: u64, request: u64 }
    /// A message arrived.
    11 "receive" Receive { communicator: u32, peer: u32, tag: i64, bytes: u64, request: u64 }
    /// A nonblocking receive was posted, which fixes its place in the matching order.
    12 "receive_posted" ReceivePosted { communicator: u32, peer: i64, tag: i64, request: u64 }
    /// A nonblocking send or collective completed.
    13 "request_completed" RequestCompleted { request: u64 }
    /// A request was cancelled.
    14 "request_cancelled" RequestCancelled { request: u64 }
    /// The enclosing region takes part in a collective operation.
    15 "collective" Collective { communicator: u32, operation: NameId, root: i64, sent_bytes: u64, received_bytes: u64, request: u64, sequence: u64 }
    /// The place from which the enclosing region was called.
    16 "call_site" CallSite { name: NameId }
    /// The enclosing span is a polling loop, with this many calls of `name` from `site` folded into it.
    17 "repeat" Repeat { calls: u64, busy_ns: u64, name: NameId, site: NameId }
    /// Something was lost or repaired here.
    18 "loss" Loss { cause: LossCause, count: u64, name: NameId }
    /// Messages to and from a peer that a pause left out. Later ones are matched as if they were here.
    19 "unrecorded" Unrecorded { communicator: u32, peer: u32, tag: i64, sends: u64, receives: u64 }
}

impl Detail {
    /// Whether it is part of the story of a message. Whoever records those decides what a pause hides.
    #[inline]
    pub fn is_about_messages(&self) -> bool {
        matches!(
            self,
            Self::Send { .. }
                | Self::Receive { .. }
                | Self::ReceivePosted { .. }
                | Self::RequestCompleted { .. }
                | Self::RequestCancelled { .. }
                | Self::Unrecorded { .. }
        )
    }

    /// Whether it describes the span around or before it, and so must stay in that span's chunk.
    #[inline]
    pub fn annotates(&self) -> bool {
        matches!(
            self,
            Self::AttributeInt { .. }
                | Self::AttributeFloat { .. }
                | Self::AttributeText { .. }
                | Self::LinkSource { .. }
                | Self::LinkTarget { .. }
                | Self::CallSite { .. }
                | Self::Repeat { .. }
        )
    }
}
