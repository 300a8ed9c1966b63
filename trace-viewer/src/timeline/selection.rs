//! What the user has selected, measured or is pointing at, and the lookup of a call that is about to be selected.

use std::collections::HashSet;
use std::sync::Arc;

use trace_analysis::{Call, Direction, MessageEnd, Pattern, Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};
use trace_source::{Answer, Probe, Query, SampledMatch, Stretch, request};

use crate::data::{Analyses, Queries};

/// What becomes of the view when a call is selected.
#[derive(Clone, Copy, PartialEq)]
pub enum Zoom {
    /// The view stays as it is.
    Never,
    /// The view moves if the call is out of sight, and zooms if the call is too small.
    IfNeeded,
    /// The view fits the call.
    Fit,
}

/// The times at which a measuring drag began and ended, in either order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub began: RunNs,
    pub ended: RunNs,
}

impl Measurement {
    /// The earlier and the later time.
    pub fn range(self) -> (RunNs, RunNs) {
        (self.began.min(self.ended), self.began.max(self.ended))
    }
}

/// The question for a call that is to be selected.
enum Lookup {
    Span {
        track: TrackIndex,
        query: Query,
        zoom: Zoom,
    },
    /// The nearest match among the calls, and among the samples if the run has any.
    NextMatch(request::NextMatch, Option<request::NextSampledMatch>),
    /// The longest call that matches, or if none does, the longest run of samples.
    LongestMatch(request::Matches),
    /// The name of the selected stretch's function.
    Function(Stretch),
}

/// How a lookup has ended.
pub struct Found {
    /// `None` if there is no such call.
    pub call: Option<Call>,
    /// The samples to select if there is no call.
    pub sampled: Option<SampledMatch>,
    pub zoom: Zoom,
}

#[derive(Default)]
pub struct Selection {
    pub call: Option<Call>,
    /// The sampled box or the piece of a thread's states that is selected in place of a call.
    pub stretch: Option<Stretch>,
    /// The region or the sampled function that was last selected, here or in a panel.
    pub region: Option<String>,
    /// The processes whose rows are selected.
    pub processes: HashSet<usize>,
    pub measurement: Option<Measurement>,
    /// The call under the pointer.
    pub hovered: Option<Call>,
    pub hovered_stretch: Option<Stretch>,
    lookup: Option<Lookup>,
}

impl Selection {
    /// Selects a call of `run`, and its region.
    pub fn select_call(&mut self, run: &Run, call: Call) {
        let (_, track) = run.track(call.track);
        self.call = Some(call);
        self.stretch = None;
        self.region = Some(track.names().get(call.span.name).text.clone());
        self.measurement = None;
        self.lookup = None;
    }

    /// Selects a stretch of a sampled thread, and its function once that is known.
    pub fn select_stretch(&mut self, stretch: Stretch) {
        self.call = None;
        self.stretch = Some(stretch);
        self.measurement = None;
        self.lookup = Some(Lookup::Function(stretch));
    }

    /// Selects `clicked` and all between them in `shown`. With `extends`, the selection so far counts as clicked.
    pub fn select_processes(&mut self, shown: &[usize], clicked: &[usize], extends: bool) {
        let is_end =
            |process: &usize| clicked.contains(process) || (extends && self.processes.contains(process));
        let Some(first) = shown.iter().position(is_end) else { return };
        let Some(last) = shown.iter().rposition(is_end) else { return };
        self.processes = shown[first..=last].iter().copied().collect();
    }

    /// Whether a call or a stretch is selected, of which there are details to show.
    pub fn has_details(&self) -> bool {
        self.call.is_some() || self.stretch.is_some()
    }

    /// Deselects all but the region, which the panels go on showing.
    pub fn clear(&mut self) {
        self.call = None;
        self.stretch = None;
        self.processes.clear();
        self.measurement = None;
        self.lookup = None;
    }

    /// The ranks of the selected processes, or else that of the selected call or stretch.
    pub fn ranks(&self, run: &Run) -> Option<Ranks> {
        let rank_of = |process: usize| run.processes()[process].meta.rank;
        if self.processes.is_empty() {
            let track = self.call.map(|call| call.track).or(self.stretch.map(|stretch| stretch.track))?;
            Some(Ranks::from_iter([rank_of(track.process)]))
        } else {
            Some(self.processes.iter().copied().map(rank_of).collect())
        }
    }

    /// The measured range, or else that of the selected call or stretch.
    pub fn time_range(&self, run: &Run) -> Option<(RunNs, RunNs)> {
        match (self.measurement, self.stretch) {
            (Some(measurement), _) => Some(measurement.range()),
            (None, Some(stretch)) => Some(stretch.times_in(run)),
            (None, None) => Some(self.call?.times_in(run)),
        }
    }

    /// Copies what still holds of the selection in an earlier state of the run.
    pub fn inherit(&mut self, run: &Arc<Run>, earlier: &Self, earlier_run: &Arc<Run>) {
        self.measurement = earlier.measurement;
        self.region.clone_from(&earlier.region);
        self.call = earlier.call.and_then(|call| same_call(call, earlier_run, run));
        self.stretch = earlier.stretch.filter(|stretch| is_same_track(stretch.track, earlier_run, run));
        if run.processes().len() == earlier_run.processes().len() {
            self.processes.clone_from(&earlier.processes);
        }
    }

    /// Goes on with a search that `earlier` has begun. The lookup of a span would not hold in another state of a run.
    pub fn take_over_search(&mut self, earlier: &mut Self) {
        self.lookup = match earlier.lookup.take() {
            Some(Lookup::Span { .. } | Lookup::Function(_)) => None,
            search => search,
        };
    }

