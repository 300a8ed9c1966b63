//! Scopes that are left out where they stand, without a call into the writer.
//!
//! All that the sieve must know of them is one word for each thread, which is 0 while none is open. Its low half counts
//! those that lie inside the sieve's innermost frame, and its high half the frames inside any. So it grows with every
//! level, and a scope that finds it changed at its end has regions left open inside it. `rtrace.h` does the same in C.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::ring::leave_word;
use trace_core::{Category, NameId};

use super::{with_local, with_thread, within_guest};
use crate::config::Mode;
use crate::launch::Launch;
use crate::names::{self, Wanted};
use crate::{adapter, forward, gate, session};

static NEVER: AtomicU8 = AtomicU8::new(0);
static ALWAYS: AtomicU8 = AtomicU8::new(gate::PAUSED);

/// What a call site needs in order to enter its scope or to leave it out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entrance {
    /// The scope is left out while the lowest bit of this is set.
    pub skip: &'static AtomicU8,
    /// Where each thread's word is from its thread pointer, or 0 if only this copy of the writer can tell.
    pub word_offset: isize,
    /// The region, unless it is always left out.
    pub name: NameId,
}

impl Entrance {
    /// That of a scope in Rust.
    pub(crate) fn for_rust(name: &[u8], file: &[u8], line: u32) -> Self {
        if ptr::eq(forward::recorder(), &forward::TABLE) {
            return Self::local(&Wanted { name, file, line, category: Category::User }, true);
        }
        Self::for_c(name, file, line)
    }

    /// That of a scope in code which cannot reach the recorder's thread-local variables by name.
    pub fn for_c(name: &[u8], file: &[u8], line: u32) -> Self {
        within_guest(|_| forward::recorder().entrance(name, file, line)).unwrap_or(Self::plain(NameId::NONE))
    }

    fn plain(name: NameId) -> Self {
        Self { skip: &NEVER, word_offset: 0, name }
    }

    pub(crate) fn local(wanted: &Wanted, is_own: bool) -> Self {
        let word_offset = word_offset();
        let made = within_guest(|guest| {
            if word_offset == 0 && !is_own {
                return Self::plain(names::define(guest, wanted));
            }
            if Launch::get(guest).config.mode() == Mode::Off || adapter::is_excluded(guest, wanted.name) {
                // With no id, the name sends no other event through the sieve.
                session::start(guest);
                return Self { skip: &ALWAYS, word_offset, name: NameId::NONE };
            }
            Self { skip: gate::byte(), word_offset, name: names::define(guest, wanted) }
        });
        made.unwrap_or(Self::plain(NameId::NONE))
    }

    /// Whether it holds for good. One that could not be made does not.
    pub fn lasts(&self) -> bool {
        self.name != NameId::NONE || ptr::eq(self.skip, &ALWAYS)
    }

    #[inline(always)]
    pub(crate) fn is_skipped(&self) -> bool {
        self.skip.load(Relaxed) & gate::PAUSED != 0
    }
}

/// An open scope that is left out.
pub struct Hidden {
    word: *const Cell<u64>,
    before: u64,
}

impl Hidden {
    #[inline(always)]
    pub fn begin(entrance: &Entrance) -> Self {
        let word = match entrance.word_offset {
            0 => with_local(|local| ptr::from_ref(&local.hidden)),
            offset => ptr::with_exposed_provenance(thread_pointer().wrapping_add_signed(offset)),
        };
        let mut hidden = Self { word, before: 0 };
        hidden.before = hidden.word().get();
        hidden.word().set(hidden.before + 1);
        hidden
    }

    #[inline(always)]
    fn word(&self) -> &Cell<u64> {
        // SAFETY: it is the word of the thread that made this, which this cannot leave.
        unsafe { &*self.word }
    }

    #[inline(always)]
    #[cfg_attr(feature = "disable", expect(dead_code))]
    pub fn end(&self) {
        if self.word().get() == self.before + 1 {
            self.word().set(self.before)
        } else {
            end_hidden(self.before)
        }
    }
}

/// Ends a scope that was left out, with the regions that are still open inside it. The word was `before` at its start.
#[cold]
pub fn end_hidden(before: u64) {
    (forward::recorder().end_hidden)(before);
}

pub(crate) extern "C" fn end_hidden_here(before: u64) {
    let mut open = usize::MAX;
    // Once recording has stopped, a leave closes nothing.
    while let Some((name, level)) = with_thread(false, |thread| thread.sieve.innermost_past(before))
        .flatten()
        .filter(|&(_, level)| level < open)
    {
        open = level;
        super::record(leave_word(name));
    }
    with_local(|local| local.hidden.set(local.hidden.get().min(before)));
}

fn word_offset() -> isize {
    // Only in this model is the offset the same on every thread.
    if !cfg!(all(feature = "initial-exec", target_arch = "x86_64")) {
        return 0;
    }
    with_local(|local| {
        ptr::from_ref(&local.hidden).expose_provenance().wrapping_sub(thread_pointer()) as isize
    })
}

#[inline(always)]
fn thread_pointer() -> usize {
    #[allow(unused_mut, unused_assignments)]
    let mut pointer = 0;
    // SAFETY: the first word of a thread's block points to the block.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("mov {}, qword ptr fs:[0]", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
