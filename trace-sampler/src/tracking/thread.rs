//! One thread's samples and states, until they are written.

use trace_core::LocalNs;
use trace_core::format::Definition;
use trace_core::format::samples::{append_samples, append_states};
use trace_core::samples::{PathId, Sample, SampledThread, Trigger};

use crate::states::{State, StateLog};

/// A thread with fewer samples than this is too slight for its binding to matter.
const FIRST_LOOK_AT_BINDING: u64 = 4;

/// A thread that the sampler follows.
pub struct Thread {
    /// The thread's id in the sampler's file.
    pub id: u32,
    /// The thread's id as it sees it itself.
    pub own_id: u32,
    /// The name that the system has for the thread.
    pub system_name: String,
    pub started: LocalNs,
    /// Whether the thread goes into the file. rtrace's own threads do not.
    pub is_recorded: bool,
    pub states: StateLog,
    /// The samples that are not yet written, by their trigger's number.
    samples: Vec<Vec<Sample>>,
    last_sample: LocalNs,
    sample_count: u64,
    /// See [`SampledThread::allowed_cpus`].
    pub allowed_cpus: Vec<u32>,
    /// When the thread was last written.
    pub written_at: LocalNs,
    /// The definition that was last written.
    written: Option<SampledThread>,
}

impl Thread {
    pub fn new(id: u32, tid: u32, system_name: String, started: LocalNs, state: State) -> Self {
        Self {
            id,
            own_id: tid,
            system_name,
            started,
            is_recorded: true,
            states: StateLog::new(started, state),
            samples: Vec::new(),
            last_sample: started,
            sample_count: 0,
            allowed_cpus: Vec::new(),
            written_at: started,
            written: None,
        }
    }

    /// Adds a sample. One that is reported late takes the time of the sample before it.
    pub fn add_sample(&mut self, trigger: Trigger, time: LocalNs, path: PathId) {
        let index = trigger.0 as usize;
        if index >= self.samples.len() {
            self.samples.resize(index + 1, Vec::new());
        }
        self.sample_count += 1;
        self.last_sample = self.last_sample.max(time);
        self.samples[index].push(Sample { time: self.last_sample, path });
    }

    /// Whether it is time to look at the thread's binding. Runtimes bind threads as they start, so the looks get rarer.
    pub fn is_due_for_binding(&self) -> bool {
        self.sample_count >= FIRST_LOOK_AT_BINDING && self.sample_count.is_power_of_two()
    }

    /// Whether any samples wait to be written.
    pub fn has_samples(&self) -> bool {
        self.samples.iter().any(|samples| !samples.is_empty())
    }

    /// Whether any of the thread is in the file.
    pub fn is_written(&self) -> bool {
        self.written.is_some()
    }

    /// Appends the frames for all that waits, with `name` as the thread's. Returns how many samples and slices that is.
    pub fn flush_into(&mut self, out: &mut Vec<u8>, process: u32, name: String, period_ns: u64) -> usize {
        let unsampled_ns = self.states.unsampled_ns(period_ns);
        let definition = SampledThread {
            id: self.id,
            system_id: self.own_id.into(),
            unsampled_ns,
            name,
            allowed_cpus: self.allowed_cpus.clone(),
        };
        if self.written.as_ref() != Some(&definition) {
            definition.append(out, process);
            self.written = Some(definition);
        }
        let slices = self.states.take_slices();
        append_states(out, process, self.id, &slices);
        let mut count = slices.len();
        for (trigger, samples) in (0..).zip(std::mem::take(&mut self.samples)) {
            append_samples(out, process, self.id, Trigger(trigger), &samples);
            count += samples.len();
        }
        count
    }

    /// Drops all that waits.
    pub fn discard(&mut self) {
        self.samples.clear();
        self.states.take_slices();
    }
}
