//! OpenMP, through the tool interface of LLVM's runtime and its kin.
//!
//! Regions, loops and tasks are the program's own work. Only waiting is of the OpenMP category.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use trace_core::Category;
use trace_writer::Region;
use trace_writer::adapter;

use crate::loaded::Scope;
use crate::naming::construct_name;
use crate::places::{self, CONSTRUCTS};

const BEGIN: c_int = 1;
/// Flags of a task.
const INITIAL: c_int = 1;
const EXPLICIT: c_int = 4;

/// `ompt_data_t`: the tool's own word in a region or a task.
type Data<'a> = Option<&'a AtomicU64>;

/// Whether a runtime has taken us for its tool.
pub static IS_TOOL: AtomicBool = AtomicBool::new(false);

/// One run of a parallel region, which its threads share.
#[derive(Default)]
struct Team {
    region: AtomicU64,
    /// When it ended. The runtime tells a worker only when it next needs it.
    ended: AtomicU64,
}

enum What {
    /// On the thread that started it.
    Parallel,
    /// The same region on any other thread.
    Member(Arc<Team>),
    /// A loop, a section or the like, of this kind.
    Work(c_int),
    /// The task whose word is at this address.
    Task(usize),
    Wait,
}

#[derive(Default)]
struct Thread {
    open: Vec<(What, Region)>,
    /// The teams that it has started. One that nobody else holds any more is used again.
    teams: Vec<Arc<Team>>,
    /// When it last asked for a lock.
    asked: u64,
    is_named: bool,
}

fn with_thread(act: impl FnOnce(&mut Thread)) {
    thread_local! {
        static THREAD: RefCell<Thread> = RefCell::default();
    }
    let _ = THREAD.try_with(|thread| thread.try_borrow_mut().map(|mut thread| act(&mut thread)));
}

/// The region of a construct, named by the place that its call into the runtime returns to.
fn construct(kind: u8, title: &str, category: Category, address: u64) -> Region {
    let key = address << 8 | u64::from(kind);
    if address == 0 {
        return adapter::region_of(title.as_bytes(), category);
    }
    CONSTRUCTS.get(key).map(adapter::region_from_id).unwrap_or_else(|| {
        let define = |guest: &_, place: crate::symbols::Place| {
            let region =
                adapter::region_with(&construct_name(title, &place), category, &place.file, place.line);
            places::with_modules(guest, |modules| {
                CONSTRUCTS.set(modules, key, adapter::id_from_region(region));
                Some(())
            });
            region
        };
        places::of_call(address, define).unwrap_or(Region::NONE)
    })
}

impl Thread {
    fn enter(&mut self, what: What, region: Region) {
        region.start();
        self.open.push((what, region));
    }

    /// When the region ended that the thread is a worker in, or 0 if it has not.
    fn ended(&self) -> u64 {
        match self.open.iter().rfind(|(what, _)| matches!(what, What::Member(_) | What::Parallel)) {
            // Pairs with the store in `parallel_end`.
            Some((What::Member(team), _)) => team.ended.load(Acquire),
            _ => 0,
        }
    }

    /// Leaves the innermost region that is `wanted`, if there is one, and any inside it.
    fn leave(&mut self, wanted: impl Fn(&What) -> bool) {
        let Some(level) = self.open.iter().rposition(|(what, _)| wanted(what)) else { return };
        let ended = self.ended();
        for (_, region) in self.open.drain(level..).rev() {
            if ended == 0 { region.end() } else { adapter::end_at(region, ended) }
        }
    }

    /// Ends a `single` or the like that has no end of its own, as GCC's have not.
    fn end_work(&mut self) {
        if matches!(self.open.last(), Some((What::Work(..=5), _))) {
            self.leave(|_| true);
        }
    }
}

