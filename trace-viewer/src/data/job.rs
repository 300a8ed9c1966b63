//! One piece of work on a thread of its own.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

/// A result that is on its way.
pub struct Job<T> {
    receiver: Receiver<T>,
    result: Option<T>,
    failed: bool,
    window: Arc<OnceLock<egui::Context>>,
}

/// Repaints the window that has asked after a job, however that ends.
struct Waker(Arc<OnceLock<egui::Context>>);

impl Drop for Waker {
    fn drop(&mut self) {
        self.0.get().into_iter().for_each(egui::Context::request_repaint);
    }
}

impl<T: Send + 'static> Job<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let window = Arc::default();
        let waker = Waker(Arc::clone(&window));
        // A thread that cannot start drops the sender, as one that panics does.
        let _ = std::thread::Builder::new().spawn(move || {
            let (_waker, sender) = (waker, sender);
            let _ = sender.send(work());
        });
        Self { receiver, result: None, failed: false, window }
    }

    /// The result, if it comes within `patience`.
    pub fn wait(&mut self, patience: Duration) -> Option<&mut T> {
        if self.result.is_none() {
            let received = self.receiver.recv_timeout(patience);
            self.failed = matches!(received, Err(RecvTimeoutError::Disconnected));
            self.result = received.ok();
        }
        self.result.as_mut()
    }

    /// The result, if it has come. When it does, the window is repainted.
    pub fn poll(&mut self, ctx: &egui::Context) -> Option<&mut T> {
        self.window.get_or_init(|| ctx.clone());
        self.wait(Duration::ZERO)
    }

    /// Whether the work ended without a result.
    pub fn failed(&self) -> bool {
        self.failed
    }
}
