//! The types and numbers of `omp-tools.h`.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;

/// `ompt_data_t *`: the tool's own word in a region or a task.
pub type ToolData<'a> = Option<&'a AtomicU64>;

/// `ompt_scope_begin`.
pub const BEGIN: c_int = 1;

/// `ompt_task_initial`: the flag of the task that a thread of the program starts in.
pub const INITIAL_TASK: c_int = 1;
/// `ompt_task_explicit`: the flag of a task from a `task` construct.
pub const EXPLICIT_TASK: c_int = 4;
/// `ompt_parallel_league`: the flag of a parallel region that is a `teams` construct.
pub const LEAGUE: c_int = 0x4000_0000;

/// `ompt_callbacks_t`.
pub mod event {
    use std::ffi::c_int;

    pub const PARALLEL_BEGIN: c_int = 3;
    pub const PARALLEL_END: c_int = 4;
    pub const TASK_CREATE: c_int = 5;
    pub const TASK_SCHEDULE: c_int = 6;
    pub const IMPLICIT_TASK: c_int = 7;
    pub const SYNC_REGION_WAIT: c_int = 16;
    pub const WORK: c_int = 20;
    pub const MUTEX_ACQUIRE: c_int = 26;
    pub const MUTEX_ACQUIRED: c_int = 27;
    pub const NEST_LOCK: c_int = 28;
}

/// `ompt_work_t`.
pub mod work {
    use std::ffi::c_int;

    pub const LOOP: c_int = 1;
    pub const SECTIONS: c_int = 2;
    pub const SINGLE_EXECUTOR: c_int = 3;
    pub const WORKSHARE: c_int = 5;
    pub const DISTRIBUTE: c_int = 6;
    pub const TASKLOOP: c_int = 7;
    /// The first of the loops that come with their schedule.
    pub const LOOP_STATIC: c_int = 10;
    /// The last of the loops that come with their schedule.
    pub const LOOP_OTHER: c_int = 13;
}

/// `ompt_sync_region_t`.
pub mod sync {
    use std::ffi::c_int;

    pub const BARRIER_IMPLICIT: c_int = 2;
    pub const TASKWAIT: c_int = 5;
    pub const TASKGROUP: c_int = 6;
    pub const REDUCTION: c_int = 7;
    pub const BARRIER_IMPLICIT_WORKSHARE: c_int = 8;
    pub const BARRIER_IMPLICIT_PARALLEL: c_int = 9;
    pub const BARRIER_TEAMS: c_int = 10;
}

/// `ompt_mutex_t`.
pub mod mutex {
    use std::ffi::c_int;

    pub const LOCK: c_int = 1;
    pub const NEST_LOCK: c_int = 3;
    pub const CRITICAL: c_int = 5;
    pub const ORDERED: c_int = 7;
}

/// `ompt_task_status_t`: why a thread stops running a task.
pub mod task_status {
    use std::ffi::c_int;

    pub const COMPLETE: c_int = 1;
    pub const YIELD: c_int = 2;
    pub const CANCEL: c_int = 3;
    pub const DETACH: c_int = 4;
    pub const SWITCH: c_int = 7;
}
