//! CUPTI's activity records, as work on streams.
//!
//! Their structs grow with each release of CUDA 12 and 13, and keep the offsets that are read here.
//! The tests check those against NVIDIA's headers.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};

use trace_core::{Meaning, Paradigm, Role};
use trace_writer::Region;
use trace_writer::adapter::{self, TrackKey, Work};

use super::clocks::Clocks;
use super::correlation;
use crate::symbols::demangle::demangle;

// `CUpti_ActivityKind`.
const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
/// The plain `KERNEL` kind would run the program's kernels one at a time.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;

/// The kinds of record that are asked for.
pub const ACTIVITY_KINDS: [u32; 4] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY];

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
    // In every record.
    pub const KIND: usize = 0;
    pub const START: usize = 16;
    pub const END: usize = 24;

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

/// The offsets of the ids, which every kind of record has somewhere else.
struct IdOffsets {
    device: usize,
    stream: usize,
    correlation: usize,
    graph: usize,
}

const KERNEL_IDS: IdOffsets = IdOffsets { device: 40, stream: 48, correlation: 92, graph: 156 };
const MEMCPY_IDS: IdOffsets = IdOffsets { device: 32, stream: 40, correlation: 44, graph: 72 };
const PEER_MEMCPY_IDS: IdOffsets = IdOffsets { device: 32, stream: 40, correlation: 60, graph: 80 };
const MEMSET_IDS: IdOffsets = IdOffsets { device: 32, stream: 40, correlation: 44, graph: 72 };

/// A record, and whatever follows it in its buffer. A field past the buffer's end reads as 0.
struct Record<'a>(&'a [u8]);

impl Record<'_> {
    fn bytes_at<const N: usize>(&self, offset: usize) -> [u8; N] {
        let bytes = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.copied().unwrap_or([0; N])
    }

    fn u8_at(&self, offset: usize) -> u8 {
        u8::from_ne_bytes(self.bytes_at(offset))
    }

    fn u16_at(&self, offset: usize) -> u16 {
        u16::from_ne_bytes(self.bytes_at(offset))
    }

    fn u32_at(&self, offset: usize) -> u32 {
        u32::from_ne_bytes(self.bytes_at(offset))
    }

    fn u64_at(&self, offset: usize) -> u64 {
        u64::from_ne_bytes(self.bytes_at(offset))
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
    /// By the address of the kernel's name, which the records of one kernel share.
    kernels: HashMap<u64, Region>,
    tracks: HashMap<StreamId, TrackKey>,
}

impl Decoder {
    pub fn new(clocks: Clocks) -> Self {
        Self { clocks, kernels: HashMap::new(), tracks: HashMap::new() }
    }

    /// Puts one record's work in the trace.
    ///
    /// # Safety
    /// `bytes` start with a record from CUPTI, whose pointers are still good.
    pub unsafe fn decode(&mut self, bytes: &[u8]) {
        let record = Record(bytes);
        let kind = record.u32_at(offset::KIND);
        let (region, ids) = match kind {
            CONCURRENT_KERNEL => {
                // SAFETY: the caller promises the pointer to the name.
                let region = unsafe { self.kernel_region(record.u64_at(offset::KERNEL_NAME)) };
                (region, KERNEL_IDS)
            }
            MEMCPY => (copy_region(copy_name(&record)), MEMCPY_IDS),
            PEER_MEMCPY => (copy_region(copy_name(&record)), PEER_MEMCPY_IDS),
            MEMSET => (copy_region("memset"), MEMSET_IDS),
            _ => return,
        };
        let correlation = record.u32_at(ids.correlation);
        if correlation::was_paused(correlation) {
            return;
        }
        let track =
            self.track_of(StreamId { device: record.u32_at(ids.device), stream: record.u32_at(ids.stream) });
        let Some(mut work) = self.timed_work(&record, region, correlation::link_of(correlation)) else {
            track.count_dropped(1);
            return;
        };
        if kind == CONCURRENT_KERNEL {
            attach_launch_settings(&mut work, &record);
        } else {
            work.attach_bytes(record.u64_at(offset::BYTES));
        }
        let graph = record.u32_at(ids.graph);
        if graph != 0 {
            work.attach("graph", graph.into());
        }
        track.record(&work);
    }

    fn track_of(&mut self, id: StreamId) -> TrackKey {
        let new_track = || TrackKey::device(id.device, id.stream.into(), &format!("stream {}", id.stream));
        *self.tracks.entry(id).or_insert_with(new_track)
    }

    /// The record's work on the monotonic clock, unless its times make no sense.
    fn timed_work(&self, record: &Record, region: Region, link: u64) -> Option<Work> {
        let start = record.u64_at(offset::START);
        let end = record.u64_at(offset::END);
        let duration = end.checked_sub(start)?;
        // The end only has to be possible.
        self.clocks.monotonic_from_cupti(end)?;
        let start = self.clocks.monotonic_from_cupti(start)?;
        Some(Work::new(region, start, start + duration, link))
    }

    /// # Safety
    /// `name_address` is 0, or the address of a C string.
    unsafe fn kernel_region(&mut self, name_address: u64) -> Region {
        *self.kernels.entry(name_address).or_insert_with(|| {
            let name = std::ptr::with_exposed_provenance::<c_char>(name_address as usize);
            // SAFETY: the caller promises the string.
            let symbol = if name.is_null() { c"(unnamed kernel)" } else { unsafe { CStr::from_ptr(name) } };
            adapter::region_of(&demangle(symbol.to_bytes()), Meaning::new(Paradigm::Cuda, Role::Kernel))
        })
    }
}

fn copy_name(record: &Record) -> &'static str {
    let direction = usize::from(record.u8_at(offset::COPY_DIRECTION));
    COPY_NAMES.get(direction).copied().unwrap_or("memcpy")
}

fn copy_region(name: &str) -> Region {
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
