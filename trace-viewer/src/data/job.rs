//! One piece of work on a thread of its own.

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

/// A result that is on its way.
pub struct Job<T> {
    receiver: Receiver<T>,
    result: Option<T>,
    failed: bool,
}

impl<T: Send + 'static> Job<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        // A thread that cannot start drops the sender, as one that panics does.
        let _ = std::thread::Builder::new().spawn(move || drop(sender.send(work())));
        Self { receiver, result: None, failed: false }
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

    /// The result, if it has come. Until then, the window keeps looking.
    pub fn poll(&mut self, ctx: &egui::Context) -> Option<&mut T> {
        if self.wait(Duration::ZERO).is_none() && !self.failed {
            ctx.request_repaint_after(Duration::from_millis(30));
        }
        self.result.as_mut()
    }

    /// Whether the work ended without a result.
    pub fn failed(&self) -> bool {
        self.failed
    }
}
