//! Whether a sampled thread was off every processor until its frames were read.
//!
//! On a crowded processor, the scheduler often runs some other program between a sample and its watcher. The watcher
//! is then late, but the thread is still where it was. Only the records of switches can tell.

use rustc_hash::FxHashMap;
use trace_core::LocalNs;

use crate::perf::{PROMPT_NS, Record, RecordBody};

/// The switches among the records that are being handled.
#[derive(Default)]
pub struct Absences {
    /// Each thread's switches in the order of their times, and whether the thread left its processor.
    switches: FxHashMap<u32, Vec<(LocalNs, bool)>>,
    /// All switches before this time are known.
    known_until: LocalNs,
}

impl Absences {
    /// Starts on the records from before `cutoff`.
    pub fn restart(&mut self, cutoff: LocalNs) {
        self.switches.clear();
        self.known_until = cutoff;
    }

    /// Takes in one record. Records must come in the order of their times.
    pub fn note(&mut self, record: &Record) {
        match record.body {
            RecordBody::SwitchOut { .. } => {
                self.switches.entry(record.tid).or_default().push((record.time, true))
            }
            RecordBody::SwitchIn { .. } => {
                self.switches.entry(record.tid).or_default().push((record.time, false))
            }
            RecordBody::LostRecords => self.known_until = 0,
            _ => {}
        }
    }

    /// Whether a thread left its processor right after `sampled_at`, and had none again until `read_at`.
    pub fn covers(&self, tid: u32, sampled_at: LocalNs, read_at: LocalNs) -> bool {
        let Some(switches) = self.switches.get(&tid) else { return false };
        let later = &switches[switches.partition_point(|&(time, _)| time < sampled_at)..];
        let has_left = later.first().is_some_and(|&(time, is_out)| is_out && time - sampled_at <= PROMPT_NS);
        has_left && read_at < self.known_until && later.get(1).is_none_or(|&(time, _)| time > read_at)
    }
}
