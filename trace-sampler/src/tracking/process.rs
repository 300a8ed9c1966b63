//! One process, from its fork or `exec` to its next `exec` or its end.

use std::collections::BTreeMap;

use trace_core::format::Definition;
use trace_core::format::frame::{self, FrameKind};
use trace_core::samples::{MAIN_THREAD, SampledCounter, Sampling};
use trace_core::{LocalNs, MAX_TRACKS, meta};
use trace_writer::adapter;

use super::output::Output;
use super::paths::PathTable;
use super::thread::Thread;
use crate::procfs;
use crate::settings::Settings;
use crate::states::State;
use crate::unwind::{AddressSpace, Binaries};

/// The start of the names of the threads that rtrace adds to a process.
const OWN_THREADS: &str = "rtrace-";
/// A thread is not written while it is younger than this, since it may turn out to be rtrace's own.
const NAMELESS_NS: u64 = 100_000_000;
/// A thread that has no new samples is written once its last writing is older than its age divided by this.
const AGE_PER_IDLE_WRITING: u64 = 8;
/// The fewest bytes that a sample or a slice takes in a trace.
const BYTES_PER_ENTRY: u64 = 2;

/// A process's samples end early once it has had this many threads. Its trace may have tracks of its own beside them.
const MAX_THREADS: u32 = MAX_TRACKS as u32 / 2;

/// A process that the sampler follows.
pub struct Process {
    /// The process's id as the sampler sees it. `meta` has the id that the process itself sees.
    pub pid: u32,
    pub meta: meta::Process,
    /// The name that the system gave the process's first thread.
    pub system_name: String,
    pub space: AddressSpace,
    pub paths: PathTable,
    /// The living threads, by the id that the sampler sees.
    pub threads: BTreeMap<u32, Thread>,
    /// Whether `/proc` has been asked for the command line and the rank.
    is_described: bool,
    /// Whether the sampler's file has `meta` as it now is.
    is_meta_written: bool,
    /// The threads that have ended and are not yet written.
    ended_threads: Vec<Thread>,
    last_thread_id: u32,
    /// The running time of the threads that have ended.
    ended_running_ns: u64,
    /// The process's number in the sampler's file, once it is in there.
    number: Option<u32>,
    written_entries: u64,
}

impl Process {
    /// A process that is like `origin`, but for its ids and its start. It has no thread yet.
    pub fn new(origin: &meta::Process, pid: u32, started: LocalNs, system_name: String) -> Self {
        let started_unix_ns = origin.started_unix_ns.wrapping_add(started.wrapping_sub(origin.started));
        Self {
            pid,
            meta: meta::Process { pid, started, started_unix_ns, ..origin.clone() },
            system_name,
            space: AddressSpace::default(),
            paths: PathTable::default(),
            threads: BTreeMap::new(),
            is_described: false,
            is_meta_written: false,
            ended_threads: Vec::new(),
            last_thread_id: MAIN_THREAD,
            ended_running_ns: 0,
            number: None,
            written_entries: 0,
        }
    }

    pub fn add_thread(
        &mut self,
        tid: u32,
        name: String,
        time: LocalNs,
        state: State,
        settings: &Settings,
    ) -> &mut Thread {
        self.end_thread(tid, time);
        let is_main = tid == self.pid && self.last_thread_id == MAIN_THREAD && self.threads.is_empty();
        if !is_main {
            self.last_thread_id += 1;
        }
        let mut thread = Thread::new(self.last_thread_id, tid, name, time, state);
        thread.is_recorded = is_main || !settings.main_thread_only;
        if self.meta.pid != self.pid
            && let Some(status) = procfs::status(self.pid, tid)
        {
            thread.own_id = status.own_id;
        }
        self.threads.entry(tid).or_insert(thread)
    }

