//! Reading the Python frames of a thread that has just been sampled. Each watcher has a reader of its own.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_symbols::python::{Call, Chain, Code, CodeHeader, Memory};
use trace_writer::adapter::monotonic_ns;

use super::exchange::{Exchange, PythonFrame, Snapshot};
use super::interpreter::Interpreter;
use super::memory::{Excerpt, ProcessMemory, read_pieces};
use crate::perf::{Observer, Record, RecordBody, StackCopy, Urgency};
use crate::procfs;

/// A longer chain is cut. The thread waits while its chain is read.
const MAX_FRAMES: usize = 512;
/// So much of the top of the stack must still be as it was sampled.
const COMPARED_BYTES: usize = 2048;
/// What is known of threads, or of code objects, is forgotten once there are this many.
const MAX_KEPT: usize = 1 << 13;

/// What a reader remembers of a thread.
struct KnownThread {
    /// The thread's id as it sees it. That differs from the sampler's in a PID namespace.
    own_id: u64,
    /// The address of the state in which the thread last ran Python, or 0.
    state: u64,
    /// Whether the interpreter's lists have been searched for the thread's state.
    was_searched: bool,
}

/// Takes a snapshot of each sample that is in Python.
pub struct Reader {
    exchange: Arc<Exchange>,
    memory: ProcessMemory,
    /// By their interpreter's number, and their id.
    threads: FxHashMap<(u64, u32), KnownThread>,
    /// By their interpreter's number, their address and their version.
    codes: FxHashMap<(u64, u64, u32), Arc<Code>>,
}

impl Observer for Reader {
    fn observe(&mut self, sample: &Record, has_preempted: &dyn Fn() -> bool) -> Urgency {
        let RecordBody::Sample { stack, .. } = &sample.body else { return Urgency::WhenFilling };
        let Some(announced) = self.exchange.announced(sample.pid) else { return Urgency::Now };
        if let Some(interpreter) = announced
            && let Some(frames) = self.read_frames(&interpreter, sample, stack)
            && is_unchanged(sample.tid, stack)
        {
            let read_late_at = if has_preempted() { None } else { Some(monotonic_ns()) };
            let snapshot = Snapshot { interpreter: interpreter.number, read_late_at, frames };
            self.exchange.snapshots().entry((sample.tid, sample.time)).or_insert(snapshot);
        }
        Urgency::WhenFilling
    }
}

impl Reader {
    pub fn new(exchange: Arc<Exchange>) -> Self {
        Self {
            exchange,
            memory: ProcessMemory::of(0),
            threads: FxHashMap::default(),
            codes: FxHashMap::default(),
        }
    }

    fn read_frames(
        &mut self,
        interpreter: &Interpreter,
        sample: &Record,
        stack: &StackCopy,
    ) -> Option<Vec<PythonFrame>> {
        self.memory.restart(sample.tid);
        let calls = self.read_calls(interpreter, sample, stack)?;
        let mut addresses: Vec<u64> = calls.iter().map(|(call, _)| call.code).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let codes = self.read_codes(interpreter, sample.tid, &addresses)?;

        let mut frames = Vec::with_capacity(calls.len());
        for (call, entry) in calls {
            let code = &codes[addresses.binary_search(&call.code).ok()?];
            frames.push(PythonFrame { code: code.clone(), instruction: call.instruction, entry });
        }
        Some(frames)
    }

    /// The calls of the sampled thread, each with its entry. A thread that is known to run no Python has none.
    fn read_calls(
        &mut self,
        interpreter: &Interpreter,
        sample: &Record,
        stack: &StackCopy,
    ) -> Option<Vec<(Call, u64)>> {
        let layout = interpreter.layout;
        let memory = &mut self.memory;
        if self.threads.len() >= MAX_KEPT {
            self.threads.clear();
        }
        let thread = self.threads.entry((interpreter.number, sample.tid)).or_insert_with(|| {
            let own_id = procfs::status(sample.pid, sample.tid).map_or(sample.tid, |status| status.own_id);
            KnownThread { own_id: own_id.into(), state: 0, was_searched: false }
        });
        let calls_of = |memory: &mut ProcessMemory, state| {
            let calls = Chain::of(memory, layout, state)?.read_calls(memory, MAX_FRAMES)?;
            // An entry frame below the stack pointer is left over from a call that has returned.
            calls.iter().all(|&(_, entry)| entry >= stack.registers.sp).then_some(calls)
        };
        if memory.word(thread.state, layout.thread_id) == Some(thread.own_id)
            && let Some(calls) = calls_of(memory, thread.state)
            && !calls.is_empty()
        {
            return Some(calls);
        }
        // A library's worker thread has no state, and would pay for the search at every sample.
        if std::mem::replace(&mut thread.was_searched, true) && !may_be_in(interpreter, stack) {
            return None;
        }
        for state in layout.thread_states(memory, interpreter.runtime, thread.own_id)? {
            let calls = calls_of(memory, state)?;
            if !calls.is_empty() {
                thread.state = state;
                return Some(calls);
            }
        }
        Some(Vec::new())
    }

    /// The code objects at `addresses`. Their headers are read each time, since an address may be used again.
    fn read_codes(
        &mut self,
        interpreter: &Interpreter,
        tid: u32,
        addresses: &[u64],
    ) -> Option<Vec<Arc<Code>>> {
        let mut headers = vec![0; addresses.len() * CodeHeader::BYTES];
        read_pieces(tid, addresses, &mut headers).ok()?;
        if self.codes.len() >= MAX_KEPT {
            self.codes.clear();
        }
        let mut codes = Vec::with_capacity(addresses.len());
        for (&address, bytes) in addresses.iter().zip(headers.chunks(CodeHeader::BYTES)) {
            let header = CodeHeader::read(&mut Excerpt { start: address, bytes }, address)?;
            if header.type_address != interpreter.code_type {
                return None;
            }
            let code = match self.codes.entry((interpreter.number, address, header.version)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Code::read(&mut self.memory, interpreter.layout, address)?.into())
                }
            };
            codes.push(code.clone());
        }
        Some(codes)
    }
}

/// Whether the copy of a stack has any address in the interpreter.
fn may_be_in(interpreter: &Interpreter, stack: &StackCopy) -> bool {
    let (words, _) = stack.bytes.as_chunks();
    interpreter.code.contains(&stack.registers.ip)
        || words.iter().any(|&word| interpreter.code.contains(&u64::from_ne_bytes(word)))
}

/// Whether the top of a thread's stack is still as it was sampled. Another processor may have taken the thread over.
fn is_unchanged(tid: u32, stack: &StackCopy) -> bool {
    let sampled = &stack.bytes[..stack.bytes.len().min(COMPARED_BYTES)];
    let mut buffer = [0; COMPARED_BYTES];
    let current = &mut buffer[..sampled.len()];
    read_pieces(tid, &[stack.registers.sp], current).is_ok() && current == sampled
}
