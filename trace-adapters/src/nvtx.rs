//! NVTX's ranges, marks and thread names. NVTX loads this library as its tool.
//!
//! The default domain's pushed ranges nest in their thread's own track. Every other domain has a stack
//! of its own on each thread, which may cross the others, so it gets a track of its own too.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::Mutex;

use trace_core::{Detail, NameId};
use trace_writer::Region;
use trace_writer::adapter::{self, Place, ProcessLocal, lock};

/// Domains and registered strings are their names' ids, so their handles need no table.
type Handle = u64;

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_and_colour: [u32; 3],
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: usize,
}
const _: () = assert!(size_of::<Attributes>() == 48);

/// A `char` string or null, from NVTX's caller.
#[repr(transparent)]
struct Narrow(*const c_char);

/// A `wchar_t` string or null, from NVTX's caller.
#[repr(transparent)]
struct Wide(*const u32);

/// Something that NVTX names a range by.
trait Message {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R;

    fn region(&self) -> Region {
        self.with_text(adapter::region)
    }

    fn payload(&self) -> Option<Detail> {
        None
    }
}

const UNNAMED: &[u8] = b"(unnamed)";

impl Message for Narrow {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the caller's string outlives the call that it was passed to.
        act(if self.0.is_null() { UNNAMED } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() })
    }
}

impl Message for Wide {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        if self.0.is_null() {
            return act(UNNAMED);
        }
        // SAFETY: as above, and it is read only up to its terminator.
        let units = (0..).map(|index| unsafe { *self.0.add(index) }).take_while(|&unit| unit != 0);
        act(units.map(|unit| char::from_u32(unit).unwrap_or('\u{fffd}')).collect::<String>().as_bytes())
    }
}

impl Message for Option<&Attributes> {
    fn with_text<R>(&self, act: impl FnOnce(&[u8]) -> R) -> R {
        match self.map(|attributes| (attributes.message_type, attributes.message)) {
            Some((1, text)) => Narrow(std::ptr::with_exposed_provenance(text)).with_text(act),
            Some((2, text)) => Wide(std::ptr::with_exposed_provenance(text)).with_text(act),
            _ => act(UNNAMED),
        }
    }

    fn region(&self) -> Region {
        let registered = self.filter(|attributes| attributes.message_type == 3);
        let known = registered.map(|attributes| adapter::region_from_id(attributes.message as u64));
        known
            .filter(|&region| adapter::text_of(region).is_some())
            .unwrap_or_else(|| self.with_text(adapter::region))
    }

    fn payload(&self) -> Option<Detail> {
        let &Attributes { payload_type: kind @ 1..=6, payload, .. } = (*self)? else { return None };
        let key = NameId(adapter::id_from_region(Region::named("payload")) as u32);
        Some(match kind {
            1 if payload > i64::MAX as u64 => Detail::AttributeFloat { key, value: payload as f64 },
            3 => Detail::AttributeFloat { key, value: f64::from_bits(payload) },
            4 => Detail::AttributeInt { key, value: (payload as u32).into() },
            5 => Detail::AttributeInt { key, value: (payload as i32).into() },
            6 => Detail::AttributeFloat { key, value: f32::from_bits(payload as u32).into() },
            _ => Detail::AttributeInt { key, value: payload as i64 },
        })
    }
}

/// One domain's pushed ranges on one thread.
struct Stack {
    domain: Handle,
    /// Its track, unless that is the thread's own.
    place: Option<Place>,
    /// Nothing for a range that was pushed during a pause.
    open: Vec<Option<Region>>,
}

thread_local! {
    static STACKS: RefCell<Vec<Stack>> = const { RefCell::new(Vec::new()) };
}

/// The names that threads have been given, for their domains' tracks.
static THREAD_NAMES: ProcessLocal<Mutex<HashMap<u64, String>>> = ProcessLocal::new();

fn place_of(domain: Handle) -> Option<Place> {
    let (domain, id) = (adapter::text_of(adapter::region_from_id(domain))?, adapter::thread_id());
    let given = THREAD_NAMES.get().and_then(|names| lock(names).get(&id).cloned());
    let thread = given.unwrap_or_else(|| adapter::describe_thread().1);
    Some(Place::beside_thread(format!("{thread}: {domain}").as_bytes()))
}

/// Gives -1, as NVTX does for an error, in a signal handler that interrupts it and after the thread's end.
fn with_stack(domain: Handle, act: impl FnOnce(&mut Stack) -> c_int) -> c_int {
    let done = STACKS.try_with(|stacks| {
        let mut stacks = stacks.try_borrow_mut().ok()?;
        if !stacks.iter().any(|stack| stack.domain == domain) {
            stacks.push(Stack { domain, place: place_of(domain), open: Vec::new() });
        }
        stacks.iter_mut().find(|stack| stack.domain == domain).map(act)
    });
    done.ok().flatten().unwrap_or(-1)
}

