//! Rings in mapped memory, and the file that holds them. [`trace_core::ring`] has the layout.
//!
//! Rings are never unmapped: a thread may still be recording while the process exits.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use memmap2::{Advice, MmapOptions, MmapRaw};
use trace_core::TrackId;
use trace_core::ring::{self, BLOCK, RingFileHeader, RingHeader, Slot, Slots};
use trace_core::ticks::ClockPair;

use crate::handover::Ends;
use crate::sys::files::{self, Identity};

/// Every thread starts with this many slots, or fewer if the largest ring is smaller.
const FIRST_CAPACITY: u64 = 4096;
pub const GROWTH: u64 = 8;
/// Past this many bytes of rings, none grows any more.
const GROWTH_BUDGET: u64 = 1 << 30;

/// One ring: a single producer moves `head`, and a single consumer moves `tail`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ring {
    /// The header, with the slots one block after it.
    base: *mut u8,
    mask: u64,
}

// SAFETY: the memory is never unmapped, and all that threads share in it is atomic or handed over
// through `head` and `tail`.
unsafe impl Send for Ring {}

macro_rules! field {
    ($ring:expr, $name:ident) => {
        $ring.field(offset_of!(RingHeader, $name))
    };
}

impl Ring {
    /// What a thread has before its first event. Only [`Ring::count_dropped`] may be called on it.
    pub const NONE: Self = Self { base: ptr::null_mut(), mask: 0 };

    #[inline(always)]
    fn field(self, offset: usize) -> &'static AtomicU64 {
        // SAFETY: every field of the header is an aligned `u64` in memory that is never unmapped.
        unsafe { AtomicU64::from_ptr(self.base.add(offset).cast()) }
    }

    #[inline(always)]
    fn ends(self) -> Ends<'static, AtomicU64> {
        Ends { head: field!(self, head), tail: field!(self, tail) }
    }

    #[inline(always)]
    fn slot(self, position: u64) -> *mut Slot {
        self.base.wrapping_add(BLOCK).cast::<Slot>().wrapping_add((position & self.mask) as usize)
    }

    pub fn capacity(self) -> u64 {
        self.mask + 1
    }

    /// # Safety
    /// The caller is the producer, and `position` is from `head` on and before `tail + capacity`.
    #[inline(always)]
    pub unsafe fn write(self, position: u64, slot: Slot) {
        // SAFETY: the mask keeps it in the ring, and the consumer is not reading this slot.
        unsafe { self.slot(position).write(slot) };
    }

    /// # Safety
    /// The caller is the producer, and has written every slot before `head`.
    #[inline(always)]
    pub unsafe fn publish(self, head: u64) {
        self.ends().publish(head);
    }

    /// Says where the slots end that are written and not published. For the producer.
    #[inline(always)]
    pub fn hold(self, end: u64) {
        field!(self, held).store(end, Release);
    }

    /// Adds `slots` if they fit, with any `ticks` as the time of each event. It is for rings that are kept behind a lock.
    pub fn append(&mut self, slots: &[Slot], ticks: Option<u64>) {
        let (head, end) = (self.head(), self.head() + slots.len() as u64);
        if end > self.tail() + self.capacity() {
            return self.count_dropped();
        }
        // SAFETY: the lock makes the caller the producer, and the slots are free.
        unsafe {
            let mut next_event = 0;
            for (index, &slot) in (0..).zip(slots) {
                let is_event = index == next_event;
                if is_event {
                    ring::take_event(Slots::new(0, slots, &[]), &mut next_event);
                }
                self.write(
                    head + index,
                    Slot { ticks: ticks.filter(|_| is_event).unwrap_or(slot.ticks), ..slot },
                );
            }
            self.publish(end);
        }
    }

    pub fn head(self) -> u64 {
        self.ends().head()
    }

    pub fn tail(self) -> u64 {
        self.ends().tail()
    }

    /// The slots that are recorded and not yet consumed. The consumer borrows the ring for as long as it reads them,
    /// and so cannot free them meanwhile.
    pub fn waiting(&self) -> Slots<'_> {
        let (tail, head) = (self.tail(), self.head());
        let len = head.wrapping_sub(tail).min(self.capacity());
        let before_end = len.min(self.capacity() - (tail & self.mask));
        // SAFETY: both parts are in the ring. The producer published them, and leaves them alone until the tail moves.
        unsafe {
            let part = |from: u64, len: u64| std::slice::from_raw_parts(self.slot(from), len as usize);
            Slots::new(tail, part(tail, before_end), part(0, len - before_end))
        }
    }

    /// Frees the slots before `tail`, and forgets drops that the trace now counts. For the consumer.
    pub fn consume(&mut self, tail: u64, dropped: u64) {
        field!(self, dropped).fetch_sub(dropped, Relaxed);
        self.ends().free(tail);
    }

    pub fn dropped(self) -> u64 {
        field!(self, dropped).load(Relaxed)
    }

    pub fn count_dropped(self) {
        if !self.base.is_null() {
            field!(self, dropped).fetch_add(1, Relaxed);
        }
    }

    /// Gives a free ring to a track, empty at `position`.
    pub fn assign(self, track: TrackId, position: u64) {
        self.hold(0);
        field!(self, head).store(position, Relaxed);
        field!(self, tail).store(position, Relaxed);
        // Last, for the sake of a reader that recovers the file after a death right here.
        field!(self, track).store(track.0.into(), Release);
    }
}

struct Backing {
    path: PathBuf,
    identity: Identity,
    /// Holding this mapping holds the file's lock, which tells readers that the process is alive.
    header: MmapRaw,
    len: u64,
}

