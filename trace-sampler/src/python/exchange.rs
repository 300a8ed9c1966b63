//! What the sampler's main thread and its watchers tell each other.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use trace_core::LocalNs;
use trace_symbols::python::Code;

use super::interpreter::Interpreter;

/// One Python frame of a sample.
pub struct PythonFrame {
    pub code: Arc<Code>,
    /// The address of the instruction that was running.
    pub instruction: u64,
    /// The address of the entry frame that it ran under.
    pub entry: u64,
}

/// The Python frames that a thread had at a sample, from the innermost.
pub struct Snapshot {
    /// The [`Interpreter::number`] by which they were read.
    pub interpreter: u64,
    /// When the reading ended, unless the watcher itself knows that the thread had not run since the sample.
    pub read_late_at: Option<LocalNs>,
    pub frames: Vec<PythonFrame>,
}

/// The interpreters that the main thread has found, and the snapshots that the watchers have taken.
#[derive(Default)]
pub struct Exchange {
    /// By process. One that the main thread has not looked at yet has no entry.
    interpreters: RwLock<FxHashMap<u32, Option<Interpreter>>>,
    /// By the thread and the time of their sample.
    snapshots: Mutex<FxHashMap<(u32, LocalNs), Snapshot>>,
}

impl Exchange {
    /// Says which readable interpreter a process has, if any.
    pub fn announce(&self, pid: u32, interpreter: Option<Interpreter>) {
        self.interpreters.write().unwrap_or_else(PoisonError::into_inner).insert(pid, interpreter);
    }

    /// Takes back what was announced of a process.
    pub fn withdraw(&self, pid: u32) {
        self.interpreters.write().unwrap_or_else(PoisonError::into_inner).remove(&pid);
    }

    /// What has been announced of a process, if anything.
    pub fn announced(&self, pid: u32) -> Option<Option<Interpreter>> {
        self.interpreters.read().unwrap_or_else(PoisonError::into_inner).get(&pid).cloned()
    }

    pub fn snapshots(&self) -> MutexGuard<'_, FxHashMap<(u32, LocalNs), Snapshot>> {
        self.snapshots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
