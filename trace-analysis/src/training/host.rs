//! What a training process's threads do: their steps, their launches, and what they wait for.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_core::read::{Cancelled, Names, Process, Track};
use trace_core::text::STEP_KEY;
use trace_core::{Category, Detail, LocalNs, Meaning, Open, Paradigm, Role};

use crate::base::details::{Interval, for_each_detail};
use crate::base::periods::Periods;
use crate::base::recorded::first_recorded_track;
use crate::base::thread_life::is_main_thread;
use crate::base::{SpanBegin, SpanEnd, SpanStream, SpanVisitor};

/// A thread is taken to wait for gloo only if it has no events for at least this much of an operation.
const SHORTEST_WAIT_NS: u64 = 50_000;
/// Gloo's thread and the one that waits for it may each lack a processor for about so long when the operation ends.
const WAKING_NS: u64 = 5_000_000;

/// One step, as the host has it.
pub struct HostStep {
    pub number: u64,
    pub period: Range<LocalNs>,
}

/// A stretch in which the main thread waits for an operation of gloo's, or for the thread of the backward pass.
/// PyTorch records no span for either.
pub struct HostWait {
    pub period: Range<LocalNs>,
    /// The track that is waited for, as an index in [`Process::tracks`].
    pub awaited: usize,
    /// Whether the thread has a span open meanwhile.
    pub is_in_region: bool,
}

/// One process's threads.
#[derive(Default)]
pub struct Host {
    /// An index in [`Process::tracks`].
    pub main_thread: usize,
    /// In order, and none within another.
    pub steps: Vec<HostStep>,
    /// The steps that have lost their numbers, as at the start of a piece.
    pub unnumbered_steps: Vec<Range<LocalNs>>,
    /// Whether the steps are those of PyTorch's profiler, outside which nothing is recorded.
    pub has_profiler_steps: bool,
    /// When each launching call began, by its link.
    pub launches: FxHashMap<u64, LocalNs>,
    pub data_loading: Periods,
    /// The calls that may wait for a device.
    pub synchronising: Periods,
    pub gloo: Periods,
    /// In order.
    pub waits: Vec<HostWait>,
}

/// An operation of gloo's, or a task of the backward pass.
struct Awaitable {
    period: Range<LocalNs>,
    track: usize,
}

impl Host {
    pub fn of(process: &Process) -> Result<Self, Cancelled> {
        let main_thread = main_thread_of(process);
        let operations = gloo_operations(process);
        let gloo = operations.iter().map(|operation| operation.period.clone()).collect();
        let mut reader = ThreadReader {
            host: Self { main_thread, gloo, ..Self::default() },
            names: process.names(),
            thread: main_thread,
            operations: &operations,
            backward_tasks: Vec::new(),
            now: None,
            open_are_busy: Vec::new(),
            step_number: None,
            data_loading: Vec::new(),
            synchronising: Vec::new(),
        };
        for (index, track) in process.tracks.iter().enumerate() {
            if track.is_nested() && index != main_thread {
                reader.thread = index;
                SpanStream::new(track).read_all(&mut reader)?;
            }
        }
        // The main thread comes last, since it waits for the others.
        reader.thread = main_thread;
        reader.backward_tasks.sort_by_key(|task| task.period.start);
        SpanStream::new(&process.tracks[main_thread]).read_all(&mut reader)?;
        let mut host = reader.host;
        host.data_loading = reader.data_loading.into_iter().collect();
        host.synchronising = reader.synchronising.into_iter().collect();
        host.steps.sort_by_key(|step| (step.period.start, std::cmp::Reverse(step.period.end)));
        host.steps.dedup_by(|later, earlier| later.period.start < earlier.period.end);
        Ok(host)
    }

    /// The index of the step that `time` is in.
    pub fn step_at(&self, time: LocalNs) -> Option<usize> {
        let index = self.steps.partition_point(|step| step.period.start <= time).checked_sub(1)?;
        self.steps[index].period.contains(&time).then_some(index)
    }
}

/// The waits of the thread `track`, if it is the main one of a process that PyTorch has profiled.
pub fn inferred_waits(process: &Process, track: &Track) -> Result<Vec<HostWait>, Cancelled> {
    let names = process.names();
    if !names.has_paradigm(Paradigm::PyTorch) && !names.has_paradigm(Paradigm::Gloo) {
        return Ok(Vec::new());
    }
    let is_main = process.tracks.get(main_thread_of(process)).is_some_and(|main| std::ptr::eq(main, track));
    if !is_main || !has_awaitables(names) {
        return Ok(Vec::new());
    }
    Ok(Host::of(process)?.waits)
}

/// Whether a process may have anything that is an [`Awaitable`]. If not, its events need not be read for waits.
fn has_awaitables(names: &Names) -> bool {
    names.has_paradigm(Paradigm::Gloo) || names.all().iter().any(|name| is_backward_task(name.meaning))
}

fn is_backward_task(meaning: Meaning) -> bool {
    meaning.paradigm == Paradigm::PyTorch && meaning.role == Role::Task
}

/// An index in [`Process::tracks`].
fn main_thread_of(process: &Process) -> usize {
    let is_main = |track: &_| is_main_thread(process, track) && track.is_nested();
    process.tracks.iter().position(is_main).unwrap_or_else(|| first_recorded_track(process))
}

