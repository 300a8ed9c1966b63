//! State that a forked child must start afresh, and state that it must inherit.
//!
//! A child has one thread, and any lock that another held at the fork stays held. So every lock
//! lives behind a page that the kernel wipes in the child, which then makes its own.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::memory;

const WORDS: usize = 64;

#[repr(C)]
struct PageLayout {
    words: [AtomicUsize; WORDS],
    /// The next page that has to be wiped by hand.
    next: *mut PageLayout,
}

/// The first of a list of pages. Before Linux 4.14 the kernel cannot wipe pages, and a fork handler does.
static WIPED_BY_HAND: AtomicPtr<PageLayout> = AtomicPtr::new(ptr::null_mut());

extern "C" fn wipe_by_hand() {
    let mut next = WIPED_BY_HAND.load(Acquire);
    // SAFETY: the list holds only pages, which are never unmapped.
    while let Some(page) = unsafe { next.as_ref() } {
        for word in &page.words {
            word.store(0, Relaxed);
        }
        next = page.next;
    }
}

/// 512 bytes of zeros, which are zeros again in a forked child. Making a page uses no heap, and none is ever unmapped.
pub struct WipedPage(NonNull<PageLayout>);

// SAFETY: a `WipedPage` is the only handle to its memory.
unsafe impl Send for WipedPage {}

impl WipedPage {
    /// How many bytes of a page may be used.
    pub const BYTES: usize = size_of::<[usize; WORDS]>();

    /// A new page, unless the system refuses the memory.
    pub fn new() -> Option<Self> {
        let len = size_of::<PageLayout>();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this maps new memory.
        let mapped = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
        if mapped == libc::MAP_FAILED {
            memory::note_exhausted();
            return None;
        }
        let mut page = Self(NonNull::new(mapped.cast())?);
        // SAFETY: the advice is about the memory that has just been mapped.
        if unsafe { libc::madvise(mapped, len, libc::MADV_WIPEONFORK) } != 0 {
            page.have_wiped_by_hand();
        }
        Some(page)
    }

    /// Adds a new page to [`WIPED_BY_HAND`].
    fn have_wiped_by_hand(&mut self) {
        let page = self.0.as_ptr();
        let put_before = |first| {
            // SAFETY: the page is not in the list yet, so nothing else reads it.
            unsafe { (*page).next = first };
            Some(page)
        };
        let earlier_first = WIPED_BY_HAND.fetch_update(AcqRel, Acquire, put_before);
        if earlier_first.is_ok_and(|first| first.is_null()) {
            run_in_children(wipe_by_hand);
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    /// # Safety
    /// The pointer came from [`WipedPage::as_ptr`], and nothing else uses the page any more.
    pub unsafe fn from_ptr(page: *const u8) -> Self {
        // SAFETY: a page's address is not null.
        Self(unsafe { NonNull::new_unchecked(page.cast_mut().cast()) })
    }

    /// The page, all zeros again.
    pub fn cleared(self) -> Self {
        // SAFETY: the words are at the start of the page, which this handle alone refers to.
        unsafe { self.as_ptr().write_bytes(0, Self::BYTES) };
        self
    }
}

/// The pointer in `slot`, after offering one from `make` if there is none. If threads race, a loser's is leaked.
fn get_or_offer<T>(slot: &AtomicPtr<T>, make: impl FnOnce() -> *mut T) -> *mut T {
    let present = slot.load(Acquire);
    if !present.is_null() {
        return present;
    }
    let made = make();
    match slot.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire) {
        Ok(_) => made,
        Err(winner) => winner,
    }
}

/// Words that start as zeros in every process.
#[derive(Default)]
pub struct WipedWords(AtomicPtr<PageLayout>);

impl WipedWords {
    /// Words that have no page yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The words, unless there is no memory for them.
    pub fn get(&self) -> Option<&'static [AtomicUsize; WORDS]> {
        let new_page = || WipedPage::new().map_or(ptr::null_mut(), |page| page.0.as_ptr());
        let page = get_or_offer(&self.0, new_page);
        // SAFETY: pages are never unmapped, and this one is used only through its atomics.
        let page = unsafe { page.as_ref() }?;
        Some(&page.words)
    }

    fn has_page(&self) -> bool {
        !self.0.load(Acquire).is_null()
    }
}

/// A value that each process makes for itself, once, and never drops.
#[derive(Default)]
pub struct ProcessLocal<T> {
    /// The first word points to the value's cell.
    words: WipedWords,
    value: PhantomData<OnceLock<T>>,
}

impl<T: 'static> ProcessLocal<T> {
    /// No value yet.
    pub const fn new() -> Self {
        Self { words: WipedWords::new(), value: PhantomData }
    }

    fn slot(&self) -> Option<&'static AtomicPtr<OnceLock<T>>> {
        let word = &self.words.get()?[0];
        // SAFETY: the word has a pointer's size and alignment, and is only ever used as this pointer.
        Some(unsafe { AtomicPtr::from_ptr(word.as_ptr().cast()) })
    }

    /// This process's value, if it has made one.
    pub fn get(&self) -> Option<&'static T> {
        if !self.words.has_page() {
            return None;
        }
        // SAFETY: the pointer is null or was leaked by `get_or_init`.
        let cell = unsafe { self.slot()?.load(Acquire).as_ref() }?;
        cell.get()
    }

    /// This process's value, made now if need be, unless there is no memory for it.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> Option<&'static T> {
        let cell = get_or_offer(self.slot()?, || Box::into_raw(Box::default()));
        // SAFETY: the box is leaked.
        Some(unsafe { &*cell }.get_or_init(make))
    }
}

/// A value that is made once and passes to forked children. Unlike `OnceLock`, it never waits.
pub struct Inherited<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Inherited<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or was leaked by `get_or_init`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// The value, made now if need be. Threads that race may each call `make`, and all get one result.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        let value = get_or_offer(&self.0, || Box::into_raw(Box::new(make())));
        // SAFETY: the box is leaked.
        unsafe { &*value }
    }
}

/// Has `handler` called in every child that is forked from now on. It must take no lock, or the child may hang.
pub fn run_in_children(handler: extern "C" fn()) {
    // SAFETY: the C library forgets the handler if this code is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
