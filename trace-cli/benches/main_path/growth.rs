//! How the cost of recording and of each command grows, as each dimension of a run is taken to ten times its size.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::figures::Targets;
use crate::simulated_job;
use crate::support::mpi::Family;
use crate::support::{Execute, Sandbox};
use crate::system::{MEGABYTES_PER_KIB, is_installed, source};

const FACTOR: u64 = 10;
/// A briefer command counts as this long, so that no ratio is one of noise.
const SHORTEST_SECONDS: f64 = 0.02;

/// What makes the runs of a dimension.
#[derive(Clone, Copy)]
enum Maker {
    Program,
    MpiProgram,
    Simulation,
}

/// Each dimension, with its smaller size.
const DIMENSIONS: [(&str, u64, Maker); 13] = [
    ("events", 400_000, Maker::Program),
    ("depth", 5_000, Maker::Program),
    ("paths", 40_000, Maker::Program),
    ("names", 10_000, Maker::Program),
    ("threads", 2_000, Maker::Program),
    ("asynchronous spans", 5_000, Maker::Program),
    ("files", 5_000, Maker::Program),
    ("samples", 500, Maker::Program),
    ("messages", 100_000, Maker::MpiProgram),
    ("communicators", 5_000, Maker::MpiProgram),
    ("open requests", 30_000, Maker::MpiProgram),
    ("requests that hang", 30_000, Maker::MpiProgram),
    ("ranks", 400, Maker::Simulation),
];

const COMMANDS: [&str; 11] = [
    "info run",
    "check run",
    "profile run",
    "profile --tree run",
    "analyze run",
    "stuck run",
    "diff run run",
    "report run -o out/run.html",
    "convert run out/run.otf2",
    "convert run out/run.pftrace",
    "convert run out/run.parquet",
];

/// What a command cost, with all the processes that it waited for.
#[derive(Clone, Copy)]
struct Cost {
    processor_seconds: f64,
    peak_megabytes: f64,
}

/// Runs `command`, which must succeed.
#[allow(unsafe_code)]
#[allow(clippy::zombie_processes, reason = "`wait4` waits for it")]
fn cost_of(command: &mut Command) -> Cost {
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the call only fills in that and `status`.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        processor_seconds: (seconds(usage.ru_utime) + seconds(usage.ru_stime)).max(SHORTEST_SECONDS),
        peak_megabytes: usage.ru_maxrss as f64 * MEGABYTES_PER_KIB,
    }
}

struct Workshop {
    sandbox: Sandbox,
    program: PathBuf,
    /// `None` without Open MPI.
    mpi_program: Option<PathBuf>,
}

impl Workshop {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox
            .compiler(&source("grown.c"), "grown")
            .args(sandbox.flags_with(&[], "-O1 -pthread"))
            .succeeds();
        let mpi_program = is_installed(&Family::OpenMpi.program("mpicc"))
            .then(|| sandbox.compile_mpi(Family::OpenMpi, &source("grown_mpi.c"), &["-O1"]));
        Self { program: sandbox.path("grown"), sandbox, mpi_program }
    }

    /// Makes a run of this size, and gives the cost of each step, unless the run needs MPI and there is none.
    fn costs(&self, dimension: &str, size: u64, maker: Maker) -> Option<Vec<(&'static str, Cost)>> {
        self.sandbox.clear();
        let mut costs = Vec::new();
        match maker {
            Maker::Program => costs.push(("record", self.record(&self.program, dimension, size))),
            Maker::MpiProgram => {
                costs.push(("record", self.record(self.mpi_program.as_ref()?, dimension, size)))
            }
            Maker::Simulation => simulated_job::write(&self.sandbox.cwd().join("run"), size as u32, 2),
        }
        fs::create_dir(self.sandbox.cwd().join("out")).unwrap();
        for command in COMMANDS {
            let arguments = Vec::from_iter(command.split(' '));
            // No command finds another's results in the cache.
            let cache = tempfile::tempdir().unwrap();
            costs.push((
                command,
                cost_of(self.sandbox.rtrace(&arguments).env("XDG_CACHE_HOME", cache.path())),
            ));
        }
        Some(costs)
    }

    fn record(&self, program: &Path, dimension: &str, size: u64) -> Cost {
        let mut command = self.sandbox.rtrace(&["record", "-o", "run", "--sample=4000", "--"]);
        command.arg(program).arg(dimension).arg(size.to_string());
        // A rank that starts by itself then needs no daemon, and no network.
        command.env("OMPI_MCA_ess_singleton_isolated", "1").env("OMPI_MCA_btl", "self");
        cost_of(&mut command)
    }
}

pub fn measure(targets: &mut Targets) {
    let workshop = Workshop::new();
    let mut most_time: f64 = 0.0;
    let mut most_memory: f64 = 0.0;
    for (dimension, size, maker) in DIMENSIONS {
        let [Some(small), Some(large)] =
            [size, FACTOR * size].map(|size| workshop.costs(dimension, size, maker))
        else {
            println!("\nGrowth in {dimension}: not measured, since Open MPI is not installed");
            continue;
        };
        println!("\nGrowth in {dimension}, from {size} to {}", FACTOR * size);
        for ((step, small), (_, large)) in small.into_iter().zip(large) {
            let time = large.processor_seconds / small.processor_seconds;
            let memory = large.peak_megabytes / small.peak_megabytes;
            let Cost { processor_seconds, peak_megabytes } = large;
            println!(
                "  {step:<28} time x {time:>4.1}, to {processor_seconds:>5.2} s; memory x {memory:>4.1}, to {peak_megabytes:>4.0} MB"
            );
            most_time = most_time.max(time);
            most_memory = most_memory.max(memory);
        }
    }
    // A cost that grows as the square would have a factor of 100. Caches and sorting add to that of 10.
    targets.at_most("time for 10 x the size", Some(most_time), 20.0);
    targets.at_most("memory for 10 x the size", Some(most_memory), 12.0);
}