    /// Looks up the selected call's parent, first child, or neighbour at its level.
    pub fn go_to_neighbour(&mut self, direction: Direction) {
        if let Some(call) = self.call {
            let query = Query::Neighbour(call, direction);
            self.lookup = Some(Lookup::Span { track: call.track, query, zoom: Zoom::IfNeeded });
        }
    }

    /// Looks up the call in which a message was sent, or in which it arrived.
    pub fn go_to_message_end(&mut self, MessageEnd { track, time, depth }: MessageEnd, is_receive: bool) {
        // A receive is often the last instant of its call, at which that call is no longer open.
        let within_call = if is_receive { time.saturating_sub(1) } else { time };
        let probe = Probe {
            track,
            depth: Some(depth),
            instant: within_call,
            from: time.saturating_sub(1),
            to: time + 1,
        };
        self.go_to_probed(probe, Zoom::IfNeeded);
    }

    /// Looks up the call that a probe finds.
    pub fn go_to_probed(&mut self, probe: Probe, zoom: Zoom) {
        self.lookup = Some(Lookup::Span { track: probe.track, query: Query::Span(probe), zoom });
    }

    /// Looks up the next or the previous match of a search.
    pub fn go_to_next_match(
        &mut self,
        calls: request::NextMatch,
        samples: Option<request::NextSampledMatch>,
    ) {
        self.lookup = Some(Lookup::NextMatch(calls, samples));
    }

    /// Looks up the longest call that matches.
    pub fn go_to_longest(&mut self, pattern: Pattern, scope: Scope) {
        self.lookup = Some(Lookup::LongestMatch(request::Matches { pattern, scope }));
    }

    /// Ends the lookup that is under way, if its answer has come. Otherwise that is asked for.
    pub fn poll_lookup(
        &mut self,
        run: &Run,
        queries: &mut Queries,
        analyses: &mut Analyses,
    ) -> Option<Found> {
        let found = match self.lookup.as_ref()? {
            Lookup::Span { track, query, zoom } => {
                let span = queries.ask_for_span(query)?;
                Found { call: span.map(|span| Call { track: *track, span }), sampled: None, zoom: *zoom }
            }
            Lookup::NextMatch(calls, samples) => {
                let call = analyses.outcome(calls);
                let sampled = match samples {
                    Some(samples) => analyses.outcome(samples)?.ok().and_then(|found| *found),
                    None => None,
                };
                let mut call = call?.ok().and_then(|call| *call).filter(|call| run.has(call.track));
                let sampled = sampled.filter(|found| found.stretch.is_valid(run));
                if let (Some(exact), Some(found), Some(samples)) = (call, sampled, samples)
                    && !is_call_nearer(run, (exact, calls), (found.stretch, samples))
                {
                    call = None;
                }
                Found { call, sampled, zoom: Zoom::IfNeeded }
            }
            Lookup::LongestMatch(request) => {
                let call = analyses.outcome(request)?.ok().and_then(|matches| matches.longest);
                let mut sampled = None;
                if call.is_none() {
                    let request::Matches { pattern, scope } = request.clone();
                    let totals = analyses.outcome(&request::SampledMatches { pattern, scope })?;
                    sampled = totals.ok().and_then(|totals| totals.longest);
                }
                Found { call, sampled, zoom: Zoom::Fit }
            }
            Lookup::Function(stretch) => {
                if let Answer::Stretch(facts) = queries.ask(&Query::Stretch(*stretch))?
                    && let Some(frame) = facts.stack.first()
                {
                    self.region = Some(frame.function.name.to_string());
                }
                Found { call: None, sampled: None, zoom: Zoom::Never }
            }
        };
        self.lookup = None;
        Some(found)
    }
}

/// Whether a search comes to a call before a run of samples. Of two that start together, the call is the earlier.
fn is_call_nearer(
    run: &Run,
    (call, calls): (Call, &request::NextMatch),
    (stretch, samples): (Stretch, &request::NextSampledMatch),
) -> bool {
    let (call_start, _) = call.times_in(run);
    let (stretch_start, _) = stretch.times_in(run);
    let call_side = (call_start, Some(call)).cmp(&(calls.past_time, calls.past_call));
    let stretch_side = (stretch_start, Some(stretch.track)).cmp(&samples.past);
    // A match that is not ahead was found by going on from the run's other end.
    if calls.forward {
        (call_side.is_le(), call_start) <= (stretch_side.is_le(), stretch_start)
    } else {
        (call_side.is_lt(), call_start) > (stretch_side.is_lt(), stretch_start)
    }
}

/// Whether an index means the same track in two states of a run.
fn is_same_track(index: TrackIndex, earlier: &Run, later: &Run) -> bool {
    let identity_in = |run: &Run| {
        if !run.has(index) {
            return None;
        }
        let (process, track) = run.track(index);
        Some((process.meta.pid, track.meta.id))
    };
    identity_in(earlier) == identity_in(later)
}

/// A call of `earlier`, if it is known to be the same in `later`, which is that run or a later state of it.
pub fn same_call(call: Call, earlier: &Arc<Run>, later: &Arc<Run>) -> Option<Call> {
    if Arc::ptr_eq(earlier, later) {
        return Some(call);
    }
    // A call that had not ended may have by now.
    let is_same = call.span.finished && is_same_track(call.track, earlier, later);
    is_same.then_some(call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_click_selects_one_process_and_shift_extends_in_the_order_shown() {
        let shown = [0, 2, 4, 1, 3];
        let mut selection = Selection::default();
        selection.select_processes(&shown, &[2], false);
        assert_eq!(selection.processes, HashSet::from([2]));
        selection.select_processes(&shown, &[1], true);
        assert_eq!(selection.processes, HashSet::from([2, 4, 1]));
        selection.select_processes(&shown, &[3], false);
        assert_eq!(selection.processes, HashSet::from([3]));
    }
}
