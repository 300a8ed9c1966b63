//! Takes the kernel's records, and keeps each process and thread up to date.

use std::collections::BTreeMap;
use std::io;

use trace_core::LocalNs;
use trace_core::format::Definition;
use trace_core::samples::{Helpers, PathId, Trigger};
use trace_core::text::name_from_bytes;
use trace_writer::adapter::monotonic_ns;

use super::output::Output;
use super::process::Process;
use super::thread::Thread;
use crate::perf::{Handler, Record, RecordBody, StackCopy};
use crate::procfs::{self, SchedulerTotals};
use crate::python::PythonStacks;
use crate::settings::Settings;
use crate::states::{State, StormWatch};
use crate::unwind::Unwinder;

/// A process that ends younger than this is only counted. A script may start a thousand of them in a second.
const FLEETING_NS: u64 = 10_000_000;

/// All that is known of the program.
pub struct Tracker {
    pub storm: StormWatch,
    pub python: PythonStacks,
    settings: Settings,
    /// The living processes, by id.
    processes: BTreeMap<u32, Process>,
    unwinder: Unwinder,
    output: Output,
    /// The fleeting processes that are not yet written, by their program's name.
    fleeting: BTreeMap<String, Helpers>,
    /// The first process, once it has ended. Its end is written last.
    ended_root: Option<Process>,
    is_polling: bool,
    /// Whether records have been lost since `/proc` was last asked what they would have said.
    has_lost_records: bool,
}

impl Tracker {
    pub fn new(settings: Settings, python: PythonStacks) -> Self {
        Self {
            storm: StormWatch::default(),
            python,
            output: Output::new(&settings),
            settings,
            processes: BTreeMap::new(),
            unwinder: Unwinder::default(),
            fleeting: BTreeMap::new(),
            ended_root: None,
            is_polling: false,
            has_lost_records: false,
        }
    }

    /// Whether the first process has ended.
    pub fn has_root_ended(&self) -> bool {
        self.ended_root.is_some()
    }

    /// Why the sampler's file could not be written, if so.
    pub fn failure(&self) -> Option<&io::Error> {
        self.output.failure()
    }

    /// The thread with these ids. One whose fork was not reported is taken on now, if it is still alive.
    pub fn thread(&mut self, pid: u32, tid: u32, time: LocalNs) -> Option<&mut Thread> {
        if !self.processes.get(&pid).is_some_and(|process| process.threads.contains_key(&tid)) {
            self.adopt(pid, tid, time)?;
        }
        self.processes.get_mut(&pid)?.threads.get_mut(&tid)
    }

    fn adopt(&mut self, pid: u32, tid: u32, time: LocalNs) -> Option<()> {
        let status = procfs::status(pid, tid)?;
        if !self.processes.contains_key(&pid) {
            let mut process = Process::new(&self.settings.root, pid, time, status.name.clone());
            process.meta.parent_pid = status.parent_pid;
            process.meta.command = vec![status.name.clone()];
            process.space.add_current(pid, tid);
            self.processes.insert(pid, process);
        }
        let state = if status.is_runnable { State::Running } else { State::Blocked };
        self.add_thread(pid, tid, time, status.name.clone(), state, None);
        self.processes.get_mut(&pid)?.rename_thread(tid, status.name);
        Some(())
    }

