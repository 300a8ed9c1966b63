//! Where a call goes, which is decided once for each place that it comes from.
//!
//! Libraries that are loaded privately may each have another MPI, or a stand-in for one, so one name
//! does not always lead to one function.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use trace_core::text::brief;
use trace_core::{Category, NameId};
use trace_writer::adapter::{self, Guest};

use super::arguments::Function;
use super::late;
use super::library::{Mpi, version_in};
use super::symbols::{FORMS, Form, Row, rows};
use super::table::Call;
use crate::loaded::Scope;
use crate::naming::demangle;
use crate::places::{self, ROUTES};

pub const NUMBER_BITS: u32 = 12;

static KNOWN: OnceLock<Mpi> = OnceLock::new();

/// One name, as one place in the program calls it.
pub struct Route {
    /// What the program would have called without us.
    pub next: Function,
    pub form: Form,
    pub call: Call,
    /// Nothing if the library is to be left alone.
    pub mpi: Option<&'static Mpi>,
    /// Whether only a Fortran binding's use of it is the program's call. So it is with `PMPI_` names,
    /// unless another tool has taken the `MPI_` ones.
    pub is_internal: bool,
    pub is_excluded: bool,
    row: Row,
    caller: u64,
    name: AtomicU32,
    site: AtomicU32,
}

impl Route {
    /// Nothing if no library has the function.
    #[inline(always)]
    pub fn of(caller: u64, number: u32) -> Option<&'static Self> {
        let key = caller << NUMBER_BITS | u64::from(number);
        let address = ROUTES.get(key).or_else(|| Self::add(key, caller, number as usize))?;
        // SAFETY: every value in the table is the address of a route, which is never freed.
        Some(unsafe { &*ptr::with_exposed_provenance(address as usize) })
    }

    #[cold]
    fn add(key: u64, caller: u64, number: usize) -> Option<u64> {
        adapter::within_guest(|guest| {
            let route =
                Self::find(guest, caller, rows().nth(number / FORMS.len())?, FORMS[number % FORMS.len()])?;
            let address = Box::into_raw(Box::new(route)).expose_provenance() as u64;
            places::with_modules(guest, |modules| {
                ROUTES.set(modules, key, address);
                Some(())
            });
            Some(address)
        })?
    }

    fn find(guest: &Guest, caller: u64, row: Row, form: Form) -> Option<Self> {
        let symbol = CString::new(row.symbol(form)).ok()?;
        let in_scope = |scope: Scope| theirs(scope, &symbol);
        let (scope, next) = match in_scope(Scope::Next) {
            Some(next) => (Scope::Next, next),
            None => Scope::search(caller, in_scope)?,
        };
        let mpi = library_in(scope);
        if mpi.is_some() {
            late::redirect_new_objects();
        }
        let is_internal = matches!(form, Form::C { profiling: true, .. }) && {
            let plain = symbol.as_c_str()[1..].as_ref();
            !row.is_exported(form) || Scope::Global.find(plain).is_some_and(late::is_stub)
        };
        let is_excluded = adapter::is_excluded(guest, format!("MPI_{}", row.name).as_bytes());
        let (call, name, site) = (Call::parse(row)?, AtomicU32::new(0), AtomicU32::new(0));
        Some(Self { next, form, call, mpi, is_internal, is_excluded, row, caller, name, site })
    }

    pub fn function(&self) -> &'static str {
        self.row.name
    }

    /// Its region.
    #[inline(always)]
    pub fn name(&self) -> NameId {
        remembered(&self.name, || {
            let category = if self.row.name.starts_with("File_") { Category::Io } else { Category::Mpi };
            let name = |_: &Guest| adapter::region_of(format!("MPI_{}", self.row.name).as_bytes(), category);
            adapter::within_guest(name).map(adapter::name_of)
        })
    }

    /// The function that it comes from.
    #[inline(always)]
    pub fn site(&self) -> NameId {
        remembered(&self.site, || {
            places::of_call(self.caller, |guest, place| {
                adapter::call_site(guest, &demangle(&place.function), &place.file, place.line)
            })
        })
    }
}

#[inline(always)]
fn remembered(id: &AtomicU32, define: impl FnOnce() -> Option<NameId>) -> NameId {
    #[cold]
    #[inline(never)]
    fn first(id: &AtomicU32, define: impl FnOnce() -> Option<NameId>) -> NameId {
        let name = define().unwrap_or_default();
        // Pairs with the load below: the definition is in the file before the id is used.
        id.store(name.0, Release);
        name
    }
    match id.load(Acquire) {
        0 => first(id, define),
        known => NameId(known),
    }
}

/// A function that is not one of our own stubs.
fn theirs(scope: Scope, symbol: &CStr) -> Option<Function> {
    scope.find(symbol).filter(|&address| !late::is_stub(address)).map(Function)
}

/// The library in `scope`, if it is the one that is recorded: the first of a known family.
fn library_in(scope: Scope) -> Option<&'static Mpi> {
    let identity = theirs(scope, c"PMPI_Init");
    if KNOWN.get().is_none()
        && let Some(mpi) = identity.and_then(|identity| Mpi::bind(scope, identity))
    {
        let _ = KNOWN.set(mpi);
    }
    let known = KNOWN.get().filter(|mpi| Some(mpi.identity) == identity);
    if known.is_none() {
        let name = version_in(scope).map(|version| format!(" ({})", brief(&version, 60))).unwrap_or_default();
        let text = format!(
            "MPI calls are not recorded: this MPI library{name} has neither Open MPI's nor MPICH's binary interface, so rtrace leaves it alone"
        );
        adapter::advise(adapter::Topic::Mpi, &text);
    }
    known
}
