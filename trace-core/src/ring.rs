//! The ring file: events that threads have recorded and the trace does not yet hold.
//!
//! ```text
//! | RingFileHeader, padded to a block | RingHeader, padded to a block | slots | RingHeader ...
//! ```
//!
//! The writer maps these layouts and a reader recovers them after a crash, both through
//! [`encode_slots`]. Integers are in the host's byte order, which is little-endian on every
//! platform that records.

use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::chunk::{CHUNK_EVENTS, ChunkEncoder};
use crate::packed::{Group, Head};
use crate::ticks::{ClockPair, TickMap};
use crate::{Detail, Event, LocalNs, NameId};

/// The first bytes of a ring file. The last is its version.
pub const MAGIC: [u8; 8] = *b"\x89RTRING\x01";
/// The space that each header takes.
pub const BLOCK: usize = 4096;

/// The start of a ring file.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RingFileHeader {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// The id of the trace that it belongs to.
    pub file_id: u64,
    /// The error number that stopped recording, or 0.
    pub failure: u64,
    /// Which of `latest` is whole: a death may interrupt the writing of the other.
    pub current: u64,
    /// The clocks before any event.
    pub first: ClockPair,
    /// The clocks most recently.
    pub latest: [ClockPair; 2],
}
const _: () = assert!(size_of::<RingFileHeader>() == 80);

/// The start of one ring. Positions count slots from the track's first, and never wrap.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RingHeader {
    /// The number of slots, a power of two; 0 where the file's rings end.
    pub capacity: u64,
    /// The track that uses the ring, or 0 if it is free.
    pub track: u64,
    /// Slots before this position are in the trace.
    pub tail: u64,
    /// Events that could not be recorded and are not yet counted in the trace.
    pub dropped: u64,
    /// Keeps `head`, which is written for every event, on a cache line of its own.
    pub padding: [u64; 12],
    /// Slots before this position are recorded.
    pub head: u64,
    /// Slots from `head` to this position end a polling loop as it stands. They count only after a death.
    pub held: u64,
}
const _: () = assert!(size_of::<RingHeader>() == 144);

/// One event, or two words of the detail before it.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Slot {
    /// When it happened.
    pub ticks: u64,
    /// What happened: from [`enter_word`], [`leave_word`], [`detail_word`] or [`Group::pack`].
    pub word: u64,
}
const _: () = assert!(size_of::<Slot>() == 16);

/// Consecutive slots of a ring, which lie in two parts if they go round its end.
#[derive(Clone, Copy)]
pub struct Slots<'a> {
    first: u64,
    parts: [&'a [Slot]; 2],
}

impl<'a> Slots<'a> {
    /// Those from position `first` on.
    pub fn new(first: u64, before_end: &'a [Slot], after_end: &'a [Slot]) -> Self {
        Self { first, parts: [before_end, after_end] }
    }

    /// The position after the last.
    pub fn end(self) -> u64 {
        self.first + (self.parts[0].len() + self.parts[1].len()) as u64
    }

    /// Those from `position` to the end of its part.
    #[inline]
    pub fn from(self, position: u64) -> &'a [Slot] {
        let index = position.wrapping_sub(self.first) as usize;
        match index.checked_sub(self.parts[0].len()) {
            None => &self.parts[0][index..],
            Some(index) => self.parts[1].get(index..).unwrap_or_default(),
        }
    }

    /// The one at `position`. Outside them, it is empty.
    #[inline]
    pub fn at(self, position: u64) -> Slot {
        self.from(position).first().copied().unwrap_or_default()
    }
}

const ENTER: u32 = 0;
const LEAVE: u32 = 1;

/// The word of a slot that enters a region.
#[inline]
pub const fn enter_word(name: NameId) -> u64 {
    (ENTER as u64) << 32 | name.0 as u64
}

/// The word of a slot that leaves a region.
#[inline]
pub const fn leave_word(name: NameId) -> u64 {
    (LEAVE as u64) << 32 | name.0 as u64
}

/// The word of a slot that starts a detail, whose `words` fill the next slots two at a time.
#[inline]
pub const fn detail_word(kind: u32, words: usize) -> u64 {
    (kind as u64 + 1) << 32 | words as u64
}

/// Where the ring file of `trace` is on a local disk.
pub fn path_beside(trace: &Path) -> PathBuf {
    trace.with_added_extension("rings")
}

/// Where a trace's ring file is when its own file system is unfit for mapping.
pub fn path_in_memory(file_id: u64) -> PathBuf {
    format!("/dev/shm/rtrace-{file_id:016x}.rings").into()
}

/// Reads the event at position `*at` and moves past it. A detail of unknown kind gives only its ticks.
#[inline]
pub fn take_event(slots: Slots, at: &mut u64) -> (u64, Option<Event>) {
    let slot = slots.at(*at);
    *at += 1;
    let low = slot.word as u32;
    let event = match (slot.word >> 32) as u32 {
        ENTER => Some(Event::Enter(NameId(low))),
        LEAVE => Some(Event::Leave(NameId(low))),
        kind => {
            let mut words = [0; Detail::MAX_WORDS];
            let count = (low as usize).min(Detail::MAX_WORDS);
            for pair in words.chunks_exact_mut(2).take(count.div_ceil(2)) {
                let slot = slots.at(*at);
                *at += 1;
                pair.copy_from_slice(&[slot.ticks, slot.word]);
            }
            Detail::from_words(kind - 1, &words[..count]).map(Event::Detail)
        }
    };
    (slot.ticks, event)
}

/// Passes on the event at `*at`, or each of a packed group, with its times in nanoseconds.
#[inline]
pub fn take_timed(slots: Slots, at: &mut u64, clock: &mut TickMap, mut visit: impl FnMut(LocalNs, Event)) {
    let Slot { ticks, word } = slots.at(*at);
    let time = clock.local_from_ticks(ticks);
    if let Some(head) = Head::of(word) {
        let group = Group::unpack(head, || slots.at(*at + 1));
        *at += 1 + u64::from(head.len > 0);
        return group.events().for_each(|event| visit(time, event));
    }
    let Some(mut event) = take_event(slots, at).1 else { return };
    if let Event::Detail(Detail::Repeat { busy_ns, .. }) = &mut event {
        *busy_ns = clock.line().ns_from_ticks(*busy_ns);
    }
    visit(time, event);
}

/// Encodes about a chunk's worth of the slots in `from..to`, and returns the position reached.
#[inline]
pub fn encode_slots(slots: Slots, from: u64, to: u64, clock: &mut TickMap, chunk: &mut ChunkEncoder) -> u64 {
    let stop = to.min(from + CHUNK_EVENTS as u64);
    let mut at = from;
    // A polling loop's counts stay in one chunk with its leave.
    let mut in_loop = false;
    while at < stop || (in_loop && at < to) {
        take_timed(slots, &mut at, clock, |time, event| {
            chunk.event(time, event);
            in_loop = matches!(event, Event::Detail(Detail::Repeat { .. }));
        });
        while !in_loop && at < stop {
            let (run, line) = (slots.from(at), clock.line());
            let run = &run[..run.len().min((stop - at) as usize)];
            let taken = match run.first().and_then(|slot| Head::of(slot.word)) {
                Some(_) => chunk.packed_run(run, line),
                None => chunk.plain_run(run, line),
            };
            if taken == 0 {
                break;
            }
            at += taken as u64;
        }
    }
    chunk.dropped_near(clock.latest());
    at.min(to)
}
