//! What the tests and the benchmark share. They compile programs, record them, and read the traces as a user would.
//!
//! A typical test:
//!
//! ```ignore
//! let sandbox = Sandbox::new();                 // a scratch folder, removed at the end
//! let program = sandbox.link("steps.c");        // a file in tests/programs, built against librtrace
//! sandbox.record(&program).arg("10").succeeds(); // rtrace record -- steps 10
//! sandbox.assert_clean();                       // the run is whole, with no warning
//! assert_eq!(sandbox.calls()["step"], 10);      // from rtrace profile --json
//! ```
//!
//! | File | What it gives |
//! |---|---|
//! | `sandbox` | [`Sandbox`]: the scratch folder, and commands that run in it |
//! | `process` | [`Execute`]: running a command, with a limit on how long it may hang |
//! | `compile` | Building the programs in `tests/programs` |
//! | `inspect` | Reading the recorded run through `rtrace info`, `profile` and `dump` |
//! | [`script`] | A program that records whatever its arguments say, so that a test needs no C of its own |
//! | [`mpi`], [`slurm`] | Jobs under both MPI families, and on a private Slurm cluster |
//! | [`devices`], [`sqlite`] | Device tracks, and a real program that makes a great many calls |
//! | [`cuda`] | Stand-ins for CUPTI and the driver |
//! | [`workloads`] | Debian's real programs, set up to run for a few seconds |
//! | `headless`, `screen` | The viewer with no display, and on a real X server |

mod compile;
pub mod cuda;
pub mod devices;
#[cfg(feature = "viewer")]
pub mod headless;
mod inspect;
pub mod mpi;
mod process;
mod sandbox;
#[cfg(feature = "viewer")]
pub mod screen;
pub mod script;
pub mod slurm;
pub mod sqlite;
pub mod workloads;

#[allow(unused_imports, reason = "each test binary and the benchmark use a different part")]
pub use self::{
    compile::{STRICT_FLAGS, source},
    inspect::{Calls, assert_mentions, calls, count, is_system_call, warnings},
    process::{Execute, Outcome, PATIENCE, eventually, signal},
    sandbox::{RTRACE, SCRATCH, Sandbox, files_in},
};
