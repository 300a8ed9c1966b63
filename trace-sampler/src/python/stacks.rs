//! The main thread's part: finding the processes that run Python, and giving their samples Python frames.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_core::LocalNs;
use trace_symbols::python::is_interpreter;

use super::absences::Absences;
use super::exchange::{Exchange, PythonFrame};
use super::interpreter::{Interpreter, Obstacle, holds_interpreter};
use super::merge::{self, MergedStack};
use super::reader::Reader;
use crate::perf::ObserverFactory;
use crate::unwind::{BinaryId, Unwound};

/// The user hears of an obstacle once one process has spent so long under its interpreter. A script's small tools do not.
const WORTH_ADVICE_NS: u64 = 250_000_000;

/// Whether a command line looks as if it will run Python, so that samples are best watched from the start.
pub fn is_likely_python(command: &[String]) -> bool {
    command.iter().any(|word| is_interpreter(word.as_bytes()) || word.ends_with(".py"))
}

/// What is known of Python in one process.
enum Finding {
    /// No sample has been in an interpreter yet. `examined` is a binary that only has the name of one.
    Absent { examined: Option<BinaryId> },
    /// The interpreter with this number can be read.
    Readable(u64),
    /// The interpreter cannot be read, and has had so many samples.
    Unreadable { obstacle: Obstacle, samples: u64 },
}

/// Python in all processes of a program.
pub struct PythonStacks {
    pub absences: Absences,
    exchange: Arc<Exchange>,
    /// By process.
    findings: FxHashMap<u32, Finding>,
    /// How many readable interpreters have been found.
    interpreter_count: u64,
    /// How many samples [`WORTH_ADVICE_NS`] is.
    samples_worth_advice: u64,
    obstacle_to_tell: Option<Obstacle>,
}

impl PythonStacks {
    /// For samples that each stand for `period_ns`.
    pub fn new(period_ns: u64) -> Self {
        Self {
            absences: Absences::default(),
            exchange: Arc::default(),
            findings: FxHashMap::default(),
            interpreter_count: 0,
            samples_worth_advice: WORTH_ADVICE_NS / period_ns,
            obstacle_to_tell: None,
        }
    }

    /// Makes the observers that read Python frames for these stacks.
    pub fn observers(&self) -> ObserverFactory {
        let exchange = self.exchange.clone();
        Box::new(move || Box::new(Reader::new(exchange.clone())))
    }

    /// Whether any process has had an interpreter that can be read.
    pub fn needs_watchers(&self) -> bool {
        self.interpreter_count > 0
    }

    /// What to tell the user, if a Python program's samples lack its functions.
    pub fn advice(&self) -> Option<String> {
        self.obstacle_to_tell.map(Obstacle::advice)
    }

    /// Forgets a process that has ended, or has become another program.
    pub fn forget(&mut self, pid: u32) {
        if self.findings.remove(&pid).is_some() {
            self.exchange.withdraw(pid);
        }
    }

    /// Drops the snapshots from before `time`, whose samples have all been handled.
    pub fn drop_snapshots_before(&self, time: LocalNs) {
        self.exchange.snapshots().retain(|&(_, sampled_at), _| sampled_at >= time);
    }

    /// The stack of a sample with its Python frames, unless its native frames are to stay as they are.
    pub fn merge(&mut self, pid: u32, tid: u32, time: LocalNs, unwound: &mut Unwound) -> Option<MergedStack> {
        // Assembly code may cut the native stack before any frame of the interpreter's.
        if let Some(frames) = self.take_frames(pid, tid, time) {
            return merge::with_frames(unwound, frames);
        }
        let finding = self.findings.entry(pid).or_insert_with(|| {
            self.exchange.announce(pid, None);
            Finding::Absent { examined: None }
        });
        let mut frames = unwound.places.iter().zip(unwound.positions);
        let (file, place, position) = frames.find_map(|(place, position)| {
            Some((unwound.binaries.interpreter(place.binary)?, place, position))
        })?;
        if matches!(finding, Finding::Absent { examined } if *examined != Some(place.binary)) {
            if !holds_interpreter(file) {
                *finding = Finding::Absent { examined: Some(place.binary) };
                return None;
            }
            let bias = position.code.wrapping_sub(place.address);
            *finding = match Interpreter::examine(file, bias, tid, self.interpreter_count)? {
                Err(obstacle) => Finding::Unreadable { obstacle, samples: 0 },
                Ok(interpreter) => {
                    let number = interpreter.number;
                    self.interpreter_count += 1;
                    self.exchange.announce(pid, Some(interpreter));
                    Finding::Readable(number)
                }
            };
        }
        match finding {
            Finding::Absent { .. } => None,
            Finding::Unreadable { obstacle, samples } => {
                *samples += 1;
                if *samples > self.samples_worth_advice {
                    self.obstacle_to_tell = Some(*obstacle);
                }
                None
            }
            Finding::Readable(_) => Some(merge::without_frames(unwound)),
        }
    }

    /// The Python frames of a sample, if they were read before its thread ran on.
    fn take_frames(&self, pid: u32, tid: u32, time: LocalNs) -> Option<Vec<PythonFrame>> {
        let &Finding::Readable(number) = self.findings.get(&pid)? else { return None };
        let snapshot = self.exchange.snapshots().remove(&(tid, time))?;
        let is_in_time = snapshot.read_late_at.is_none_or(|read_at| self.absences.covers(tid, time, read_at));
        (is_in_time && snapshot.interpreter == number).then_some(snapshot.frames)
    }
}
