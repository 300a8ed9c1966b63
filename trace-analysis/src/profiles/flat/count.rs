//! Tallying chunks, one at a time.
//!
//! This visitor is tuned, and works on a chunk alone, so it does not read the span stream. It follows the same rule
//! for gaps, from `base/chunks.rs`, and `tests/properties/spans.rs` holds the two together.

use trace_core::codec::Visitor;
use trace_core::files::Placement;
use trace_core::model::polls::Polls;
use trace_core::model::stretch::Stretch;
use trace_core::read::{Process, Track};
use trace_core::{Category, Detail, LocalNs, NameId, Open, Role, Span};

use super::meter::TimeMeter;
use super::parts::TrackPart;
use super::regions::{Region, RegionTable};
use super::tally::Tally;
use super::thread_time::{NsByKind, ThreadTime};
use crate::base::chunks::ChunkTask;
use crate::base::details::{Interval, for_each_detail};
use crate::base::scope::Window;
use crate::base::sums::add;

/// Adds a part of `track` to `tallies`, which are by the region numbers in `table`, and returns its thread time.
pub fn count_part(
    process: &Process,
    track: &Track,
    part: &TrackPart,
    table: &RegionTable,
    tallies: &mut [Tally],
) -> ThreadTime {
    if !track.is_nested() {
        for task in &part.chunks {
            count_intervals(task, table, tallies);
        }
        return ThreadTime::default();
    }
    let mut meter = TimeMeter::new(process, track, part.window);
    for task in &part.chunks {
        count_calls(process, task, table, tallies, &mut meter);
    }
    meter.finish()
}

fn count_intervals(task: &ChunkTask, table: &RegionTable, tallies: &mut [Tally]) {
    // The region of the latest interval, if that counts.
    let mut latest: Option<Region> = None;
    for_each_detail(task.track, task.chunk, |start, detail, _| {
        if let Some(Interval { span, .. }) = Interval::of(start, detail) {
            latest = task.window.touches(&span).then(|| table.get(span.name));
            let Some(region) = latest else { return };
            let ns = task.window.overlap_ns(&span);
            let tally = &mut tallies[region.number as usize];
            tally.add_call(ns);
            add(&mut tally.inclusive_ns, ns);
            if task.track.names().get(span.name).meaning.role != Role::Bracket {
                add(&mut tally.exclusive_ns, ns);
            }
            tally.note_category(region.category);
        } else if let Some(region) = latest {
            add(&mut tallies[region.number as usize].bytes, bytes_moved(detail, region, table));
        }
    });
}

/// The bytes that `detail` says a call of `region` has moved. An attribute of the program's own regions may mean anything.
#[inline]
fn bytes_moved(detail: Detail, region: Region, table: &RegionTable) -> u64 {
    match detail {
        Detail::AttributeInt { key, value }
            if region.category != Category::User && table.get(key).is_bytes_key =>
        {
            value.max(0) as u64
        }
        _ => detail.message_bytes(),
    }
}

fn count_calls(
    process: &Process,
    task: &ChunkTask,
    table: &RegionTable,
    tallies: &mut [Tally],
    meter: &mut TimeMeter,
) {
    let ChunkTask { track, chunk, window, is_last_in_window } = *task;
    let Some(mut replay) = track.replay(chunk) else { return };
    let accounted = task.accounted_time();
    let mut counter = CallCounter {
        tallies,
        table,
        window_start: window.from,
        chunk_start: accounted.from,
        now: accounted.from,
        in_spans: NsByKind::default(),
        counted_io_ns: 0,
        polls: Polls::default(),
        stretch: Stretch::Whole,
    };

    // What comes before the window only builds the stack.
    track.advance(chunk, &mut replay, window.from, &mut ());
    for open in replay.stack() {
        counter.tally(open.name).open_levels += 1;
    }
    meter.pass_without_events(accounted.from);
    loop {
        let until = meter.next_change().min(accounted.to);
        let is_last_piece = until == accounted.to;
        // The chunk's last events are at the very end of its time.
        track.advance(chunk, &mut replay, if is_last_piece { window.to } else { until }, &mut counter);
        counter.spend(replay.stack(), until);
        meter.add_piece(until, std::mem::take(&mut counter.in_spans));
        if is_last_piece {
            break;
        }
    }
    meter.add_counted_io(counter.counted_io_ns);
    counter.close_levels(replay.stack(), accounted.to);
    if is_last_in_window {
        counter.count_open_calls(&track.open_spans(chunk, &replay), window, process.finished);
    }
}

/// Tallies those of a thread's events that lie in the window.
struct CallCounter<'a> {
    tallies: &'a mut [Tally],
    table: &'a RegionTable,
    window_start: LocalNs,
    /// Where the chunk's part of the window starts.
    chunk_start: LocalNs,
    /// How far exclusive time has been counted.
    now: LocalNs,
    /// The exclusive time of each kind of span, since the meter was last told of it.
    in_spans: NsByKind,
    /// The time of the brief calls on files that have no spans.
    counted_io_ns: u64,
    polls: Polls,
    /// Which part of its call the innermost span is, if it is about to be left.
    stretch: Stretch,
}

