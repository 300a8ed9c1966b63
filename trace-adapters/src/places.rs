//! What is known of places in the program's code, and the tables that remember what was made of them.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::adapter::{self, Guest, IdTable, ProcessLocal, lock};

use crate::symbols::{Modules, Place};

/// Finding a place for longer than this must not pass for the program's own time.
const WORTH_SHOWING_NS: u64 = 100_000;
pub const READING: &str = "rtrace: reading symbols";

static MODULES: ProcessLocal<Mutex<Modules>> = ProcessLocal::new();
static IN_USE: AtomicBool = AtomicBool::new(false);

/// From an address, and so many bits after it, to a value. Writers hold the lock of the modules.
pub struct ByAddress {
    table: IdTable,
    bits: u32,
}

/// By a function's address, its length and its region in 32 bits each.
pub static FUNCTIONS: ByAddress = ByAddress { table: IdTable::new(), bits: 0 };
/// By a return address and a stub's number, the route of an MPI call.
pub static ROUTES: ByAddress = ByAddress { table: IdTable::new(), bits: 12 };
/// By a return address and a kind of OpenMP construct, its region.
pub static CONSTRUCTS: ByAddress = ByAddress { table: IdTable::new(), bits: 8 };

impl ByAddress {
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<u64> {
        self.table.get(key)
    }

    pub fn set(&self, _: &mut Modules, key: u64, value: u64) {
        self.table.set(key, value);
    }
}

pub fn with_modules<R>(_: &Guest, act: impl FnOnce(&mut Modules) -> Option<R>) -> Option<R> {
    IN_USE.store(true, Relaxed);
    act(&mut lock(MODULES.get_or_init(Mutex::default)?))
}

pub fn are_in_use() -> bool {
    IN_USE.load(Relaxed)
}

/// Forgets every address that `is_gone`. It is for a guest.
pub fn forget(is_gone: &dyn Fn(u64) -> bool) {
    let Some(mut modules) = MODULES.get_or_init(Mutex::default).map(lock) else { return };
    modules.forget(is_gone);
    for ByAddress { table, bits } in [&FUNCTIONS, &ROUTES, &CONSTRUCTS] {
        table.entries().filter(|&(key, _)| is_gone(key >> bits)).for_each(|(key, _)| table.set(key, 0));
    }
}

/// What `name` makes of the call that returns to `address`.
#[cold]
pub fn of_call<R>(address: u64, name: impl FnOnce(&Guest, Place) -> R) -> Option<R> {
    adapter::expect_past();
    let (ticks, began) = (adapter::ticks(), adapter::monotonic_ns());
    let named = adapter::as_guest(|guest| {
        let place = with_modules(guest, |modules| Some(modules.place_of(address.saturating_sub(1))))?;
        Some(name(guest, place))
    });
    if ticks != 0 && adapter::monotonic_ns() - began > WORTH_SHOWING_NS {
        let stall = adapter::tracer_region(READING);
        adapter::start_at(stall, ticks);
        stall.end();
    }
    named?
}
