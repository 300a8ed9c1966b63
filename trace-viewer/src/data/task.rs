//! One piece of work on a thread of its own.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

/// A result that is on its way.
pub struct Task<T> {
    receiver: Receiver<T>,
    result: Option<T>,
    has_crashed: bool,
    /// The window to repaint when the work ends, once one has asked for the result.
    window: Arc<OnceLock<egui::Context>>,
}

/// How far a [`Task`] has got.
pub enum TaskState<T> {
    Running,
    Done(T),
    /// The thread panicked, or could not start.
    Crashed,
}

/// Repaints a task's window when it is dropped, so that a panic wakes the window too.
struct RepaintOnDrop(Arc<OnceLock<egui::Context>>);

impl Drop for RepaintOnDrop {
    fn drop(&mut self) {
        if let Some(window) = self.0.get() {
            window.request_repaint();
        }
    }
}

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let window = Arc::default();
        let repaint = RepaintOnDrop(Arc::clone(&window));
        // A thread that cannot start drops the sender, as one that panics does.
        let _ = std::thread::Builder::new().spawn(move || {
            // Locals drop in reverse order: after a panic the sender is gone before the window wakes.
            let _repaint = repaint;
            let sender = sender;
            let _ = sender.send(work());
        });
        Self { receiver, result: None, has_crashed: false, window }
    }

    /// The result, if it comes within `patience`.
    pub fn wait(&mut self, patience: Duration) -> Option<&T> {
        if self.result.is_none() {
            match self.receiver.recv_timeout(patience) {
                Ok(result) => self.result = Some(result),
                Err(RecvTimeoutError::Disconnected) => self.has_crashed = true,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.result.as_ref()
    }

    /// The result, if it has come. When it does, the window is repainted.
    pub fn poll(&mut self, ctx: &egui::Context) -> Option<&T> {
        self.window.get_or_init(|| ctx.clone());
        self.wait(Duration::ZERO)
    }

    /// Polls, and moves the result out. A task that is no longer running is then of no more use.
    pub fn take(&mut self, ctx: &egui::Context) -> TaskState<T> {
        self.poll(ctx);
        match self.result.take() {
            Some(result) => TaskState::Done(result),
            None if self.has_crashed => TaskState::Crashed,
            None => TaskState::Running,
        }
    }
}
