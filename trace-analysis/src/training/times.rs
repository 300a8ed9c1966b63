//! One trainer's figures for some stretch of time.

use serde::{Deserialize, Serialize};

use crate::base::sums::{median, scaled, total};

/// What a trainer does in some stretch of time.
///
/// `elapsed_ns` is the sum of `compute_ns`, `communication_ns` less `overlap_ns`, `copy_ns`, the idle times,
/// `unfinished_ns` and `unrecorded_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    /// The length of the stretch.
    pub elapsed_ns: u64,
    /// Any kernel runs that is not NCCL's. For a thread, it neither waits for gloo nor loads data.
    pub compute_ns: u64,
    /// Any kernel of NCCL's runs, or any operation of gloo's.
    pub communication_ns: u64,
    /// Both compute and communication run.
    pub overlap_ns: u64,
    /// The part of `communication_ns` before the last member has come.
    pub wait_ns: u64,
    /// The part of `wait_ns` that no compute hides.
    pub exposed_wait_ns: u64,
    /// The part of `communication_ns` whose partners the run lacks, and that no compute hides. Any of it may be a wait.
    pub unmatched_ns: u64,
    /// Only copies and fills run.
    pub copy_ns: u64,
    /// Idle while the host loads data.
    pub data_loading_ns: u64,
    /// Idle before the next work is launched, since the host has lost its lead in a call that waited for the device.
    pub synchronising_ns: u64,
    /// Idle at other times before the next work is launched.
    pub launches_ns: u64,
    /// Idle after the next work is launched.
    pub latency_ns: u64,
    /// The part of `latency_ns` in gaps that are too long for the device's own doing.
    pub stalled_ns: u64,
    /// Outside the process's recording.
    pub unrecorded_ns: u64,
    /// The part of `unrecorded_ns` at the start of the stretch.
    pub late_start_ns: u64,
    /// Work is launched that never ends.
    pub unfinished_ns: u64,
}

/// What may make a trainer late for a collective, or starve its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// Its device's kernels.
    Kernels,
    /// Its own code, where it has no device.
    HostCode,
    /// See [`Times::copy_ns`].
    Copies,
    /// See [`Times::data_loading_ns`].
    DataLoading,
    /// See [`Times::synchronising_ns`].
    Synchronising,
    /// Launching work late, for any reason but data loading.
    Launches,
    /// See [`Times::late_start_ns`].
    LateStart,
}

impl Activity {
    /// The name used in JSON and in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Kernels | Self::HostCode => "compute",
            Self::Copies => "copies",
            Self::DataLoading => "data_loading",
            Self::Synchronising => "synchronising",
            Self::Launches => "launches",
            Self::LateStart => "late_start",
        }
    }
}

impl Times {
    /// All idle time.
    pub fn idle_ns(&self) -> u64 {
        total([self.data_loading_ns, self.synchronising_ns, self.launches_ns, self.latency_ns])
    }

    /// The part of `wait_ns` of waits that no compute hides, in the proportion that `all` have.
    pub(crate) fn exposed_part(wait_ns: u64, all: &[Self]) -> u64 {
        match total(all.iter().map(|times| times.wait_ns)) {
            0 => wait_ns,
            all_ns => scaled(wait_ns, total(all.iter().map(|times| times.exposed_wait_ns)), all_ns),
        }
    }

    fn ns_in(&self, activity: Activity) -> u64 {
        match activity {
            Activity::Kernels | Activity::HostCode => self.compute_ns,
            Activity::Copies => self.copy_ns,
            Activity::DataLoading => self.data_loading_ns,
            Activity::Synchronising => self.synchronising_ns,
            Activity::Launches => self.launches_ns + self.synchronising_ns,
            Activity::LateStart => self.late_start_ns,
        }
    }

    /// What these times have most of beyond the median of `others`, if all that they have more of explains at least
    /// half of a delay of `late_ns`. Otherwise the trainer is late only in its turn.
    pub(crate) fn cause_of_delay(&self, others: &[Self], late_ns: u64, has_device: bool) -> Option<Activity> {
        use Activity::*;
        let compute = if has_device { Kernels } else { HostCode };
        let activities = [LateStart, Copies, Launches, DataLoading, compute];
        let excess_ns = |activity| {
            let usual_ns = median(others.iter().map(|other| other.ns_in(activity)));
            self.ns_in(activity).saturating_sub(usual_ns.unwrap_or(u64::MAX))
        };
        if total(activities.map(excess_ns)) <= late_ns / 2 {
            return None;
        }
        activities
            .into_iter()
            .max_by_key(|&activity| excess_ns(activity))
            .filter(|&most| excess_ns(most) > late_ns / 4)
    }
}
