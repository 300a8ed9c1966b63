//! The threads that answer queries.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crossbeam_channel::Receiver;
use trace_core::read::Run;

use super::query::{Answer, Query};

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Query>,
    /// Taken by a worker, and not yet collected.
    taken: HashSet<Query>,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<Query> {
        let idle = |queue: &mut Queue| queue.waiting.is_empty() && !queue.closed;
        let mut queue = self.changed.wait_while(self.lock(), idle).unwrap_or_else(PoisonError::into_inner);
        let query = queue.waiting.pop_front()?;
        queue.taken.insert(query);
        Some(query)
    }
}

pub struct Workers {
    shared: Arc<Shared>,
    answers: Receiver<(Query, Answer)>,
}

impl Workers {
    /// Each answer repaints `ctx`.
    pub fn start(run: &Arc<Run>, ctx: &egui::Context) -> Self {
        let shared = Arc::new(Shared::default());
        let (sender, answers) = crossbeam_channel::unbounded();
        // Two at least, so that one track's index being built does not hold up all the others.
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8) {
            let (shared, run, sender, ctx) = (shared.clone(), run.clone(), sender.clone(), ctx.clone());
            std::thread::spawn(move || {
                while let Some(query) = shared.next() {
                    let _ = sender.send((query, query.answer(&run)));
                    ctx.request_repaint();
                }
            });
        }
        Self { shared, answers }
    }

    /// Replaces all that no worker has begun with `queries`, the most urgent first.
    pub fn ask(&self, queries: impl Iterator<Item = Query>) {
        let mut queue = self.shared.lock();
        let mut seen = queue.taken.clone();
        queue.waiting = queries.filter(|&query| seen.insert(query)).collect();
        if !queue.waiting.is_empty() {
            self.shared.changed.notify_all();
        }
    }

    /// An answer that is ready. With `block`, it waits for one.
    pub fn collect(&self, block: bool) -> Option<(Query, Answer)> {
        let answer = if block { self.answers.recv().ok() } else { self.answers.try_recv().ok() }?;
        self.shared.lock().taken.remove(&answer.0);
        Some(answer)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        *self.shared.lock() = Queue { closed: true, ..Queue::default() };
        self.shared.changed.notify_all();
    }
}
