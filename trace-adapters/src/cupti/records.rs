//! CUPTI's activity records, as work on streams.
//!
//! Their structs grow with each release of CUDA 12 and 13, and keep the offsets that are read here.
//! The tests check those against NVIDIA's headers.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};

use trace_core::Category;
use trace_writer::Region;
use trace_writer::adapter::{self, Place, Work};

use super::calls;
use crate::naming::demangle;

const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
/// The plain `KERNEL` kind would run the program's kernels one at a time.
const CONCURRENT_KERNEL: u32 = 10;
const PEER_MEMCPY: u32 = 22;

pub const KINDS: [u32; 4] = [CONCURRENT_KERNEL, MEMCPY, MEMSET, PEER_MEMCPY];

/// By `CUpti_ActivityMemcpyKind`.
const DIRECTIONS: [&str; 11] =
    ["", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"];

/// Moves CUPTI's times onto the monotonic clock.
pub struct Clocks {
    /// The stretch in which work can have happened.
    possible: std::ops::RangeInclusive<u64>,
    real_time_ahead: u64,
}

impl Clocks {
    /// For work that has happened since `started`.
    pub fn now(started: u64) -> Self {
        let now = adapter::sync_with_real_time();
        Self::new(started, now.local, now.reference)
    }

    fn new(started: u64, now: u64, real_time: u64) -> Self {
        const SLACK: u64 = 1_000_000_000;
        Self {
            possible: started.saturating_sub(SLACK)..=now + SLACK,
            real_time_ahead: real_time.wrapping_sub(now),
        }
    }

    /// The two clocks are decades apart, so a time says which it is on. One that is on neither is
    /// missing, or is from a clock that another profiler has put in.
    fn local(&self, time: u64) -> Option<u64> {
        [time, time.wrapping_sub(self.real_time_ahead)]
            .into_iter()
            .find(|local| time != 0 && self.possible.contains(local))
    }
}

/// A record, and whatever follows it in its buffer.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn at<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.0.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    fn u32(&self, offset: usize) -> u32 {
        u32::from_ne_bytes(self.at(offset))
    }

    fn u64(&self, offset: usize) -> u64 {
        u64::from_ne_bytes(self.at(offset))
    }
}

/// Decodes the records of one buffer.
pub struct Decoder {
    clocks: Clocks,
    /// By the address of the name, which the records of one kernel share.
    kernels: HashMap<u64, Region>,
    streams: HashMap<(u32, u32), Place>,
}

impl Decoder {
    pub fn new(clocks: Clocks) -> Self {
        Self { clocks, kernels: HashMap::new(), streams: HashMap::new() }
    }

    /// # Safety
    /// `bytes` start with a record from CUPTI, whose pointers are still good.
    pub unsafe fn record(&mut self, bytes: &[u8]) {
        let fields = Fields(bytes);
        let kind = fields.u32(0);
        let copy = |name: &str| adapter::region_of(name.trim_end().as_bytes(), Category::Copy);
        // The offsets of the device, the stream, the correlation id and the graph's id.
        let (region, [device, stream, correlation, graph]) = match kind {
            // SAFETY: the caller promises it.
            CONCURRENT_KERNEL => (unsafe { self.kernel(fields.u64(104)) }, [40, 48, 92, 156]),
            MEMCPY | PEER_MEMCPY => {
                let direction = DIRECTIONS.get(usize::from(fields.at::<1>(4)[0])).unwrap_or(&"");
                (
                    copy(&format!("memcpy {direction}")),
                    if kind == MEMCPY { [32, 40, 44, 72] } else { [32, 40, 60, 80] },
                )
            }
            MEMSET => (copy("memset"), [32, 40, 44, 72]),
            _ => return,
        };
        let [device, stream, correlation, graph] =
            [device, stream, correlation, graph].map(|offset| fields.u32(offset));
        if calls::was_paused(correlation) {
            return;
        }
        let name = || Place::device(device, stream.into(), &format!("stream {stream}"));
        let place = self.streams.entry((device, stream)).or_insert_with(name);
        let (start, end) = (fields.u64(16), fields.u64(24));
        let Some(local) =
            self.clocks.local(start).filter(|_| start <= end && self.clocks.local(end).is_some())
        else {
            return place.count_dropped(1);
        };
        let mut work = Work::new(region, local, local + (end - start), calls::link_of(correlation));
        if kind == CONCURRENT_KERNEL {
            for (key, offset) in ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"]
                .into_iter()
                .zip((52..).step_by(4))
            {
                work.attach(key, fields.u32(offset).into());
            }
            work.attach("registers", u16::from_ne_bytes(fields.at(6)).into());
            work.attach("shared_bytes", i64::from(fields.u32(76)) + i64::from(fields.u32(80)));
        } else {
            work.attach_bytes(fields.u64(8));
        }
        if graph != 0 {
            work.attach("graph", graph.into());
        }
        place.record(&work);
    }

    /// # Safety
    /// `name` is 0, or the address of a C string.
    unsafe fn kernel(&mut self, name: u64) -> Region {
        *self.kernels.entry(name).or_insert_with(|| {
            let name = std::ptr::with_exposed_provenance::<c_char>(name as usize);
            // SAFETY: the caller promises it.
            let name = if name.is_null() { c"(unnamed kernel)" } else { unsafe { CStr::from_ptr(name) } };
            adapter::region_of(&demangle(name.to_bytes()), Category::Kernel)
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_taken_from_whichever_clock_it_is_on() {
        const SECOND: u64 = 1_000_000_000;
        let clocks = super::Clocks::new(500 * SECOND, 600 * SECOND, 1_800_000_000 * SECOND);
        assert_eq!(clocks.local(550 * SECOND + 1), Some(550 * SECOND + 1));
        assert_eq!(clocks.local(1_799_999_950 * SECOND + 1), Some(550 * SECOND + 1));
        assert_eq!([0, 400 * SECOND, 700 * SECOND, u64::MAX].map(|time| clocks.local(time)), [None; 4]);
    }
}
