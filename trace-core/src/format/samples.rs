//! The frames that hold a block of one thread's samples, or of its states.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::frame::{self, FrameKind};
use super::varint;
use crate::Malformed;
use crate::model::samples::{PathId, Sample, StateSlice, StateTimes, Trigger};
use crate::model::{LocalNs, TIME_LIMIT};

/// The most samples or slices that rtrace puts into one block.
pub const BLOCK_LEN: usize = 8192;
/// The most samples or slices that readers accept in one block.
const MAX_BLOCK_LEN: u32 = 1 << 16;

const SHORT_HEAD: Malformed = Malformed("its head ends early");
const IMPOSSIBLE_TIME: Malformed = Malformed("its times are impossible");

/// The head of a block of samples.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SamplesHead {
    /// The id of the [`crate::samples::SampledThread`].
    pub thread: U32,
    /// The samples' [`Trigger`].
    pub trigger: U32,
    /// How many samples the block has.
    pub count: U32,
    /// The time of the first sample.
    pub start: U64,
    /// The time of the last sample.
    pub end: U64,
}
const _: () = assert!(size_of::<SamplesHead>() == 28);

/// The head of a block of state slices.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct StatesHead {
    /// The id of the [`crate::samples::SampledThread`].
    pub thread: U32,
    /// How many slices the block has.
    pub count: U32,
    /// The start of the first slice.
    pub start: U64,
    /// The end of the last slice.
    pub end: U64,
    running_ns: U64,
    preempted_ns: U64,
    blocked_ns: U64,
}
const _: () = assert!(size_of::<StatesHead>() == 48);

fn check_range(start: LocalNs, end: LocalNs) -> Result<(), Malformed> {
    if start <= end && end < TIME_LIMIT { Ok(()) } else { Err(IMPOSSIBLE_TIME) }
}

fn check_count(count: U32) -> Result<(), Malformed> {
    if count.get() <= MAX_BLOCK_LEN { Ok(()) } else { Err(Malformed("its count is impossible")) }
}

/// Appends the frames for one thread's samples, which must be in the order of their times.
pub fn append_samples(out: &mut Vec<u8>, process: u32, thread: u32, trigger: Trigger, samples: &[Sample]) {
    for block in samples.chunks(BLOCK_LEN) {
        let start = block[0].time;
        let mut body = Vec::new();
        let mut end = start;
        for sample in block {
            varint::put(&mut body, sample.time - end);
            varint::put(&mut body, sample.path.0.into());
            end = sample.time;
        }
        let head = SamplesHead {
            thread: thread.into(),
            trigger: trigger.0.into(),
            count: (block.len() as u32).into(),
            start: start.into(),
            end: end.into(),
        };
        frame::append(out, FrameKind::Samples, process, head.as_bytes(), &body);
    }
}

impl SamplesHead {
    /// Reads and checks a frame's head.
    pub fn parse(head: &[u8]) -> Result<Self, Malformed> {
        let (head, _) = Self::read_from_prefix(head).map_err(|_| SHORT_HEAD)?;
        check_count(head.count)?;
        check_range(head.start.get(), head.end.get())?;
        Ok(head)
    }

    /// The samples in the frame's body.
    pub fn decode(&self, body: &[u8]) -> Result<Vec<Sample>, Malformed> {
        let mut samples = Vec::with_capacity(BLOCK_LEN.min(self.count.get() as usize));
        let mut at = 0;
        let mut time = self.start.get();
        for _ in 0..self.count.get() {
            time = time.saturating_add(varint::take(body, &mut at)?);
            let path = PathId(varint::take_u32(body, &mut at)?);
            samples.push(Sample { time, path });
        }
        check_range(time, self.end.get())?;
        Ok(samples)
    }
}

/// Appends the frames for one thread's slices, which must be in order and not overlap.
pub fn append_states(out: &mut Vec<u8>, process: u32, thread: u32, slices: &[StateSlice]) {
    for block in slices.chunks(BLOCK_LEN) {
        let start = block[0].start;
        let mut body = Vec::new();
        let mut end = start;
        let mut sum = StateTimes::default();
        for slice in block {
            let StateTimes { running_ns, preempted_ns, blocked_ns } = slice.times;
            for word in [slice.start - end, running_ns, preempted_ns, blocked_ns] {
                varint::put(&mut body, word);
            }
            end = slice.end();
            sum.add(&slice.times);
        }
        let head = StatesHead {
            thread: thread.into(),
            count: (block.len() as u32).into(),
            start: start.into(),
            end: end.into(),
            running_ns: sum.running_ns.into(),
            preempted_ns: sum.preempted_ns.into(),
            blocked_ns: sum.blocked_ns.into(),
        };
        frame::append(out, FrameKind::States, process, head.as_bytes(), &body);
    }
}

impl StatesHead {
    /// Reads and checks a frame's head.
    pub fn parse(head: &[u8]) -> Result<Self, Malformed> {
        let (head, _) = Self::read_from_prefix(head).map_err(|_| SHORT_HEAD)?;
        check_count(head.count)?;
        check_range(head.start.get().saturating_add(head.times().total_ns()), head.end.get())?;
        Ok(head)
    }

    /// The sum of the block's slices.
    pub fn times(&self) -> StateTimes {
        StateTimes {
            running_ns: self.running_ns.get(),
            preempted_ns: self.preempted_ns.get(),
            blocked_ns: self.blocked_ns.get(),
        }
    }

    /// The slices in the frame's body.
    pub fn decode(&self, body: &[u8]) -> Result<Vec<StateSlice>, Malformed> {
        let mut slices = Vec::with_capacity(BLOCK_LEN.min(self.count.get() as usize));
        let mut at = 0;
        let mut end = self.start.get();
        let mut sum = StateTimes::default();
        for _ in 0..self.count.get() {
            let start = end.saturating_add(varint::take(body, &mut at)?);
            let running_ns = varint::take(body, &mut at)?;
            let preempted_ns = varint::take(body, &mut at)?;
            let blocked_ns = varint::take(body, &mut at)?;
            let slice = StateSlice { start, times: StateTimes { running_ns, preempted_ns, blocked_ns } };
            end = slice.end();
            sum.add(&slice.times);
            slices.push(slice);
        }
        check_range(end, self.end.get())?;
        if sum != self.times() {
            return Err(Malformed("its slices do not add up to its head's times"));
        }
        Ok(slices)
    }
}
