//! Long questions. Each runs for as long as every frame asks for it, and is cancelled when one does not.

use std::any::Any;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashMap;
use trace_core::read::Cancel;
use trace_source::{AnyRequest, Failure, Request, Source};

/// How many analyses run at once.
const MAX_RUNNING: usize = 2;
/// How many outcomes are kept that the last frame did not ask for.
const MAX_UNUSED: usize = 8;

/// How an analysis has ended. An answer is of the type that its request names.
type Outcome = Result<Arc<dyn Any + Send + Sync>, Failure>;

/// Puts one request to a source, and blocks until it has ended.
type Work = Box<dyn FnOnce(&Source, &Cancel) -> Outcome + Send>;

/// What an analysis's thread sends back.
struct Report {
    request: AnyRequest,
    cancel: Cancel,
    outcome: Outcome,
}

enum State {
    Waiting(Work),
    Running(Cancel),
    Ended(Outcome),
}

struct Entry {
    state: State,
    /// The last frame that asked for this analysis.
    last_used_frame: u64,
}

/// A cache of the answers to analysis requests, which starts the analyses that a frame finds missing.
pub struct Analyses {
    source: Source,
    ctx: egui::Context,
    entries: FxHashMap<AnyRequest, Entry>,
    /// The requests that this frame lacks, in the order in which it asked.
    lacking: Vec<AnyRequest>,
    frame: u64,
    report_sender: Sender<Report>,
    reports: Receiver<Report>,
}

