//! The sections of a run's report that come from its profiles. A section with nothing to show is `None`.

use trace_analysis::{
    Caller, DeviceSummary, FileUse, FlatProfile, FunctionProfile, LockProfile, RegionProfile, Summary,
};
use trace_core::Category;

use crate::document::{Part, Section};
use crate::page::{Page, RowLimit};
use crate::table::Direction;
use crate::units::size;
use crate::{pages, tables, wording};

/// How many rows a table shows.
pub const TOP_ROWS: RowLimit = RowLimit::Top(10);
/// How many devices are shown with their kernels.
const DEVICES_IN_DETAIL: usize = 2;
/// How many devices the table of all devices shows.
const DEVICE_ROWS: RowLimit = RowLimit::Top(16);

/// The hottest sampled functions, and the program's own regions. `typed_run` names the run as it is typed in a shell.
pub fn code<'a>(flat: &'a FlatProfile, sampled: &'a FunctionProfile, typed_run: &str) -> Section<'a> {
    let scope = Part::Text("These figures are of the whole run, with any start-up.".into());
    let mut parts = vec![scope, Part::Page(pages::functions(sampled, &flat.time, TOP_ROWS))];
    if sampled.is_sampled() {
        parts.push(Part::Command(format!("rtrace profile {typed_run} --functions")));
    }
    let is_listed = |region: &RegionProfile| {
        !matches!(region.category, Category::Mpi | Category::Kernel | Category::Io | Category::Tracer)
    };
    if let Some(page) = regions(flat, is_listed) {
        parts.push(Part::Heading("Recorded regions, without those of MPI, files, kernels and rtrace"));
        parts.push(Part::Page(page));
        parts.push(Part::Command(format!("rtrace profile {typed_run}")));
    }
    Section { id: "functions", title: "Hot functions", parts }
}

/// MPI's calls, and the places that make them.
pub fn mpi<'a>(
    flat: &'a FlatProfile,
    callers: &'a [Caller],
    summary: &Summary,
    typed_run: &str,
) -> Option<Section<'a>> {
    let calls = regions(flat, |region| region.category == Category::Mpi)?;
    let messages = wording::counted(summary.messages, "message");
    let text = format!(
        "The ranks sent {} in {messages}, and gave {} to collectives. \
         The times are sums over all ranks, and include start-up.",
        size(summary.message_bytes),
        size(summary.collective_bytes),
    );
    let mut parts = vec![Part::Text(text), Part::Page(calls)];
    parts.push(Part::Command(format!("rtrace profile {typed_run}")));
    if !callers.is_empty() {
        let mut page = Page::default();
        let shown = ["name", "call_site", "total_ns", "calls"];
        page.top_rows(tables::callers(callers).showing(&shown), TOP_ROWS, "places");
        parts.push(Part::Heading("Where MPI is called"));
        parts.push(Part::Page(page));
        parts.push(Part::Command(format!("rtrace profile {typed_run} --callers")));
    }
    Some(Section { id: "mpi", title: "MPI", parts })
}

/// The files, or the calls on files if the trace names none.
pub fn io<'a>(flat: &'a FlatProfile, files: &'a [FileUse], typed_run: &str) -> Option<Section<'a>> {
    let (page, flag) = if files.is_empty() {
        (regions(flat, |region| region.category == Category::Io)?, "")
    } else {
        let shown = [
            "time_ns",
            "reads",
            "read_bytes",
            "writes",
            "written_bytes",
            "bytes_per_second",
            "ranks",
            "path",
        ];
        let mut page = Page::default();
        page.line(wording::file_totals(files));
        page.top_rows(tables::files(files).showing(&shown), TOP_ROWS, "files");
        (page, " --io")
    };
    let parts = vec![Part::Page(page), Part::Command(format!("rtrace profile {typed_run}{flag}"))];
    Some(Section { id: "io", title: "I/O", parts })
}

/// The locks for which threads waited.
pub fn locks<'a>(locks: &'a LockProfile, typed_run: &str) -> Option<Section<'a>> {
    if locks.contended.is_empty() {
        return None;
    }
    let mut page = Page::default();
    page.top_rows(tables::locks(&locks.contended), TOP_ROWS, "locks");
    let parts = vec![Part::Page(page), Part::Command(format!("rtrace profile {typed_run} --locks"))];
    Some(Section { id: "locks", title: "Locks", parts })
}

/// A row for each device, and the first few in detail.
pub fn devices<'a>(devices: &'a [DeviceSummary], typed_run: &str) -> Option<Section<'a>> {
    if devices.is_empty() {
        return None;
    }
    let mut parts = Vec::new();
    if devices.len() > 1 {
        let shown =
            ["rank", "device", "busy_ns", "idle_ns", "kernel_ns", "copy_ns", "overlap_ns", "copy_bytes"];
        let mut page = Page::default();
        page.top_rows(tables::devices(devices).showing(&shown), DEVICE_ROWS, "devices");
        parts.push(Part::Page(page));
    }
    let in_detail = if devices.len() > DEVICES_IN_DETAIL { &devices[..1] } else { devices };
    if in_detail.len() < devices.len() {
        parts.push(Part::Heading("The first device"));
    }
    parts.push(Part::Page(pages::devices(in_detail, TOP_ROWS)));
    parts.push(Part::Command(format!("rtrace profile {typed_run} --device")));
    Some(Section { id: "devices", title: "Devices", parts })
}

/// The top of the wanted regions by exclusive time, if there are any.
fn regions(flat: &FlatProfile, is_wanted: impl Fn(&RegionProfile) -> bool) -> Option<Page<'_>> {
    let rows = (0..flat.regions.len()).filter(|&row| is_wanted(&flat.regions[row]));
    let table = tables::regions_with_shares(&flat.regions, &flat.time).with_rows(rows);
    if table.is_empty() {
        return None;
    }
    let mut shown = vec!["exclusive_ns", "share", "inclusive_ns", "calls", "mean_ns", "max_ns"];
    if flat.regions.iter().any(|region| is_wanted(region) && region.bytes > 0) {
        shown.push("moved_bytes");
    }
    shown.push("label");
    let mut page = Page::default();
    page.top_rows(
        table.sorted_by("exclusive_ns", Direction::Descending).showing(&shown),
        TOP_ROWS,
        "regions",
    );
    Some(page)
}
