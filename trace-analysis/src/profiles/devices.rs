//! How each device spent its time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use trace_core::read::{Cancel, Cancelled, Names, Process, Run};
use trace_core::{Detail, LocalNs, Open, Role, Span, TrackKind};

use crate::base::periods::Periods;
use crate::base::scope::{Scope, ScopedProcess, Window};
use crate::base::sums::add;
use crate::base::{SpanStream, SpanVisitor};
use crate::lookup::launches;

/// The key of the attribute that gives a copy's size.
const BYTES_KEY: &str = "bytes";

/// One device, as one process used it. Only kernels and copies count, not regions put around them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceSummary {
    /// The process's rank.
    pub rank: u32,
    /// The process's id.
    pub pid: u32,
    /// The device's number in that process.
    pub device: u32,
    /// The product's name, if the trace has it.
    pub model: Option<String>,
    /// The id that the device has in every process, if the trace has it.
    pub uuid: Option<String>,
    /// The time in which anything ran.
    pub busy_ns: u64,
    /// The rest of the time from the device's first work to its last.
    pub idle_ns: u64,
    /// The time in which any kernel ran.
    pub kernel_ns: u64,
    /// The time in which any copy or fill ran.
    pub copy_ns: u64,
    /// The time in which both a kernel and a copy ran.
    pub overlap_ns: u64,
    /// How many copies and fills there were.
    pub copies: u64,
    /// The bytes of the copies and fills, where those are known.
    pub copy_bytes: u64,
    /// From the start of the launching call to that of the kernel: the least, the median and the most.
    pub latency_ns: Option<[u64; 3]>,
    /// Each kernel's name, its runs and their time, from the most time.
    pub kernels: Vec<(String, u64, u64)>,
}

/// Every device that did work in `scope`. Work that touches the scope's window counts, with its times clipped.
pub fn devices(run: &Run, scope: &Scope) -> Result<Vec<DeviceSummary>, Cancelled> {
    Cancel::check_here()?;
    let mut summaries = Vec::new();
    for ScopedProcess { process, window } in scope.select(run) {
        for (device, usage) in usage_by_device(process, window)? {
            summaries.extend(usage.into_summary(process, device));
        }
    }
    Ok(summaries)
}

fn usage_by_device(process: &Process, window: Window) -> Result<BTreeMap<u32, Usage<'_>>, Cancelled> {
    let names = process.names();
    let mut usages: BTreeMap<u32, Usage> = BTreeMap::new();
    for track in process.tracks.iter().filter(|track| track.meta.kind == TrackKind::Device) {
        let usage = usages.entry(track.meta.device).or_default();
        SpanStream::new(track).read_all(&mut StreamReader { usage, names, window, is_after_copy: false })?;
    }
    for launch in launches(process)? {
        if names.get(launch.work.name).meaning.role == Role::Kernel
            && window.touches(&launch.work)
            && let Some(usage) = usages.get_mut(&process.tracks[launch.queue].meta.device)
        {
            usage.latencies.push(launch.work.start.saturating_sub(launch.call.start));
        }
    }
    Ok(usages)
}

#[derive(Default)]
struct KernelTotals {
    runs: u64,
    ns: u64,
}

/// The work of all of one device's streams.
#[derive(Default)]
struct Usage<'a> {
    kernels: Vec<Range<LocalNs>>,
    copies: Vec<Range<LocalNs>>,
    copy_bytes: u64,
    kernels_by_name: BTreeMap<&'a str, KernelTotals>,
    latencies: Vec<u64>,
}

impl Usage<'_> {
    /// The figures, unless the device did no work.
    fn into_summary(self, process: &Process, device: u32) -> Option<DeviceSummary> {
        let all_work = [&self.kernels[..], &self.copies].concat();
        let first_start = all_work.iter().map(|work| work.start).min()?;
        let last_end = all_work.iter().map(|work| work.end).max()?;
        let busy_ns = covered_ns(&all_work);
        let kernel_ns = covered_ns(&self.kernels);
        let copy_ns = covered_ns(&self.copies);

        let by_name = self.kernels_by_name.into_iter();
        let mut kernels: Vec<_> =
            by_name.map(|(name, totals)| (name.to_owned(), totals.runs, totals.ns)).collect();
        kernels.sort_by_key(|&(_, _, ns)| Reverse(ns));
        let identity = process.devices.get(&device).cloned().unwrap_or_default();
        let if_known = |text: String| (!text.is_empty()).then_some(text);
        Some(DeviceSummary {
            rank: process.meta.rank,
            pid: process.meta.pid,
            device,
            model: if_known(identity.model),
            uuid: if_known(identity.uuid),
            busy_ns,
            idle_ns: last_end - first_start - busy_ns,
            kernel_ns,
            copy_ns,
            overlap_ns: kernel_ns + copy_ns - busy_ns,
            copies: self.copies.len() as u64,
            copy_bytes: self.copy_bytes,
            latency_ns: min_median_max(self.latencies),
            kernels,
        })
    }
}

/// The time that any of `work` covers.
fn covered_ns(work: &[Range<LocalNs>]) -> u64 {
    let periods: Periods = work.iter().cloned().collect();
    periods.ns_in(Window::ALL)
}

fn min_median_max(mut values: Vec<u64>) -> Option<[u64; 3]> {
    values.sort_unstable();
    let last = values.len().checked_sub(1)?;
    Some([values[0], values[last / 2], values[last]])
}

/// Adds one stream to its device's usage.
struct StreamReader<'a, 'u> {
    usage: &'u mut Usage<'a>,
    names: &'a Names,
    window: Window,
    /// Whether the latest interval is a copy in the window. Attributes follow their interval.
    is_after_copy: bool,
}

impl SpanVisitor for StreamReader<'_, '_> {
    fn interval(&mut self, span: Span, _link: u64) {
        self.is_after_copy = false;
        if !self.window.touches(&span) {
            return;
        }
        let name = self.names.get(span.name);
        let period = self.window.clip(span.start)..self.window.clip(span.end);
        match name.meaning.role {
            Role::Copy => {
                self.usage.copies.push(period);
                self.is_after_copy = true;
            }
            Role::Kernel => {
                let totals = self.usage.kernels_by_name.entry(&name.text).or_default();
                totals.runs += 1;
                add(&mut totals.ns, period.end - period.start);
                self.usage.kernels.push(period);
            }
            _ => {}
        }
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        if let Detail::AttributeInt { key, value } = detail
            && self.is_after_copy
            && self.names.get(key).text == BYTES_KEY
        {
            add(&mut self.usage.copy_bytes, value.max(0) as u64);
        }
    }
}