extern "C" fn parallel_begin(_: Data, _: usize, parallel: Data, _: c_uint, _: c_int, address: u64) {
    let region = construct(0, "omp parallel", Category::User, address);
    with_thread(|thread| {
        let free = thread.teams.iter_mut().position(|team| Arc::get_mut(team).is_some());
        let team = free.map(|index| thread.teams.swap_remove(index)).unwrap_or_default();
        team.region.store(adapter::id_from_region(region), Relaxed);
        team.ended.store(0, Relaxed);
        // The word holds a reference until the region ends.
        parallel.inspect(|word| word.store(Arc::into_raw(team.clone()).expose_provenance() as u64, Release));
        thread.teams.push(team);
        thread.enter(What::Parallel, region);
    });
}

fn team_in(parallel: Data) -> Option<*const Team> {
    parallel
        .map(|word| std::ptr::with_exposed_provenance::<Team>(word.load(Acquire) as usize))
        .filter(|team| !team.is_null())
}

extern "C" fn parallel_end(parallel: Data, _: Data, _: c_int, _: u64) {
    with_thread(|thread| {
        // SAFETY: it is the reference that `parallel_begin` left in the word.
        let team = team_in(parallel).map(|team| unsafe { Arc::from_raw(team) });
        team.inspect(|team| team.ended.store(adapter::ticks(), Release));
        thread.leave(|what| matches!(what, What::Parallel));
    });
}

extern "C" fn implicit_task(
    endpoint: c_int,
    parallel: Data,
    _: Data,
    _: c_uint,
    index: c_uint,
    flags: c_int,
) {
    if flags & INITIAL != 0 || index == 0 {
        return;
    }
    with_thread(|thread| {
        if endpoint != BEGIN {
            return thread.leave(|what| matches!(what, What::Member(_)));
        }
        let Some(team) = team_in(parallel) else { return };
        // SAFETY: the word's own reference lasts until the region ends, which waits for this thread.
        let team = unsafe { Arc::clone(&std::mem::ManuallyDrop::new(Arc::from_raw(team))) };
        if !std::mem::replace(&mut thread.is_named, true) && !adapter::has_recorded() {
            adapter::thread_name(format!("OpenMP thread {index}").as_bytes());
        }
        let region = adapter::region_from_id(team.region.load(Relaxed));
        thread.enter(What::Member(team), region);
    });
}

extern "C" fn work(kind: c_int, endpoint: c_int, _: Data, _: Data, _: u64, address: u64) {
    let title = match kind {
        1 | 10..=13 => "omp for",
        2 => "omp sections",
        3 => "omp single",
        5 => "omp workshare",
        6 => "omp distribute",
        7 => "omp taskloop",
        _ => return,
    };
    // Newer runtimes give a loop's schedule at its start, and not always at its end.
    let kind = if kind >= 10 { 1 } else { kind };
    with_thread(|thread| match thread.open.last() {
        _ if endpoint == BEGIN => {
            if kind <= 5 {
                thread.end_work();
            }
            thread.enter(What::Work(kind), construct(kind as u8, title, Category::User, address));
        }
        Some((What::Work(open), _)) if *open == kind => thread.leave(|_| true),
        _ => {}
    });
}

extern "C" fn sync_wait(kind: c_int, endpoint: c_int, _: Data, _: Data, _: u64) {
    let title = match kind {
        2 | 8..=10 => "omp implicit barrier",
        5 => "omp taskwait",
        6 => "omp taskgroup wait",
        7 => "omp reduction",
        _ => "omp barrier",
    };
    with_thread(|thread| {
        if endpoint != BEGIN {
            return thread.leave(|what| matches!(what, What::Wait));
        }
        if !matches!(kind, 5 | 6) {
            thread.end_work();
        }
        thread.enter(What::Wait, construct(0, title, Category::OpenMp, 0));
        adapter::expect_past();
    });
}

