//! The global allocator: small blocks are cut from slabs, and large ones are mappings of their own.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

use trace_writer::adapter;

use super::free_lists::{HeapLock, with_lock};
use super::pages::{PAGE_BYTES, map_pages};
use super::reserve;

const SMALLEST_BLOCK: usize = 16;
/// Blocks up to this size are cut from slabs and reused.
const LARGEST_SMALL_BLOCK: usize = 32 << 10;
const SLAB_BYTES: usize = 64 << 10;
/// Large blocks from the reserve are reused up to this size, so that work which recurs cannot use the reserve up.
const LARGEST_REUSED_BLOCK: usize = 1 << 20;
/// The reserve keeps to this many times the largest block: a table grows by doubling, and two may be about to.
const RESERVE_PER_LARGEST_BLOCK: usize = 6;

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

/// Makes sure that so many bytes can be allocated whatever happens, and says whether they can. The caller is a guest.
pub fn set_aside(bytes: usize) -> bool {
    with_lock(|lock| reserve::grow_to(lock, bytes)).unwrap_or(false)
}

/// The size class of an allocation, which is a power of two.
fn block_size(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(SMALLEST_BLOCK).next_power_of_two()
}

/// A block for this layout, or null.
fn take_block(layout: Layout) -> *mut u8 {
    if layout.align() > PAGE_BYTES {
        return ptr::null_mut();
    }
    let size = block_size(layout);
    let block = if size <= LARGEST_SMALL_BLOCK {
        take_small_block(size)
    } else {
        take_large_block(layout.size(), size)
    };
    block.unwrap_or(ptr::null_mut())
}

fn take_small_block(size: usize) -> Option<*mut u8> {
    with_lock(|lock| {
        let list = lock.free_list(size);
        if list.is_empty() {
            add_slab(lock, size);
        }
        list.pop()
    })
}

/// Cuts a new slab, if one can be had, into free blocks of `size` bytes.
fn add_slab(lock: &HeapLock, size: usize) {
    let mut slab = map_pages(SLAB_BYTES);
    if slab.is_null() {
        slab = reserve::take(lock, SLAB_BYTES);
    }
    if slab.is_null() {
        return;
    }
    let list = lock.free_list(size);
    for index in (0..SLAB_BYTES / size).rev() {
        // SAFETY: the block lies in the new slab, which starts on a page.
        unsafe { list.push(slab.add(index * size)) };
    }
}

/// A mapping of `len` bytes, whose size class is `size`. If the system refuses it, the block is from the reserve.
fn take_large_block(len: usize, size: usize) -> Option<*mut u8> {
    let mapping = map_pages(len);
    with_lock(|lock| {
        if !mapping.is_null() {
            if !reserve::grow_to(lock, len.saturating_mul(RESERVE_PER_LARGEST_BLOCK)) {
                adapter::out_of_memory();
            }
            return mapping;
        }
        let list = lock.free_list(size);
        if !list.is_empty() {
            return list.pop();
        }
        let will_be_reused = size <= LARGEST_REUSED_BLOCK;
        reserve::take(lock, if will_be_reused { size } else { len })
    })
}

/// Frees a block.
///
/// # Safety
/// The block came from [`take_block`] with this layout, and is no longer used.
unsafe fn give_back(block: *mut u8, layout: Layout) {
    let size = block_size(layout);
    if size > LARGEST_SMALL_BLOCK && !reserve::holds(block) {
        // SAFETY: a large block that is not from the reserve is a mapping of this length.
        unsafe { libc::munmap(block.cast(), layout.size()) };
    } else if size <= LARGEST_REUSED_BLOCK {
        // SAFETY: the caller promises the block, which has the whole size of its class and is on no list.
        with_lock(|lock| unsafe { lock.free_list(size).push(block) });
    }
}

/// Runs one of the heap's operations, whole, as a guest. A sanitizer then does not see one thread fill a block that
/// another has used.
fn as_guest(operation: impl FnOnce() -> *mut u8) -> *mut u8 {
    adapter::within_guest(|_| operation()).unwrap_or(ptr::null_mut())
}

// SAFETY: a block is on its list or handed out, never both. It is as large as its layout, and aligned to
// `block_size` or to a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        as_guest(|| take_block(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        as_guest(|| {
            let block = take_block(layout);
            if !block.is_null() {
                // SAFETY: the block has that many bytes.
                unsafe { block.write_bytes(0, layout.size()) };
            }
            block
        })
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller promises the old block, and that the new length makes a valid layout.
        as_guest(|| unsafe {
            let new = take_block(Layout::from_size_align_unchecked(len, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(old, len.min(layout.size()));
                give_back(old, layout);
            }
            new
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises the block.
        adapter::within_guest(|_| unsafe { give_back(block, layout) });
    }
}
