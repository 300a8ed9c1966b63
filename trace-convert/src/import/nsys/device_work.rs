//! The kernels, copies, fills and graphs that run on streams.

use std::borrow::Cow;

use trace_core::{Category, Detail};

use super::collector::{Collector, Site, process_of};
use super::tables::{Cells, Tables};
use crate::import::spans::RegionClass;

/// The columns that every table of device work starts with.
const COMMON_COLUMNS: &str = "start end globalPid deviceId streamId correlationId";

struct WorkTable {
    name: &'static str,
    /// The columns after the common ones.
    own_columns: &'static str,
    category: Category,
    /// Takes the own columns, adds the span's attributes, and returns its name.
    describe: for<'a> fn(&mut Cells<'a>, &mut Collector) -> Cow<'a, [u8]>,
}

const KERNELS: WorkTable = WorkTable {
    name: "CUPTI_ACTIVITY_KIND_KERNEL",
    own_columns: "*demangledName *shortName gridX gridY gridZ blockX blockY blockZ registersPerThread",
    category: Category::Kernel,
    describe: describe_kernel,
};
const COPIES: WorkTable = WorkTable {
    name: "CUPTI_ACTIVITY_KIND_MEMCPY",
    own_columns: "copyKind bytes",
    category: Category::Copy,
    describe: describe_copy,
};
const FILLS: WorkTable = WorkTable {
    name: "CUPTI_ACTIVITY_KIND_MEMSET",
    own_columns: "bytes",
    category: Category::Copy,
    describe: describe_fill,
};
const GRAPHS: WorkTable = WorkTable {
    name: "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
    own_columns: "graphId",
    category: Category::Kernel,
    describe: describe_graph,
};
pub const TABLES: [&str; 4] = [KERNELS.name, COPIES.name, FILLS.name, GRAPHS.name];

/// Reads all tables of device work, and returns how many rows were refused.
pub fn read(tables: &Tables, collector: &mut Collector) -> rusqlite::Result<u64> {
    let mut refused = 0;
    for table in [KERNELS, COPIES, FILLS, GRAPHS] {
        let columns = format!("{COMMON_COLUMNS} {}", table.own_columns);
        refused += tables.read(table.name, &columns, |cells| read_row(&table, cells, collector))?;
    }
    Ok(refused)
}

fn read_row(table: &WorkTable, cells: &mut Cells, collector: &mut Collector) -> Option<()> {
    let start = cells.number()?;
    let end = cells.number()?;
    let process = process_of(cells.number().unwrap_or(0));
    let device = cells.number().unwrap_or(0);
    let stream = cells.number().unwrap_or(0);
    let location = collector.location_of(Site::Stream { process, device, stream });
    if let Some(correlation) = cells.number() {
        collector.details.add(Detail::LinkTarget { link: correlation as u64 });
    }
    let name = (table.describe)(cells, collector);
    collector.add_span(location, start, Some(end), &name, RegionClass::of(table.category));
    Some(())
}

fn describe_kernel<'a>(cells: &mut Cells<'a>, collector: &mut Collector) -> Cow<'a, [u8]> {
    let demangled_name = cells.text();
    let short_name = cells.text();
    for key in ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "registers"] {
        collector.add_attribute(key, cells.number());
    }
    Cow::Borrowed(demangled_name.or(short_name).unwrap_or(b"kernel"))
}

fn describe_copy<'a>(cells: &mut Cells<'a>, collector: &mut Collector) -> Cow<'a, [u8]> {
    /// Indexed by `copyKind`. The last three are of unified memory.
    const DIRECTIONS: [&str; 14] = [
        "", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH",
        "DtoD",
    ];
    let direction = cells.number().and_then(|copy_kind| DIRECTIONS.get(copy_kind as usize));
    collector.add_attribute("bytes", cells.number());
    match direction {
        None | Some(&"") => Cow::Borrowed(b"memcpy"),
        Some(direction) => Cow::Owned(format!("memcpy {direction}").into_bytes()),
    }
}

fn describe_fill<'a>(cells: &mut Cells<'a>, collector: &mut Collector) -> Cow<'a, [u8]> {
    collector.add_attribute("bytes", cells.number());
    Cow::Borrowed(b"memset")
}

fn describe_graph<'a>(cells: &mut Cells<'a>, _: &mut Collector) -> Cow<'a, [u8]> {
    let graph = cells.number().unwrap_or(0);
    Cow::Owned(format!("CUDA graph {graph}").into_bytes())
}
