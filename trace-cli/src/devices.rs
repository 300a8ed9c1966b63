//! `rtrace profile --device`.

use std::io::{self, Write};

use serde_json::json;
use trace_analysis::DeviceSummary;
use trace_analysis::units::{count, duration};

use crate::output;

pub fn print_json(devices: &[DeviceSummary]) -> io::Result<()> {
    let devices = devices.iter().map(|device| {
        let kernels = device.kernels.iter().map(|(name, calls, ns)| json!({"name": name, "calls": calls, "total_ns": ns}));
        json!({
            "rank": device.rank,
            "pid": device.pid,
            "device": device.device,
            "busy_ns": device.busy_ns,
            "idle_ns": device.idle_ns,
            "kernel_ns": device.kernel_ns,
            "copy_ns": device.copy_ns,
            "overlap_ns": device.overlap_ns,
            "copies": device.copies,
            "copy_bytes": device.copy_bytes,
            "launch_latency": device.latency_ns.map(|[min, median, max]| json!({"min_ns": min, "median_ns": median, "max_ns": max})),
            "kernels": kernels.collect::<Vec<_>>(),
        })
    });
    output::json(&json!({"devices": devices.collect::<Vec<_>>()}))
}

/// Prints each device with its first `top` kernels, or all if that is 0.
pub fn print_text(devices: &[DeviceSummary], top: usize) -> io::Result<()> {
    let mut out = io::stdout();
    if devices.is_empty() {
        output::say("there are no kernels or copies here; `rtrace doctor` says what can be recorded");
    }
    for device in devices {
        let part =
            |ns: u64, of: u64| format!("{} ({:.1}%)", duration(ns), 100.0 * ns as f64 / of.max(1) as f64);
        let active = device.busy_ns + device.idle_ns;
        let runs = device.kernels.iter().map(|kernel| kernel.1).sum();
        writeln!(
            out,
            "Device {} of rank {} (pid {}): {} from its first work to its last",
            device.device,
            device.rank,
            device.pid,
            duration(active)
        )?;
        writeln!(out, "  Busy     {}", part(device.busy_ns, active))?;
        writeln!(out, "  Idle     {}", part(device.idle_ns, active))?;
        writeln!(out, "  Kernels  {} in {}", part(device.kernel_ns, active), count(runs))?;
        writeln!(
            out,
            "  Copies   {} in {}, of {} bytes",
            part(device.copy_ns, active),
            count(device.copies),
            count(device.copy_bytes)
        )?;
        writeln!(
            out,
            "  Overlap  {} of the copies' time had a kernel running",
            part(device.overlap_ns, device.copy_ns)
        )?;
        if let Some([min, median, max]) = device.latency_ns.map(|figures| figures.map(duration)) {
            writeln!(out, "  Latency  {median} from a launch to its kernel (median; {min} to {max})")?;
        }
        let row = |(name, calls, ns): &(String, u64, u64)| {
            [duration(*ns), count(*calls), duration(ns / calls), name.clone()]
        };
        let rows: Vec<_> =
            device.kernels.iter().take(if top == 0 { usize::MAX } else { top }).map(row).collect();
        writeln!(out)?;
        if !rows.is_empty() {
            output::table(["Total", "Calls", "Mean", "Kernel"], &rows)?;
            output::more(device.kernels.len() - rows.len(), "kernels", "--top 0")?;
            writeln!(out)?;
        }
    }
    Ok(())
}
