//! CUPTI's activity records, as work on streams.
//!
//! Their structs grow with each release of CUDA 12 and 13, and keep the offsets that are read here.
//! The tests check those against NVIDIA's headers.

use std::collections::HashMap;

use trace_core::{Meaning, Paradigm, Role};
use trace_writer::Region;
use trace_writer::adapter::{self, TrackKey, Work};

use super::clocks::Clocks;
use super::kernel_names::Kernel;
use super::record::Record;
use super::{correlation, devices};
use crate::device::nccl;

// `CUpti_ActivityKind`.
const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const DEVICE: u32 = 8;
/// The plain `KERNEL` kind would run the program's kernels one at a time.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;
/// While this kind is on, CUPTI times each launch of a graph as a whole, and leaves its nodes alone.
pub const WHOLE_GRAPH: u32 = 51;

/// The kinds of record that are always asked for.
pub const ACTIVITY_KINDS: [u32; 5] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY, DEVICE];

/// The names of copies, by `CUpti_ActivityMemcpyKind`.
const COPY_NAMES: [&str; 11] = [
    "memcpy",
    "memcpy HtoD",
    "memcpy DtoH",
    "memcpy HtoA",
    "memcpy AtoH",
    "memcpy AtoA",
    "memcpy AtoD",
    "memcpy DtoA",
    "memcpy DtoD",
    "memcpy HtoH",
    "memcpy PtoP",
];

/// Where fields are in a record, in bytes from its start.
mod offset {
    // In a copy's record, and the size in a memset's too.
    pub const COPY_DIRECTION: usize = 4;
    pub const BYTES: usize = 8;

    // In a kernel's record.
    pub const REGISTERS: usize = 6;
    pub const DIMENSIONS: [(&str, usize); 6] =
        [("grid_x", 52), ("grid_y", 56), ("grid_z", 60), ("block_x", 64), ("block_y", 68), ("block_z", 72)];
    pub const STATIC_SHARED_BYTES: usize = 76;
    pub const DYNAMIC_SHARED_BYTES: usize = 80;
    pub const KERNEL_NAME: usize = 104;
}

/// The offsets of the fields that every record of work has, each kind somewhere else. The end follows the start.
struct Layout {
    start: usize,
    device: usize,
    stream: usize,
    correlation: usize,
    graph: usize,
}

impl Layout {
    /// The layout of a kind of record, if that kind is about work.
    fn of(kind: u32) -> Option<Self> {
        Some(match kind {
            CONCURRENT_KERNEL => Self { start: 16, device: 40, stream: 48, correlation: 92, graph: 156 },
            MEMCPY | MEMSET => Self { start: 16, device: 32, stream: 40, correlation: 44, graph: 72 },
            PEER_MEMCPY => Self { start: 16, device: 32, stream: 40, correlation: 60, graph: 80 },
            WHOLE_GRAPH => Self { start: 8, device: 24, stream: 36, correlation: 4, graph: 28 },
            _ => return None,
        })
    }

    fn start_and_end(&self, record: &Record) -> (u64, u64) {
        (record.u64_at(self.start), record.u64_at(self.start + size_of::<u64>()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StreamId {
    device: u32,
    stream: u32,
}

/// Decodes the records of one buffer.
pub struct Decoder {
    clocks: Clocks,
    tracks: HashMap<StreamId, TrackKey>,
}

impl Decoder {
    pub fn new(clocks: Clocks) -> Self {
        Self { clocks, tracks: HashMap::new() }
    }

    /// Whether `bytes` start with a record that will not change: of a device, or of work that has its times.
    pub fn is_final(&self, bytes: &[u8]) -> bool {
        let record = Record(bytes);
        if record.kind() == DEVICE {
            return devices::is_visible(&record);
        }
        let Some(layout) = Layout::of(record.kind()) else { return false };
        let (start, end) = layout.start_and_end(&record);
        start <= end && self.clocks.is_monotonic(start) && self.clocks.is_monotonic(end)
    }

    /// Puts what one record says in the trace.
    ///
    /// # Safety
    /// `bytes` start with a record from CUPTI, whose pointers are still good.
    pub unsafe fn decode(&mut self, bytes: &[u8]) {
        let record = Record(bytes);
        let kind = record.kind();
        if kind == DEVICE {
            // SAFETY: the caller promises the record.
            unsafe { devices::define(&record) };
        }
        let Some(layout) = Layout::of(kind) else { return };
        let correlation = record.u32_at(layout.correlation);
        if correlation::was_paused(correlation) {
            return;
        }
        let kernel = match kind {
            // SAFETY: the caller promises the pointer to the name.
            CONCURRENT_KERNEL => Some(Kernel::of(unsafe { record.text_at(offset::KERNEL_NAME) })),
            WHOLE_GRAPH => Some(Kernel::whole_graph()),
            _ => None,
        };
        let region = kernel.map_or_else(|| copy_region(&record), Kernel::region);
        let track = self.track_of(StreamId {
            device: record.u32_at(layout.device),
            stream: record.u32_at(layout.stream),
        });
        let link = correlation::link_of(correlation);
        let Some(mut work) = self.timed_work(layout.start_and_end(&record), region, link) else {
            track.count_dropped_runs(region, 1);
            return;
        };
        if kernel.is_some_and(Kernel::is_nccl) {
            for collective in nccl::take_collectives(link) {
                work.attach_detail(collective);
            }
        }
        match kind {
            CONCURRENT_KERNEL => attach_launch_settings(&mut work, &record),
            WHOLE_GRAPH => {}
            _ => work.attach_bytes(record.u64_at(offset::BYTES)),
        }
        let graph = record.u32_at(layout.graph);
        if graph != 0 {
            work.attach("graph", graph.into());
        }
        track.record(&work);
    }

    fn track_of(&mut self, id: StreamId) -> TrackKey {
        let new_track = || TrackKey::device(id.device, id.stream.into(), &format!("stream {}", id.stream));
        *self.tracks.entry(id).or_insert_with(new_track)
    }

    /// Work on the monotonic clock, unless CUPTI's times make no sense.
    fn timed_work(&self, (start, end): (u64, u64), region: Region, link: u64) -> Option<Work> {
        let duration = end.checked_sub(start)?;
        // The end only has to be possible.
        self.clocks.monotonic_from_cupti(end)?;
        let start = self.clocks.monotonic_from_cupti(start)?;
        Some(Work::new(region, start, start + duration, link))
    }
}

fn copy_region(record: &Record) -> Region {
    let name = if record.kind() == MEMSET {
        "memset"
    } else {
        let direction = usize::from(record.u8_at(offset::COPY_DIRECTION));
        COPY_NAMES.get(direction).copied().unwrap_or("memcpy")
    };
    adapter::region_of(name.as_bytes(), Meaning::new(Paradigm::Cuda, Role::Copy))
}

fn attach_launch_settings(work: &mut Work, kernel: &Record) {
    for (key, offset) in offset::DIMENSIONS {
        work.attach(key, kernel.u32_at(offset).into());
    }
    work.attach("registers", kernel.u16_at(offset::REGISTERS).into());
    let static_bytes = i64::from(kernel.u32_at(offset::STATIC_SHARED_BYTES));
    let dynamic_bytes = i64::from(kernel.u32_at(offset::DYNAMIC_SHARED_BYTES));
    work.attach("shared_bytes", static_bytes + dynamic_bytes);
}
