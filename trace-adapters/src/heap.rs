//! The library's own heap.
//!
//! A hook can fire inside the program's `malloc`, or in a signal handler that interrupted it, so the
//! library must not call it. Ready-made allocators guard their lock with fork handlers, which hooks in
//! other fork handlers then deadlock on. This one keeps its lock and its lists in memory that `fork`
//! wipes: a child simply starts with empty lists. It blocks signals while it holds its lock.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use trace_writer::adapter::{self, WipedWords};

/// Blocks up to this size are cut from slabs and reused; larger ones are mappings of their own.
const LARGEST_BLOCK: usize = 32 << 10;
const SLAB: usize = 64 << 10;
const PAGE: usize = 4096;

/// Word 0 is the lock. Word `n` heads the list of free blocks of `2^n` bytes.
struct Heap(WipedWords);

#[global_allocator]
static HEAP: Heap = Heap(WipedWords::new());

fn block_size(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(16).next_power_of_two()
}

pub fn map(len: usize) -> *mut u8 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: it maps new memory.
    let memory =
        unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if memory == libc::MAP_FAILED { ptr::null_mut() } else { memory.cast() }
}

/// A failed allocation aborts the process. This lasts until recording has stopped.
#[repr(align(4096))]
struct Reserve(UnsafeCell<[u8; 8 << 20]>);
// SAFETY: `RESERVE_USED` hands each byte out once.
unsafe impl Sync for Reserve {}
static RESERVE: Reserve = Reserve(UnsafeCell::new([0; _]));
static RESERVE_USED: AtomicUsize = AtomicUsize::new(0);

fn map_or_borrow(len: usize) -> *mut u8 {
    let memory = map(len);
    if !memory.is_null() {
        return memory;
    }
    adapter::out_of_memory();
    let take =
        |used: usize| Some(used + len.next_multiple_of(PAGE)).filter(|&end| end <= size_of::<Reserve>());
    let start = RESERVE_USED.fetch_update(Relaxed, Relaxed, take);
    start.map_or(ptr::null_mut(), |start| RESERVE.0.get().cast::<u8>().wrapping_add(start))
}

/// # Safety
/// The block is unused, and at least a word long and aligned.
unsafe fn push(list: &AtomicUsize, block: *mut u8) {
    // SAFETY: the caller promises it.
    unsafe { block.cast::<usize>().write(list.swap(block.expose_provenance(), Relaxed)) };
}

impl Heap {
    fn with_list<R>(&self, size: usize, act: impl FnOnce(&AtomicUsize) -> R) -> Option<R> {
        let words = self.0.get()?;
        adapter::within_guest(|_| Self::locked(words, size, act))
    }

    fn locked<R>(words: &[AtomicUsize], size: usize, act: impl FnOnce(&AtomicUsize) -> R) -> R {
        while words[0].swap(1, Acquire) != 0 {
            // Sleeping, unlike yielding, lets a holder of lower priority run.
            std::thread::sleep(std::time::Duration::from_micros(1));
        }
        let result = act(&words[size.ilog2() as usize]);
        // Pairs with the swap above.
        words[0].store(0, Release);
        result
    }
}

// SAFETY: a block is on its list or handed out, never both; it is as large as `block_size` says, and
// aligned to that or to a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = block_size(layout);
        if layout.align() > PAGE {
            return ptr::null_mut();
        }
        if size > LARGEST_BLOCK {
            return map_or_borrow(layout.size());
        }
        let take = |list: &AtomicUsize| {
            if list.load(Relaxed) == 0 {
                let slab = map_or_borrow(SLAB);
                for offset in (0..SLAB).step_by(size).rev().filter(|_| !slab.is_null()) {
                    // SAFETY: the block lies in the new slab.
                    unsafe { push(list, slab.add(offset)) };
                }
            }
            let block = ptr::with_exposed_provenance_mut::<usize>(list.load(Relaxed));
            // SAFETY: a free block starts with the address of the next.
            list.store(unsafe { block.as_ref() }.copied().unwrap_or(0), Relaxed);
            block.cast()
        };
        self.with_list(size, take).unwrap_or(ptr::null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let size = block_size(layout);
        // SAFETY: the block came from `alloc` with this layout, and is no longer used.
        unsafe {
            if size > LARGEST_BLOCK {
                if block.addr().wrapping_sub(RESERVE.0.get().addr()) >= size_of::<Reserve>() {
                    libc::munmap(block.cast(), layout.size());
                }
            } else {
                self.with_list(size, |list| push(list, block));
            }
        }
    }
}
