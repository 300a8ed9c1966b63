//! What each device did.

use trace_analysis::DeviceSummary;

use crate::page::{Page, RowLimit};
use crate::tables;
use crate::units::{count, duration};

/// Each device's times, and the top of its kernels.
pub fn devices(devices: &[DeviceSummary], limit: RowLimit) -> Page<'_> {
    let mut page = Page::default();
    for device in devices {
        add_times(&mut page, device);
        page.end_paragraph();
        if !device.kernels.is_empty() {
            page.top_rows(tables::kernels(device), limit, "kernels");
            page.end_paragraph();
        }
    }
    page
}

/// Why the page of `devices` is empty, if it is.
pub fn devices_notes(devices: &[DeviceSummary]) -> Vec<String> {
    if !devices.is_empty() {
        return Vec::new();
    }
    vec!["there are no kernels or copies here; `rtrace doctor` says what can be recorded".into()]
}

fn add_times(page: &mut Page, device: &DeviceSummary) {
    let active_ns = device.busy_ns + device.idle_ns;
    page.line(format!(
        "Device {} of rank {} (pid {}): {} from its first work to its last",
        device.device,
        device.rank,
        device.pid,
        duration(active_ns)
    ));
    for (label, text) in [("Model", &device.model), ("UUID", &device.uuid)] {
        if let Some(text) = text {
            page.detail(label, text.clone());
        }
    }
    page.detail("Busy", time_and_share(device.busy_ns, active_ns));
    page.detail("Idle", time_and_share(device.idle_ns, active_ns));

    let kernel_time = time_and_share(device.kernel_ns, active_ns);
    let kernel_runs = device.kernels.iter().map(|(_, calls, _)| calls).sum();
    page.detail("Kernels", format!("{kernel_time} in {}", count(kernel_runs)));

    let copy_time = time_and_share(device.copy_ns, active_ns);
    let copies = count(device.copies);
    page.detail("Copies", format!("{copy_time} in {copies}, of {} bytes", count(device.copy_bytes)));

    let overlap = time_and_share(device.overlap_ns, device.copy_ns);
    page.detail("Overlap", format!("{overlap} of the copies' time had a kernel running"));

    if let Some([min, median, max]) = device.latency_ns {
        let range = format!("{} to {}", duration(min), duration(max));
        page.detail("Latency", format!("{} from a launch to its kernel (median; {range})", duration(median)));
    }
}

/// A time, with its part of a whole: `3.00 ms (75.0%)`.
fn time_and_share(ns: u64, whole_ns: u64) -> String {
    format!("{} ({:.1}%)", duration(ns), 100.0 * ns as f64 / whole_ns.max(1) as f64)
}
