//! The threads that answer queries.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashSet;
use trace_source::{Answer, Failure, Query, Source};

/// What a worker sends back.
pub struct Reply {
    pub query: Query,
    pub answer: Result<Answer, Failure>,
}

#[derive(Default)]
struct Queue {
    /// The queries that no worker has begun, the most urgent first.
    waiting: VecDeque<Query>,
    /// The queries that a worker has begun, and whose replies are not yet collected.
    taken: FxHashSet<Query>,
    is_closed: bool,
}

#[derive(Default)]
struct SharedQueue {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl SharedQueue {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the most urgent query. Gives `None` once the queue is closed.
    fn take_next(&self) -> Option<Query> {
        let is_idle = |queue: &mut Queue| queue.waiting.is_empty() && !queue.is_closed;
        let mut queue = self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let query = queue.waiting.pop_front()?;
        queue.taken.insert(query.clone());
        Some(query)
    }
}

/// A pool of threads over one queue. Dropping it ends them.
pub struct Workers {
    shared: Arc<SharedQueue>,
    replies: Receiver<Reply>,
}

impl Workers {
    /// Starts as many threads as `source` can keep busy. Each reply repaints `ctx`.
    pub fn start(source: &Source, ctx: &egui::Context) -> Self {
        let shared = Arc::new(SharedQueue::default());
        let (sender, replies) = crossbeam_channel::unbounded();
        for _ in 0..source.width() {
            let shared = shared.clone();
            let source = source.clone();
            let sender = sender.clone();
            let ctx = ctx.clone();
            std::thread::spawn(move || answer_until_closed(&shared, &source, &sender, &ctx));
        }
        Self { shared, replies }
    }

    /// Replaces all that no worker has begun with `queries`, the most urgent first.
    pub fn replace_queue<'a>(&self, queries: impl Iterator<Item = &'a Query>) {
        let mut queue = self.shared.lock();
        let mut seen = FxHashSet::default();
        queue.waiting.clear();
        for query in queries {
            if !queue.taken.contains(query) && seen.insert(query) {
                queue.waiting.push_back(query.clone());
            }
        }
        if !queue.waiting.is_empty() {
            self.shared.changed.notify_all();
        }
    }

    /// A reply that is ready, if there is one.
    pub fn try_collect(&self) -> Option<Reply> {
        let reply = self.replies.try_recv().ok()?;
        self.shared.lock().taken.remove(&reply.query);
        Some(reply)
    }

    /// Waits for a reply. Gives `None` if every worker has died.
    pub fn collect(&self) -> Option<Reply> {
        let reply = self.replies.recv().ok()?;
        self.shared.lock().taken.remove(&reply.query);
        Some(reply)
    }
}

fn answer_until_closed(shared: &SharedQueue, source: &Source, replies: &Sender<Reply>, ctx: &egui::Context) {
    while let Some(query) = shared.take_next() {
        let answer = source.answer(&query);
        let _ = replies.send(Reply { query, answer });
        ctx.request_repaint();
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        *self.shared.lock() = Queue { is_closed: true, ..Queue::default() };
        self.shared.changed.notify_all();
    }
}
