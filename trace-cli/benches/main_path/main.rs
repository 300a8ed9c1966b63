//! The main path against its peers and its targets: `cargo bench`, or `cargo bench -- --quick` for a rough look.
//! A flag in [`PARTS`] measures only that. So does `--viewer`, which is no part of the whole.
//!
//! Some measurements need a process of their own, so this program also runs itself: see [`run_as_child`].

mod analysis;
mod chart;
mod children;
mod codec;
mod contenders;
#[cfg(feature = "viewer")]
mod crowd;
mod defaults;
mod figures;
mod flight;
mod footprint;
mod growth;
mod imports;
mod mpi;
mod nvtx;
mod python_calls;
mod python_frames;
mod reading;
mod sampling;
mod simulated_job;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod system;
mod timed;
mod tracers;
#[cfg(feature = "viewer")]
mod viewer;
mod writing;

use crate::figures::{Scale, Targets};

const PARTS: [&str; 13] = [
    "--events",
    "--flight",
    "--nvtx",
    "--python-calls",
    "--footprint",
    "--sampling",
    "--python-frames",
    "--defaults",
    "--sqlite",
    "--mpi",
    "--analysis",
    "--imports",
    "--growth",
];

/// Does the work of a child process, if `arguments` ask for that, and says whether they did.
fn run_as_child(arguments: &[String]) -> bool {
    #[cfg(feature = "viewer")]
    if viewer::run_as_child(arguments) {
        return true;
    }
    children::run_as_child(arguments) || analysis::run_as_child(arguments) || imports::run_as_child(arguments)
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if run_as_child(&arguments) {
        return;
    }
    let is_given = |flag: &str| arguments.iter().any(|argument| argument == flag);
    // `cargo test --benches` runs this too, unoptimised and without the flag.
    if !is_given("--bench") {
        return;
    }
    let scale = if is_given("--quick") {
        Scale { rounds: 3, events: 4_000_000 }
    } else {
        Scale { rounds: 7, events: 40_000_000 }
    };

    let is_any_part_named = PARTS.into_iter().any(is_given) || is_given("--viewer");
    let is_wanted = |part: &str| is_given(part) || !is_any_part_named;
    let mut targets = Targets::default();
    // A child's peak memory is at least what this process has, which is least now.
    if is_wanted("--growth") {
        growth::measure(&mut targets);
    }
    if is_wanted("--events") {
        writing::measure(&scale, &mut targets);
    }
    if is_wanted("--flight") {
        flight::measure(&scale, &mut targets);
    }
    if is_wanted("--nvtx") {
        nvtx::measure(&scale, &mut targets);
    }
    if is_wanted("--python-calls") {
        python_calls::measure(&scale, &mut targets);
    }
    if is_wanted("--footprint") {
        footprint::measure(&scale, &mut targets);
    }
    if is_wanted("--sampling") {
        sampling::measure(&scale, &mut targets);
    }
    if is_wanted("--python-frames") {
        python_frames::measure(&scale, &mut targets);
    }
    if is_wanted("--defaults") {
        defaults::measure(&scale, &mut targets);
    }
    if is_wanted("--sqlite") {
        reading::beside_peers(&scale, &mut targets);
        let trace = reading::record_sqlite();
        reading::chunk_sizes(&trace, &scale);
        codec::measure(&trace, &scale, &mut targets);
    }
    if is_wanted("--mpi") {
        mpi::measure(&scale, &mut targets);
    }
    if is_wanted("--analysis") {
        let trace = reading::record_sqlite();
        #[cfg(feature = "viewer")]
        reading::first_frame(&trace, &scale, &mut targets);
        analysis::measure(&trace, &scale, &mut targets);
    }
    if is_wanted("--imports") {
        imports::measure(&scale, &mut targets);
    }
    #[cfg(feature = "viewer")]
    if is_given("--viewer") {
        if is_given("--vite") {
            viewer::beside_vite(&scale);
        } else {
            viewer::measure(&scale, &mut targets);
        }
    }
    targets.print();
}
