//! The buffers that CUPTI fills with activity records.
//!
//! CUPTI withholds a buffer while any work in it is unfinished, so one hung kernel would hide all the finished ones
//! beside it. Forcing the buffer out would lose the times of a kernel that is merely long. So the finished records are
//! read from a withheld buffer where it lies, and skipped when the buffer comes back.

use std::alloc::{self, Layout};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, ProcessLocal, TrackKey, lock};

use super::api::{Cupti, Status};
use super::clocks::Clocks;
use super::records::Decoder;

/// A buffer holds some 300 kernels.
const BUFFER_WORDS: usize = 8 << 10;
const BUFFER_LAYOUT: Layout = Layout::new::<[u64; BUFFER_WORDS]>();
/// A buffer that is still out after so many flushes is being withheld.
const FLUSHES_OF_WITHHELD: u32 = 2;

/// A buffer that CUPTI has.
struct LentBuffer {
    /// Tells the buffer from a later one at the same address.
    serial: u64,
    flushes: u32,
    /// The offsets of the records that are in the trace already.
    recorded: BTreeSet<usize>,
}

/// The process's buffers. A forked child has none.
pub struct Buffers {
    cupti: &'static Cupti,
    started_ns: u64,
    /// By address. CUPTI calls in with its own locks held, so nothing calls CUPTI under this one.
    lent: Mutex<BTreeMap<usize, LentBuffer>>,
    lent_count: AtomicU64,
    returned_count: AtomicU64,
}

static BUFFERS: ProcessLocal<Buffers> = ProcessLocal::new();

