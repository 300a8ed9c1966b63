//! Pairing calls with their work by their order, where only one pairing is possible.
//!
//! Kernels and copies are paired apart. Whenever as much work has started as calls have begun, those calls have
//! launched that work: they make a *batch*. A stream runs its work in the order of the calls. So a batch is paired if all
//! its work is on one stream, or if each of its calls names its stream.
//!
//! After a call whose work is missing, no batch ends. Work that has no call shows that counting is of no use at all.

use std::collections::BTreeMap;

use trace_core::LocalNs;

use super::scan::Entry;
use crate::import::otf2::device_calls::{Direction, WorkKind};

/// A device's clock may put the start of work this long before that of its call.
const MAX_SKEW_NS: LocalNs = 10_000;

/// The indexes of a call and of the work that it has launched.
#[derive(Clone, Copy)]
pub struct Pair {
    pub call: usize,
    pub work: usize,
}

pub fn pairs(calls: &[Entry], work: &[Entry]) -> Vec<Pair> {
    if calls.iter().any(|call| call.kind == WorkKind::Several) {
        return Vec::new();
    }
    let lists = Lists { calls, work };
    let mut pairs = lists.pair_class(|kind| kind == WorkKind::Kernel);
    // Score-P writes only some of the copies between devices.
    let between_devices = WorkKind::Copy(Some(Direction::BetweenDevices));
    pairs.extend(lists.pair_class(|kind| kind != WorkKind::Kernel && kind != between_devices));
    pairs
}

/// The indexes of the entries of one class, in the order of their starts.
fn sorted_indexes(entries: &[Entry], is_of_class: impl Fn(WorkKind) -> bool) -> Vec<usize> {
    let mut indexes: Vec<usize> = (0..entries.len()).collect();
    indexes.retain(|&index| is_of_class(entries[index].kind) && !entries[index].is_outer);
    indexes.sort_by_key(|&index| entries[index].start);
    indexes
}

/// The indexes of a batch's calls and work on one stream.
#[derive(Default)]
struct StreamQueue {
    calls: Vec<usize>,
    work: Vec<usize>,
}

/// All calls and all work of a process.
struct Lists<'a> {
    calls: &'a [Entry],
    work: &'a [Entry],
}

