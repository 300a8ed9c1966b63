//! What stands in for `api` on a system other than Linux: the same items, which record nothing.
//!
//! `.ci/check_targets` compiles `examples/every_item.rs` against them.

pub mod async_scope;
pub mod control;
#[cfg(feature = "cudarc")]
pub mod cuda;
#[cfg(feature = "tracing")]
pub mod layer;
pub mod region;
pub mod site;
pub mod timers;
pub mod value;

// These are the same on every system.
#[path = "../api/await_check.rs"]
pub mod await_check;
#[path = "../api/enabled.rs"]
pub mod enabled;
#[path = "../api/function_name.rs"]
pub mod function_name;
#[path = "../api/future.rs"]
mod future;
#[path = "../api/macros.rs"]
mod macros;
#[path = "../config/options/mode.rs"]
#[expect(dead_code, reason = "only the recorder takes a mode apart")]
mod mode;
