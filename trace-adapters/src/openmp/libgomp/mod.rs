//! GCC's libgomp has no tool interface, so the program's calls into it are wrapped.
//!
//! A process may hold several copies of it, as Python's wheels bring them. Each function of each copy gets its own stub.
#![allow(unsafe_code)]

mod parallel;
mod tasks;
mod waits;

use std::ffi::CStr;

use trace_writer::adapter::options::Adapter;
use trace_writer::adapter::{Config, Guest, Switch};

use super::constructs::Construct;
use crate::runtime::constructor::on_load;
use crate::runtime::dynamic::defines;
use crate::runtime::interpose::{self, Definition, Wrapping, has_sanitizer};
use crate::runtime::objects::Object;
use crate::runtime::stubs::{Handler, leaked, make_stub};

/// What an entry point does.
#[derive(Clone, Copy)]
enum Entry {
    /// Runs a function on a new team, which may begin with a loop or with sections.
    Parallel(Option<Construct>),
    /// Like `Parallel`. The runtime reads the first word of the function's data, which points to its reductions.
    ParallelWithReductions,
    /// Runs a function as each team of a league.
    Teams,
    BeginWork(Construct),
    /// Ends a loop or sections, and waits for the team unless that is `nowait`.
    EndWork {
        waits: bool,
    },
    /// Waits, in one place of the program or in any.
    Wait {
        construct: Construct,
        is_located: bool,
    },
    /// Waits for a lock, which the function of this name tries to take.
    SetLock(&'static CStr),
    /// Makes one or more tasks of a function.
    Task,
}

const IN_LOOP: Entry = Entry::Parallel(Some(Construct::Loop));
const LOOP: Entry = Entry::BeginWork(Construct::Loop);
const BARRIER: Entry = Entry::Wait { construct: Construct::Barrier, is_located: false };
const TASKWAIT: Entry = Entry::Wait { construct: Construct::Taskwait, is_located: false };
const CRITICAL: Entry = Entry::Wait { construct: Construct::CriticalWait, is_located: true };

const ENTRIES: &[(&str, Entry)] = &[
    ("GOMP_parallel", Entry::Parallel(None)),
    ("GOMP_parallel_reductions", Entry::ParallelWithReductions),
    ("GOMP_parallel_sections", Entry::Parallel(Some(Construct::Sections))),
    ("GOMP_parallel_loop_dynamic", IN_LOOP),
    ("GOMP_parallel_loop_guided", IN_LOOP),
    ("GOMP_parallel_loop_runtime", IN_LOOP),
    ("GOMP_parallel_loop_static", IN_LOOP),
    ("GOMP_parallel_loop_nonmonotonic_dynamic", IN_LOOP),
    ("GOMP_parallel_loop_nonmonotonic_guided", IN_LOOP),
    ("GOMP_parallel_loop_nonmonotonic_runtime", IN_LOOP),
    ("GOMP_parallel_loop_maybe_nonmonotonic_runtime", IN_LOOP),
    ("GOMP_teams_reg", Entry::Teams),
    ("GOMP_loop_start", LOOP),
    ("GOMP_loop_dynamic_start", LOOP),
    ("GOMP_loop_guided_start", LOOP),
    ("GOMP_loop_runtime_start", LOOP),
    ("GOMP_loop_nonmonotonic_dynamic_start", LOOP),
    ("GOMP_loop_nonmonotonic_guided_start", LOOP),
    ("GOMP_loop_nonmonotonic_runtime_start", LOOP),
    ("GOMP_loop_maybe_nonmonotonic_runtime_start", LOOP),
    ("GOMP_loop_ordered_start", LOOP),
    ("GOMP_loop_ordered_static_start", LOOP),
    ("GOMP_loop_ordered_dynamic_start", LOOP),
    ("GOMP_loop_ordered_guided_start", LOOP),
    ("GOMP_loop_ordered_runtime_start", LOOP),
    ("GOMP_loop_ull_start", LOOP),
    ("GOMP_loop_ull_dynamic_start", LOOP),
    ("GOMP_loop_ull_guided_start", LOOP),
    ("GOMP_loop_ull_runtime_start", LOOP),
    ("GOMP_loop_ull_nonmonotonic_dynamic_start", LOOP),
    ("GOMP_loop_ull_nonmonotonic_guided_start", LOOP),
    ("GOMP_loop_ull_nonmonotonic_runtime_start", LOOP),
    ("GOMP_loop_ull_maybe_nonmonotonic_runtime_start", LOOP),
    ("GOMP_loop_ull_ordered_start", LOOP),
    ("GOMP_loop_ull_ordered_static_start", LOOP),
    ("GOMP_loop_ull_ordered_dynamic_start", LOOP),
    ("GOMP_loop_ull_ordered_guided_start", LOOP),
    ("GOMP_loop_ull_ordered_runtime_start", LOOP),
    ("GOMP_sections_start", Entry::BeginWork(Construct::Sections)),
    ("GOMP_sections2_start", Entry::BeginWork(Construct::Sections)),
    ("GOMP_loop_end", Entry::EndWork { waits: true }),
    ("GOMP_loop_end_cancel", Entry::EndWork { waits: true }),
    ("GOMP_loop_end_nowait", Entry::EndWork { waits: false }),
    ("GOMP_sections_end", Entry::EndWork { waits: true }),
    ("GOMP_sections_end_cancel", Entry::EndWork { waits: true }),
    ("GOMP_sections_end_nowait", Entry::EndWork { waits: false }),
    ("GOMP_barrier", BARRIER),
    ("GOMP_barrier_cancel", BARRIER),
    ("GOMP_taskwait", TASKWAIT),
    ("GOMP_taskwait_depend", TASKWAIT),
    ("GOMP_taskgroup_end", Entry::Wait { construct: Construct::TaskgroupWait, is_located: false }),
    ("GOMP_critical_start", CRITICAL),
    ("GOMP_critical_name_start", CRITICAL),
    ("GOMP_ordered_start", Entry::Wait { construct: Construct::OrderedWait, is_located: true }),
    ("omp_set_lock", Entry::SetLock(c"omp_test_lock")),
    ("omp_set_lock_", Entry::SetLock(c"omp_test_lock_")),
    ("omp_set_nest_lock", Entry::SetLock(c"omp_test_nest_lock")),
    ("omp_set_nest_lock_", Entry::SetLock(c"omp_test_nest_lock_")),
    ("GOMP_task", Entry::Task),
    ("GOMP_taskloop", Entry::Task),
    ("GOMP_taskloop_ull", Entry::Task),
];

static WRAPPING: Wrapping = Wrapping { prepare, admits: |_| true, wrap };

on_load!(add_wrapping);

extern "C" fn add_wrapping() {
    interpose::add(&WRAPPING);
}

fn prepare(_: &Guest, config: &Config, objects: &[Object]) -> Vec<&'static str> {
    const OPENMP: &Adapter = Adapter::by_key("openmp");
    if OPENMP.switch(config) == Switch::Off || has_sanitizer(objects) {
        return Vec::new();
    }
    ENTRIES.iter().map(|&(name, _)| name).collect()
}

