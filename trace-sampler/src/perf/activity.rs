//! What one processor's records have said of the processor itself.

use trace_core::LocalNs;

use super::records::{Record, RecordBody};

/// Who has run on a processor, and when.
#[derive(Default)]
pub struct Activity {
    /// The process and thread that last switched here.
    pub last_thread: Option<(u32, u32)>,
    /// Whether a thread has come here since the processor's running time was last read.
    pub is_visited: bool,
    /// Whether a thread may be running here now.
    pub is_occupied: bool,
    /// The time of the latest sample, and its process and thread.
    pub last_sample: LocalNs,
    pub last_sampled: (u32, u32),
}

impl Activity {
    pub fn note(&mut self, record: &Record) {
        match record.body {
            RecordBody::Sample { counter: None, .. } => {
                self.last_sample = record.time;
                self.last_sampled = (record.pid, record.tid);
            }
            RecordBody::SwitchOut { .. } | RecordBody::Exit => self.is_occupied = false,
            RecordBody::SwitchIn { .. } | RecordBody::Exec(_) => {
                self.last_thread = Some((record.pid, record.tid));
                self.is_occupied = true;
                self.is_visited = true;
            }
            _ => {}
        }
    }
}

/// The samples that found no room in one processor's ring.
#[derive(Default)]
pub struct Losses {
    /// Whether the ring has been crowded since they were last counted.
    pub are_likely: bool,
    /// The kernel's count of them, as it was last read.
    pub counted: u64,
    /// Those that have not been passed on yet.
    pub unreported: u64,
}

impl Losses {
    /// The record of any losses that have not been passed on. They are most likely of the thread that was last sampled.
    pub fn take_record(&mut self, activity: &Activity) -> Option<Record<'static>> {
        let count = std::mem::take(&mut self.unreported);
        let (pid, tid) = activity.last_sampled;
        (count > 0).then_some(Record {
            time: activity.last_sample,
            pid,
            tid,
            body: RecordBody::LostSamples(count),
        })
    }
}
