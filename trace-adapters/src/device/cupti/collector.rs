//! The buffers that CUPTI fills with activity records, and getting them back in good time.

use std::alloc::{self, Layout};
use std::sync::Mutex;
use std::time::Duration;

use trace_writer::adapter::{self, ProcessLocal, TrackKey, lock};

use super::api::{Cupti, Flush, Status};
use super::clocks::Clocks;
use super::records::{ACTIVITY_KINDS, Decoder};

/// A buffer is withheld while any of its work is unfinished, so a small one loses less to a kill.
const BUFFER_LAYOUT: Layout = Layout::new::<[u64; 32 << 10]>();
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

/// The process's use of CUPTI. A forked child has none.
pub struct Collector {
    pub cupti: Cupti,
    /// Whether the process is exiting. The lock is held during a periodic flush.
    has_ended: Mutex<bool>,
    started_ns: u64,
}

static COLLECTOR: ProcessLocal<Collector> = ProcessLocal::new();

impl Collector {
    /// Makes the process's collector, unless there is no memory for it.
    pub fn create(cupti: Cupti) -> Option<&'static Self> {
        COLLECTOR.get_or_init(|| Self {
            cupti,
            has_ended: Mutex::new(false),
            started_ns: adapter::monotonic_ns(),
        })
    }

    pub fn get() -> Option<&'static Self> {
        COLLECTOR.get()
    }

    /// Has CUPTI record the device's work.
    pub fn enable_activities(&self) -> Result<(), Status> {
        self.cupti.use_monotonic_clock();
        // SAFETY: the first function allocates the buffers that the second takes.
        unsafe { self.cupti.register_buffers(request_buffer, complete_buffer) }?;
        for kind in ACTIVITY_KINDS {
            self.cupti.enable_activity(kind)?;
        }
        Ok(())
    }

    /// Flushes now and then. CUPTI by itself hands over only full buffers, which a killed job would lose.
    pub fn flush_until_exit(&self) {
        loop {
            std::thread::sleep(FLUSH_INTERVAL);
            let has_ended = lock(&self.has_ended);
            if *has_ended {
                return;
            }
            self.cupti.flush(Flush::Complete);
        }
    }

    /// Ends the periodic flushes, and collects all that is left.
    pub fn finish(&self) {
        adapter::within_guest(|_| {
            *lock(&self.has_ended) = true;
            self.cupti.flush(Flush::Forced);
        });
    }
}

/// Collects the work that is complete, before a context takes its records with it.
pub fn flush_complete() {
    adapter::within_guest(|_| {
        if let Some(collector) = COLLECTOR.get() {
            collector.cupti.flush(Flush::Complete);
        }
    });
}

extern "C" fn request_buffer(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    const AS_MANY_AS_FIT: usize = 0;
    // SAFETY: the layout is not empty. Given null, CUPTI drops records, and counts them.
    *buffer = unsafe { alloc::alloc(BUFFER_LAYOUT) };
    *size = if buffer.is_null() { 0 } else { BUFFER_LAYOUT.size() };
    *most_records = AS_MANY_AS_FIT;
}

/// Records the work in a buffer, and frees the buffer.
///
/// # Safety
/// The caller is CUPTI, and the buffer is from [`request_buffer`].
unsafe extern "C" fn complete_buffer(
    context: usize,
    stream: u32,
    buffer: *mut u8,
    _size: usize,
    valid_bytes: usize,
) {
    let Some(collector) = COLLECTOR.get() else { return };
    if buffer.is_null() {
        return;
    }
    adapter::within_guest(|_| {
        let cupti = &collector.cupti;
        let mut decoder = Decoder::new(Clocks::since(collector.started_ns));
        // SAFETY: CUPTI has just handed the buffer over, and the pointers in its records are still good.
        let is_whole = unsafe { cupti.for_each_record(buffer, valid_bytes, |record| decoder.decode(record)) };
        // SAFETY: the context is the one that came with the buffer.
        let mut dropped = unsafe { cupti.take_dropped_count(context, stream) };
        if !is_whole {
            // Nothing can step past an incomplete record, so that one at least is lost.
            dropped += 1;
        }
        // SAFETY: `request_buffer` allocated the buffer with this layout, and CUPTI has done with it.
        unsafe { alloc::dealloc(buffer, BUFFER_LAYOUT) };
        if dropped > 0 {
            TrackKey::device(0, u64::MAX, "records that CUPTI dropped").count_dropped(dropped as u64);
        }
    });
}
