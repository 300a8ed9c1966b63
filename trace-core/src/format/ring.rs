//! The ring file: events that threads have recorded and the trace does not yet hold.
//!
//! ```text
//! | RingFileHeader, padded to a block | RingHeader, padded to a block | slots | RingHeader ...
//! ```
//!
//! The writer maps these layouts and a reader recovers them after a crash, both through
//! [`crate::codec::encode_slots`]. Integers are in the host's byte order, which is little-endian on every
//! platform that records.

use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::model::ticks::ClockPair;
use crate::model::{Detail, Event, NameId};

/// The first bytes of a ring file. The last byte is the version.
pub const MAGIC: [u8; 8] = *b"\x89RTRING\x01";
/// The space that each header takes.
pub const BLOCK: usize = 4096;

/// The start of a ring file.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RingFileHeader {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// The id of the trace that the ring file belongs to.
    pub file_id: u64,
    /// The error number that stopped recording, or 0.
    pub failure: u64,
    /// Which of `latest` is whole: a death may interrupt the writing of the other pair.
    pub current: u64,
    /// The clocks before any event.
    pub first: ClockPair,
    /// The clocks most recently.
    pub latest: [ClockPair; 2],
    /// How often `latest` is renewed while the process lives, or 0 if nothing renews it regularly.
    pub heartbeat_ns: u64,
}
const _: () = assert!(size_of::<RingFileHeader>() == 88);

impl RingFileHeader {
    /// The clocks when the process last read them.
    pub fn last_reading(&self) -> ClockPair {
        self.latest[self.current as usize % 2]
    }
}

/// Which trace a ring file in `/dev/shm` belongs to, so that the file can be removed once the trace is gone.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RingOwner {
    /// The device number of the trace's file system.
    pub device: u64,
    /// The trace's absolute path, and then zeros. It is empty if the path is too long.
    path: [u8; BLOCK - RingOwner::OFFSET - 8],
}

impl RingOwner {
    /// Where the owner is in the file header's block.
    pub const OFFSET: usize = 128;

    /// The owner that is the trace at `path`, on the file system with this device number.
    pub fn new(device: u64, path: &[u8]) -> Self {
        let mut owner = Self { device, path: [0; _] };
        if let Some(field) = owner.path.get_mut(..path.len()) {
            field.copy_from_slice(path);
        }
        owner
    }

    /// The trace's path, or nothing if the path is not known.
    pub fn path(&self) -> &[u8] {
        self.path.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// The start of one ring. Positions count slots from the track's first, and never wrap.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RingHeader {
    /// The number of slots, a power of two; 0 where the file's rings end.
    pub capacity: u64,
    /// The track that uses the ring, or 0 if the ring is free.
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
    /// When the event happened.
    pub ticks: u64,
    /// What happened: from [`enter_word`], [`leave_word`], [`detail_word`] or [`super::packed::PackedGroup::pack`].
    pub word: u64,
}
const _: () = assert!(size_of::<Slot>() == 16);

/// Consecutive slots of a ring, which lie in two parts if they go round its end.
#[derive(Clone, Copy)]
pub struct Slots<'a> {
    /// The position of the first slot.
    first: u64,
    before_end: &'a [Slot],
    after_end: &'a [Slot],
}

impl<'a> Slots<'a> {
    /// The slots from position `first` on: those before the ring's end, and then those after it.
    pub fn new(first: u64, before_end: &'a [Slot], after_end: &'a [Slot]) -> Self {
        Self { first, before_end, after_end }
    }

    /// The position after the last slot.
    pub fn end(self) -> u64 {
        self.first + (self.before_end.len() + self.after_end.len()) as u64
    }

    /// The slots from `position` to the end of the part that holds it.
    #[inline]
    pub fn from(self, position: u64) -> &'a [Slot] {
        let index = position.wrapping_sub(self.first) as usize;
        match index.checked_sub(self.before_end.len()) {
            None => &self.before_end[index..],
            Some(index) => self.after_end.get(index..).unwrap_or_default(),
        }
    }

    /// The slot at `position`. A position outside these slots gives an empty slot.
    #[inline]
    pub fn at(self, position: u64) -> Slot {
        self.from(position).first().copied().unwrap_or_default()
    }
}

// The top half of a slot's word says what the slot is. A detail has its kind plus one there.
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

/// Whether two file ids are the same id. They may differ in one byte: no checksum covers an id, and two random
/// ids never differ in only one byte.
pub fn is_same_id(one: u64, other: u64) -> bool {
    let differing_bytes = (one ^ other).to_le_bytes().into_iter().filter(|&byte| byte != 0).count();
    differing_bytes <= 1
}

/// Where the ring file of `trace` is on a local disk.
pub fn path_beside(trace: &Path) -> PathBuf {
    trace.with_added_extension("rings")
}

/// Where a trace's ring file is when its own file system is unfit for mapping.
pub fn path_in_memory(file_id: u64) -> PathBuf {
    format!("/dev/shm/rtrace-{file_id:016x}.rings").into()
}

/// Reads the event at position `*at` and moves past it. Returns the event's ticks, and the event
/// unless it is a detail of unknown kind.
#[inline]
pub fn take_event(slots: Slots, at: &mut u64) -> (u64, Option<Event>) {
    let slot = slots.at(*at);
    *at += 1;
    let low_half = slot.word as u32;
    let event = match (slot.word >> 32) as u32 {
        ENTER => Some(Event::Enter(NameId(low_half))),
        LEAVE => Some(Event::Leave(NameId(low_half))),
        kind_plus_one => {
            let mut words = [0; Detail::MAX_WORDS];
            let count = (low_half as usize).min(Detail::MAX_WORDS);
            for pair in words.chunks_exact_mut(2).take(count.div_ceil(2)) {
                let slot = slots.at(*at);
                *at += 1;
                pair.copy_from_slice(&[slot.ticks, slot.word]);
            }
            Detail::from_words(kind_plus_one - 1, &words[..count]).map(Event::Detail)
        }
    };
    (slot.ticks, event)
}
