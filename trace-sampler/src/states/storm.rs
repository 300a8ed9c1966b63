//! Deciding when a program switches too often for each switch to be recorded.

use trace_core::LocalNs;

/// Switches are counted over this long.
const WINDOW_NS: u64 = 50_000_000;
/// More switches than this on one processor in a window are a storm. That is 10,000 a second, whose records cost about
/// half a percent of the processor.
const STORM_SWITCHES: u32 = 500;
/// A storm is over once threads have switched less than once in so much of their running, for [`CALM_FOR_NS`].
const CALM_RUNNING_PER_SWITCH_NS: u64 = 400_000;
const CALM_FOR_NS: u64 = 500_000_000;

/// Counts switches.
#[derive(Default)]
pub struct StormWatch {
    window_start: LocalNs,
    switches_by_cpu: Vec<u32>,
    is_stormy: bool,
    /// During a storm, the switches and the running time since the window began.
    polled_switches: u64,
    polled_running_ns: u64,
}

impl StormWatch {
    /// Whether the switches are too many to record.
    pub fn is_stormy(&self) -> bool {
        self.is_stormy
    }

    /// Counts a switch that was recorded.
    pub fn count(&mut self, time: LocalNs, cpu: u32) {
        if self.is_stormy {
            return;
        }
        if time > self.window_start + WINDOW_NS {
            self.window_start = time;
            self.switches_by_cpu.clear();
        }
        let cpu = cpu as usize;
        if cpu >= self.switches_by_cpu.len() {
            self.switches_by_cpu.resize(cpu + 1, 0);
        }
        self.switches_by_cpu[cpu] += 1;
        if self.switches_by_cpu[cpu] > STORM_SWITCHES {
            self.begin(time);
        }
    }

    /// Takes it that there is a storm from `time` on.
    pub fn begin(&mut self, time: LocalNs) {
        *self = Self { window_start: time, is_stormy: true, ..Self::default() };
    }

    /// Takes in what the scheduler's totals have gained, during a storm.
    pub fn count_polled(&mut self, time: LocalNs, switches: u64, running_ns: u64) {
        self.polled_switches += switches;
        self.polled_running_ns += running_ns;
        let elapsed_ns = time.saturating_sub(self.window_start);
        if elapsed_ns < CALM_FOR_NS {
            return;
        }
        let is_calm =
            self.polled_switches < self.polled_running_ns.max(elapsed_ns) / CALM_RUNNING_PER_SWITCH_NS;
        self.begin(time);
        self.is_stormy = !is_calm;
    }
}
