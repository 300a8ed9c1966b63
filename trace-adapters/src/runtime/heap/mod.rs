//! The library's own heap.
//!
//! A hook can fire inside the program's `malloc`, or in a signal handler that interrupted it, so the
//! library must not call `malloc`. Ready-made allocators guard their lock with fork handlers, which hooks in
//! other fork handlers then deadlock on. This heap keeps its lock and its free lists in memory that `fork`
//! wipes: a child simply starts with empty lists. Signals are blocked while the lock is held.
#![allow(unsafe_code)]

mod allocator;
mod free_lists;
mod pages;
mod reserve;

pub use allocator::set_aside;
pub use free_lists::prepare;
pub use pages::map_pages;
