//! Going to a call, which may first have to be looked up.

use trace_analysis::{Call, Direction, End, Finding, Instance, Matcher, Pattern, Ranks, Scope};
use trace_core::read::TrackIndex;
use trace_query::{Key, Layout, Outcome, Probe, Query, Setup, Study};

use super::Timeline;
use super::rows::{LANE, PADDING};

/// A call that is narrower than this many points is too small to be looked at.
const SMALL: f64 = 6.0;

/// What becomes of the view.
#[derive(Clone, Copy, PartialEq)]
pub enum Zoom {
    /// Nothing: the call is only selected.
    Never,
    /// It moves if the call is out of sight, and zooms if that is too small.
    IfNeeded,
    /// It fits the call.
    Fit,
}

pub enum Sought {
    Span(TrackIndex, Query, Zoom),
    /// A next match, or the longest of some matches.
    Match(Study),
}

impl Timeline {
    pub fn select(&mut self, call: Call, zoom: Zoom) {
        if !self.run.has(call.track) {
            return;
        }
        (self.selected, self.sought, self.measured) = (Some(call), None, None);
        self.region = Some(self.run.track(call.track).1.names().get(call.span.name).text.clone());
        let (start, end) = call.times_in(&self.run);
        let points = (end - start) as f64 / self.view.width() * f64::from(self.frame.lanes.width());
        let (left, right) = (self.view.place_of(start), self.view.place_of(end));
        match zoom {
            Zoom::Never => return,
            Zoom::Fit => self.view.frame(start, end),
            Zoom::IfNeeded if points < SMALL => {
                self.view.show(start - 4 * (end - start).max(1), end + 4 * (end - start).max(1))
            }
            Zoom::IfNeeded if right < 0.05 || left > 0.95 => {
                self.view.pan(left - (0.5 - (right - left) / 2.0).max(0.1))
            }
            Zoom::IfNeeded => {}
        }
        self.revealed = Some((call.track, call.span.depth));
        self.uncover(call.track);
    }

    /// Undoes whatever keeps a track's calls from the screen.
    fn uncover(&mut self, index: TrackIndex) {
        if self.rows.y_of_track(index).is_some() {
            return;
        }
        let (rows, (process, track)) = (&mut self.options.rows, self.run.track(index));
        let keys = [Key::of_process(&self.run, index.process), Key::of_track(&self.run, index)];
        rows.hidden.retain(|key| !keys.contains(key));
        if !rows.ranks.contains(process.meta.rank) {
            rows.ranks = Ranks::default();
        }
        if Matcher::of_field(&rows.filter).is_some_and(|filter| !filter.takes(&track.meta.name)) {
            rows.filter.clear();
        }
        rows.fold &= self.rows.y_of_process(index.process).is_some();
        if self.rows.layout == Layout::Collapsed {
            rows.flipped.insert(keys[0]);
        } else {
            rows.layout = Some(Layout::Nested);
            rows.flipped.remove(&keys[0]);
        }
    }

    /// Shows a finding's longest wait, with the track that was waited for. A stream that waits is pinned above it.
    pub fn show_evidence(&mut self, finding: &Finding) {
        let Instance { track, awaited, .. } = finding.worst;
        let mut setup =
            Setup { waits: true, critical_path: self.options.critical_path, ..Setup::of(finding.evidence()) };
        if self.run.has(track) && !self.run.track(track).1.is_nested() {
            setup.rows.pinned.insert(Key::of_track(&self.run, track));
        }
        self.show(setup);
        (self.frame.scroll, self.measured, self.revealed) = (0.0, None, Some((awaited, 0)));
    }

    /// Scrolls to the lane that was last gone to, once the rows are laid out.
    pub(super) fn scroll_to_revealed(&mut self) {
        let Some((track, depth)) = self.revealed.take() else { return };
        let Some(row) = self.rows.y_of_track(track) else { return };
        let (top, seen) = (row.min + PADDING + depth as f32 * LANE, self.frame.scrolled());
        if row.min >= 0.0 && (top < seen.min || top + 3.0 * LANE > seen.max) {
            self.scroll_to = Some((top - seen.span() / 4.0).max(0.0));
        }
    }

    pub(super) fn step(&mut self, direction: Direction) {
        if let Some(call) = self.selected {
            self.sought = Some(Sought::Span(call.track, Query::Neighbour(call, direction), Zoom::IfNeeded));
        }
    }

    /// Goes to the call in which a message was sent, or in which it arrived.
    pub fn go_to_end(&mut self, End { track, time, depth }: End, is_receive: bool) {
        let sample = time.saturating_sub(is_receive.into());
        let probe = Probe { track, depth: Some(depth), sample, from: time.saturating_sub(1), to: time + 1 };
        self.go_to_probed(probe, Zoom::IfNeeded);
    }

    pub fn go_to_probed(&mut self, probe: Probe, zoom: Zoom) {
        self.sought = Some(Sought::Span(probe.track, Query::Span(probe), zoom));
    }

    /// Goes to the search's next match after the selected call, or else after the view's start. Or back.
    pub fn go_to_match(&mut self, forward: bool) {
        let Some(pattern) = self.search() else { return };
        let (from, to) = self.view.range();
        let past = self
            .selected
            .map_or((if forward { from } else { to }, None), |call| (call.times_in(&self.run).0, Some(call)));
        self.sought = Some(Sought::Match(Study::NextMatch {
            pattern,
            ranks: self.options.rows.ranks.clone(),
            past,
            forward,
        }));
    }

    pub fn go_to_longest(&mut self, pattern: Pattern, scope: Scope) {
        self.sought = Some(Sought::Match(Study::Matches(pattern, scope)));
    }

    /// Goes to the call that is sought, if it has been found. Says whether the search has just ended.
    pub(super) fn seek(&mut self) -> bool {
        let found = match &self.sought {
            None => return false,
            Some(Sought::Span(track, query, zoom)) => {
                self.store.span(query).map(|span| span.map(|span| (Call { track: *track, span }, *zoom)))
            }
            Some(Sought::Match(study)) => self.studies.ending(study).map(|ending| match *ending.ok()? {
                Outcome::NextMatch(call) => Some((call?, Zoom::IfNeeded)),
                Outcome::Matches(ref matches) => Some((matches.longest?, Zoom::Fit)),
                _ => None,
            }),
        };
        let Some(found) = found else { return false };
        self.sought = None;
        found.into_iter().for_each(|(call, zoom)| self.select(call, zoom));
        true
    }
}