    /// Adds a thread to a known process. `totals` are the scheduler's for it at `time`, if they are known.
    fn add_thread(
        &mut self,
        pid: u32,
        tid: u32,
        time: LocalNs,
        name: String,
        state: State,
        totals: Option<SchedulerTotals>,
    ) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let thread = process.add_thread(tid, name, time, state, &self.settings);
        if !self.is_polling {
            return;
        }
        match totals {
            Some(totals) => thread.states.start_polling(time, totals),
            None => thread
                .states
                .start_polling(monotonic_ns(), procfs::scheduler_totals(pid, tid).unwrap_or_default()),
        }
    }

    fn fork(&mut self, pid: u32, tid: u32, time: LocalNs, parent_pid: u32, parent_tid: u32) {
        let Some(parent) = self.processes.get(&parent_pid) else { return };
        let forker = parent.threads.get(&parent_tid);
        let name = forker.map_or(&parent.system_name, |thread| &thread.system_name).clone();
        if pid != parent_pid {
            let mut child = Process::new(&parent.meta, pid, time, name.clone());
            child.meta.parent_pid = parent.meta.pid;
            child.space = parent.space.clone();
            self.end_process(pid, time);
            self.processes.insert(pid, child);
        }
        // A new thread waits for a processor.
        self.add_thread(pid, tid, time, name, State::Preempted, Some(SchedulerTotals::default()));
    }

    fn exec(&mut self, pid: u32, time: LocalNs, name: String) {
        self.python.forget(pid);
        let before = self.processes.remove(&pid);
        let origin = before.as_ref().map_or(&self.settings.root, |before| &before.meta);
        let mut process = Process::new(origin, pid, time, name.clone());
        // The first program's command line is known.
        if before.is_some() || pid != self.settings.root.pid {
            process.meta.command = vec![name.clone()];
        }
        // What a child did between its fork and its `exec` is not worth counting.
        if let Some(mut before) = before
            && !is_fleeting(&before, time)
        {
            before.end_all_threads(time);
            self.write_last_frames(&mut before, time);
            before.append_end(&mut self.output);
        }
        self.processes.insert(pid, process);
        self.add_thread(pid, pid, time, name, State::Running, None);
    }

    fn end_thread(&mut self, pid: u32, tid: u32, time: LocalNs) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.end_thread(tid, time);
        if process.threads.is_empty() {
            self.end_process(pid, time);
        }
    }

    fn end_process(&mut self, pid: u32, time: LocalNs) {
        let Some(mut process) = self.processes.remove(&pid) else { return };
        self.python.forget(pid);
        process.end_all_threads(time);
        if pid == self.settings.root.pid && self.ended_root.is_none() {
            process.flush(time, &mut self.output, &self.unwinder.binaries, &self.settings);
            self.ended_root = Some(process);
        } else if is_fleeting(&process, time) {
            let program = process.meta.program();
            let count = self.fleeting.entry(program.into()).or_default();
            count.program = program.into();
            count.processes += 1;
            count.running_ns += process.ended_running_ns();
        } else {
            self.write_last_frames(&mut process, time);
            process.append_end(&mut self.output);
        }
    }

    fn write_last_frames(&mut self, process: &mut Process, time: LocalNs) {
        self.introduce_root(time);
        process.flush(time, &mut self.output, &self.unwinder.binaries, &self.settings);
    }

    /// Makes sure that the first process is the first in the file.
    fn introduce_root(&mut self, time: LocalNs) {
        if !self.output.has_process()
            && let Some(root) = self.processes.get_mut(&self.settings.root.pid)
        {
            root.describe();
            root.flush(time, &mut self.output, &self.unwinder.binaries, &self.settings);
        }
    }

    fn add_sample(&mut self, pid: u32, tid: u32, time: LocalNs, counter: Option<usize>, stack: &StackCopy) {
        if self.thread(pid, tid, time).is_none_or(|thread| !thread.is_recorded) {
            return;
        }
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let mut unwound = self.unwinder.unwind(pid, &process.space, stack);
        let path = match self.python.merge(pid, tid, time, &mut unwound) {
            Some(merged) => process.paths.id_of(&merged.places, merged.is_whole),
            None => process.paths.id_of(unwound.places, unwound.is_whole),
        };
        let Some(thread) = process.threads.get_mut(&tid) else { return };
        thread.add_sample(counter.map_or(Trigger::CLOCK, Trigger::counter), time, path);
        if counter.is_none() {
            thread.states.seen_running(time);
        }
        if thread.is_due_for_binding()
            && let Some(status) = procfs::status(pid, tid)
        {
            thread.allowed_cpus = status.allowed_cpus;
        }
    }

    /// Counts samples as lost: for the thread with these ids if that is recorded, and otherwise for the busiest.
    pub fn add_lost_samples(&mut self, ids: Option<(u32, u32)>, time: LocalNs, count: u64) {
        let processes = self.processes.iter_mut();
        let threads = processes.flat_map(|(&pid, process)| {
            process.threads.iter_mut().map(move |(&tid, thread)| ((pid, tid), thread))
        });
        let recorded = threads.filter(|(_, thread)| thread.is_recorded);
        let likeliest =
            recorded.max_by_key(|(own_ids, thread)| (Some(*own_ids) == ids, thread.states.running_ns()));
        let Some((_, thread)) = likeliest else { return };
        for _ in 0..count {
            thread.add_sample(Trigger::CLOCK, time, PathId::LOST);
        }
    }

    /// Switches are the only records that come fast enough to fill a side ring, so a loss is taken for a storm.
    fn note_loss(&mut self, time: LocalNs) {
        self.has_lost_records = true;
        self.storm.begin(time);
        for thread in self.processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            thread.states.forget_state();
        }
    }

    /// Does what needs `/proc`, once the records up to `time` have been handled.
    pub fn catch_up(&mut self, time: LocalNs) {
        self.unwinder.binaries.begin_round();
        self.python.drop_snapshots_before(time);
        for process in self.processes.values_mut() {
            if !is_fleeting(process, time) {
                process.describe();
            }
        }
        self.read_missing_bindings();
        if !std::mem::take(&mut self.has_lost_records) {
            return;
        }
        for (pid, tid) in self.thread_ids() {
            if procfs::status(pid, tid).is_none() {
                self.end_thread(pid, tid, time);
            }
        }
        for (&pid, process) in &mut self.processes {
            let any_thread = process.threads.keys().next().copied();
            process.space.add_current(pid, any_thread.unwrap_or(pid));
        }
    }

    /// Reads the bindings of the threads that run mostly in the kernel, and so have too few samples to prompt that.
    fn read_missing_bindings(&mut self) {
        const LEAST_RUNNING_NS: u64 = 50_000_000;
        for (&pid, process) in &mut self.processes {
            for (&tid, thread) in &mut process.threads {
                if thread.allowed_cpus.is_empty()
                    && thread.states.running_ns() >= LEAST_RUNNING_NS
                    && let Some(status) = procfs::status(pid, tid)
                {
                    thread.allowed_cpus = status.allowed_cpus;
                }
            }
        }
    }

    fn thread_ids(&self) -> Vec<(u32, u32)> {
        let ids_of = |(&pid, process): (&u32, &Process)| {
            process.threads.keys().map(|&tid| (pid, tid)).collect::<Vec<_>>()
        };
        self.processes.iter().flat_map(ids_of).collect()
    }

    /// Whether states come from the scheduler's totals.
    pub fn is_polling(&self) -> bool {
        self.is_polling
    }

    /// Goes over to the scheduler's totals. The switches up to `time` have been handled.
    pub fn start_polling(&mut self, time: LocalNs) {
        self.is_polling = true;
        for (&pid, process) in &mut self.processes {
            for (&tid, thread) in &mut process.threads {
                if thread.states.is_known() {
                    thread.states.advance(time);
                }
                thread
                    .states
                    .start_polling(monotonic_ns(), procfs::scheduler_totals(pid, tid).unwrap_or_default());
            }
        }
    }

    /// Reads the scheduler's totals for every thread.
    pub fn poll(&mut self) {
        let mut switches = 0;
        let mut running_ns = 0;
        for (&pid, process) in &mut self.processes {
            for (&tid, thread) in &mut process.threads {
                let Some(totals) = procfs::scheduler_totals(pid, tid) else { continue };
                let running_before = thread.states.running_ns();
                switches += thread.states.poll(monotonic_ns(), totals);
                running_ns += thread.states.running_ns() - running_before;
            }
        }
        self.storm.count_polled(monotonic_ns(), switches, running_ns);
    }

    /// Goes back to switches, which must be reported again already.
    pub fn stop_polling(&mut self) {
        self.is_polling = false;
        for (&pid, process) in &mut self.processes {
            for (&tid, thread) in &mut process.threads {
                let is_runnable = procfs::status(pid, tid).is_some_and(|status| status.is_runnable);
                thread.states.stop_polling(if is_runnable { State::Running } else { State::Blocked });
            }
        }
    }

    /// Writes what has happened up to `time`.
    pub fn flush(&mut self, time: LocalNs) {
        self.introduce_root(time);
        for process in self.processes.values_mut() {
            if !is_fleeting(process, time) {
                process.flush(time, &mut self.output, &self.unwinder.binaries, &self.settings);
            }
        }
        if self.output.has_process() {
            for count in std::mem::take(&mut self.fleeting).into_values() {
                count.append(&mut self.output.frames, 0);
            }
        }
        self.output.write();
        self.output.prune(time, &self.settings.root.run);
    }

    /// Ends all processes at `time`, and writes the rest. The first process is marked as whole only if `is_clean`.
    pub fn finish(&mut self, time: LocalNs, is_clean: bool) {
        self.end_process(self.settings.root.pid, time);
        while let Some(&pid) = self.processes.keys().next() {
            self.end_process(pid, time);
        }
        self.flush(time);
        self.output.finish_pruning(time);
        if is_clean && let Some(root) = &self.ended_root {
            root.append_end(&mut self.output);
        }
        self.output.write();
    }
}