    pub fn rename_thread(&mut self, tid: u32, name: String) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        if tid != self.pid && name.starts_with(OWN_THREADS) && !thread.is_written() {
            thread.is_recorded = false;
        }
        thread.system_name = name;
    }

    pub fn end_thread(&mut self, tid: u32, time: LocalNs) {
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        thread.states.end(time);
        self.ended_running_ns += thread.states.running_ns();
        if thread.is_recorded {
            self.ended_threads.push(thread);
        }
    }

    pub fn end_all_threads(&mut self, time: LocalNs) {
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            self.end_thread(tid, time);
        }
    }

    /// The running time of the threads that have ended.
    pub fn ended_running_ns(&self) -> u64 {
        self.ended_running_ns
    }

    pub fn is_in_file(&self) -> bool {
        self.number.is_some()
    }

    /// Asks `/proc` once for what the kernel's records lack. The process may be gone, or have become another program.
    pub fn describe(&mut self) {
        if self.is_described {
            return;
        }
        let command = adapter::command_line_of(self.pid);
        let Some(status) = procfs::status(self.pid, self.pid) else {
            self.is_described = true;
            return;
        };
        // The kernel reports an `exec` before the new program has its arguments and its environment.
        if command == [""] {
            return;
        }
        self.is_described = true;
        self.is_meta_written = false;
        if status.own_id != self.pid {
            self.meta.pid = status.own_id;
            for (&tid, thread) in &mut self.threads {
                thread.own_id = procfs::status(self.pid, tid).map_or(tid, |status| status.own_id);
            }
        }
        adapter::place_in_job(self.pid, &mut self.meta);
        let is_same_program = self.threads.get(&self.pid).is_some_and(|main| main.system_name == status.name);
        if is_same_program {
            self.meta.command = command;
        }
    }

    /// Appends the frames for what the process has done up to `time`.
    pub fn flush(&mut self, time: LocalNs, output: &mut Output, binaries: &Binaries, settings: &Settings) {
        let number = self.number.unwrap_or_else(|| self.introduce(output, settings));
        self.append_meta(output, number);
        let is_full = self.has_too_many_threads() || self.is_past_max_size(settings);
        if !is_full {
            self.paths.flush_into(&mut output.frames, number, binaries);
        }
        let mut ended_threads = std::mem::take(&mut self.ended_threads);
        let mut due: Vec<&mut Thread> = ended_threads.iter_mut().collect();
        for thread in self.threads.values_mut() {
            if !thread.is_recorded {
                thread.discard();
            } else if is_due(thread, time) {
                thread.states.advance(time);
                thread.written_at = time;
                due.push(thread);
            }
        }
        for thread in due {
            if is_full {
                thread.discard();
                continue;
            }
            let name = track_name(thread, &self.system_name);
            self.written_entries +=
                thread.flush_into(&mut output.frames, number, name, settings.period_ns()) as u64;
        }
    }

    fn has_too_many_threads(&self) -> bool {
        self.last_thread_id > MAX_THREADS
    }

    /// Whether the process's trace is certain to be too large for its samples, which folding will then say.
    fn is_past_max_size(&self, settings: &Settings) -> bool {
        let max_size = settings.max_size.filter(|_| settings.flight.policy().is_none());
        max_size.is_some_and(|max_size| self.written_entries * BYTES_PER_ENTRY > max_size)
    }

    /// Appends the frame which says that the process's samples are whole, if they are.
    pub fn append_end(&self, output: &mut Output) {
        if let Some(number) = self.number
            && !self.has_too_many_threads()
        {
            frame::append(&mut output.frames, FrameKind::End, number, &[], &[]);
        }
    }

    fn append_meta(&mut self, output: &mut Output, number: u32) {
        if !self.is_meta_written {
            self.meta.append(&mut output.frames, number);
            self.is_meta_written = true;
        }
    }

    fn introduce(&mut self, output: &mut Output, settings: &Settings) -> u32 {
        let number = output.next_process_number();
        self.number = Some(number);
        self.append_meta(output, number);
        let counters = settings.counters.iter();
        let sampling = Sampling {
            period_ns: settings.period_ns(),
            is_provisional: true,
            starts_paused: settings.starts_paused,
            counters: counters
                .map(|counter| SampledCounter { name: counter.name.clone(), period: counter.period })
                .collect(),
        };
        sampling.append(&mut output.frames, number);
        number
    }
}

/// Whether a living thread is to be written at `time`.
fn is_due(thread: &Thread, time: LocalNs) -> bool {
    let age = time.saturating_sub(thread.started);
    let is_named = thread.id == MAIN_THREAD || age >= NAMELESS_NS;
    is_named && (thread.has_samples() || time.saturating_sub(thread.written_at) > age / AGE_PER_IDLE_WRITING)
}

/// What users see a thread as. The writer names its tracks in the same way.
fn track_name(thread: &Thread, program_name: &str) -> String {
    if thread.id == MAIN_THREAD {
        "main".into()
    } else if thread.system_name == program_name {
        format!("thread {}", thread.own_id)
    } else {
        thread.system_name.clone()
    }
}