fn wrap(index: usize, definition: &Definition) -> Option<u64> {
    let (_, entry) = ENTRIES[index];
    // LLVM's runtime takes GCC's calls too, and tells of them through OMPT.
    let has_ompt = defines(definition.object, c"__kmpc_fork_call");
    let (handler, data) = match entry {
        Entry::SetLock(_) if has_ompt => (Handler::Before(waits::announce_lock), 0),
        _ if has_ompt => return None,
        Entry::Parallel(work) => parallel::handler(definition, Construct::Parallel, work, false)?,
        Entry::ParallelWithReductions => parallel::handler(definition, Construct::Parallel, None, true)?,
        Entry::Teams => parallel::handler(definition, Construct::Teams, None, false)?,
        Entry::BeginWork(construct) => (Handler::Before(waits::begin_work), leaked(construct)),
        Entry::EndWork { waits: false } => (Handler::Before(waits::end_work), 0),
        Entry::EndWork { waits: true } => (Handler::Around(waits::end_work_and_wait), 0),
        Entry::Wait { construct, is_located: false } => (Handler::Around(waits::wait), leaked(construct)),
        Entry::Wait { construct, is_located: true } => (Handler::Around(waits::wait_here), leaked(construct)),
        Entry::SetLock(test) => {
            (Handler::Around(waits::set_lock), definition.sibling_of_version(test)? as usize)
        }
        Entry::Task => (Handler::Before(tasks::make_task), 0),
    };
    // SAFETY: each handler is given the data that it expects, and takes the calls of its kind of entry point.
    unsafe { make_stub(definition.function, handler, data) }
}