impl Handler for Tracker {
    fn preview(&mut self, record: &Record) {
        self.python.absences.note(record);
    }

    fn handle(&mut self, record: Record) {
        let Record { time, pid, tid, body } = record;
        match body {
            RecordBody::Sample { counter, stack } => self.add_sample(pid, tid, time, counter, &stack),
            RecordBody::LostSamples(count) => self.add_lost_samples(Some((pid, tid)), time, count),
            RecordBody::LostRecords => self.note_loss(time),
            RecordBody::SwitchIn { cpu } => {
                self.storm.count(time, cpu);
                if let Some(thread) = self.thread(pid, tid, time) {
                    thread.states.switch_in(time, cpu);
                }
            }
            RecordBody::SwitchOut { cpu, is_preempted } => {
                if let Some(thread) = self.thread(pid, tid, time) {
                    thread.states.switch_out(time, cpu, is_preempted);
                }
            }
            RecordBody::Fork { parent_pid, parent_tid } => self.fork(pid, tid, time, parent_pid, parent_tid),
            RecordBody::Exec(name) => self.exec(pid, time, name_from_bytes(name)),
            RecordBody::Exit => self.end_thread(pid, tid, time),
            RecordBody::Rename(name) => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.rename_thread(tid, name_from_bytes(name));
                }
            }
            RecordBody::Map(mapping) => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.space.add(&mapping);
                }
            }
        }
    }
}

fn is_fleeting(process: &Process, time: LocalNs) -> bool {
    !process.is_in_file() && time < process.meta.started + FLEETING_NS
}
