//! Replacing a run with a later state of itself: one that has grown, or whose clocks have been corrected.
//!
//! The new timeline is painted unseen until it lacks nothing, so the picture never blinks.

use std::time::{Duration, Instant};

use egui::Ui;
use trace_core::read::Cancel;
use trace_query::{Failure, Source};

use crate::data::Job;
use crate::look::Palette;
use crate::timeline::Timeline;

/// Between two looks at a running job it waits this long, or twice what the last look took. While nothing
/// changes, it waits ever longer.
const PAUSE: Duration = Duration::from_secs(1);

enum Stage {
    Resting { until: Instant },
    Opening(Job<Result<Option<Source>, Failure>>),
    Painting(Box<Timeline>),
}

pub struct Refresh {
    pub follows: bool,
    has_failed: bool,
    /// Whether it has seen the run grow, or a process that had not finished.
    has_seen_life: bool,
    pause: Duration,
    stage: Stage,
    began: Instant,
    cancel: Cancel,
}

impl Refresh {
    pub fn new(follows: bool) -> Self {
        let (began, cancel) = (Instant::now(), Cancel::default());
        Self {
            follows,
            has_failed: false,
            has_seen_life: false,
            pause: PAUSE,
            stage: Stage::Resting { until: began },
            began,
            cancel,
        }
    }

    /// Takes the next step. A fault in the run ends the following.
    pub fn step(&mut self, ui: &Ui, shown: &mut Timeline) -> Result<(), Failure> {
        let (mut result, is_live) = (Ok(()), shown.run.processes().iter().any(|process| !process.finished));
        self.has_seen_life |= is_live;
        match &mut self.stage {
            Stage::Resting { until } => {
                let is_due = (self.follows || (shown.source.is_rough() && !self.has_failed))
                    && shown.source.loss().is_none();
                match until.checked_duration_since(Instant::now()) {
                    Some(left) if is_due => ui.ctx().request_repaint_after(left),
                    None if is_due && shown.store.is_settled() => {
                        let (source, cancel) = (shown.source.clone(), self.cancel.clone());
                        (self.stage, self.began) =
                            (Stage::Opening(Job::start(move || source.reopen(&cancel))), Instant::now());
                        ui.ctx().request_repaint();
                    }
                    _ => {}
                }
                return Ok(());
            }
            Stage::Opening(job) => match job.poll(ui.ctx()).cloned() {
                None if !job.failed() => return Ok(()),
                Some(Ok(Some(source))) => {
                    self.has_seen_life |= !shown.source.is_rough();
                    self.stage = Stage::Painting(Box::new(Timeline::new(&source, shown.setup(), ui.ctx())));
                    ui.ctx().request_repaint();
                    return Ok(());
                }
                Some(Err(Failure::Lost(_))) => {}
                Some(Err(failure)) => (self.follows, self.has_failed, result) = (false, true, Err(failure)),
                _ => {
                    // A finished run in the folder may be an earlier one, with the job yet to start.
                    self.follows &= is_live || !self.has_seen_life;
                    self.pause = (self.pause * 5 / 4).min(10 * PAUSE);
                }
            },
            Stage::Painting(next) => {
                let (mut painter, palette) = (ui.painter().clone(), Palette::of(ui.ctx().theme()));
                painter.set_clip_rect(ui.ctx().content_rect());
                painter.set_invisible();
                next.mirror(shown);
                next.begin_frame();
                next.arrange(next.frame.body.height());
                next.paint(&painter, palette);
                next.paint_overview(&painter, palette);
                next.end_frame();
                // Nothing of a rough run was studied, so nothing would blink.
                if !(if shown.source.is_rough() { next.store.is_stocked() } else { next.is_complete() }) {
                    return Ok(());
                }
                next.replace(shown);
                self.pause = PAUSE;
            }
        }
        self.stage = Stage::Resting { until: Instant::now() + self.pause.max(2 * self.began.elapsed()) };
        ui.ctx().request_repaint();
        result
    }
}

impl Drop for Refresh {
    fn drop(&mut self) {
        self.cancel.set();
    }
}