extern "C" fn task_create(_: Data, _: usize, task: Data, flags: c_int, _: c_int, address: u64) {
    if let Some(task) = task.filter(|_| flags & EXPLICIT != 0) {
        task.store(adapter::id_from_region(construct(32, "omp task", Category::User, address)), Relaxed);
    }
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    let address = |task: Data| task.map_or(0, |word| word.as_ptr().addr());
    let is = |task: Data, what: &What| matches!(what, What::Task(open) if *open == address(task));
    with_thread(|thread| {
        let region = next.map_or(0, |word| word.load(Relaxed));
        let is_new = region != 0 && !thread.open.iter().any(|(what, _)| is(next, what));
        match status {
            // It yields or switches, to another task or back to the one that it interrupted.
            2 | 7 if is_new => thread.enter(What::Task(address(next)), adapter::region_from_id(region)),
            // It is complete, cancelled or detached.
            1..=4 | 7 => {
                thread.leave(|what| is(prior, what));
                adapter::expect_past();
            }
            _ => {}
        }
    });
}

/// The wait for a construct. Those for locks are apart, since a test of one looks like a wait that never ends.
fn wait_for(kind: c_int, address: u64) -> Option<Region> {
    let title = match kind {
        1 | 3 => "omp lock wait",
        5 => "omp critical wait",
        7 => "omp ordered wait",
        _ => return None,
    };
    Some(construct(40 + kind as u8, title, Category::OpenMp, address))
}

extern "C" fn mutex_acquire(kind: c_int, _: c_uint, _: c_uint, _: u64, address: u64) {
    with_thread(|thread| match wait_for(kind, address) {
        Some(region) if kind >= 5 => thread.enter(What::Wait, region),
        Some(_) => {
            adapter::expect_past();
            thread.asked = adapter::ticks();
        }
        None => {}
    });
}

extern "C" fn mutex_acquired(kind: c_int, _: u64, address: u64) {
    with_thread(|thread| match kind {
        5 | 7 => thread.leave(|what| matches!(what, What::Wait)),
        _ => wait_for(kind, address).into_iter().for_each(|region| {
            adapter::start_at(region, std::mem::take(&mut thread.asked));
            region.end();
        }),
    });
}

type SetCallback = unsafe extern "C" fn(event: c_int, callback: *const c_void) -> c_int;
type Lookup = unsafe extern "C" fn(*const c_char) -> Option<SetCallback>;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    finalize: extern "C" fn(Data),
    data: AtomicU64,
}

/// # Safety
/// `lookup` is the runtime's.
unsafe extern "C" fn initialize(lookup: Lookup, _: c_int, _: Data) -> c_int {
    let callbacks = [
        (3, parallel_begin as *const c_void),
        (4, parallel_end as _),
        (5, task_create as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_wait as _),
        (20, work as _),
        (26, mutex_acquire as _),
        (27, mutex_acquired as _),
    ];
    // SAFETY: the name is a C string, and each callback has the type that omp-tools.h gives its event.
    unsafe {
        let Some(set) = lookup(c"ompt_set_callback".as_ptr()) else { return 0 };
        callbacks.into_iter().for_each(|(event, callback)| _ = set(event, callback));
    }
    IS_TOOL.store(true, Relaxed);
    1
}

/// The variable in which `rtrace record` names this library, unless it is to keep out of OpenMP.
pub fn is_wanted() -> bool {
    adapter::variable("OMP_TOOL_LIBRARIES").is_some_and(|tools| tools.ends_with(b"librtrace.so"))
}

/// The runtime calls the first function of this name that it finds, so any other gets its turn.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> Option<&'static Tool> {
    extern "C" fn finalize(_: Data) {}
    static TOOL: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };
    const NAME: &CStr = c"ompt_start_tool";
    type Start = unsafe extern "C" fn(c_uint, *const c_char) -> Option<&'static Tool>;
    // SAFETY: the next function of this name has this type, and gets what the runtime gave.
    let other = unsafe { Scope::Next.function::<Start>(NAME).and_then(|start| start(version, runtime)) };
    other.or_else(|| is_wanted().then_some(&TOOL))
}