impl Lists<'_> {
    fn pair_class(&self, is_of_class: impl Fn(WorkKind) -> bool) -> Vec<Pair> {
        let calls = sorted_indexes(self.calls, &is_of_class);
        let work = sorted_indexes(self.work, &is_of_class);
        let mut pairs = Vec::new();
        let mut batch_start = 0;
        for (started, &latest) in (1..).zip(&work) {
            let begun = calls.partition_point(|&call| self.has_begun_by(call, latest));
            if begun < started {
                return Vec::new();
            }
            if begun == started {
                let batch = self.pair_batch(&calls[batch_start..started], &work[batch_start..started]);
                pairs.extend(batch.unwrap_or_default());
                batch_start = started;
            }
        }
        pairs
    }

    /// `None` if the batch can be paired in several ways, or in none.
    fn pair_batch(&self, calls: &[usize], work: &[usize]) -> Option<Vec<Pair>> {
        let mut queues = BTreeMap::<u64, StreamQueue>::new();
        for &index in work {
            queues.entry(self.work[index].location).or_default().work.push(index);
        }
        let only_stream = if queues.len() == 1 { queues.keys().next().copied() } else { None };
        for &index in calls {
            let stream = self.calls[index].stream.or(only_stream)?;
            queues.get_mut(&stream)?.calls.push(index);
        }
        let mut pairs = Vec::new();
        for queue in queues.values() {
            pairs.extend(self.pair_queue(queue)?);
        }
        Some(pairs)
    }

    /// `None` if the queue's calls cannot have launched its work.
    fn pair_queue(&self, queue: &StreamQueue) -> Option<Vec<Pair>> {
        if queue.calls.len() != queue.work.len() {
            return None;
        }
        let mut pairs = Vec::new();
        let mut latest_end = 0;
        for (place, (&call, &work)) in queue.calls.iter().zip(&queue.work).enumerate() {
            let Entry { start, end, .. } = self.calls[call];
            let next_start = queue.calls.get(place + 1).map_or(LocalNs::MAX, |&next| self.calls[next].start);
            // Calls that overlap, on different threads, may have reached the stream in either order.
            let is_alone = latest_end <= start && end <= next_start;
            latest_end = latest_end.max(end);
            if !is_alone {
                continue;
            }
            if !self.has_begun_by(call, work) || !self.can_launch(call, work) {
                return None;
            }
            pairs.push(Pair { call, work });
        }
        Some(pairs)
    }

    fn has_begun_by(&self, call: usize, work: usize) -> bool {
        self.calls[call].start <= self.work[work].start.saturating_add(MAX_SKEW_NS)
    }

    fn can_launch(&self, call: usize, work: usize) -> bool {
        match (self.calls[call].kind, self.work[work].kind) {
            (WorkKind::Copy(Some(asked)), WorkKind::Copy(Some(done))) => asked == done,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const US: LocalNs = 1000;

    fn kernel(location: u64, start: LocalNs, end: LocalNs) -> Entry {
        Entry { location, kind: WorkKind::Kernel, start, end, stream: None, is_outer: false }
    }

    /// Threads that launch kernels on streams. The nth call has launched the nth kernel.
    fn simulate(
        rng: &mut Rng,
        threads: usize,
        streams: usize,
        names_streams: bool,
    ) -> (Vec<Entry>, Vec<Entry>) {
        // Each call, with the moment within it at which its kernel reaches the stream.
        let mut submissions = Vec::new();
        for thread in 0..threads as u64 {
            let mut now = 100 * US;
            for _ in 0..40 {
                let start = now + rng.u64(1..300) * US;
                now = start + rng.u64(2..30) * US;
                submissions.push((rng.u64(start..now), kernel(thread, start, now)));
            }
        }
        submissions.sort_by_key(|&(time, _)| time);
        let skew_ns = rng.u64(..MAX_SKEW_NS);
        let mut busy_until = vec![0; streams];
        let mut calls = Vec::new();
        let mut work = Vec::new();
        for (time, call) in submissions {
            let stream = rng.usize(..streams);
            let start = time.max(busy_until[stream]) + rng.u64(..40) * US;
            busy_until[stream] = start + rng.u64(1..100) * US;
            calls.push(Entry { stream: names_streams.then_some(stream as u64), ..call });
            work.push(kernel(stream as u64, start - skew_ns, busy_until[stream] - skew_ns));
        }
        (calls, work)
    }

    #[test]
    fn no_pair_is_wrong_and_one_thread_has_all_of_its_pairs_where_its_streams_are_known() {
        let mut uncertain_pairs = 0;
        for seed in 0..400 {
            let rng = &mut Rng::with_seed(seed);
            let threads = rng.usize(1..3);
            let streams = rng.usize(1..4);
            let names_streams = rng.bool();
            let (calls, work) = simulate(rng, threads, streams, names_streams);
            let found = pairs(&calls, &work);
            assert!(found.iter().all(|pair| pair.call == pair.work), "seed {seed}");
            if threads == 1 && (streams == 1 || names_streams) {
                assert_eq!(found.len(), work.len(), "seed {seed}");
            } else {
                uncertain_pairs += found.len();
            }
        }
        assert!(uncertain_pairs > 5000, "{uncertain_pairs}");
    }

    #[test]
    fn a_missing_call_or_kernel_shifts_no_pair() {
        let mut kept_pairs = 0;
        for seed in 0..200 {
            let rng = &mut Rng::with_seed(seed);
            let (calls, work) = simulate(rng, 1, 1, false);
            let missing = rng.usize(..calls.len());
            let without = |entries: &[Entry]| [&entries[..missing], &entries[missing + 1..]].concat();
            assert!(pairs(&without(&calls), &work).is_empty(), "seed {seed}");
            let found = pairs(&calls, &without(&work));
            assert!(found.iter().all(|pair| pair.call == pair.work && pair.call < missing), "seed {seed}");
            kept_pairs += found.len();
        }
        assert!(kept_pairs > 2000, "{kept_pairs}");
    }
}
