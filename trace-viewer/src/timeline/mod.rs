//! The timeline: a ruler over rows of spans.
//!
//! [`Timeline::paint`] needs only a painter, so the window and the picture share it. `input` adds
//! the pointer and the keys.

mod arrows;
mod cells;
mod cover;
mod input;
mod messages;
mod paint;
mod ranks;
mod rows;
mod spans;
mod ticks;
mod view;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use egui::{Color32, Rangef, Rect};
use trace_analysis::Scope;
use trace_core::read::{Run, TrackIndex};
use trace_core::{RunNs, Span};

use crate::data::{Probe, Store};
pub use rows::{Content, Rows};
#[cfg(test)]
pub use rows::{LANE, PADDING, Row};
pub use view::TimeView;

/// The height of the ruler.
pub const RULER: f32 = 26.0;

/// One call on one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub track: TrackIndex,
    pub span: Span,
}

pub struct Timeline {
    pub run: Arc<Run>,
    pub view: TimeView,
    pub rows: Rows,
    pub store: Store,
    pub selected: Option<Call>,
    hovered: Option<Call>,
    /// The processes whose rows are selected.
    pub chosen: HashSet<usize>,
    pub shows_messages: bool,
    /// The times at which a measuring drag began and ended.
    pub measured: Option<(RunNs, RunNs)>,
    /// Where the last frame was painted.
    pub frame: Frame,
    /// A click whose call is still being looked up.
    clicked: Option<Probe>,
    /// For each process that has been painted, the colour of each name.
    colors: HashMap<usize, Vec<Color32>>,
}

impl Timeline {
    pub fn new(run: Arc<Run>, scope: &Scope, ctx: &egui::Context) -> Self {
        // Room for the names of the calls in which it stopped.
        let room =
            if run.processes().iter().all(|process| process.finished) { 0 } else { run.duration() / 8 };
        Self {
            view: TimeView::new(run.duration() + room, scope.from, scope.to),
            rows: Rows::new(&run, &scope.ranks),
            store: Store::new(&run, ctx),
            run,
            selected: None,
            hovered: None,
            chosen: HashSet::new(),
            shows_messages: true,
            measured: None,
            frame: Frame::new(Rect::ZERO, 0.0, 1.0),
            clicked: None,
            colors: HashMap::new(),
        }
    }

    /// When a call starts and ends, on the run's axis.
    pub fn times_of(&self, call: Call) -> (RunNs, RunNs) {
        let process = self.run.track(call.track).0;
        (process.run_from_local(call.span.start), process.run_from_local(call.span.end))
    }

    /// Zooms to the measured range, or else the selected call, or else the whole run.
    pub fn fit_selection(&mut self) {
        match self.measured.or(self.selected.map(|call| self.times_of(call))) {
            Some((one, other)) => self.view.frame(one.min(other), one.max(other)),
            None => self.view.show_all(),
        }
    }

    /// Where `time` is on the screen. Far times are moved nearer, to keep shapes small.
    pub fn x_of(&self, time: RunNs) -> f32 {
        let lanes = self.frame.lanes;
        lanes.left() + self.view.place_of(time).clamp(-0.5, 1.5) as f32 * lanes.width()
    }

    fn place_at(&self, x: f32) -> f64 {
        f64::from((x - self.frame.lanes.left()) / self.frame.lanes.width())
    }

    fn time_at(&self, x: f32) -> RunNs {
        self.view.time_at(self.place_at(x))
    }
}

/// The parts of the timeline on the screen.
#[derive(Clone, Copy)]
pub struct Frame {
    pub whole: Rect,
    /// All below the ruler.
    pub body: Rect,
    /// The body, without the names at its left.
    pub lanes: Rect,
    pub scroll: f32,
    pub pixels_per_point: f32,
}

impl Frame {
    pub fn new(whole: Rect, scroll: f32, pixels_per_point: f32) -> Self {
        let body = whole.with_min_y(whole.top() + RULER);
        let mut lanes = body.with_min_x(whole.left() + (whole.width() / 8.0).clamp(100.0, 190.0).round());
        lanes.max.x = lanes.max.x.max(lanes.min.x + 1.0);
        Self { whole, body, lanes, scroll, pixels_per_point }
    }

    /// The nearest edge of a pixel.
    fn snap(&self, points: f32) -> f32 {
        (points * self.pixels_per_point).round() / self.pixels_per_point
    }

    fn pixel(&self) -> f32 {
        1.0 / self.pixels_per_point
    }

    /// Where a stretch of the rows is on the screen.
    pub fn y_of(&self, rows: Rangef) -> Rangef {
        let top = self.snap(self.body.top() + (rows.min - self.scroll));
        Rangef::new(top, top + rows.span())
    }
}