impl Analyses {
    /// An empty cache. The end of each analysis repaints `ctx`.
    pub fn new(source: &Source, ctx: &egui::Context) -> Self {
        let (report_sender, reports) = crossbeam_channel::unbounded();
        Self {
            source: source.clone(),
            ctx: ctx.clone(),
            entries: FxHashMap::default(),
            lacking: Vec::new(),
            frame: 0,
            report_sender,
            reports,
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Starts over on `source`, if that is a later state of the run.
    ///
    /// A run may grow faster than it is analysed, so what is under way ends first, unless it `is_outdated`.
    pub fn keep_up_with(&mut self, source: &Source, is_outdated: bool) {
        let is_behind = !Arc::ptr_eq(self.source.run(), source.run());
        if is_behind && (self.is_settled() || self.source.is_rough() || is_outdated) {
            self.ctx.request_repaint();
            *self = Self::new(source, &self.ctx);
        }
    }

    /// Takes in the analyses that have ended.
    pub fn begin_frame(&mut self) {
        self.frame += 1;
        self.lacking.clear();
        while let Ok(report) = self.reports.try_recv() {
            self.record(report);
        }
    }

    fn record(&mut self, report: Report) {
        // A cancelled request may have been asked for again since, and that is another attempt.
        if report.cancel.is_set() {
            return;
        }
        if let Some(entry) = self.entries.get_mut(&report.request) {
            entry.state = State::Ended(report.outcome);
        }
    }

    /// How an analysis has ended, if it has. Otherwise it is asked for.
    pub fn outcome<R: Request>(&mut self, request: &R) -> Option<Result<Arc<R::Answer>, Failure>> {
        let entry = self.entries.entry(request.clone().into()).or_insert_with(|| {
            let request = request.clone();
            let work: Work = Box::new(move |source, cancel| Ok(Arc::new(source.ask(request, cancel)?)));
            Entry { state: State::Waiting(work), last_used_frame: 0 }
        });
        let is_first_in_frame = entry.last_used_frame != self.frame;
        entry.last_used_frame = self.frame;
        match &entry.state {
            State::Ended(Ok(answer)) => {
                Some(Ok(answer.clone().downcast().expect("an entry's key tells the type of its answer")))
            }
            State::Ended(Err(failure)) => Some(Err(failure.clone())),
            State::Waiting(_) | State::Running(_) => {
                if is_first_in_frame {
                    self.lacking.push(request.clone().into());
                }
                None
            }
        }
    }

    /// The answer, if the analysis has ended well. If it has not ended, it is asked for.
    pub fn get<R: Request>(&mut self, request: &R) -> Option<Arc<R::Answer>> {
        self.outcome(request)?.ok()
    }

    /// Cancels what this frame did not ask for, and with `may_start` starts what it did.
    pub fn end_frame(&mut self, may_start: bool) {
        self.cancel_unwanted();
        self.evict();
        if may_start {
            self.start_lacking();
        }
    }

    fn cancel_unwanted(&mut self) {
        self.entries.retain(|_, entry| match &entry.state {
            _ if entry.last_used_frame == self.frame => true,
            State::Ended(_) => true,
            State::Waiting(_) => false,
            State::Running(cancel) => {
                cancel.set();
                false
            }
        });
    }

    /// Drops the least recently used of the outcomes that this frame did not ask for.
    fn evict(&mut self) {
        let last_uses = self.entries.values().map(|entry| entry.last_used_frame);
        let mut unused = Vec::from_iter(last_uses.filter(|&frame| frame != self.frame));
        if unused.len() > MAX_UNUSED {
            unused.sort_unstable();
            let newest_dropped = unused[unused.len() - 1 - MAX_UNUSED];
            self.entries.retain(|_, entry| entry.last_used_frame > newest_dropped);
        }
    }

    fn start_lacking(&mut self) {
        let mut running = self.count_running();
        for request in &self.lacking {
            if running >= MAX_RUNNING {
                break;
            }
            let Some(entry) = self.entries.get_mut(request) else { continue };
            let cancel = Cancel::default();
            let work = match std::mem::replace(&mut entry.state, State::Running(cancel.clone())) {
                State::Waiting(work) => work,
                begun => {
                    entry.state = begun;
                    continue;
                }
            };
            running += 1;

            let request = request.clone();
            let source = self.source.clone();
            let reports = self.report_sender.clone();
            let ctx = self.ctx.clone();
            std::thread::spawn(move || {
                let outcome = work(&source, &cancel);
                let _ = reports.send(Report { request, cancel, outcome });
                ctx.request_repaint();
            });
        }
    }

    fn count_running(&self) -> usize {
        self.entries.values().filter(|entry| matches!(entry.state, State::Running(_))).count()
    }

    /// Whether the last frame lacked nothing.
    pub fn is_settled(&self) -> bool {
        self.lacking.is_empty()
    }

    /// Why an analysis that the last frame asked for has failed, if one has.
    pub fn failure(&self) -> Option<&Failure> {
        self.entries.values().find_map(|entry| match &entry.state {
            State::Ended(Err(failure)) if entry.last_used_frame == self.frame => Some(failure),
            _ => None,
        })
    }

    /// Blocks until one analysis has ended, if any is running.
    pub fn wait(&mut self) {
        if self.count_running() > 0
            && let Ok(report) = self.reports.recv()
        {
            self.record(report);
        }
    }
}

impl Drop for Analyses {
    fn drop(&mut self) {
        for entry in self.entries.values() {
            if let State::Running(cancel) = &entry.state {
                cancel.set();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use trace_analysis::Scope;
    use trace_source::request;

    use super::*;
    use crate::tests::runs;

    #[test]
    fn a_request_gets_its_own_answer_and_is_dropped_when_no_frame_asks() {
        let (_dir, source) = runs::open(runs::steps);
        let mut analyses = Analyses::new(&source, &egui::Context::default());
        let profile = request::Profile { scope: Scope::default() };

        analyses.begin_frame();
        assert!(analyses.get(&profile).is_none());
        assert!(analyses.get(&request::Summary).is_none());
        analyses.end_frame(false);
        assert_eq!(analyses.count_running(), 0);

        analyses.begin_frame();
        assert!(analyses.get(&profile).is_none());
        analyses.end_frame(true);
        assert_eq!(analyses.entries.len(), 1);
        analyses.wait();

        analyses.begin_frame();
        let profiles = analyses.get(&profile).unwrap();
        let compute = profiles.regions.iter().find(|region| region.name == "compute").unwrap();
        assert_eq!(compute.inclusive_ns, 600 * runs::MS);
        assert!(analyses.is_settled());
    }
}
