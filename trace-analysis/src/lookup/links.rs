//! Which call caused which work. A link is a number that its source and its targets both carry.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled, Process};
use trace_core::{Detail, LocalNs, Open, Span};

use crate::base::details::{Interval, for_each_detail};
use crate::base::{Ending, SpanEnd, SpanStream, SpanVisitor};

/// A call, and one piece of work that it caused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The track of the call, as an index in [`Process::tracks`].
    pub thread: usize,
    /// The call's level of nesting.
    pub depth: u32,
    /// The call's region, and when it began.
    pub call: Open,
    /// The track of the work, as an index in [`Process::tracks`].
    pub queue: usize,
    /// The work.
    pub work: Span,
}

/// A call that carries a link as its source.
#[derive(Clone, Copy)]
struct Source {
    link: u64,
    /// When the link was recorded.
    time: LocalNs,
    track: usize,
    depth: u32,
    call: Open,
}

impl Source {
    /// The source that `detail` makes of the innermost call of `stack`, if it makes one.
    fn of(track: usize, time: LocalNs, detail: Detail, stack: &[Open]) -> Option<Self> {
        let Detail::LinkSource { link } = detail else { return None };
        let (&call, around) = stack.split_last()?;
        Some(Self { link, time, track, depth: around.len() as u32, call })
    }

    fn launch_of(&self, target: &Target) -> Launch {
        Launch {
            thread: self.track,
            depth: self.depth,
            call: self.call,
            queue: target.track,
            work: target.span,
        }
    }
}

/// A span that carries a link as its target.
struct Target {
    link: u64,
    /// When the link was recorded.
    time: LocalNs,
    track: usize,
    span: Span,
}

fn by_link(sources: Vec<Source>) -> HashMap<u64, Vec<Source>> {
    let mut by_link: HashMap<u64, Vec<Source>> = HashMap::new();
    for source in sources {
        by_link.entry(source.link).or_default().push(source);
    }
    by_link
}

/// Every launch of device or asynchronous work in `process`, by the start of that work.
pub fn launches(process: &Process) -> Result<Vec<Launch>, Cancelled> {
    let targets = gather(process, TrackClass::Queues, |track, time, detail, _| {
        let Interval { span, link } = Interval::of(time, detail)?;
        (link != 0).then_some(Target { link, time, track, span })
    })?;
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let sources = by_link(gather(process, TrackClass::Threads, Source::of)?);
    let mut launches = Vec::new();
    for target in &targets {
        // CUDA's ids wrap, so the nearest call with the link is the one.
        let candidates = sources.get(&target.link).into_iter().flatten();
        if let Some(source) = candidates.min_by_key(|source| source.call.start.abs_diff(target.span.start)) {
            launches.push(source.launch_of(target));
        }
    }
    launches.sort_unstable_by_key(|launch| (launch.work.start, launch.queue, launch.work.depth));
    Ok(launches)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TrackClass {
    Threads,
    /// The tracks that hold intervals.
    Queues,
}

/// What `pick` makes of the details on one class of the process's tracks, which are read in parallel.
fn gather<T: Send>(
    process: &Process,
    class: TrackClass,
    pick: impl Fn(usize, LocalNs, Detail, &[Open]) -> Option<T> + Sync,
) -> Result<Vec<T>, Cancelled> {
    let mut chunks = Vec::new();
    for (index, track) in process.tracks.iter().enumerate() {
        if track.is_nested() == (class == TrackClass::Threads) {
            chunks.extend((0..track.chunks().len()).map(|chunk| (index, chunk)));
        }
    }
    let pick_from_chunk = |&(track, chunk): &(usize, usize)| {
        let mut found = Vec::new();
        for_each_detail(&process.tracks[track], chunk, |time, detail, stack| {
            found.extend(pick(track, time, detail, stack));
        });
        found
    };
    Cancel::whole_or_cancelled(|| chunks.par_iter().flat_map_iter(pick_from_chunk).collect())
}

/// Every link from one of a process's calls to another, as imports have them. Each leads from the last source before it.
pub fn flows(process: &Process) -> Result<Vec<Launch>, Cancelled> {
    Cancel::check_here()?;
    let mut sources = Vec::new();
    let mut targets = Vec::new();
    for (index, track) in process.tracks.iter().enumerate().filter(|(_, track)| track.is_nested()) {
        let mut finder =
            FlowFinder { track: index, sources: &mut sources, targets: &mut targets, open: Vec::new() };
        SpanStream::new(track).read_all(&mut finder)?;
    }
    sources.sort_by_key(|source| source.time);
    let sources = by_link(sources);

    let mut flows = Vec::new();
    for target in &targets {
        let Some(sources) = sources.get(&target.link) else { continue };
        let earlier = &sources[..sources.partition_point(|source| source.time <= target.time)];
        // A step in the middle of a flow is both a target and a source.
        let is_target_itself = |source: &Source| {
            source.track == target.track
                && source.depth == target.span.depth
                && source.call.start == target.span.start
        };
        if let Some(source) = earlier.iter().rfind(|source| !is_target_itself(source)) {
            flows.push(source.launch_of(target));
        }
    }
    Ok(flows)
}

/// A target whose span has not ended yet.
struct OpenTarget {
    link: u64,
    time: LocalNs,
    depth: usize,
    call: Open,
}

/// Finds the sources and targets on one thread.
struct FlowFinder<'a> {
    track: usize,
    sources: &'a mut Vec<Source>,
    targets: &'a mut Vec<Target>,
    /// Outermost first.
    open: Vec<OpenTarget>,
}

impl SpanVisitor for FlowFinder<'_> {
    fn end(&mut self, span: SpanEnd) {
        // A span that is cut may go on after the gap, and be left there.
        if span.ending != Ending::Left {
            return;
        }
        while let Some(OpenTarget { link, time, depth, call }) =
            self.open.pop_if(|open| open.depth >= span.depth)
        {
            let is_this_span = depth == span.depth && call == Open { name: span.name, start: span.entered };
            if is_this_span {
                self.targets.push(Target { link, time, track: self.track, span: span.whole_span() });
            }
        }
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        self.sources.extend(Source::of(self.track, time, detail, stack));
        if let Detail::LinkTarget { link } = detail
            && let Some((&call, around)) = stack.split_last()
        {
            self.open.push(OpenTarget { link, time, depth: around.len(), call });
        }
    }
}
