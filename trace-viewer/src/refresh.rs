//! Replacing a run with a later state of itself: one that has grown, or whose clocks have been corrected.
//!
//! The new timeline is painted unseen until it lacks nothing, so the picture never blinks.

use std::ops::Range;
use std::time::{Duration, Instant};

use egui::Ui;
use trace_analysis::base::liveness;
use trace_core::RunNs;
use trace_core::read::{Cancel, Run};
use trace_source::Failure;

use crate::data::{Opened, Task, TaskState};
use crate::theme::Palette;
use crate::timeline::{Room, Timeline};

/// The pause between two looks at a running job, unless a look takes more than half as long.
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// While nothing changes, the pause grows up to this.
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// The run as it is now, or `None` if nothing has changed.
type Reopened = Result<Option<Opened>, Failure>;

/// The stages of one look at the run, in order.
enum Stage {
    Pausing { until: Instant },
    Reopening(Task<Reopened>),
    PaintingUnseen { next: Box<Timeline>, work: Option<Range<RunNs>> },
}

pub struct Refresh {
    /// Whether to keep looking for more events.
    pub follows: bool,
    has_failed: bool,
    /// Whether the run has been seen to grow, or to have a process that was still writing.
    has_seen_life: bool,
    pause: Duration,
    stage: Stage,
    /// When the last look began.
    look_began: Instant,
    cancel: Cancel,
}

impl Refresh {
    pub fn new(follows: bool) -> Self {
        let now = Instant::now();
        Self {
            follows,
            has_failed: false,
            has_seen_life: false,
            pause: MIN_PAUSE,
            stage: Stage::Pausing { until: now },
            look_began: now,
            cancel: Cancel::default(),
        }
    }

    /// Takes the next step, which may replace `shown` and its `shown_work`. A fault in the run ends the following.
    pub fn step(
        &mut self,
        ui: &Ui,
        shown: &mut Timeline,
        shown_work: &mut Option<Range<RunNs>>,
    ) -> Result<(), Failure> {
        let ctx = ui.ctx();
        let is_live = may_grow(&shown.run);
        self.has_seen_life |= is_live;
        match &mut self.stage {
            &mut Stage::Pausing { until } => self.reopen_if_due(ctx, shown, until),
            Stage::Reopening(task) => match task.take(ctx) {
                TaskState::Running => {}
                TaskState::Done(Ok(Some(opened))) => self.begin_painting(ctx, shown, opened),
                TaskState::Done(Ok(None)) | TaskState::Crashed => self.note_unchanged(ctx, is_live),
                // The banner for a lost connection offers to open the run again.
                TaskState::Done(Err(Failure::Lost(_))) => self.begin_pause(ctx),
                TaskState::Done(Err(failure)) => {
                    self.follows = false;
                    self.has_failed = true;
                    self.begin_pause(ctx);
                    return Err(failure);
                }
            },
            Stage::PaintingUnseen { next, work } => {
                paint_unseen(ui, next, shown);
                if can_replace(next, shown) {
                    next.replace(shown);
                    *shown_work = work.take();
                    self.pause = MIN_PAUSE;
                    self.begin_pause(ctx);
                }
            }
        }
        Ok(())
    }

    fn reopen_if_due(&mut self, ctx: &egui::Context, shown: &Timeline, pause_end: Instant) {
        let source = shown.source();
        let needs_clocks = source.is_rough() && !self.has_failed;
        let wants_look = self.follows || needs_clocks;
        if !wants_look || source.loss().is_some() {
            return;
        }
        if let Some(time_left) = pause_end.checked_duration_since(Instant::now()) {
            ctx.request_repaint_after(time_left);
        } else if shown.caches.queries.is_settled() {
            let source = source.clone();
            let cancel = self.cancel.clone();
            self.stage =
                Stage::Reopening(Task::start(move || source.reopen(&cancel)?.map(Opened::of).transpose()));
            self.look_began = Instant::now();
            ctx.request_repaint();
        }
    }

    fn begin_painting(&mut self, ctx: &egui::Context, shown: &Timeline, Opened { source, work }: Opened) {
        // A rough run changes by its clocks alone, which is no sign of life.
        self.has_seen_life |= !shown.source().is_rough();
        self.stage =
            Stage::PaintingUnseen { next: Box::new(Timeline::new(&source, shown.setup(), ctx)), work };
        ctx.request_repaint();
    }

    fn note_unchanged(&mut self, ctx: &egui::Context, is_live: bool) {
        // A finished run that has never shown life may be an earlier one in the folder, with the job yet to start.
        if !is_live && self.has_seen_life {
            self.follows = false;
        }
        self.pause = (self.pause * 5 / 4).min(MAX_PAUSE);
        self.begin_pause(ctx);
    }

    fn begin_pause(&mut self, ctx: &egui::Context) {
        let pause = self.pause.max(2 * self.look_began.elapsed());
        self.stage = Stage::Pausing { until: Instant::now() + pause };
        ctx.request_repaint();
    }
}

/// Whether any process of `run` may still be writing.
pub fn may_grow(run: &Run) -> bool {
    run.processes().iter().any(|process| liveness(process).may_grow())
}

/// Has `next` paint what `shown` shows with an invisible painter, so that it asks for all that it will need.
fn paint_unseen(ui: &Ui, next: &mut Timeline, shown: &Timeline) {
    let palette = Palette::of(ui.ctx().theme());
    let mut painter = ui.painter().clone();
    painter.set_clip_rect(ui.ctx().content_rect());
    painter.set_invisible();
    next.mirror(shown);
    next.begin_frame();
    next.arrange_rows(Room { height: next.viewport.geometry.body.height(), is_fixed: true });
    next.paint(&painter, palette);
    next.paint_minimap(&painter, palette);
    next.end_frame();
}

/// Whether `next` has all that `shown` shows.
fn can_replace(next: &Timeline, shown: &Timeline) -> bool {
    // Nothing of a rough run has been analysed, so no analysis needs to be waited for.
    if shown.source().is_rough() {
        next.caches.queries.has_prefetched_all()
    } else {
        next.caches.is_settled()
    }
}

impl Drop for Refresh {
    fn drop(&mut self) {
        self.cancel.set();
    }
}
