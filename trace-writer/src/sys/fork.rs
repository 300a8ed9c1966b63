//! State that a forked child must start afresh, and state that it must inherit.
//!
//! A child has one thread, and any lock that another held at the fork stays held. So every lock
//! lives behind a page that the kernel wipes in the child, which then makes its own.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

const WORDS: usize = 64;

#[repr(C)]
struct Layout {
    words: [AtomicUsize; WORDS],
    /// The next page that has to be wiped by hand.
    next: *mut Layout,
}

/// Before Linux 4.14 the kernel cannot wipe pages, and a fork handler does.
static WIPED_BY_HAND: AtomicPtr<Layout> = AtomicPtr::new(ptr::null_mut());

extern "C" fn wipe_by_hand() {
    let mut next = WIPED_BY_HAND.load(Acquire);
    // SAFETY: the list holds only pages, which are never unmapped.
    while let Some(page) = unsafe { next.as_ref() } {
        page.words.iter().for_each(|word| word.store(0, Relaxed));
        next = page.next;
    }
}

/// 512 bytes of zeros, which are zeros again in a forked child. Making one uses no heap.
pub struct Page(NonNull<Layout>);

// SAFETY: it is the only handle to its memory.
unsafe impl Send for Page {}

impl Page {
    pub fn new() -> Option<Self> {
        let (len, flags) = (size_of::<Layout>(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this maps new memory, and writes only to that.
        unsafe {
            let memory = libc::mmap(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            let page = NonNull::new(memory.cast::<Layout>()).filter(|_| memory != libc::MAP_FAILED)?;
            if libc::madvise(memory, len, libc::MADV_WIPEONFORK) != 0 {
                let link = |next| {
                    (*page.as_ptr()).next = next;
                    Some(page.as_ptr())
                };
                if WIPED_BY_HAND.fetch_update(AcqRel, Acquire, link).is_ok_and(|next| next.is_null()) {
                    libc::pthread_atfork(None, None, Some(wipe_by_hand));
                }
            }
            Some(Self(page))
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    /// # Safety
    /// The pointer came from [`Page::as_ptr`], and nothing else uses the page any more.
    pub unsafe fn from_ptr(page: *const u8) -> Self {
        // SAFETY: a page's address is not null.
        Self(unsafe { NonNull::new_unchecked(page.cast_mut().cast()) })
    }

    pub fn cleared(self) -> Self {
        // SAFETY: the words are at the start of the page, which this handle alone refers to.
        unsafe { self.as_ptr().write_bytes(0, size_of::<[usize; WORDS]>()) };
        self
    }
}

/// The pointer in `slot`, after offering one from `make` if there is none. A loser's is leaked.
fn race<T>(slot: &AtomicPtr<T>, make: impl FnOnce() -> *mut T) -> *mut T {
    let present = slot.load(Acquire);
    if !present.is_null() {
        return present;
    }
    let made = make();
    slot.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire).map_or_else(|winner| winner, |_| made)
}

/// Words that start as zeros in every process.
#[derive(Default)]
pub struct WipedWords(AtomicPtr<Layout>);

impl WipedWords {
    /// Words that have no page yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The words, unless there is no memory for them.
    pub fn get(&self) -> Option<&'static [AtomicUsize; WORDS]> {
        let page = race(&self.0, || Page::new().map_or(ptr::null_mut(), |page| page.0.as_ptr()));
        // SAFETY: pages are never unmapped, and this one is used only through its atomics.
        unsafe { page.as_ref() }.map(|page| &page.words)
    }
}

/// A value that each process makes for itself, once, and never drops.
#[derive(Default)]
pub struct ProcessLocal<T>(WipedWords, PhantomData<OnceLock<T>>);

impl<T: 'static> ProcessLocal<T> {
    /// No value yet.
    pub const fn new() -> Self {
        Self(WipedWords::new(), PhantomData)
    }

    fn slot(&self) -> Option<&'static AtomicPtr<OnceLock<T>>> {
        // SAFETY: the word has a pointer's size and alignment, and is only ever used as this one.
        self.0.get().map(|words| unsafe { AtomicPtr::from_ptr(words[0].as_ptr().cast()) })
    }

    /// This process's value, if it has made one.
    pub fn get(&self) -> Option<&'static T> {
        if self.0.0.load(Acquire).is_null() {
            return None;
        }
        // SAFETY: the pointer is null or was leaked by `get_or_init`.
        unsafe { self.slot()?.load(Acquire).as_ref() }?.get()
    }

    /// This process's value, unless there is no memory for it.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> Option<&'static T> {
        let cell = race(self.slot()?, || Box::into_raw(Box::default()));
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

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        // SAFETY: the box is leaked.
        unsafe { &*race(&self.0, || Box::into_raw(Box::new(make()))) }
    }
}

/// Has `act` called in every child that is forked from now on.
pub fn in_children(act: extern "C" fn()) {
    // SAFETY: the code stays loaded, and the handler takes no lock.
    unsafe { libc::pthread_atfork(None, None, Some(act)) };
}
