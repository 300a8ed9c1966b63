//! The overlay: the waits, which are shaded within their calls, and the critical path.

use std::sync::Arc;

use trace_analysis::{Call, Leg, Overlay, Waited};
use trace_core::Category;
use trace_core::read::{Run, TrackIndex};
use trace_source::{Setup, request};

use crate::data::Analyses;
use crate::timeline::viewport::TimeView;

/// An overlay holds at most this many waits, and this many legs of the path.
const MAX_PER_ANSWER: usize = if cfg!(test) { 1 << 8 } else { 1 << 18 };

/// The overlay of the last frame, if that showed one.
#[derive(Default)]
pub struct OverlayCache {
    current: Option<Arc<Overlay>>,
}

impl OverlayCache {
    /// Finds the best overlay that is known for the view, if `options` shows waits or the critical path.
    pub fn update(&mut self, analyses: &mut Analyses, run: &Run, options: &Setup, view: &TimeView) {
        self.current = None;
        if !options.waits && !options.critical_path {
            return;
        }
        let whole_run = request::Overlay { most: MAX_PER_ANSWER, within: 0..run.duration() + 1 };
        self.current = analyses.get(&whole_run);
        let Some(overlay) = &self.current else { return };

        // A long run has only a part of its overlay in memory. Zoomed in, a stretch is analysed again. Its length
        // goes in steps of eight, since each analysis reads the whole run.
        let is_partial = (options.waits && overlay.least_ns > 0) || (options.critical_path && overlay.is_cut);
        let level = ((view.width() as u64).max(1).ilog2() + 1).next_multiple_of(3).min(60);
        let is_under_half_the_run = 6 << level < run.duration();
        if is_partial && is_under_half_the_run {
            let stretch = request::Overlay { most: MAX_PER_ANSWER, within: view.surroundings(level) };
            if let Some(nearby) = analyses.get(&stretch) {
                self.current = Some(nearby);
            }
        }
    }

    pub fn get(&self) -> Option<&Overlay> {
        self.current.as_deref()
    }

    /// The known legs of the critical path, in the order of time.
    pub fn critical_path(&self) -> &[Leg] {
        self.get().map_or(&[], |overlay| &overlay.path)
    }

    /// The known waits of a track, in the order of time.
    pub fn waits_on(&self, track: TrackIndex) -> &[Waited] {
        let waits = self.get().map_or(&[][..], |overlay| &overlay.waits);
        let from_first = &waits[waits.partition_point(|wait| wait.track < track)..];
        &from_first[..from_first.partition_point(|wait| wait.track == track)]
    }

    /// The known waits of a call.
    pub fn waits_in(&self, run: &Run, call: Call) -> &[Waited] {
        let Some(overlay) = self.get() else { return &[] };
        let (_, track) = run.track(call.track);
        // The program's own regions never wait, but one may begin at the same time as a call that does.
        if track.names().category(call.span.name) == Category::User {
            return &[];
        }
        let (start, end) = call.times_in(run);
        let first = overlay.waits.partition_point(|wait| (wait.track, wait.from) < (call.track, start));
        let from_first = &overlay.waits[first..];
        let is_of_call = |wait: &&Waited| wait.track == call.track && wait.call == start && wait.from < end;
        &from_first[..from_first.iter().take_while(is_of_call).count()]
    }
}
