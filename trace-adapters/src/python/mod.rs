//! CPython 3.9 and later: a span for each call under the `python` option, and the fast paths of `import rtrace`.
//!
//! Nothing here is built against Python's headers. `c_api` finds the running interpreter's functions by name.

mod builtins;
mod c_api;
mod call_stack;
mod calls;
mod forks;
mod greenlets;
mod imports;
mod object;
mod regions;
mod startup;
mod thread_names;
mod wrappers;