impl CallCounter<'_> {
    #[inline]
    fn tally(&mut self, name: NameId) -> &mut Tally {
        &mut self.tallies[self.table.get(name).number as usize]
    }

    /// Gives the time up to `until` to the innermost region of `stack`.
    #[inline]
    fn spend(&mut self, stack: &[Open], until: LocalNs) {
        let ns = until - self.now;
        self.now = until;
        if let Some(innermost) = stack.last() {
            let region = self.table.get(innermost.name);
            add(&mut self.tallies[region.number as usize].exclusive_ns, ns);
            self.in_spans[region.time_kind as usize] += ns;
        }
    }

    /// Counts the calls of the polling loop that lasted `ns` as a span called `name`.
    #[cold]
    fn count_polls(&mut self, name: NameId, ns: u64) {
        add(&mut self.tally(name).counted_twice_ns, ns);
        for share in self.polls.take(name, ns) {
            let mut more = Tally::of_totals(&share, self.table.get(share.name).category);
            if ns == 0 {
                more.min_ns = u64::MAX;
            }
            self.tally(share.name).merge(&more);
        }
    }

    /// Counts calls on a file that have no spans, and whose report is at `time`.
    #[cold]
    fn count_file_calls(&mut self, time: LocalNs, detail: Detail) {
        let Detail::FileCalls { name, calls, bytes, busy_ns, age_ns, placement, .. } = detail else { return };
        if placement == Placement::OwnSpan || time.saturating_sub(age_ns) < self.window_start {
            return;
        }
        if placement == Placement::Running {
            add(&mut self.counted_io_ns, busy_ns);
        }
        let category = self.table.get(name).category;
        let tally = self.tally(name);
        tally.add_counted_calls(calls.into());
        add(&mut tally.bytes, bytes);
        tally.note_category(category);
    }

    /// Adds this chunk's inclusive time for the regions of `stack`, which are still open at `end`.
    fn close_levels(&mut self, stack: &[Open], end: LocalNs) {
        // A process that dies in a polling loop leaves its counts, and no leave.
        if let Some(innermost) = stack.last()
            && !self.polls.is_empty()
        {
            self.count_polls(innermost.name, 0);
        }
        for open in stack.iter().rev() {
            let ns = end - open.start.max(self.chunk_start);
            let category = self.table.get(open.name).category;
            let tally = self.tally(open.name);
            tally.close_level(ns);
            if ns > 0 {
                tally.note_category(category);
            }
        }
    }

    /// Counts the calls that are open at the end of the window. Their time has been added.
    fn count_open_calls(&mut self, spans: &[Span], window: Window, has_process_finished: bool) {
        for span in spans.iter().filter(|span| window.touches(span)) {
            let category = self.table.get(span.name).category;
            let tally = self.tally(span.name);
            tally.note_category(category);
            // A process may well finish while its pools wait for work.
            if span.finished || (category == Category::Idle && has_process_finished) {
                tally.add_call(window.overlap_ns(span));
            } else {
                tally.unfinished += 1;
            }
        }
    }
}

impl Visitor for CallCounter<'_> {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, stack: &[Open]) {
        self.spend(stack, time);
        self.tally(name).open_levels += 1;
        self.polls.clear();
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        let region = self.table.get(open.name);
        let tally = &mut self.tallies[region.number as usize];
        let innermost_ns = time - std::mem::replace(&mut self.now, time);
        add(&mut tally.exclusive_ns, innermost_ns);
        self.in_spans[region.time_kind as usize] += innermost_ns;
        tally.close_level(time - open.start.max(self.chunk_start));
        let stretch = std::mem::take(&mut self.stretch);
        if time == self.window_start && open.start != time {
            // A span that only ends where the window starts does not touch it.
            self.polls.clear();
        } else if self.polls.is_empty() {
            let start = open.start.max(self.window_start);
            // When the earlier stretches ran is not known, only that no more of them fits in the window.
            if let Some(ns) = stretch.with_earlier_at_most(start - self.window_start).call_ns(time - start) {
                tally.add_call(ns);
            }
            tally.note_category(region.category);
        } else {
            self.count_polls(open.name, time - open.start.max(self.window_start));
        }
    }

    #[inline]
    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        self.stretch = Stretch::of(&detail);
        match (detail, stack.last()) {
            (Detail::Repeat { calls, busy_ns, name, .. }, _) => self.polls.add(name, calls, busy_ns),
            (Detail::FileCalls { .. }, _) => self.count_file_calls(time, detail),
            (_, Some(innermost)) => {
                let region = self.table.get(innermost.name);
                add(&mut self.tallies[region.number as usize].bytes, bytes_moved(detail, region, self.table));
            }
            (_, None) => {}
        }
    }
}