extern "C" fn push_in<M: Message>(domain: Handle, message: M) -> c_int {
    let (region, payload) = (message.region(), message.payload());
    with_stack(domain, |stack| {
        let recorded = stack.place.is_none() || trace_writer::is_recording();
        stack.open.push(recorded.then_some(region));
        match &stack.place {
            Some(place) if recorded => place.enter(region, payload),
            Some(_) => {}
            None => {
                region.start();
                payload.into_iter().for_each(adapter::detail);
            }
        }
        stack.open.len() as c_int - 1
    })
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    with_stack(domain, |stack| {
        let Some(popped) = stack.open.pop() else { return -1 };
        match (popped, &stack.place) {
            (Some(region), Some(place)) => place.leave(region),
            (Some(region), None) => region.end(),
            (None, _) => {}
        }
        stack.open.len() as c_int
    })
}

extern "C" fn push<M: Message>(message: M) -> c_int {
    push_in(0, message)
}

extern "C" fn pop() -> c_int {
    pop_in(0)
}

extern "C" fn mark<M: Message>(message: M) {
    message.region().mark();
}

extern "C" fn mark_in(_: Handle, message: Option<&Attributes>) {
    mark(message);
}

extern "C" fn start<M: Message>(message: M) -> u64 {
    adapter::begin_async(message.region())
}

extern "C" fn start_in(_: Handle, message: Option<&Attributes>) -> u64 {
    start(message)
}

extern "C" fn end(range: u64) {
    adapter::end_async(range);
}

extern "C" fn end_in(_: Handle, range: u64) {
    end(range);
}

extern "C" fn handle<M: Message>(name: M) -> Handle {
    adapter::id_from_region(name.region())
}

extern "C" fn handle_in<M: Message>(_: Handle, name: M) -> Handle {
    handle(name)
}

extern "C" fn name_thread<M: Message>(id: u32, name: M) {
    // SAFETY: it takes no argument and cannot fail.
    let is_own = id == unsafe { libc::pthread_self() } as u32;
    // NVTX asks for the kernel's id, and many programs pass `pthread_self`.
    let id = if is_own { adapter::thread_id() } else { id.into() };
    name.with_text(|name| {
        adapter::name_thread(id, name);
        THREAD_NAMES
            .get_or_init(Mutex::default)
            .map(|names| lock(names).insert(id, String::from_utf8_lossy(name).into()));
    });
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: Option<
        unsafe extern "C" fn(module: c_int, table: &mut *const *mut *const (), len: &mut c_uint) -> c_int,
    >,
}

/// Each executable or library that uses NVTX has tables of its own, and calls this once.
///
/// # Safety
/// `export_table` is NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    type Ex<'a> = Option<&'a Attributes>;
    macro_rules! slots {
        ($($slot:literal $function:expr),*) => { &[$(($slot, $function as *const ())),*] };
    }
    let core: &[(usize, *const ())] = slots![
        1 mark::<Ex>, 2 mark::<Narrow>, 3 mark::<Wide>, 4 start::<Ex>, 5 start::<Narrow>, 6 start::<Wide>, 7 end,
        8 push::<Ex>, 9 push::<Narrow>, 10 push::<Wide>, 11 pop, 14 name_thread::<Narrow>, 15 name_thread::<Wide>
    ];
    let domains: &[(usize, *const ())] = slots![
        1 mark_in, 2 start_in, 3 end_in, 4 push_in::<Ex>, 5 pop_in,
        10 handle_in::<Narrow>, 11 handle_in::<Wide>, 12 handle::<Narrow>, 13 handle::<Wide>
    ];
    // SAFETY: table 1 has this layout, and gives tables of `len` pointers to slots of these types.
    unsafe {
        let Some(table_of) = export_table(1).as_ref().and_then(|callbacks| callbacks.table_of) else {
            return 0;
        };
        for (module, functions) in [(1, core), (5, domains)] {
            let (mut table, mut len) = (std::ptr::null(), 0);
            if table_of(module, &mut table, &mut len) == 0 || table.is_null() {
                continue;
            }
            for &(slot, function) in functions.iter().filter(|&&(slot, _)| slot < len as usize) {
                (*table.add(slot)).as_mut().into_iter().for_each(|slot| *slot = function);
            }
        }
    }
    1
}
