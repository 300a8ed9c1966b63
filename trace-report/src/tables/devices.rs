//! What each device did.

use trace_analysis::DeviceSummary;

use crate::table::{Table, TableBuilder, Unit};

/// The runs of one kernel on one device.
#[derive(Clone, Copy)]
struct KernelRuns<'a> {
    name: &'a str,
    calls: u64,
    total_ns: u64,
}

/// A row for each device of each process.
pub fn devices(devices: &[DeviceSummary]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(devices);
    table.column("rank", "Rank", Unit::Rank, |device| device.rank);
    table.column("pid", "Pid", Unit::Number, |device| device.pid);
    table.column("device", "Device", Unit::Number, |device| device.device);
    table.column("busy_ns", "Busy", Unit::Nanoseconds, |device| device.busy_ns);
    table.column("idle_ns", "Idle", Unit::Nanoseconds, |device| device.idle_ns);
    table.column("kernel_ns", "In kernels", Unit::Nanoseconds, |device| device.kernel_ns);
    table.column("copy_ns", "In copies", Unit::Nanoseconds, |device| device.copy_ns);
    table.column("overlap_ns", "Overlap", Unit::Nanoseconds, |device| device.overlap_ns);
    table.column("copies", "Copies", Unit::Count, |device| device.copies);
    table.column("copy_bytes", "Bytes copied", Unit::Bytes, |device| device.copy_bytes);
    table.column("launch_latency", "Latency", Unit::Table, launch_latency);
    table.column("kernels", "Kernels", Unit::Table, kernels);
    table.column("model", "Model", Unit::Text, |device| device.model.as_ref());
    table.column("uuid", "UUID", Unit::Text, |device| device.uuid.as_ref());
    table.build()
}

/// The time from a launching call to its kernel, as a record that is empty if no launch is known.
fn launch_latency(device: &DeviceSummary) -> Table<'_> {
    let mut record = TableBuilder::optional_record(device.latency_ns);
    record.column("min_ns", "Min", Unit::Nanoseconds, |[min, _, _]| min);
    record.column("median_ns", "Median", Unit::Nanoseconds, |[_, median, _]| median);
    record.column("max_ns", "Max", Unit::Nanoseconds, |[_, _, max]| max);
    record.build()
}

/// A row for each kernel that ran on a device.
pub fn kernels(device: &DeviceSummary) -> Table<'_> {
    let mut table = TableBuilder::of_fn(device.kernels.len(), |index| {
        let (name, calls, total_ns) = &device.kernels[index];
        KernelRuns { name, calls: *calls, total_ns: *total_ns }
    });
    table.column("name", "Kernel", Unit::Text, |kernel| kernel.name);
    table.column("calls", "Calls", Unit::Count, |kernel| kernel.calls);
    table.column("total_ns", "Total", Unit::Nanoseconds, |kernel| kernel.total_ns);
    table.derived("mean_ns", "Mean", Unit::Nanoseconds, |kernel| kernel.total_ns.checked_div(kernel.calls));
    table.build().showing(&["total_ns", "calls", "mean_ns", "name"])
}
