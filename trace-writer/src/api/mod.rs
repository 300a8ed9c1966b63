//! The top layer: what Rust programs call, what `librtrace` and the command call ([`adapter`]), and what another copy
//! of the writer calls ([`recorder`]).

pub mod adapter;
pub mod async_scope;
pub mod await_check;
pub mod control;
pub mod cuda;
mod device_work;
pub mod enabled;
pub mod function_name;
mod future;
#[cfg(feature = "tracing")]
pub mod layer;
mod macros;
mod recorder;
pub mod region;
mod side_track;
pub mod site;
pub mod timers;
pub mod value;
