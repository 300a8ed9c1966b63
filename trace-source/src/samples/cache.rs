//! What is worked out once for a sampled process or thread, and the way to ask about such a thread.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use trace_core::read::{Process, Run, TrackIndex};
use trace_core::read::{ProcessSamples, Stacks, ThreadSamples};
use trace_core::samples::{PathId, Sample, Trigger};
use trace_core::zoom::TileKey;
use trace_core::{LocalNs, TIME_LIMIT};

use super::anchors::Anchors;
use super::bins::{Bin, BinIndex, read_bins};
use super::coverage::Coverage;
use super::frames::{Frame, FrameId, ShownFunction, frames_of, shown_functions};

/// Only queries fill these. An analysis may be cancelled, and would then leave a part in place of the whole.
#[derive(Default)]
struct ThreadCache {
    index: OnceLock<BinIndex>,
    anchors: OnceLock<Anchors>,
}

struct ProcessCache {
    functions: OnceLock<Vec<ShownFunction>>,
    threads: Vec<ThreadCache>,
}

/// What has been worked out from the samples of one run.
pub struct SampleCache {
    processes: Vec<ProcessCache>,
}

impl SampleCache {
    pub fn new(run: &Run) -> Self {
        let for_process = |process: &Process| {
            let threads = if process.samples.is_some() { process.tracks.len() } else { 0 };
            let threads = (0..threads).map(|_| ThreadCache::default()).collect();
            ProcessCache { functions: OnceLock::new(), threads }
        };
        Self { processes: run.processes().iter().map(for_process).collect() }
    }

    /// A track of the cache's run, if it was sampled.
    pub(crate) fn track<'a>(&'a self, run: &'a Run, index: TrackIndex) -> Option<SampledTrack<'a>> {
        let (process, track) = run.track(index);
        let samples = process.samples.as_ref()?;
        let of_process = &self.processes[index.process];
        Some(SampledTrack {
            index,
            process,
            thread: track.sampled.as_ref()?,
            period_ns: samples.sampling.period_ns,
            samples,
            functions: &of_process.functions,
            cache: &of_process.threads[index.track],
        })
    }
}

/// A thread that was sampled.
pub(crate) struct SampledTrack<'a> {
    pub index: TrackIndex,
    pub process: &'a Process,
    pub thread: &'a ThreadSamples,
    pub period_ns: u64,
    samples: &'a ProcessSamples,
    functions: &'a OnceLock<Vec<ShownFunction>>,
    cache: &'a ThreadCache,
}

impl<'a> SampledTrack<'a> {
    pub fn stacks(&self) -> &'a Stacks {
        self.samples.stacks()
    }

    /// How each function of the process is shown, by its id.
    pub fn functions(&self) -> &'a [ShownFunction] {
        self.functions.get_or_init(|| shown_functions(self.process, self.stacks()))
    }

    /// The shown frames of a path, outermost first. There is at least one.
    pub fn frames(&self, path: PathId) -> Vec<Frame<'a>> {
        frames_of(self.stacks(), self.functions(), path)
    }

    /// The samples of the clock from `from` on.
    pub fn samples_from(&self, from: LocalNs) -> impl Iterator<Item = Sample> + use<'a> {
        self.thread.samples(Trigger::CLOCK, from, TIME_LIMIT)
    }

    /// The stack of the sample that covers `instant`.
    pub fn path_at(&self, instant: LocalNs) -> Option<PathId> {
        let coverage = Coverage::read(self.thread, self.period_ns, instant, instant + 1);
        Some(coverage.cover_of(instant..instant + 1, instant)?.sample.path)
    }

    /// The bins of tiles that follow one another. The first coarse tile that is asked for reads the whole thread.
    pub fn bins(&self, keys: &[TileKey]) -> Vec<Bin> {
        let index_level = BinIndex::level_for(self.thread, self.period_ns);
        if keys.first().is_none_or(|key| key.level() < index_level) {
            return read_bins(self.thread, self.period_ns, keys);
        }
        let index = self.cache.index.get_or_init(|| BinIndex::build(self.thread, self.period_ns));
        keys.iter().flat_map(|&key| index.bins_of(key)).collect()
    }

    /// The depth at which a compact row starts for this stack. The first call reads the whole thread.
    pub fn anchor_depth(&self, frames: &[Frame]) -> usize {
        self.cache.anchors.get_or_init(|| self.find_anchors()).depth_in(&ids_of(frames))
    }

    fn find_anchors(&self) -> Anchors {
        let mut samples_by_path: FxHashMap<PathId, u64> = FxHashMap::default();
        for sample in self.samples_from(0) {
            *samples_by_path.entry(sample.path).or_default() += 1;
        }
        Anchors::of(samples_by_path.into_iter().map(|(path, samples)| (ids_of(&self.frames(path)), samples)))
    }
}

fn ids_of(frames: &[Frame]) -> Vec<FrameId> {
    frames.iter().map(|frame| frame.id).collect()
}
