//! The timeline of the run before, under that of the open run. Both show the same stretch of their work.

use std::path::{Path, PathBuf};

use egui::Ui;
use trace_core::RunNs;
use trace_source::{Failure, Setup};

use crate::data::{Opened, Task, TaskState};
use crate::timeline::{TimeView, Timeline};

enum State {
    Opening(Task<Result<Opened, Failure>>),
    Shown(Box<Timeline>),
    /// The Compare panel says why.
    Failed,
}

/// What both timelines have in common.
#[derive(PartialEq)]
struct Shared {
    time: TimeView,
    options: Setup,
}

pub struct Baseline {
    path: PathBuf,
    state: State,
    /// How much later the work begins in the run before than in the open run.
    shift_ns: RunNs,
    /// The view as it was last handed to the baseline's timeline.
    handed: Option<Shared>,
}

impl Baseline {
    /// Starts to open the run at `path`, on the machine that holds the run of `main`.
    pub fn open(path: &Path, main: &Timeline) -> Self {
        let source = main.source().clone();
        let opened_path = path.to_owned();
        let task = Task::start(move || Opened::of(source.open_other(&opened_path)?));
        Self { path: path.into(), state: State::Opening(task), shift_ns: 0, handed: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The timeline, once the run has opened.
    pub fn timeline(&mut self) -> Option<&mut Timeline> {
        if let State::Shown(timeline) = &mut self.state { Some(timeline) } else { None }
    }

    /// Whether the run has opened or failed to, and its last frame lacked nothing.
    pub fn is_at_rest(&self) -> bool {
        match &self.state {
            State::Opening(_) => false,
            State::Shown(timeline) => timeline.caches.is_settled(),
            State::Failed => true,
        }
    }

    /// Takes in what has arrived. `work_start` is when the open run's work begins, if that is known.
    pub fn begin_frame(&mut self, ui: &Ui, work_start: Option<RunNs>) {
        if let State::Opening(task) = &mut self.state {
            match task.take(ui.ctx()) {
                TaskState::Running => {}
                TaskState::Done(Ok(Opened { source, work })) => {
                    self.shift_ns =
                        work.zip(work_start).map_or(0, |(own, other)| own.start.saturating_sub(other));
                    let mut timeline = Timeline::new(&source, Setup::default(), ui.ctx());
                    timeline.title = "Before:";
                    self.state = State::Shown(Box::new(timeline));
                }
                TaskState::Done(Err(_)) | TaskState::Crashed => self.state = State::Failed,
            }
        }
        if let Some(timeline) = self.timeline() {
            timeline.begin_frame();
        }
    }

    /// Lets `main` zoom out over both runs.
    pub fn widen(&self, main: &mut Timeline) {
        if let State::Shown(timeline) = &self.state {
            main.viewport
                .time
                .extend_over(&TimeView::new(timeline.run.duration(), None, None), self.shift_ns);
        }
    }

    /// Has the baseline's timeline show what `main` does.
    pub fn follow(&mut self, main: &Timeline) {
        let State::Shown(timeline) = &mut self.state else { return };
        timeline.viewport.time = main.viewport.time.shifted(self.shift_ns);
        timeline.options.clone_from(&main.options);
        self.handed = Some(Shared { time: timeline.viewport.time, options: timeline.options.clone() });
    }

    /// Has `main` show what the baseline's timeline does, if the user has changed that. Returns whether so.
    pub fn lead(&mut self, main: &mut Timeline) -> bool {
        let State::Shown(timeline) = &self.state else { return false };
        let shown = Shared { time: timeline.viewport.time, options: timeline.options.clone() };
        if self.handed.as_ref() == Some(&shown) {
            return false;
        }
        main.viewport.time = shown.time.shifted(-self.shift_ns);
        main.options = shown.options;
        true
    }
}
