//! The threads that answer queries.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crossbeam_channel::Receiver;
use rustc_hash::FxHashSet;
use trace_query::{Answer, Failure, Query, Source};

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Query>,
    /// Taken by a worker, and not yet collected.
    taken: FxHashSet<Query>,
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
        queue.taken.insert(query.clone());
        Some(query)
    }
}

pub struct Workers {
    shared: Arc<Shared>,
    answers: Receiver<(Query, Result<Answer, Failure>)>,
}

impl Workers {
    /// Each answer repaints `ctx`.
    pub fn start(source: &Source, ctx: &egui::Context) -> Self {
        let shared = Arc::new(Shared::default());
        let (sender, answers) = crossbeam_channel::unbounded();
        for _ in 0..source.width() {
            let (shared, source, sender, ctx) = (shared.clone(), source.clone(), sender.clone(), ctx.clone());
            std::thread::spawn(move || {
                while let Some(query) = shared.next() {
                    let answer = source.answer(&query);
                    let _ = sender.send((query, answer));
                    ctx.request_repaint();
                }
            });
        }
        Self { shared, answers }
    }

    /// Replaces all that no worker has begun with `queries`, the most urgent first.
    pub fn ask<'a>(&self, queries: impl Iterator<Item = &'a Query>) {
        let mut queue = self.shared.lock();
        let mut seen = FxHashSet::default();
        queue.waiting =
            queries.filter(|&query| !queue.taken.contains(query) && seen.insert(query)).cloned().collect();
        if !queue.waiting.is_empty() {
            self.shared.changed.notify_all();
        }
    }

    /// An answer that is ready. With `block`, it waits for one.
    pub fn collect(&self, block: bool) -> Option<(Query, Result<Answer, Failure>)> {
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
