//! The views that Backspace goes back through.

use trace_core::RunNs;

use super::time_view::TimeView;

/// About how many views are remembered.
const MAX_LENGTH: usize = 200;
/// Moves by hand that are less than this many seconds apart are one gesture.
const GESTURE_PAUSE: f64 = 0.35;

pub struct History {
    /// The ranges of the earlier views, the oldest first.
    earlier: Vec<(RunNs, RunNs)>,
    latest: TimeView,
    /// When the view last moved, if that was by hand.
    last_gesture_time: Option<f64>,
}

impl History {
    pub fn new(view: TimeView) -> Self {
        Self { earlier: Vec::new(), latest: view, last_gesture_time: None }
    }

    /// A copy of this history whose latest view is `view`.
    pub fn continued_at(&self, view: TimeView) -> Self {
        Self { earlier: self.earlier.clone(), ..Self::new(view) }
    }

    /// Notes where the view is. `gesture_time` is the clock, if keys, a wheel or a drag may have moved the view.
    pub fn record(&mut self, view: TimeView, gesture_time: Option<f64>) {
        if view == self.latest {
            return;
        }
        let continues_gesture = match (self.last_gesture_time, gesture_time) {
            (Some(then), Some(now)) => now - then <= GESTURE_PAUSE,
            _ => false,
        };
        if !continues_gesture {
            let excess = self.earlier.len().saturating_sub(MAX_LENGTH);
            self.earlier.drain(..excess);
            self.earlier.push(self.latest.range());
        }
        self.latest = view;
        self.last_gesture_time = gesture_time;
    }

    /// Moves `view` back by one step, if there is one.
    pub fn undo(&mut self, view: &mut TimeView) {
        if let Some((from, to)) = self.earlier.pop() {
            view.show(from, to);
        }
        self.latest = *view;
        self.last_gesture_time = None;
    }
}
