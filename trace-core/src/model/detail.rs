//! Every event other than enter and leave, as one table.
//!
//! A detail is a kind and up to [`Detail::MAX_WORDS`] 64-bit words, in the ring and in the file
//! alike. Readers skip kinds that they do not know and words past those that they expect.

use super::files::Placement;
use super::ids::NameId;
use super::zigzag::{unzigzag, zigzag};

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
    /// A time was earlier than the time before it, and was moved up to that time.
    TimeReversed = 3,
}

impl LossCause {
    const ALL: [Self; 4] = [Self::Dropped, Self::StrayLeave, Self::MissingLeave, Self::TimeReversed];

    /// The name used in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Dropped => "dropped",
            Self::StrayLeave => "stray_leave",
            Self::MissingLeave => "missing_leave",
            Self::TimeReversed => "time_reversed",
        }
    }
}

/// The type of a detail's field, which is stored as one 64-bit word.
trait Word: Copy {
    fn word(self) -> u64;
    fn from_word(word: u64) -> Self;
    fn field(self) -> Field;
}

macro_rules! words {
    ($($type:ty { to_word: $to:expr, from_word: $from:expr, to_field: $field:expr $(,)? })*) => {$(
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
    u64 { to_word: |value| value, from_word: |word| word, to_field: Field::Unsigned }
    u32 { to_word: u64::from, from_word: |word| word as u32, to_field: |value| Field::Unsigned(u64::from(value)) }
    i64 { to_word: zigzag, from_word: unzigzag, to_field: Field::Signed }
    // Round numbers have zeros in their low bytes; swapped, they make short varints.
    f64 {
        to_word: |value: f64| value.to_bits().swap_bytes(),
        from_word: |word: u64| f64::from_bits(word.swap_bytes()),
        to_field: Field::Float,
    }
    NameId { to_word: |id: NameId| u64::from(id.0), from_word: |word| NameId(word as u32), to_field: Field::Name }
    Placement {
        to_word: |placement| placement as u64,
        from_word: Placement::from_code,
        to_field: |placement| Field::Unsigned(placement as u64),
    }
    LossCause {
        to_word: |cause| cause as u64,
        from_word: |word| *LossCause::ALL.get(word as usize).unwrap_or(&LossCause::Dropped),
        to_field: Field::Cause,
    }
}

/// Defines [`Detail`] from a table. Each row has the kind's code, its label in JSON, its variant and its fields.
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
            #[inline(always)]
            pub fn from_words(kind: u32, words: &[u64]) -> Option<Self> {
                let mut words = words.iter().copied();
                match kind {
                    $($code => Some(Self::$variant {
                        $($field: Word::from_word(words.next().unwrap_or(0))),*
                    }),)*
                    _ => None,
                }
            }

            /// The detail of this kind whose words are all zero.
            ///
            /// Here and in [`Self::copy_words`], each kind has a function of its own. Unoptimised, one function for
            /// all kinds would take more stack than an event may use.
            pub fn blank(kind: u32) -> Option<Self> {
                let make: fn() -> Self = match kind {
                    $($code => || Self::$variant { $($field: Word::from_word(0)),* },)*
                    _ => return None,
                };
                Some(make())
            }

            /// Copies this detail's words to the start of `copy`. Returns its kind, and how many words it has.
            pub fn copy_words(&self, copy: &mut [u64]) -> (u32, usize) {
                let copy_own: fn(&Self, &mut [u64]) -> (u32, usize) = match self {
                    $(Self::$variant { .. } => |detail, copy| {
                        let Self::$variant { $($field),* } = *detail else { unreachable!() };
                        let words: &[u64] = &[$($field.word()),*];
                        copy[..words.len()].copy_from_slice(words);
                        ($code, words.len())
                    },)*
                };
                copy_own(self, copy)
            }

            /// This detail, with each name replaced by what `map` gives for it.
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
    /// A floating-point number attached to the innermost open region, or to the interval before it.
    6 "attribute" AttributeFloat { key: NameId, value: f64 }
    /// A text attached to the innermost open region, or to the interval before it.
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
    /// The enclosing span, which is left next, is a stretch of a call whose coroutine is being suspended.
    20 "suspended" Suspended {}
    /// The enclosing span, which is left next, is the last stretch of a call that had run for so long before it.
    21 "resumed" Resumed { earlier_ns: u64 }
    /// Calls of `name` on one file, of one class of size. The first began `age_ns` ago, and the last ended `period_ns` later.
    22 "file_calls" FileCalls { name: NameId, file: NameId, calls: u32, bytes: u64, busy_ns: u64, sequential: u32, age_ns: u64, period_ns: u64, placement: Placement }
    /// The enclosing span waits for a lock or the like, which the thread with the system id `holder` has, unless that is 0.
    23 "waits_for" WaitsFor { object: NameId, holder: u64 }
    /// The thread with this system id has ended the wait of the enclosing span.
    24 "woken" Woken { by: u64 }
    /// The enclosing span gives data to the memory of `peer`, takes data from it, or both.
    25 "one_sided" OneSided { communicator: u32, peer: u32, sent_bytes: u64, received_bytes: u64 }
    /// The thread belongs to a runtime's pool, and is idle whenever it is in no region.
    26 "pool_thread" PoolThread {}
    /// The interval before this detail is a member's part in a collective of NCCL's or gloo's.
    27 "collective" IntervalCollective { communicator: u32, operation: NameId, root: i64, sent_bytes: u64, received_bytes: u64, sequence: u64 }
    /// The thread has given its device a collective. An interval has the same communicator and sequence once that is done.
    28 "collective_enqueued" CollectiveEnqueued { communicator: u32, operation: NameId, root: i64, sequence: u64 }
    /// The enclosing call has put the kernel or graph `name` in a queue, and an interval has this link once that is done. With no name, it has not after all.
    29 "launched" Launched { name: NameId, link: u64, queue: u64 }
    /// The flight recorder has let go of the track's events up to here.
    30 "let_go" LetGo {}
    /// The receive that was posted with this request took a message at a time that has been let go.
    31 "receive_let_go" ReceiveLetGo { communicator: u32, peer: u32, tag: i64, request: u64 }
}

impl Detail {
    /// Whether the detail is about a message. Whoever records such details decides which of them a pause hides.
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
                | Self::ReceiveLetGo { .. }
        )
    }

    /// The bytes of the message that the detail sends or receives, or that it gives to a collective.
    #[inline]
    pub fn message_bytes(&self) -> u64 {
        match *self {
            Self::Send { bytes, .. } | Self::Receive { bytes, .. } => bytes,
            Self::Collective { sent_bytes, .. } | Self::IntervalCollective { sent_bytes, .. } => sent_bytes,
            _ => 0,
        }
    }

    /// Whether a pause lets the detail through: it is about a message, about earlier calls, or about the whole thread.
    #[inline]
    pub fn passes_pause(&self) -> bool {
        self.is_about_messages() || matches!(self, Self::FileCalls { .. } | Self::PoolThread {})
    }

    /// Whether the detail describes the span around or before it, and so must stay in that span's chunk.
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
                | Self::Suspended {}
                | Self::Resumed { .. }
                | Self::WaitsFor { .. }
                | Self::Woken { .. }
                | Self::IntervalCollective { .. }
        )
    }

    /// Whether the detail changes how its span is counted, and so must be in one chunk with the leave that follows.
    #[inline]
    pub fn precedes_leave(&self) -> bool {
        matches!(self, Self::Repeat { .. } | Self::Suspended {} | Self::Resumed { .. })
    }
}
