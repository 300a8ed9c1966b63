//! The left button and the hovering pointer in the plot: what they point at, and measuring.

use egui::{PointerButton, PopupAnchor, Pos2, Rangef, Response, Tooltip, Ui};
use trace_analysis::{Call, Series};
use trace_core::read::{Run, TrackIndex};
use trace_source::{Answer, Probe, Query, Ribbon, Stretch, Subject};

use crate::data::Queries;
use crate::timeline::caches::cover::Piece;
use crate::timeline::rows::{RowContent, TRACK_PADDING};
use crate::timeline::scene::{Scene, TAIL_WIDTH};
use crate::timeline::selection::{Measurement, Selection};
use crate::timeline::viewport::Viewport;

/// The pointer finds a call this many points away.
const REACH: f32 = 2.0;

/// What is under the pointer.
#[derive(Clone, Copy)]
pub enum Target {
    /// A call that a tile lists.
    Call(Call),
    /// A call too short to be listed, or nothing. The probe's answer tells which.
    Unlisted(Probe),
    /// An instant of a device's ribbon. The probe's answer tells what work is there.
    DeviceWork(Probe),
    /// A sampled box, or a piece of a thread's states.
    Stretch(Stretch),
    /// The row of a counter or of marks, at `x` on the screen.
    Series { series: Series, x: f32 },
}

impl Target {
    /// The call that this is, once that is known.
    pub fn call(self, queries: &mut Queries) -> Option<Call> {
        match self {
            Self::Call(call) => Some(call),
            Self::Unlisted(probe) => {
                let span = queries.ask_for_span(&Query::Span(probe)).flatten()?;
                Some(Call { track: probe.track, span })
            }
            Self::DeviceWork(probe) => match queries.ask(&Query::DeviceWork(probe))? {
                Answer::DeviceWork(call) => *call,
                _ => None,
            },
            Self::Stretch(_) | Self::Series { .. } => None,
        }
    }

    /// The sampled stretch that this is, once that is known. In a dense layout, that is so where there is no call.
    pub fn stretch(self, run: &Run, queries: &mut Queries) -> Option<Stretch> {
        match self {
            Self::Stretch(stretch) => Some(stretch),
            Self::Unlisted(probe @ Probe { track, depth: None, instant, .. }) => {
                run.track(track).1.sampled.as_ref()?;
                let has_no_call = queries.ask_for_span(&Query::Span(probe))?.is_none();
                has_no_call.then_some(Stretch {
                    track,
                    first: instant,
                    last: instant,
                    subject: Subject::Innermost,
                })
            }
            _ => None,
        }
    }
}

/// Updates the measured range while the left button drags in the plot.
pub fn measure(plot: &Response, run: &Run, viewport: &Viewport, selection: &mut Selection) {
    if !plot.dragged_by(PointerButton::Primary) {
        return;
    }
    let Some(origin) = plot.ctx.input(|input| input.pointer.press_origin()) else { return };
    let Some(pointer) = plot.interact_pointer_pos() else { return };
    let time_at =
        |x: f32| viewport.time_at(viewport.geometry.plot.x_range().clamp(x)).clamp(0, run.duration());
    // The view may move during a drag, so its beginning is kept as a time.
    let began = match selection.measurement {
        Some(measurement) if !plot.drag_started() => measurement.began,
        _ => time_at(origin.x),
    };
    selection.measurement = Some(Measurement { began, ended: time_at(pointer.x) });
}

