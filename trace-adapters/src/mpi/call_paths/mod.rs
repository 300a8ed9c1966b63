//! The whole call path of each MPI call, exactly, for a few instructions a frame.
//!
//! Unwinding by the unwind tables takes microseconds, so it is done only for a path that is new. What the tables said
//! is kept in a tree of [`steps`], which grows from the call site outwards. Each step knows where its frame ends. A
//! later call goes down that tree: it reads one return address for each frame, and ends at the name of its path.
//!
//! Nothing is keyed by the stack pointer. So all threads share the tree, `alloca` adds nothing to it, and a return
//! address that an earlier call has left on the stack is never taken for a live one.
//!
//! In the trace, a path is a chain of call-site names, each of which refers to its caller's.
//!
//! A path through CPython has a second name for each chain of Python frames: see [`python_paths`].

// One frame.
mod own_interpreter;
mod places;
mod stack;
mod unwind_tables;

// Whole paths.
mod budget;
mod new_path;
mod origin;
mod python_paths;
mod steps;

pub use origin::{CallSite, Origin};
pub use stack::OwnStack;
