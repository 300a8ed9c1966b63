//! Writing a process's samples again, whole or in part, in as few frames as can be.

use std::io::{self, Write};
use std::ops::Range;

use super::stacks::Stacks;
use super::thread::ThreadSamples;
use crate::format::Definition;
use crate::format::samples::{BLOCK_LEN, append_samples, append_states};
use crate::let_go::ThreadSums;
use crate::samples::{Sample, SampledThread, Sampling, StateSlice, Trigger};
use crate::{LocalNs, TIME_LIMIT};

/// Which part of a process's samples to write, and how.
pub(crate) struct SampleCopy<'a> {
    /// The process's number in the file that is written.
    pub process: u32,
    /// The times to keep. The ranges must rise and not overlap.
    pub kept: &'a [Range<LocalNs>],
    /// Gives a time of the process on the copy's clock.
    pub new_time: &'a dyn Fn(LocalNs) -> LocalNs,
}

impl SampleCopy<'_> {
    /// Writes the frames for `stacks`, and for the kept part of `threads`.
    pub fn write<'a>(
        &self,
        out: &mut dyn Write,
        sampling: &Sampling,
        stacks: &Stacks,
        threads: impl Iterator<Item = &'a ThreadSamples>,
    ) -> io::Result<()> {
        let mut frames = Vec::new();
        sampling.append(&mut frames, self.process);
        stacks.append_to(&mut frames, self.process);
        out.write_all(&frames)?;
        let (Some(first), Some(last)) = (self.kept.first(), self.kept.last()) else { return Ok(()) };
        for thread in threads {
            if first.start <= thread.summary.end && thread.summary.start < last.end {
                self.write_thread(out, thread, &(first.start..last.end))?;
            }
        }
        Ok(())
    }

    /// Writes one thread. `hull` covers all the kept times.
    fn write_thread(
        &self,
        out: &mut dyn Write,
        thread: &ThreadSamples,
        hull: &Range<LocalNs>,
    ) -> io::Result<()> {
        let summary = &thread.summary;
        let id = summary.thread.id;
        // The time that no sample could fall into has no place, so a part of the thread gets its share.
        let running_in = |range: &Range<LocalNs>| thread.state_times(range.start, range.end).running_ns;
        let mut unsampled_ns = summary.thread.unsampled_ns;
        let keeps_all_time = matches!(self.kept, [only] if *only == (0..TIME_LIMIT));
        if summary.states.running_ns > 0 && !keeps_all_time {
            let kept_running_ns: u64 = match self.kept {
                [range] => running_in(range),
                _ => self.kept_slices(thread, hull).map(|slice| slice.times.running_ns).sum(),
            };
            let scaled = u128::from(unsampled_ns) * u128::from(kept_running_ns);
            unsampled_ns = (scaled / u128::from(summary.states.running_ns)) as u64;
        }
        let mut frame = Vec::new();
        SampledThread { unsampled_ns, ..summary.thread.clone() }.append(&mut frame, self.process);
        // Sums cannot be cut, so a part of the thread has none.
        if keeps_all_time && !summary.let_go.periods.is_empty() {
            let moved = |&(from, to): &(LocalNs, LocalNs)| {
                let mut clock = self.rising_clock();
                (clock(from), clock(to))
            };
            let sums =
                ThreadSums { periods: summary.let_go.periods.iter().map(moved).collect(), ..summary.let_go };
            sums.append(&mut frame, self.process, id, &Vec::from_iter(thread.let_go_counts()));
        }
        out.write_all(&frame)?;

        let mut clock = self.rising_clock();
        let slices = self
            .kept_slices(thread, hull)
            .map(|slice| slice.stretched(clock(slice.start), clock(slice.end())));
        write_blocks(out, slices, |frames, block| append_states(frames, self.process, id, block))?;

        for trigger in thread.triggers() {
            let mut clock = self.rising_clock();
            let samples = self.kept_samples(thread, trigger, hull);
            let samples = samples.map(|sample| Sample { time: clock(sample.time), ..sample });
            write_blocks(out, samples, |frames, block| {
                append_samples(frames, self.process, id, trigger, block)
            })?;
        }
        Ok(())
    }

    fn kept_slices(&self, thread: &ThreadSamples, hull: &Range<LocalNs>) -> impl Iterator<Item = StateSlice> {
        // A slice is clipped once, from the whole, so that its parts in different copies add up.
        thread.whole_slices(hull.start, hull.end).flat_map(|slice| {
            let touching =
                self.ranges_from(slice.start).iter().take_while(move |range| range.start < slice.end());
            let parts = touching.map(move |range| slice.clipped(range.start, range.end));
            parts.filter(|part| part.times.total_ns() > 0)
        })
    }

    fn kept_samples(
        &self,
        thread: &ThreadSamples,
        trigger: Trigger,
        hull: &Range<LocalNs>,
    ) -> impl Iterator<Item = Sample> {
        let is_kept = |sample: &Sample| {
            self.ranges_from(sample.time).first().is_some_and(|range| range.start <= sample.time)
        };
        thread.samples(trigger, hull.start, hull.end).filter(is_kept)
    }

    /// The kept ranges that end after `time`.
    fn ranges_from(&self, time: LocalNs) -> &[Range<LocalNs>] {
        &self.kept[self.kept.partition_point(|range| range.end <= time)..]
    }

    /// [`SampleCopy::new_time`] for rising times, with results that are possible and never fall.
    fn rising_clock(&self) -> impl FnMut(LocalNs) -> LocalNs {
        let mut latest = 0;
        move |time| {
            latest = (self.new_time)(time).clamp(latest, TIME_LIMIT - 1);
            latest
        }
    }
}

/// Writes the frames that `append` makes of `items`, with one block in memory at a time.
fn write_blocks<T>(
    out: &mut dyn Write,
    mut items: impl Iterator<Item = T>,
    mut append: impl FnMut(&mut Vec<u8>, &[T]),
) -> io::Result<()> {
    loop {
        let block: Vec<T> = items.by_ref().take(BLOCK_LEN).collect();
        let mut frames = Vec::new();
        append(&mut frames, &block);
        out.write_all(&frames)?;
        if block.len() < BLOCK_LEN {
            return Ok(());
        }
    }
}
