//! How each device spent its time.

use std::collections::{BTreeMap, HashMap};

use trace_core::read::{Process, Run, Track};
use trace_core::{Category, Detail, LocalNs, Open, Span, TrackKind};

use crate::links::{Details, launches};
use crate::scope::{Scope, Window};

/// One device, as one process used it. Only kernels and copies count, not regions put around them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceSummary {
    /// The process's rank.
    pub rank: u32,
    /// Its id.
    pub pid: u32,
    /// The device's number in that process.
    pub device: u32,
    /// The time in which anything ran.
    pub busy_ns: u64,
    /// The rest of the time from its first work to its last.
    pub idle_ns: u64,
    /// The time in which any kernel ran.
    pub kernel_ns: u64,
    /// The time in which any copy or fill ran.
    pub copy_ns: u64,
    /// The time in which both did.
    pub overlap_ns: u64,
    /// How many copies and fills there were.
    pub copies: u64,
    /// Their bytes, where those are known.
    pub copy_bytes: u64,
    /// From the start of the launching call to that of the kernel: the least, the median and the most.
    pub latency_ns: Option<[u64; 3]>,
    /// Each kernel's name, its runs and their time, from the most time.
    pub kernels: Vec<(String, u64, u64)>,
}

#[derive(Default)]
struct Usage<'a> {
    kernels: Vec<(LocalNs, LocalNs)>,
    copies: Vec<(LocalNs, LocalNs)>,
    copy_bytes: u64,
    by_name: HashMap<&'a str, (u64, u64)>,
    latencies: Vec<u64>,
}

/// The time that any of `stretches` covers.
fn covered(stretches: &mut [(LocalNs, LocalNs)]) -> u64 {
    stretches.sort_unstable();
    let add = |(sum, reached): (u64, LocalNs), &(start, end): &(LocalNs, LocalNs)| {
        (sum + end.saturating_sub(start.max(reached)), reached.max(end))
    };
    stretches.iter().fold((0, 0), add).0
}

impl<'a> Usage<'a> {
    fn add(&mut self, track: &'a Track, window: Window) {
        let (names, mut in_copy) = (track.names(), false);
        track.visit(&mut Details(|start, detail, _: &[Open]| match detail {
            Detail::Interval { name, duration_ns, lane, .. } => {
                let span = Span { depth: lane, start, end: start + duration_ns, name, finished: true };
                let category = span.touches(window.from, window.to).then(|| names.category(name));
                let stretch = (window.clip(span.start), window.clip(span.end));
                in_copy = category == Some(Category::Copy);
                if in_copy {
                    self.copies.push(stretch);
                } else if category == Some(Category::Kernel) {
                    self.kernels.push(stretch);
                    let (runs, ns) = self.by_name.entry(&names.get(name).text).or_default();
                    (*runs, *ns) = (*runs + 1, ns.saturating_add(stretch.1 - stretch.0));
                }
            }
            Detail::AttributeInt { key, value } if in_copy && names.get(key).text == "bytes" => {
                self.copy_bytes = self.copy_bytes.saturating_add(value.max(0) as u64);
            }
            _ => {}
        }));
    }

    fn summary(mut self, process: &Process, device: u32) -> Option<DeviceSummary> {
        let mut all = [&self.kernels[..], &self.copies].concat();
        let [busy_ns, kernel_ns, copy_ns] =
            [&mut all, &mut self.kernels, &mut self.copies].map(|stretches| covered(stretches));
        let active_ns = all.iter().map(|stretch| stretch.1).max()? - all.first()?.0;
        self.latencies.sort_unstable();
        let latency_ns = self
            .latencies
            .len()
            .checked_sub(1)
            .map(|last| [0, last / 2, last].map(|index| self.latencies[index]));
        let mut kernels: Vec<_> =
            self.by_name.into_iter().map(|(name, (runs, ns))| (name.to_owned(), runs, ns)).collect();
        kernels.sort_by(|a, b| (b.2, &a.0).cmp(&(a.2, &b.0)));
        Some(DeviceSummary {
            rank: process.meta.rank,
            pid: process.meta.pid,
            device,
            busy_ns,
            idle_ns: active_ns - busy_ns,
            kernel_ns,
            copy_ns,
            overlap_ns: kernel_ns + copy_ns - busy_ns,
            copies: self.copies.len() as u64,
            copy_bytes: self.copy_bytes,
            latency_ns,
            kernels,
        })
    }
}

/// Every device that did work in `scope`. Work that touches its window counts, with its times clipped.
pub fn devices(run: &Run, scope: &Scope) -> Vec<DeviceSummary> {
    let mut summaries = Vec::new();
    for (process, window) in
        run.processes().iter().filter_map(|process| Some((process, scope.window(process)?)))
    {
        let mut usages: BTreeMap<u32, Usage> = BTreeMap::new();
        for track in process.tracks.iter().filter(|track| track.meta.kind == TrackKind::Device) {
            usages.entry(track.meta.device).or_default().add(track, window);
        }
        for launch in launches(process) {
            if process.names().category(launch.work.name) == Category::Kernel
                && launch.work.touches(window.from, window.to)
                && let Some(usage) = usages.get_mut(&process.tracks[launch.queue].meta.device)
            {
                usage.latencies.push(launch.work.start.saturating_sub(launch.call.start));
            }
        }
        summaries.extend(usages.into_iter().filter_map(|(device, usage)| usage.summary(process, device)));
    }
    summaries
}