/// All of a process's rings.
pub struct RingFile {
    backing: Option<Backing>,
    free: Vec<Ring>,
    largest: u64,
    bytes: u64,
}

impl RingFile {
    /// Rings of up to `largest` slots in the first of `paths` that works, or else in plain memory.
    pub fn create(
        paths: impl Iterator<Item = PathBuf>,
        file_id: u64,
        first: ClockPair,
        largest: u64,
    ) -> Self {
        let header =
            RingFileHeader { magic: ring::MAGIC, file_id, failure: 0, current: 0, first, latest: [first; 2] };
        let backing = paths.filter_map(|path| Backing::create(path, header).ok()).next();
        Self { backing, free: Vec::new(), largest, bytes: 0 }
    }

    /// A thread's first ring. The error, if any, says why it will not outlive the process.
    pub fn take_first(&mut self) -> io::Result<(Ring, Option<io::Error>)> {
        let capacity = FIRST_CAPACITY.min(self.largest);
        match self.take(capacity) {
            Ok(ring) => Ok((
                ring,
                self.backing.is_none().then(|| io::Error::other("no file for the buffers could be made")),
            )),
            Err(cause) => Ok((ring_in_memory(capacity)?, Some(cause))),
        }
    }

    pub fn take_larger(&mut self, than: u64) -> Option<Ring> {
        let capacity = (than * GROWTH).min(self.largest);
        let affordable =
            self.bytes < GROWTH_BUDGET || self.free.iter().any(|ring| ring.capacity() == capacity);
        if capacity > than && affordable { self.take(capacity).ok() } else { None }
    }

    fn take(&mut self, capacity: u64) -> io::Result<Ring> {
        if let Some(index) = self.free.iter().position(|ring| ring.capacity() == capacity) {
            return Ok(self.free.swap_remove(index));
        }
        let Some(backing) = &mut self.backing else {
            return ring_in_memory(capacity).inspect(|_| self.bytes += ring_bytes(capacity) as u64);
        };
        let (file, len) = (files::reopen(&backing.path, backing.identity)?, ring_bytes(capacity));
        files::reserve(&file, backing.len, len as u64)?;
        let map = MmapOptions::new().offset(backing.len).len(len).map_raw(&file)?;
        backing.len += len as u64;
        self.bytes += len as u64;
        Ok(new_ring(map, capacity))
    }

    /// Takes back a ring that is empty, and that its thread no longer uses.
    pub fn give_back(&mut self, ring: Ring) {
        field!(ring, track).store(0, Release);
        self.free.push(ring);
    }

    fn header(&self) -> Option<*mut RingFileHeader> {
        self.backing.as_ref().map(|backing| backing.header.as_mut_ptr().cast())
    }

    /// Leaves the latest clock readings for a reader that recovers the rings.
    pub fn note_clock(&mut self, pair: ClockPair) {
        let Some(header) = self.header() else { return };
        // SAFETY: the header is mapped, and `&mut self` is the only way to it. Volatile writes keep
        // their order, so `current` never names a pair that is half written.
        unsafe {
            let next = ((*header).current & 1) ^ 1;
            (&raw mut (*header).latest[next as usize]).write_volatile(pair);
            (&raw mut (*header).current).write_volatile(next);
        }
    }

    /// Leaves word of why recording stopped. It needs no space, which may be what ran out.
    pub fn note_failure(&mut self, cause: &io::Error) {
        let Some(header) = self.header() else { return };
        // SAFETY: as in `note_clock`.
        unsafe {
            (&raw mut (*header).failure).write_volatile(cause.raw_os_error().unwrap_or(libc::EIO) as u64)
        };
    }

    /// Removes the file. The rings stay usable, and new ones are in plain memory.
    pub fn unlink(&mut self) {
        if let Some(backing) = self.backing.take() {
            let _ = std::fs::remove_file(&backing.path);
        }
    }
}

impl Backing {
    fn create(path: PathBuf, header: RingFileHeader) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create_new(true).open(&path)?;
        let set_up = || {
            file.lock()?;
            files::reserve(&file, 0, BLOCK as u64)?;
            let map = MmapOptions::new().len(BLOCK).map_raw(&file)?;
            // A forked child must not keep the lock alive.
            map.advise(Advice::DontFork)?;
            // SAFETY: the mapping is new, aligned and larger than the header.
            unsafe { map.as_mut_ptr().cast::<RingFileHeader>().write(header) };
            Ok((Identity::of(&file)?, map))
        };
        match set_up() {
            Ok((identity, header)) => Ok(Self { path, identity, header, len: BLOCK as u64 }),
            Err(cause) => {
                let _ = std::fs::remove_file(&path);
                Err(cause)
            }
        }
    }
}

fn ring_bytes(capacity: u64) -> usize {
    BLOCK + capacity as usize * size_of::<Slot>()
}

fn ring_in_memory(capacity: u64) -> io::Result<Ring> {
    Ok(new_ring(MmapOptions::new().len(ring_bytes(capacity)).map_anon()?.into(), capacity))
}

/// Makes a ring of zeroed memory, and takes the page faults now rather than in the hot path.
fn new_ring(map: MmapRaw, capacity: u64) -> Ring {
    let base = map.as_mut_ptr();
    if map.advise(Advice::PopulateWrite).is_err() {
        for offset in (0..map.len()).step_by(BLOCK) {
            // SAFETY: the offset is inside the mapping, which nothing else uses yet.
            unsafe { base.add(offset).write_volatile(0) };
        }
    }
    std::mem::forget(map);
    let ring = Ring { base, mask: capacity - 1 };
    field!(ring, capacity).store(capacity, Release);
    ring
}
