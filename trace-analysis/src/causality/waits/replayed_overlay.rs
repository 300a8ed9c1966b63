//! The single waits and the course of the critical path, as a replay finds them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Cancelled, Run, TrackIndex};

use super::recorder::{Recorder, Waited};
use super::replay::{Replayed, replay};
use crate::base::Scope;
use crate::base::readers::Readers;

/// A part of the critical path that is on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    /// The thread or stream.
    pub track: TrackIndex,
    /// When the path comes to the track.
    pub from: RunNs,
    /// When the path leaves the track.
    pub to: RunNs,
}

/// What [`super::overlay`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    /// The waits, by track and then by time.
    pub waits: Vec<Waited>,
    /// Waits shorter than this are left out.
    pub least_ns: u64,
    /// The critical path. Each leg begins where the one before it ends.
    pub path: Vec<Leg>,
    /// Whether the path stops early, since it has too many legs.
    pub is_cut: bool,
}

/// What [`super::overlay`] gives, from a replay.
pub fn replay_overlay(run: &Run, within: Range<RunNs>, most: usize) -> Result<Overlay, Cancelled> {
    let scope = Scope::default();
    let Replayed { mut tracks, end, .. } =
        replay(&Readers::alone(run), &scope, Some(Recorder::new(within, most)))?;
    let Some(recorder) = tracks.recorder.take() else { return Ok(Overlay::default()) };
    let Some(end) = end else { return Ok(Overlay::default()) };

    // The path is walked backwards from the run's end, or from the hop at which the recorder stopped.
    let mut hops = end.route.hops_backwards().peekable();
    let mut track = tracks.get(end.track).index;
    let mut to = end.time;
    let mut is_cut = false;
    if let Some(hop) = hops.next_if(|hop| recorder.is_final(hop)) {
        track = tracks.get(hop.from).index;
        to = hop.time;
        is_cut = hop.time < recorder.within.end;
    }
    let mut path = Vec::new();
    for hop in hops {
        let from = hop.time.min(to);
        path.push(Leg { track, from, to });
        track = tracks.get(hop.from).index;
        to = from;
    }
    let (process, first_track) = run.track(track);
    let start = first_track.extent().map_or(to, |(start, _)| process.run_from_local(start));
    path.push(Leg { track, from: start.max(recorder.within.start), to });
    path.retain(|leg| leg.from < leg.to && leg.to > recorder.within.start);
    path.reverse();

    let mut waits = recorder.waits;
    waits.sort_unstable_by_key(|wait| (wait.track, wait.from));
    Ok(Overlay { waits, least_ns: recorder.min_wait_ns, path, is_cut })
}