impl Buffers {
    /// Makes the process's buffers, unless there is no memory.
    pub fn create(cupti: &'static Cupti) -> Option<&'static Self> {
        BUFFERS.get_or_init(|| Self {
            cupti,
            started_ns: adapter::monotonic_ns(),
            lent: Mutex::default(),
            lent_count: AtomicU64::new(0),
            returned_count: AtomicU64::new(0),
        })
    }

    /// Has CUPTI get its buffers from here.
    pub fn register(&self) -> Result<(), Status> {
        // SAFETY: the first function allocates the buffers that the second takes.
        unsafe { self.cupti.register_buffers(request_buffer, complete_buffer) }
    }

    /// How many buffers CUPTI has handed back.
    pub fn returned_count(&self) -> u64 {
        self.returned_count.load(Relaxed)
    }

    /// Records the finished work in the buffers that CUPTI withholds. A flush has just ended.
    pub fn read_withheld(&self) {
        let mut withheld = Vec::new();
        for (&address, buffer) in lock(&self.lent).iter_mut() {
            buffer.flushes = buffer.flushes.saturating_add(1);
            if buffer.flushes >= FLUSHES_OF_WITHHELD {
                withheld.push((address, buffer.serial));
            }
        }
        for (address, serial) in withheld {
            if let Some(copy) = self.steady_copy(address, serial) {
                self.record_finished(copy, address, serial);
            }
        }
    }

    /// A copy of a lent buffer, unless that has come back or CUPTI is writing to it just now.
    fn steady_copy(&self, address: usize, serial: u64) -> Option<Vec<u64>> {
        let lent = lock(&self.lent);
        if lent.get(&address)?.serial != serial {
            return None;
        }
        let words = std::ptr::with_exposed_provenance::<u64>(address);
        // SAFETY: a buffer in the list is allocated, and starts as zeros. A word that changes is found by the second reading.
        let read = || (0..BUFFER_WORDS).map(|index| unsafe { words.add(index).read_volatile() });
        let copy: Vec<u64> = read().collect();
        read().eq(copy.iter().copied()).then_some(copy)
    }

    fn record_finished(&self, mut copy: Vec<u64>, address: usize, serial: u64) {
        let mut decoder = Decoder::new(Clocks::since(self.started_ns));
        let start = copy.as_mut_ptr().cast::<u8>();
        let mut finished = Vec::new();
        let note_if_finished = |offset, record: &[u8]| {
            if decoder.is_final(record) {
                finished.push(offset);
            }
        };
        // SAFETY: the copy has CUPTI's records, and then zeros.
        unsafe { self.cupti.for_each_record(start, BUFFER_LAYOUT.size(), note_if_finished) };
        // SAFETY: the copy has so many bytes, and outlives the slice.
        let bytes = unsafe { std::slice::from_raw_parts(start, BUFFER_LAYOUT.size()) };

        let mut lent = lock(&self.lent);
        let Some(buffer) = lent.get_mut(&address).filter(|buffer| buffer.serial == serial) else { return };
        for offset in finished {
            if buffer.recorded.insert(offset) {
                // SAFETY: the record is complete, and its pointers are good while its buffer is lent.
                unsafe { decoder.decode(&bytes[offset..]) };
            }
        }
    }

    /// A new buffer for CUPTI, or null.
    fn lend(&self) -> *mut u8 {
        // SAFETY: the layout is not empty.
        let buffer = unsafe { alloc::alloc_zeroed(BUFFER_LAYOUT) };
        if !buffer.is_null() {
            let serial = self.lent_count.fetch_add(1, Relaxed);
            let lent = LentBuffer { serial, flushes: 0, recorded: BTreeSet::new() };
            lock(&self.lent).insert(buffer.expose_provenance(), lent);
        }
        buffer
    }

    /// Records the work in a buffer, frees the buffer, and says whether its last record was whole.
    ///
    /// # Safety
    /// CUPTI has just handed the buffer over, with so many valid bytes.
    unsafe fn take_back(&self, buffer: *mut u8, valid_bytes: usize) -> bool {
        // A buffer that is not in the list is one that another client of CUPTI has left out.
        let Some(lent) = lock(&self.lent).remove(&buffer.addr()) else { return true };
        let mut decoder = Decoder::new(Clocks::since(self.started_ns));
        let decode_if_new = |offset, record: &[u8]| {
            if !lent.recorded.contains(&offset) {
                // SAFETY: the pointers in the records are good until CUPTI's callback returns.
                unsafe { decoder.decode(record) };
            }
        };
        // SAFETY: the caller promises the buffer.
        let is_whole = unsafe { self.cupti.for_each_record(buffer, valid_bytes, decode_if_new) };
        // SAFETY: `lend` allocated the buffer with this layout, and CUPTI has done with it.
        unsafe { alloc::dealloc(buffer, BUFFER_LAYOUT) };
        self.returned_count.fetch_add(1, Relaxed);
        is_whole
    }
}

/// Gives CUPTI a buffer. Given null, CUPTI drops records, and counts them.
extern "C" fn request_buffer(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    const AS_MANY_AS_FIT: usize = 0;
    let lent = BUFFERS.get().and_then(|buffers| adapter::within_guest(|_| buffers.lend()));
    *buffer = lent.unwrap_or(std::ptr::null_mut());
    *size = if buffer.is_null() { 0 } else { BUFFER_LAYOUT.size() };
    *most_records = AS_MANY_AS_FIT;
}

/// Takes a buffer back, and counts the records that were lost.
///
/// # Safety
/// The caller is CUPTI.
unsafe extern "C" fn complete_buffer(
    context: usize,
    stream: u32,
    buffer: *mut u8,
    _size: usize,
    valid_bytes: usize,
) {
    let Some(buffers) = BUFFERS.get() else { return };
    if buffer.is_null() {
        return;
    }
    adapter::within_guest(|_| {
        // SAFETY: CUPTI has just handed the buffer over.
        let is_whole = unsafe { buffers.take_back(buffer, valid_bytes) };
        // SAFETY: the context is the one that came with the buffer.
        let mut dropped = unsafe { buffers.cupti.take_dropped_count(context, stream) };
        if !is_whole {
            // Nothing can step past an incomplete record, so that one at least is lost.
            dropped += 1;
        }
        if dropped > 0 {
            TrackKey::device(0, u64::MAX, "records that CUPTI dropped").count_dropped(dropped as u64);
        }
    });
}
