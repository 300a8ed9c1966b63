//! One device's work, and why it has none in between.

use std::collections::BTreeMap;
use std::ops::Range;

use trace_core::read::Process;
use trace_core::{LocalNs, Meaning, Paradigm, Role, TrackKind};

use super::host::Host;
use crate::base::details::{Interval, for_each_detail};
use crate::base::meanings::is_device_work;
use crate::base::periods::Periods;
use crate::base::scope::Window;

/// A kernel or a copy.
struct Work {
    period: Range<LocalNs>,
    meaning: Meaning,
    /// When its launching call began, if that is known.
    launched: Option<LocalNs>,
}

/// The work of all of one device's streams.
pub struct Device {
    /// The device's first stream, as an index in [`Process::tracks`].
    pub track: usize,
    /// By their starts.
    work: Vec<Work>,
}

/// The time in which a device is idle since its next work has not been launched.
pub struct Starvation {
    /// Where it ran dry while the host waited for it, for no longer than that call took: the host could have been so far ahead.
    pub after_synchronising: Periods,
    pub all: Periods,
}

impl Device {
    /// Each device that `process` has given work, by its number.
    pub fn all_of(process: &Process, host: &Host) -> BTreeMap<u32, Self> {
        let mut devices = BTreeMap::<u32, Self>::new();
        for (index, track) in process.tracks.iter().enumerate() {
            if track.meta.kind != TrackKind::Device {
                continue;
            }
            for chunk in 0..track.chunks().len() {
                for_each_detail(track, chunk, |time, detail, _| {
                    let Some(Interval { span, link }) = Interval::of(time, detail) else { return };
                    let meaning = process.names().get(span.name).meaning;
                    if is_device_work(meaning) {
                        let device = devices
                            .entry(track.meta.device)
                            .or_insert(Self { track: index, work: Vec::new() });
                        let launched = host.launches.get(&link).copied();
                        device.work.push(Work { period: span.start..span.end, meaning, launched });
                    }
                });
            }
        }
        for device in devices.values_mut() {
            device.work.sort_by_key(|work| work.period.start);
        }
        devices
    }

    fn periods_of(&self, is_wanted: impl Fn(Meaning) -> bool) -> Periods {
        self.work.iter().filter(|work| is_wanted(work.meaning)).map(|work| work.period.clone()).collect()
    }

    pub fn compute(&self) -> Periods {
        self.periods_of(|meaning| meaning.role == Role::Kernel && meaning.paradigm != Paradigm::Nccl)
    }

    pub fn communication(&self) -> Periods {
        self.periods_of(|meaning| meaning.paradigm == Paradigm::Nccl)
    }

    pub fn copies(&self) -> Periods {
        self.periods_of(|meaning| meaning.role == Role::Copy)
    }

    pub fn starvation(&self, host: &Host) -> Starvation {
        let mut gaps = Vec::new();
        let mut idle_since = Window::ALL.from;
        for work in &self.work {
            gaps.extend(work.launched.map(|launched| idle_since..launched.min(work.period.start)));
            idle_since = idle_since.max(work.period.end);
        }
        gaps.push(idle_since..Window::ALL.to);
        let part_after_synchronising = |gap: &Range<LocalNs>| {
            let call = host.synchronising.around(gap.start)?;
            Some(gap.start..gap.end.min(gap.start.saturating_add(call.end - call.start)))
        };
        let after_synchronising = gaps.iter().filter_map(part_after_synchronising).collect();
        Starvation { after_synchronising, all: gaps.into_iter().collect() }
    }

    /// For each of the host's steps, from the start of the first work that it launches to the end of the last.
    pub fn work_by_step(&self, host: &Host) -> Vec<Option<Range<LocalNs>>> {
        let mut by_step = vec![None; host.steps.len()];
        for work in &self.work {
            if let Some(index) = work.launched.and_then(|time| host.step_at(time)) {
                let period: &mut Range<LocalNs> = by_step[index].get_or_insert(work.period.clone());
                period.end = period.end.max(work.period.end);
            }
        }
        by_step
    }
}
