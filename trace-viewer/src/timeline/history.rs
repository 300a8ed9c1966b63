//! The views that Backspace goes back through.

use trace_core::RunNs;

use super::TimeView;

const LONGEST: usize = 200;
/// Moves by hand that are less than so many seconds apart are one.
const PAUSE: f64 = 0.35;

pub struct History {
    earlier: Vec<(RunNs, RunNs)>,
    latest: TimeView,
    /// When it last moved, if that was by hand.
    moved_at: Option<f64>,
}

impl History {
    pub fn new(view: TimeView) -> Self {
        Self { earlier: Vec::new(), latest: view, moved_at: None }
    }

    pub fn carried_to(&self, view: TimeView) -> Self {
        Self { earlier: self.earlier.clone(), ..Self::new(view) }
    }

    /// Notes where the view is. `by_hand` is the time, if keys, a wheel or a drag may have moved it.
    pub fn note(&mut self, view: TimeView, by_hand: Option<f64>) {
        if view == self.latest {
            return;
        }
        if self.moved_at.zip(by_hand).is_none_or(|(then, now)| now - then > PAUSE) {
            self.earlier.drain(..self.earlier.len().saturating_sub(LONGEST));
            self.earlier.push(self.latest.range());
        }
        (self.latest, self.moved_at) = (view, by_hand);
    }

    pub fn undo(&mut self, view: &mut TimeView) {
        self.earlier.pop().into_iter().for_each(|(from, to)| view.show(from, to));
        (self.latest, self.moved_at) = (*view, None);
    }
}