/// What the pointer is over, unless it is dragging.
pub fn target(plot: &Response, scene: &Scene, queries: &Queries) -> Option<Target> {
    let geometry = scene.geometry();
    let pointer = plot.interact_pointer_pos().or(plot.hover_pos())?;
    if plot.dragged() || !geometry.plot.contains(pointer) {
        return None;
    }
    let row = scene.visible_rows().rfind(|row| geometry.clip_of(row.y).contains(pointer))?;
    let y = geometry.y_of(row.y);
    let Pos2 { x, .. } = pointer;
    match row.content {
        RowContent::Track(track) if y.shrink(TRACK_PADDING).contains(pointer.y) => {
            let depth = ((pointer.y - y.min - TRACK_PADDING) / scene.rows.heights.level) as u32;
            match listed_call_at(scene, queries, track, depth, x) {
                Some(call) => Some(Target::Call(call)),
                None => probe_at(scene, track, Some(depth), x).map(Target::Unlisted),
            }
        }
        RowContent::Samples(track) => stretch_at(scene, queries, track, y, pointer).map(Target::Stretch),
        RowContent::Dense => in_ribbon(scene, ((pointer.y - y.min) / scene.rows.ribbon_height()) as usize, x),
        RowContent::Device(position) => in_ribbon(scene, position, x),
        RowContent::Series(series) => Some(Target::Series { series, x }),
        _ => None,
    }
}

/// What is at `x` in the ribbon at `position`.
fn in_ribbon(scene: &Scene, position: usize, x: f32) -> Option<Target> {
    match *scene.rows.ribbons.get(position)? {
        Ribbon::Track(track) => probe_at(scene, track, None, x).map(Target::Unlisted),
        Ribbon::Device(stream) => probe_at(scene, stream, None, x).map(Target::DeviceWork),
    }
}

/// The call at `x` among those that the tiles in view list. An unfinished call's tail counts as part of it.
fn listed_call_at(scene: &Scene, queries: &Queries, track: TrackIndex, depth: u32, x: f32) -> Option<Call> {
    let (process, _) = scene.run.track(track);
    for key in scene.tile_keys(process) {
        let Some(tile) = queries.tile(&Query::Tile(track, key)) else { continue };
        for &span in tile.spans.iter().filter(|span| span.depth == depth) {
            let call = Call { track, span };
            let painted = scene.x_range_of(call);
            let tail_width = if span.finished { 0.0 } else { TAIL_WIDTH };
            if (painted.min..painted.max + tail_width).contains(&x) {
                return Some(call);
            }
        }
    }
    None
}

/// The sampled box or the piece of the strip at `pointer`, in a row that is at `y` on the screen.
fn stretch_at(
    scene: &Scene,
    queries: &Queries,
    track: TrackIndex,
    y: Rangef,
    pointer: Pos2,
) -> Option<Stretch> {
    let (process, _) = scene.run.track(track);
    let time = process.local_from_run(scene.viewport.time_at(pointer.x));
    let pieces =
        Vec::from_iter(scene.sample_keys(track).into_iter().map(|key| Piece { source: key, part: key }));
    let columns = scene.sampled_columns(queries, track, &pieces);
    let row = scene.sampled_row(track, y);
    match row.level_at(pointer.y) {
        None => columns.states_at(time),
        Some(level) if level < row.levels => columns.box_at(level, time),
        Some(_) => None,
    }
}

/// The question for the call that gave the pixel at `x` its colour, or else for one near it.
fn probe_at(scene: &Scene, track: TrackIndex, depth: Option<u32>, x: f32) -> Option<Probe> {
    let (process, _) = scene.run.track(track);
    let local_time_at = |x: f32| process.local_from_run(scene.viewport.time_at(x));
    let time = local_time_at(x);
    let keys = scene.keys_within(process, process.lifetime());
    let key = keys.iter().find(|key| time < key.end()).or(keys.last())?;
    let is_in_tile = (key.start()..key.end()).contains(&time);
    let snapshot = if is_in_tile { key.snapshot_time(key.bin_of(time)) } else { time };
    Some(Probe {
        track,
        depth,
        instant: snapshot,
        from: local_time_at(x - REACH),
        to: local_time_at(x + REACH) + 1,
    })
}

/// Shows a tooltip at the pointer at once.
pub fn show_tooltip(plot: &Response, contents: impl FnOnce(&mut Ui)) {
    Tooltip::always_open(plot.ctx.clone(), plot.layer_id, plot.id, PopupAnchor::Pointer)
        .gap(14.0)
        .show(contents);
}