/// By their ends.
fn gloo_operations(process: &Process) -> Vec<Awaitable> {
    let mut operations = Vec::new();
    for (index, track) in process.tracks.iter().enumerate().filter(|(_, track)| !track.is_nested()) {
        for chunk in 0..track.chunks().len() {
            for_each_detail(track, chunk, |time, detail, _| {
                if let Some(Interval { span, .. }) = Interval::of(time, detail)
                    && process.names().get(span.name).meaning.paradigm == Paradigm::Gloo
                {
                    operations.push(Awaitable { period: span.start..span.end, track: index });
                }
            });
        }
    }
    operations.sort_by_key(|operation| operation.period.end);
    operations
}

/// Reads one thread after another.
struct ThreadReader<'a> {
    host: Host,
    names: &'a Names,
    /// The index of the thread that is being read.
    thread: usize,
    /// Gloo's, by their ends.
    operations: &'a [Awaitable],
    /// Those of the other threads.
    backward_tasks: Vec<Awaitable>,
    /// The time of the main thread's latest begin or end.
    now: Option<LocalNs>,
    /// For each open span, whether it is known to do something other than wait for gloo.
    open_are_busy: Vec<bool>,
    /// The depth and the number of the step that is open.
    step_number: Option<(usize, u64)>,
    data_loading: Vec<Range<LocalNs>>,
    synchronising: Vec<Range<LocalNs>>,
}

impl ThreadReader<'_> {
    /// Moves on to `time`, and finds what the main thread has waited for since its last event.
    fn advance(&mut self, time: LocalNs) {
        if self.thread != self.host.main_thread {
            return;
        }
        let Some(since) = self.now.replace(time) else { return };
        if time.saturating_sub(since) >= SHORTEST_WAIT_NS && self.open_are_busy.last() != Some(&true) {
            let since = self.wait_for_backward_pass(since, time);
            self.wait_for_gloo(since, time);
        }
    }

    /// Returns the end of the wait, or `since` if there is none.
    fn wait_for_backward_pass(&mut self, since: LocalNs, time: LocalNs) -> LocalNs {
        let later =
            &self.backward_tasks[self.backward_tasks.partition_point(|task| task.period.start < since)..];
        let within = later.iter().take_while(|task| task.period.end <= time);
        let Some(last) = within.max_by_key(|task| task.period.end) else { return since };
        let end = last.period.end;
        self.add_wait(later[0].period.start..end, last.track);
        end
    }

    /// The thread has waited for gloo if it goes on just as an operation ends.
    fn wait_for_gloo(&mut self, since: LocalNs, time: LocalNs) {
        let next = self.operations.partition_point(|operation| operation.period.end < time);
        let around = &self.operations[next.saturating_sub(1)..(next + 1).min(self.operations.len())];
        let begun = around.iter().filter(|operation| operation.period.start < time);
        let Some(nearest) = begun.min_by_key(|operation| operation.period.end.abs_diff(time)) else { return };
        let end = nearest.period.end.min(time);
        let start = self.host.gloo.around(end).map_or(end, |communicating| communicating.start.max(since));
        let wait_ns = end.saturating_sub(start);
        let tolerance_ns = (wait_ns / 2).min(WAKING_NS).max(wait_ns / 5);
        if wait_ns >= SHORTEST_WAIT_NS && nearest.period.end.abs_diff(time) <= tolerance_ns {
            self.add_wait(start..end, nearest.track);
        }
    }

    fn add_wait(&mut self, period: Range<LocalNs>, awaited: usize) {
        let is_in_region = !self.open_are_busy.is_empty();
        self.host.waits.push(HostWait { period, awaited, is_in_region });
    }
}

impl SpanVisitor for ThreadReader<'_> {
    fn begin(&mut self, span: SpanBegin) {
        self.advance(span.time);
        let meaning = self.names.get(span.name).meaning;
        let is_operator = meaning.paradigm == Paradigm::PyTorch && meaning.role == Role::Function;
        let is_within_busy = self.open_are_busy.last() == Some(&true);
        let is_busy = is_operator || meaning.role == Role::DataLoad || meaning.category() != Category::User;
        self.open_are_busy.truncate(span.depth);
        self.open_are_busy.push(is_busy || (span.depth > 0 && is_within_busy));
    }

    fn end(&mut self, span: SpanEnd) {
        self.advance(span.end);
        self.open_are_busy.truncate(span.depth);
        let meaning = self.names.get(span.name).meaning;
        let period = span.start..span.end;
        match meaning.role {
            Role::Task if is_backward_task(meaning) && self.thread != self.host.main_thread => {
                self.backward_tasks.push(Awaitable { period, track: self.thread });
            }
            Role::DataLoad => self.data_loading.push(period),
            Role::DeviceWait => self.synchronising.push(period),
            Role::Step => {
                if let Some((_, number)) = self.step_number.take_if(|(depth, _)| *depth == span.depth) {
                    self.host.has_profiler_steps |= meaning.paradigm == Paradigm::PyTorch;
                    self.host.steps.push(HostStep { number, period });
                } else {
                    self.host.unnumbered_steps.push(period);
                }
            }
            _ => {}
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, stack: &[Open]) {
        let Some(innermost) = stack.last() else { return };
        match detail {
            Detail::LinkSource { link } => {
                self.host.launches.insert(link, innermost.start);
            }
            Detail::AttributeInt { key, value }
                if self.names.get(innermost.name).meaning.role == Role::Step
                    && self.names.get(key).text == STEP_KEY =>
            {
                self.step_number.get_or_insert((stack.len() - 1, value as u64));
            }
            _ => {}
        }
    }
}
