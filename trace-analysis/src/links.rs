//! Which call launched which work, and what is attached to a span.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trace_core::chunk::Visitor;
use trace_core::read::{Process, Track};
use trace_core::{Detail, LocalNs, Open, Span};

/// A call, and one piece of work that it caused. Tracks are indexes in [`Process::tracks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The track of the call.
    pub thread: usize,
    /// The call's level of nesting.
    pub depth: u32,
    /// The call's region, and when it began.
    pub call: Open,
    /// The track of the work.
    pub queue: usize,
    /// The work.
    pub work: Span,
}

/// Passes each detail to a closure.
pub(crate) struct Details<F>(pub F);

impl<F: FnMut(LocalNs, Detail, &[Open])> Visitor for Details<F> {
    fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
        self.0(time, detail, stack);
    }
}

/// What `pick` makes of the details on the process's nested tracks, or on its others.
fn gather<T: Send>(
    process: &Process,
    nested: bool,
    pick: impl Fn(usize, LocalNs, Detail, &[Open]) -> Option<T> + Sync,
) -> Vec<T> {
    let tracks = process.tracks.iter().enumerate().filter(|(_, track)| track.is_nested() == nested);
    let chunks: Vec<(usize, usize)> = tracks
        .flat_map(|(index, track)| (0..track.chunks().len()).map(move |chunk| (index, chunk)))
        .collect();
    let of_chunk = |&(index, chunk): &(usize, usize)| {
        let mut found = Vec::new();
        process.tracks[index].visit_chunk(
            chunk,
            &mut Details(|time, detail, stack: &[Open]| found.extend(pick(index, time, detail, stack))),
        );
        found
    };
    chunks.par_iter().flat_map_iter(of_chunk).collect()
}

/// Every launch in `process`, by the start of its work.
pub fn launches(process: &Process) -> Vec<Launch> {
    let work = gather(process, false, |queue, start, detail, _| match detail {
        Detail::Interval { name, duration_ns, lane, link: link @ 1.. } => {
            Some((link, queue, Span { depth: lane, start, end: start + duration_ns, name, finished: true }))
        }
        _ => None,
    });
    if work.is_empty() {
        return Vec::new();
    }
    let mut calls: HashMap<u64, Vec<(usize, u32, Open)>> = HashMap::new();
    let sources = gather(process, true, |thread, _, detail, stack| match (detail, stack.last()) {
        (Detail::LinkSource { link }, Some(&call)) => Some((link, (thread, stack.len() as u32 - 1, call))),
        _ => None,
    });
    sources.into_iter().for_each(|(link, call)| calls.entry(link).or_default().push(call));
    let launch = |(link, queue, work): (u64, usize, Span)| {
        // CUDA's ids wrap, so the nearest call with the link is the one.
        let &(thread, depth, call) =
            calls.get(&link)?.iter().min_by_key(|(.., call)| call.start.abs_diff(work.start))?;
        Some(Launch { thread, depth, call, queue, work })
    };
    let mut launches: Vec<Launch> = work.into_iter().filter_map(launch).collect();
    launches.sort_unstable_by_key(|launch| (launch.work.start, launch.queue, launch.work.depth));
    launches
}

/// Every link from one of a process's calls to another, as imports have them. Each leads from the last source
/// before it.
pub fn flows(process: &Process) -> Vec<Launch> {
    #[derive(Default)]
    struct Ends {
        track: usize,
        sources: HashMap<u64, Vec<(LocalNs, usize, u32, Open)>>,
        /// Those whose call is open, each with its level, its link and its time.
        awaited: Vec<(usize, u64, LocalNs)>,
        targets: Vec<(u64, LocalNs, usize, Span)>,
    }
    impl Visitor for Ends {
        fn leave(&mut self, end: LocalNs, Open { name, start }: Open, stack: &[Open]) {
            while let Some((level, link, time)) = self.awaited.pop_if(|target| target.0 >= stack.len()) {
                let span = Span { depth: level as u32 - 1, start, end, name, finished: true };
                self.targets.push((link, time, self.track, span));
            }
        }

        fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
            match (detail, stack.last()) {
                (Detail::LinkSource { link }, Some(&call)) => self.sources.entry(link).or_default().push((
                    time,
                    self.track,
                    stack.len() as u32 - 1,
                    call,
                )),
                (Detail::LinkTarget { link }, Some(_)) => self.awaited.push((stack.len(), link, time)),
                _ => {}
            }
        }
    }
    let mut ends = Ends::default();
    for (index, track) in process.tracks.iter().enumerate().filter(|(_, track)| track.is_nested()) {
        (ends.track, ends.awaited) = (index, Vec::new());
        track.visit(&mut ends);
    }
    ends.sources.values_mut().for_each(|sources| sources.sort_by_key(|source| source.0));
    let flow = |&(link, time, queue, work): &(u64, LocalNs, usize, Span)| {
        let sources = ends.sources.get(&link)?;
        let is_other = |source: &&(_, _, _, Open)| {
            (source.1, source.2, source.3.start) != (queue, work.depth, work.start)
        };
        let earlier = &sources[..sources.partition_point(|source| source.0 <= time)];
        earlier.iter().rfind(is_other).map(|&(_, thread, depth, call)| Launch {
            thread,
            depth,
            call,
            queue,
            work,
        })
    };
    ends.targets.iter().filter_map(flow).collect()
}

/// The first `most` details that are directly in `span`, or attached to it if it is an interval.
pub fn details_of(track: &Track, span: Span, most: usize) -> Vec<Detail> {
    let mut found = Vec::new();
    let to = if track.is_nested() { span.end } else { span.start } + 1;
    let is_near =
        |&index: &usize| !track.is_nested() || track.chunks()[index].head.min_depth.get() <= span.depth + 1;
    for index in track.chunks_in(span.start, to).filter(is_near) {
        let mut after_it = false;
        let mut visitor = Details(|time, detail: Detail, stack: &[Open]| {
            let inside = stack.len() == span.depth as usize + 1
                && stack.last() == Some(&Open { name: span.name, start: span.start });
            match detail {
                Detail::Interval { name, lane, duration_ns, .. } => {
                    after_it = span
                        == Span { depth: lane, start: time, end: time + duration_ns, name, finished: true };
                }
                Detail::Mark { .. } | Detail::Counter { .. } | Detail::CounterInt { .. } => {}
                _ => found.extend((inside || after_it).then_some(detail)),
            }
        });
        track.visit_chunk(index, &mut visitor);
        if found.len() >= most {
            break;
        }
    }
    found.truncate(most);
    found
}
