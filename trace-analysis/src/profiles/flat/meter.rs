//! Laying one thread's spans over its states, to give each nanosecond its kind.
//!
//! The meter cuts the thread's time wherever its state changes. Whoever reads the events says how much of each piece
//! was in which kind of span, so the work for each event is one addition.

use std::iter::Peekable;

use trace_core::LocalNs;
use trace_core::read::{Process, Track};
use trace_core::samples::StateSlice;

use super::mixed_slices::{MixedSlices, is_mixed};
use super::thread_time::{NsByKind, ThreadTime, TimeKind};
use crate::base::scope::Window;
use crate::base::sums::{add, total};
use crate::base::thread_life::thread_life;

const NEVER: Window = Window { from: 0, to: 0 };

/// Goes through a part of one thread's time, from its start to its end.
pub struct TimeMeter<'a> {
    /// The slices of the thread's states, from the one that holds `now`.
    slices: Peekable<Box<dyn Iterator<Item = StateSlice> + 'a>>,
    /// The thread's life. Unfinished spans may outlast it, and count too.
    lifetime: Window,
    /// The time that the thread's chunks would tile if none were lost.
    recorded: Window,
    /// From when on the thread is idle outside its regions, since it belongs to a pool. It may spin then.
    pooled_from: LocalNs,
    /// How far the time has been given its kinds.
    now: LocalNs,
    end: LocalNs,
    time: ThreadTime,
    /// The time outside calls in slices of several states, which is not yet in `time`.
    mixed: MixedSlices<'a>,
}

impl<'a> TimeMeter<'a> {
    /// A meter at the start of `part`.
    pub fn new(process: &Process, track: &'a Track, part: Window) -> Self {
        let slices = track.sampled.iter().flat_map(move |sampled| sampled.states(part.from, part.to));
        let slices: Box<dyn Iterator<Item = StateSlice>> = Box::new(slices);
        let as_window = |(from, to)| Window { from, to };
        let mut recorded = track.extent().map_or(NEVER, as_window);
        recorded.from = recorded.from.min(track.let_go_from().unwrap_or(LocalNs::MAX));
        let lacks_first_chunks = track.chunks().first().is_some_and(|first| first.head.first_event != 0);
        if lacks_first_chunks {
            recorded.from = 0;
        }
        Self {
            slices: slices.peekable(),
            lifetime: thread_life(process, track).map_or(NEVER, as_window),
            recorded,
            pooled_from: if track.is_pool_thread() { recorded.from } else { LocalNs::MAX },
            now: part.from,
            end: part.to,
            time: ThreadTime::default(),
            mixed: MixedSlices::new(process, track, part),
        }
    }

    /// The latest time up to which [`TimeMeter::add_piece`] may go next.
    pub fn next_change(&mut self) -> LocalNs {
        let now = self.now;
        while self.slices.next_if(|slice| slice.end() <= now).is_some() {}
        let change_of_state = match self.slices.peek() {
            Some(slice) if slice.start <= now && is_mixed(slice) => slice.end().min(self.mixed.next_cut(now)),
            Some(slice) if slice.start <= now => slice.end(),
            Some(slice) => slice.start,
            None => LocalNs::MAX,
        };
        let edges = [self.lifetime.from, self.lifetime.to, self.recorded.from, self.recorded.to];
        edges.into_iter().filter(|&edge| edge > now).fold(change_of_state, LocalNs::min)
    }

    /// Moves on to `until`. `in_spans` has the time that each kind of span was innermost; the rest is in no span.
    pub fn add_piece(&mut self, until: LocalNs, mut in_spans: NsByKind) {
        let from = std::mem::replace(&mut self.now, until);
        let is_alive = self.lifetime.contains(from);
        let mut outside_ns = if is_alive { (until - from).saturating_sub(total(in_spans)) } else { 0 };
        if from >= self.pooled_from {
            in_spans[TimeKind::Idle as usize] += std::mem::take(&mut outside_ns);
        }
        let own_ns = std::mem::take(&mut in_spans[TimeKind::Compute as usize]);
        for kind in TimeKind::ALL {
            self.time.add(kind, in_spans[kind as usize]);
        }
        match self.slices.peek() {
            Some(slice) if slice.start <= from && is_mixed(slice) => {
                self.mixed.add_piece(
                    slice,
                    from,
                    until,
                    own_ns + outside_ns,
                    in_spans[TimeKind::Mpi as usize],
                );
            }
            Some(slice) if slice.start <= from => {
                self.time.add_states(slice.clipped(from, from + own_ns + outside_ns).times);
            }
            _ => {
                self.time.add(TimeKind::Compute, own_ns);
                self.time.add(TimeKind::Unseen, outside_ns);
            }
        }
    }

    /// Notes the time of brief calls on files that have no spans.
    pub fn add_counted_io(&mut self, ns: u64) {
        add(&mut self.time.counted_io_ns, ns);
    }

    /// Moves on to `until`, through time that no chunk accounts for: a gap, or the life around the events.
    pub fn pass_without_events(&mut self, until: LocalNs) {
        while self.now < until {
            let piece_end = self.next_change().min(until);
            if self.recorded.contains(self.now) && self.lifetime.contains(self.now) {
                self.time.add(TimeKind::Unseen, piece_end - self.now);
                self.now = piece_end;
            } else {
                self.add_piece(piece_end, NsByKind::default());
            }
        }
    }

    /// All the time of the part.
    pub fn finish(mut self) -> ThreadTime {
        self.pass_without_events(self.end);
        self.time.add_states(self.mixed.own_states());
        self.time
    }
}

/// The time of one thread of a process that left a time table.
///
/// The table has no thread's lifetime. The main thread gets its process's, and the others only the time in their regions.
pub fn time_in_table(process: &Process, track: &Track, table_ns: u64) -> ThreadTime {
    let mut time = ThreadTime::default();
    for totals in &track.totals {
        time.add(TimeKind::of_region(track.names().get(totals.name).meaning), totals.exclusive_ns);
    }
    if process.tracks.first().is_some_and(|main| std::ptr::eq(main, track)) {
        time.add(TimeKind::Unseen, table_ns.saturating_sub(time.total_ns()));
    }
    time
}
