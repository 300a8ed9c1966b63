//! The frames with the sums of what the flight recorder has let go. Their fields are all varints.

use super::frame::{self, FrameKind};
use super::varint;
use crate::Malformed;
use crate::model::let_go::{FileSum, PathCount, RegionSum, ThreadSums, TrackSums};
use crate::model::meta::Totals;
use crate::model::samples::{PathId, StateTimes, Trigger};
use crate::model::{NameId, TIME_LIMIT, TrackId};

/// The most rows of one sort in a frame, which keeps its body within the format's limit.
const ROWS_PER_FRAME: usize = 1 << 16;

/// Appends a count, and then the words of each row.
fn put_rows<T, const N: usize>(out: &mut Vec<u8>, rows: &[T], words_of: impl Fn(&T) -> [u64; N]) {
    varint::put(out, rows.len() as u64);
    for word in rows.iter().flat_map(words_of) {
        varint::put(out, word);
    }
}

fn take_words<const N: usize>(bytes: &[u8], at: &mut usize) -> Result<[u64; N], Malformed> {
    let mut words = [0; N];
    for word in &mut words {
        *word = varint::take(bytes, at)?;
    }
    Ok(words)
}

fn take_rows<T, const N: usize>(
    bytes: &[u8],
    at: &mut usize,
    row_of: impl Fn([u64; N]) -> T,
) -> Result<Vec<T>, Malformed> {
    let count = varint::take(bytes, at)?;
    if count > ROWS_PER_FRAME as u64 {
        return Err(Malformed("its count is impossible"));
    }
    (0..count).map(|_| take_words(bytes, at).map(&row_of)).collect()
}

/// The rows of `all` that go into the frame with this number.
fn rows_of_frame<T>(all: &[T], number: usize) -> &[T] {
    all.chunks(ROWS_PER_FRAME).nth(number).unwrap_or_default()
}

/// How many frames lists of these lengths take.
fn frame_count(lengths: [usize; 2]) -> usize {
    lengths[0].max(lengths[1]).div_ceil(ROWS_PER_FRAME).max(1)
}

impl TrackSums {
    /// Appends the frames for the sums of `track`.
    pub fn append(&self, out: &mut Vec<u8>, process: u32, track: TrackId) {
        let mut head = Vec::new();
        varint::put(&mut head, track.0.into());
        for number in 0..frame_count([self.regions.len(), self.files.len()]) {
            let mut body = Vec::new();
            varint::put(&mut body, if number == 0 { self.counted_io_ns } else { 0 });
            put_rows(&mut body, rows_of_frame(&self.regions, number), words_of_region);
            put_rows(&mut body, rows_of_frame(&self.files, number), |sum| {
                [sum.name.0.into(), sum.file.0.into(), sum.calls, sum.bytes, sum.busy_ns, sum.sequential]
            });
            frame::append(out, FrameKind::TrackSums, process, &head, &body);
        }
    }

    /// The track that a frame with this head is about.
    pub fn parse_head(head: &[u8]) -> Result<TrackId, Malformed> {
        varint::take_u32(head, &mut 0).map(TrackId)
    }

    /// Adds the sums in a frame's body.
    pub fn add_body(&mut self, body: &[u8]) -> Result<(), Malformed> {
        let at = &mut 0;
        let counted_io_ns = varint::take(body, at)?;
        let regions = take_rows(body, at, region_of_words)?;
        let files = take_rows(body, at, |[name, file, calls, bytes, busy_ns, sequential]| FileSum {
            name: NameId(name as u32),
            file: NameId(file as u32),
            calls,
            bytes,
            busy_ns,
            sequential,
        })?;
        self.counted_io_ns = self.counted_io_ns.saturating_add(counted_io_ns);
        self.regions.extend(regions);
        self.files.extend(files);
        Ok(())
    }
}

fn words_of_region(sum: &RegionSum) -> [u64; 10] {
    let Totals { name, calls, throttled, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns, .. } =
        sum.totals;
    let RegionSum { counted_twice_ns: twice_ns, bytes, .. } = *sum;
    [name.0.into(), calls, throttled, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns, twice_ns, bytes]
}

fn region_of_words(words: [u64; 10]) -> RegionSum {
    let [name, calls, throttled, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns, twice_ns, bytes] =
        words;
    let name = NameId(name as u32);
    let totals = Totals {
        name,
        calls,
        throttled,
        total_ns,
        inclusive_ns,
        exclusive_ns,
        min_ns,
        max_ns,
        ..Totals::default()
    };
    RegionSum { totals, counted_twice_ns: twice_ns, bytes }
}

impl ThreadSums {
    /// Appends the frames for the sums of the sampled thread with the id `thread`, and for its `counts`.
    pub fn append(&self, out: &mut Vec<u8>, process: u32, thread: u32, counts: &[PathCount]) {
        let StateTimes { running_ns, preempted_ns, blocked_ns } = self.states;
        for number in 0..frame_count([self.periods.len(), counts.len()]) {
            let mut head = Vec::new();
            varint::put(&mut head, thread.into());
            for sum in [running_ns, preempted_ns, blocked_ns, self.samples] {
                varint::put(&mut head, if number == 0 { sum } else { 0 });
            }
            put_rows(&mut head, rows_of_frame(&self.periods, number), |&(from, to)| [from, to]);
            let mut body = Vec::new();
            put_rows(&mut body, rows_of_frame(counts, number), |row| {
                [row.trigger.0.into(), row.path.0.into(), row.count]
            });
            frame::append(out, FrameKind::ThreadSums, process, &head, &body);
        }
    }

    /// The thread's id and the sums in a frame's head.
    pub fn parse_head(head: &[u8]) -> Result<(u32, Self), Malformed> {
        let at = &mut 0;
        let thread = varint::take_u32(head, at)?;
        let [running_ns, preempted_ns, blocked_ns, samples] = take_words(head, at)?;
        let periods = take_rows(head, at, |[from, to]| (from, to))?;
        let states = StateTimes { running_ns, preempted_ns, blocked_ns };
        let is_possible = periods.iter().all(|&(from, to)| from <= to && to < TIME_LIMIT)
            && states.total_ns().max(samples) < TIME_LIMIT;
        if !is_possible {
            return Err(Malformed("its times are impossible"));
        }
        Ok((thread, Self { periods, states, samples }))
    }

    /// The counts in a frame's body.
    pub fn decode_counts(body: &[u8]) -> Result<Vec<PathCount>, Malformed> {
        take_rows(body, &mut 0, |[trigger, path, count]| PathCount {
            trigger: Trigger(trigger as u32),
            path: PathId(path as u32),
            count: count.min(TIME_LIMIT),
        })
    }
}
