//! Call sites, which look their names up only once.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use trace_core::NameId;

use super::recorder::recorder;
use super::region::{Region, Scope};
use crate::output::names::NameRequest;
use crate::sys::fork::Inherited;
use crate::thread::coroutines::look_for_coroutine;
use crate::thread::entrance::Entrance;
use crate::thread::forwarding::{self, Borrowed};
use crate::thread::guest::within_guest;
use crate::thread::skipped_scope::{SiteKind, SkippedScope, make_entrance};

/// One use of a macro, which remembers its region.
pub struct Site {
    file: &'static str,
    line: u32,
    /// The id of the site's name, or 0 until it has one. A scope uses `entrance` instead.
    id: AtomicU32,
    entrance: Inherited<Entrance>,
}

impl Site {
    /// A site whose name is not defined yet.
    pub const fn new(file: &'static str, line: u32) -> Self {
        Self { file, line, id: AtomicU32::new(0), entrance: Inherited::new() }
    }

    /// The site's region. `name` is the same every time.
    #[inline(always)]
    pub fn region(&self, name: impl FnOnce() -> &'static str) -> Region {
        // Pairs with the store in `define_region`: the definition is in the file before the id is used.
        match self.id.load(Acquire) {
            0 => self.define_region(name()),
            id => Region(NameId(id)),
        }
    }

    /// Enters the site's region, unless that is paused or filtered out. `name` is the same every time.
    #[inline(always)]
    pub fn scope(&self, name: impl FnOnce() -> &'static str) -> Scope {
        let Some(entrance) = self.entrance.get().or_else(|| self.define_entrance(name())) else {
            return Region::NONE.scope();
        };
        if entrance.is_skipped() {
            // SAFETY: the site keeps only what the recorder has made.
            return Scope { region: Region::NONE, skipped: Some(unsafe { SkippedScope::begin(entrance) }) };
        }
        Region(entrance.name).scope()
    }

    #[cold]
    fn define_region(&self, name: &str) -> Region {
        let Region(id) = Region::at(name, self.file, self.line);
        self.id.store(id.0, Release);
        Region(id)
    }

    #[cold]
    fn define_entrance(&self, name: &str) -> Option<&'static Entrance> {
        let entrance = Entrance::for_rust(name.as_bytes(), self.file.as_bytes(), self.line);
        if !entrance.is_cacheable() {
            return None;
        }
        // Keeping the entrance allocates.
        forwarding::as_guest_of_all(|| Some(self.entrance.get_or_init(|| entrance)))
    }
}

impl Entrance {
    /// The entrance of a scope in Rust.
    fn for_rust(name: &[u8], file: &[u8], line: u32) -> Self {
        look_for_coroutine();
        match forwarding::host_from_anywhere() {
            None => make_entrance(&NameRequest::user(name, file, line), SiteKind::Own),
            Some(_) => Self::for_c(name, file, line),
        }
    }

    /// The entrance of a scope in code which cannot reach the recorder's thread-local variables by name.
    pub fn for_c(name: &[u8], file: &[u8], line: u32) -> Self {
        look_for_coroutine();
        let entrance =
            within_guest(|_| (recorder().entrance)(Borrowed::new(name), Borrowed::new(file), line));
        entrance.unwrap_or(Self::failed())
    }
}
