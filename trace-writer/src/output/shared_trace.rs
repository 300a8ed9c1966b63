//! The trace as the flight recorder sees it, while other threads go on appending to it.

use std::io;
use std::sync::Mutex;

use trace_core::flight::Prunable;

use super::trace_file::TraceFile;
use crate::sys::lock::lock;

pub struct SharedTrace<'a> {
    /// The trace is locked for one call at a time.
    pub trace: &'a Mutex<Option<TraceFile>>,
    pub copy: &'a mut Option<TraceFile>,
}

impl SharedTrace<'_> {
    fn with_trace<T>(&self, act: impl FnOnce(&mut TraceFile) -> io::Result<T>) -> io::Result<T> {
        act(lock(self.trace).as_mut().ok_or(io::ErrorKind::NotFound)?)
    }
}

impl Prunable for SharedTrace<'_> {
    fn end(&mut self) -> io::Result<u64> {
        self.with_trace(|trace| Ok(trace.len()))
    }

    fn read(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.with_trace(|trace| trace.read(offset, len))
    }

    fn append_to_copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => self.with_trace(|trace| trace.create_copy())?,
        };
        self.copy.insert(copy).append_plain(bytes)
    }

    fn replace_by_copy(&mut self, offset: u64) -> io::Result<()> {
        let copy = self.copy.as_mut().ok_or(io::ErrorKind::NotFound)?;
        // The lock is given up between blocks, since many frames may have come during the copying.
        let mut copied_until = offset;
        loop {
            let mut trace = lock(self.trace);
            let trace = trace.as_mut().ok_or(io::ErrorKind::NotFound)?;
            if trace.swap_with_copy(copy, &mut copied_until)? {
                break;
            }
        }
        // Closing the old file frees its space, which takes long. Nobody waits for that.
        if let Some(old) = self.copy.take() {
            old.close();
        }
        Ok(())
    }

    fn remove_copy(&mut self) {
        if let Some(copy) = self.copy.take() {
            let _ = std::fs::remove_file(copy.path());
            copy.close();
        }
    }
}
