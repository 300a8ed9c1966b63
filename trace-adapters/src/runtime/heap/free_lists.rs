//! The heap's lock, and the lists of free blocks that it guards.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use trace_writer::adapter::WipedWords;

/// Word 0 is the lock. Word `n` heads the list of free blocks of `2^n` bytes.
static WORDS: WipedWords = WipedWords::new();
const LOCK_WORD: usize = 0;

/// Maps the page of the lock and the lists now, while there is memory for it.
pub fn prepare() {
    WORDS.get();
}

/// Proof that the calling thread holds the heap's lock.
pub struct HeapLock {
    words: &'static [AtomicUsize],
}

/// Runs `act` under the heap's lock, unless there is no memory for the lock itself.
///
/// The caller is a guest. Otherwise a signal handler that allocates could wait for its own thread.
pub fn with_lock<R>(act: impl FnOnce(&HeapLock) -> R) -> Option<R> {
    let words = WORDS.get()?;
    while words[LOCK_WORD].swap(1, Acquire) != 0 {
        // Sleeping, unlike yielding, lets a holder of lower priority run.
        std::thread::sleep(Duration::from_micros(1));
    }
    let result = act(&HeapLock { words });
    // Pairs with the swap above.
    words[LOCK_WORD].store(0, Release);
    Some(result)
}

impl HeapLock {
    /// The list of free blocks of `block_size` bytes, which is a power of two and at least a word.
    pub fn free_list(&self, block_size: usize) -> FreeList<'_> {
        assert!(block_size >= size_of::<usize>());
        FreeList { head: &self.words[block_size.ilog2() as usize] }
    }
}

/// Free blocks of one size. Each starts with the address of the next, or with 0.
pub struct FreeList<'lock> {
    head: &'lock AtomicUsize,
}

impl FreeList<'_> {
    pub fn is_empty(&self) -> bool {
        self.head.load(Relaxed) == 0
    }

    /// Takes the first block, or gives null.
    pub fn pop(&self) -> *mut u8 {
        let block = ptr::with_exposed_provenance_mut::<usize>(self.head.load(Relaxed));
        if !block.is_null() {
            // SAFETY: `push` has written this word, and nothing has used the block since.
            let next = unsafe { block.read() };
            self.head.store(next, Relaxed);
        }
        block.cast()
    }

    /// Adds a block.
    ///
    /// # Safety
    /// The block is unused, of this list's size, and aligned to that size or to a page.
    pub unsafe fn push(&self, block: *mut u8) {
        let next = self.head.swap(block.expose_provenance(), Relaxed);
        // SAFETY: the caller promises the block, which has room for an aligned word.
        unsafe { block.cast::<usize>().write(next) };
    }
}
