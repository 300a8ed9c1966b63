//! Long questions. Each runs for as long as every frame asks for it, and is cancelled when one does not.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashMap;
use trace_core::read::Cancel;
use trace_query::{Failure, Outcome, Source, Study};

/// How many run at once.
const AT_ONCE: usize = 2;
/// How many outcomes are kept that the last frame did not ask for.
const SPARE: usize = 8;

type Ending = Result<Arc<Outcome>, Failure>;

/// What a study's thread sends back.
type Report = (Study, Cancel, Ending);

enum State {
    Waiting,
    Running(Cancel),
    Ended(Ending),
}

pub struct Studies {
    pub source: Source,
    ctx: egui::Context,
    /// Each with the last frame that asked for it.
    entries: FxHashMap<Study, (State, u64)>,
    /// Those that this frame lacks, in the order in which it asked.
    lacking: Vec<Study>,
    frame: u64,
    endings: (Sender<Report>, Receiver<Report>),
}

impl Studies {
    /// Each outcome repaints `ctx`.
    pub fn new(source: &Source, ctx: &egui::Context) -> Self {
        let (entries, lacking, endings) = (FxHashMap::default(), Vec::new(), crossbeam_channel::unbounded());
        Self { source: source.clone(), ctx: ctx.clone(), entries, lacking, frame: 0, endings }
    }

    /// Empty ones for another source.
    pub fn anew(&self, source: &Source) -> Self {
        self.ctx.request_repaint();
        Self::new(source, &self.ctx)
    }

    pub fn begin_frame(&mut self) {
        self.frame += 1;
        self.lacking.clear();
        while let Ok(ending) = self.endings.1.try_recv() {
            self.take(ending);
        }
    }

    fn take(&mut self, (study, cancel, ending): Report) {
        if let Some((state, _)) = self.entries.get_mut(&study).filter(|_| !cancel.is_set()) {
            *state = State::Ended(ending);
        }
    }

    /// How a study ended, if it has. Otherwise it is asked for.
    pub fn ending(&mut self, study: &Study) -> Option<Ending> {
        let (state, frame) = self.entries.entry(study.clone()).or_insert((State::Waiting, 0));
        let is_new = std::mem::replace(frame, self.frame) != self.frame;
        if let State::Ended(ending) = state {
            return Some(ending.clone());
        }
        self.lacking.extend(is_new.then(|| study.clone()));
        None
    }

    /// The same, where a failure counts as nothing.
    pub fn get(&mut self, study: &Study) -> Option<Arc<Outcome>> {
        self.ending(study)?.ok()
    }

    /// Cancels what this frame did not ask for, and with `may_start` starts what it did.
    pub fn end_frame(&mut self, may_start: bool) {
        let mut unused: Vec<u64> = Vec::new();
        self.entries.retain(|_, (state, frame)| {
            match state {
                _ if *frame == self.frame => return true,
                State::Running(cancel) => cancel.set(),
                State::Ended(_) => unused.push(*frame),
                State::Waiting => {}
            }
            matches!(state, State::Ended(_))
        });
        if unused.len() > SPARE {
            unused.sort_unstable();
            self.entries.retain(|_, (_, frame)| *frame > unused[unused.len() - 1 - SPARE]);
        }
        let running = self.entries.values().filter(|(state, _)| matches!(state, State::Running(_))).count();
        let mut room = if may_start { AT_ONCE.saturating_sub(running) } else { 0 };
        for study in &self.lacking {
            let Some((state @ State::Waiting, _)) = self.entries.get_mut(study).filter(|_| room > 0) else {
                continue;
            };
            let (cancel, study) = (Cancel::default(), study.clone());
            (*state, room) = (State::Running(cancel.clone()), room - 1);
            let (source, endings, ctx) = (self.source.clone(), self.endings.0.clone(), self.ctx.clone());
            std::thread::spawn(move || {
                let ending = source.study(&study, &cancel).map(Arc::new);
                let _ = endings.send((study, cancel, ending));
                ctx.request_repaint();
            });
        }
    }

    /// Whether the last frame lacked nothing.
    pub fn is_settled(&self) -> bool {
        self.lacking.is_empty()
    }

    /// Why one that the last frame asked for has failed, if one has.
    pub fn failure(&self) -> Option<&Failure> {
        self.entries.values().find_map(|entry| match entry {
            (State::Ended(Err(failure)), frame) if *frame == self.frame => Some(failure),
            _ => None,
        })
    }

    /// Blocks until one has ended, if any is running.
    pub fn wait(&mut self) {
        if self.entries.values().any(|(state, _)| matches!(state, State::Running(_)))
            && let Ok(ending) = self.endings.1.recv()
        {
            self.take(ending);
        }
    }
}

impl Drop for Studies {
    fn drop(&mut self) {
        self.begin_frame();
        self.end_frame(false);
    }
}
