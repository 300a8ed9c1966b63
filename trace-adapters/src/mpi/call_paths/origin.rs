//! One call instruction of the program, and the name that each of its calls is recorded with.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::NameId;
use trace_writer::Mode;
use trace_writer::adapter;

use super::budget::Budget;
use super::new_path::NewPath;
use super::python_paths::{PythonPath, note_interpreter};
use super::stack::{OwnStack, StackCursor};
use super::steps::{Followed, Step};
use crate::mpi::frame::CallFrame;
use crate::runtime::cached_name::CachedName;
use crate::runtime::static_ref::StaticRef;
use crate::symbols::{showing_stall, with_modules};

/// An instruction that calls MPI, with the paths that are known to lead to it.
pub struct Origin {
    return_address: u64,
    first_step: StaticRef<Step>,
    /// Whether its calls go into a trace. A time table has no use for paths.
    wants_paths: bool,
    /// Whether any of its paths goes through a Python whose frames can be read.
    is_under_python: AtomicBool,
    budget: Budget,
    cut_path: CachedName,
}

/// Where one call comes from.
#[derive(Clone, Copy)]
pub struct CallSite {
    /// The name of the call's path.
    pub path: NameId,
    pub origin: &'static Origin,
}

impl Origin {
    /// The origin of the calls that return to this address. `is_excluded` says that the filter leaves them out.
    pub fn new(return_address: u64, is_excluded: bool) -> Self {
        let keeps_trace =
            adapter::config().is_some_and(|config| matches!(config.mode(), Mode::Trace | Mode::Both));
        Self {
            return_address,
            first_step: StaticRef::new(),
            wants_paths: keeps_trace && !is_excluded,
            is_under_python: AtomicBool::new(false),
            budget: Budget::new(),
            cut_path: CachedName::new(),
        }
    }

    /// The site of a call from here, on the thread that has `stack`.
    #[inline(always)]
    pub fn site_of(&'static self, frame: CallFrame, stack: &OwnStack) -> CallSite {
        let mut path = self.path_of(frame, stack);
        if self.is_under_python.load(Relaxed) {
            path = self.python_path(path, frame, stack).unwrap_or(path);
        }
        CallSite { path, origin: self }
    }

    /// The name of the call's path with its Python frames, if it has any. `native` is its name without them.
    #[inline(never)]
    fn python_path(&self, native: NameId, frame: CallFrame, stack: &OwnStack) -> Option<NameId> {
        let path = PythonPath::of(native)?;
        path.name().or_else(|| self.add_python_path(&path, stack.cursor_at(frame)?))
    }

    #[cold]
    fn add_python_path(&self, path: &PythonPath, cursor: StackCursor) -> Option<NameId> {
        if adapter::is_out_of_memory() || adapter::is_paused() || !self.budget.allows_new_path() {
            return None;
        }
        showing_stall(|guest| {
            let native = NewPath::unwind(guest, self.return_address, cursor)?;
            let name = path.interpreter.frames().and_then(|frames| native.name_with_python(guest, &frames));
            self.budget.charge(name.as_ref().map_or(0, |name| name.new_names), 0);
            let id = name?.id;
            path.set_name(guest, id);
            Some(id)
        })
    }

    /// Inlined into its caller, the loop over the frames would run out of registers.
    #[inline(never)]
    fn path_of(&self, frame: CallFrame, stack: &OwnStack) -> NameId {
        if let Some(first) = self.first_step.get()
            && let Some(cursor) = stack.cursor_at(frame)
            && let Followed::Known(path) = first.follow(cursor)
        {
            return path;
        }
        self.find_path_slowly(frame, stack)
    }

    /// The name of the path that has this call site and none of its callers.
    #[inline(always)]
    pub fn cut_path(&self) -> NameId {
        self.cut_path.id(|| {
            let name =
                showing_stall(|guest| NewPath::of_site_alone(guest, self.return_address)?.name(guest))?;
            Some(name.id)
        })
    }

    #[cold]
    #[inline(never)]
    fn find_path_slowly(&self, frame: CallFrame, stack: &OwnStack) -> NameId {
        if adapter::is_out_of_memory() {
            return NameId::NONE;
        }
        self.find_whole_path(frame, stack).unwrap_or_else(|| self.cut_path())
    }

    fn find_whole_path(&self, frame: CallFrame, stack: &OwnStack) -> Option<NameId> {
        if !self.wants_paths {
            return None;
        }
        // If this is the thread's first call, another thread may have made its path known.
        stack.find_once();
        let cursor = stack.cursor_at(frame)?;
        match self.first_step.get().map_or(Followed::New, |first| first.follow(cursor)) {
            Followed::Known(path) => Some(path),
            // The calls in a pause are not recorded, and so must not use up the budget.
            Followed::New if self.budget.allows_new_path() && !adapter::is_paused() => self.add_path(cursor),
            Followed::New | Followed::Unreadable => None,
        }
    }

    fn add_path(&self, cursor: StackCursor) -> Option<NameId> {
        showing_stall(|guest| {
            let path = NewPath::unwind(guest, self.return_address, cursor)?;
            let name = path.name(guest)?;
            if let Some(address) = path.address_in_interpreter()
                && note_interpreter(guest, name.id, address)
            {
                self.is_under_python.store(true, Relaxed);
            }
            let new_steps = with_modules(guest, |modules| path.add_to(modules, &self.first_step, name.id))?;
            self.budget.charge(name.new_names, new_steps);
            Some(name.id)
        })
    }
}
