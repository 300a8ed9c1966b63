//! A process as one stream, in time order, of the moments at which its threads and devices meet others.
//!
//! Those moments are its *synchronisation events*: entering and leaving MPI, a device's runtime or a wait,
//! forking and joining a team, and the start of device work. All that a thread does between two of them is summed by
//! call path. The analyses of waits and of hangs read these events, and so does the call tree for device work.

mod event;
mod path_roles;
mod process;
mod quiet;
mod spent;
mod thread;

pub use event::{PathTime, SyncEvent, SyncKind};
pub use path_roles::{PathRoles, SyncRole};
pub use process::SyncEvents;
