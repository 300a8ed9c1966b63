//! The flags of `rtrace record` that stand for options in the `RTRACE` variable.

use anyhow::{Result, anyhow};
use clap::Args;
use trace_writer::adapter::{Config, escape, inherited_options, split_options};

use crate::output::say;

#[derive(Args, Default)]
#[command(next_help_heading = "Recording options (they add to those in $RTRACE)")]
pub struct Options {
    /// Record nothing
    #[arg(long, conflicts_with_all = ["trace", "time", "both"])]
    off: bool,
    /// Record every event into a trace [the default]
    #[arg(long)]
    trace: bool,
    /// Keep only totals for each thread and region, in a text file
    #[arg(long)]
    time: bool,
    /// Leave both a trace and the totals
    #[arg(long)]
    both: bool,
    /// Which threads record: all or main
    #[arg(long, value_name = "WHICH")]
    threads: Option<String>,
    /// Start the files' names with this [default: the program's name]
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
    /// Record only these regions, such as 'solve,MPI_*'
    #[arg(long, value_name = "GLOBS")]
    include: Vec<String>,
    /// Leave these regions out, such as 'tiny_*,std::*'
    #[arg(long, value_name = "GLOBS")]
    exclude: Vec<String>,
    /// Record only this many levels of nesting
    #[arg(long, value_name = "N")]
    depth: Option<String>,
    /// Only count a region once so many calls have a mean under this time [default: 100000,10us]
    #[arg(long, value_name = "CALLS,TIME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    throttle: Option<String>,
    /// Record nothing until the program calls rtrace_resume
    #[arg(long)]
    paused: bool,
    /// The most memory for one thread's events [default: 2M]
    #[arg(long, value_name = "SIZE")]
    buffer: Option<String>,
    /// End each process's trace at this size, such as 500M
    #[arg(long, value_name = "SIZE")]
    max_size: Option<String>,
    /// off leaves MPI alone
    #[arg(long, value_name = "auto|off")]
    mpi: Option<String>,
    /// Have the ranks compare clocks in MPI_Init and MPI_Finalize. Every rank must be recorded with it
    #[arg(long)]
    sync_clocks: bool,
    /// off leaves OpenMP alone
    #[arg(long, value_name = "auto|off")]
    openmp: Option<String>,
    /// Run a program from GCC on LLVM's OpenMP runtime, whose threads can be recorded
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    libomp: Option<String>,
    /// Also reach a Kokkos before 3.7 that is linked statically; --kokkos=off leaves Kokkos alone
    #[arg(long, value_name = "auto|off", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    kokkos: Option<String>,
    /// Say so if CUDA cannot be recorded; --cuda=off leaves CUDA alone
    #[arg(long, value_name = "auto|off", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    cuda: Option<String>,
    /// off leaves NVTX alone
    #[arg(long, value_name = "auto|off")]
    nvtx: Option<String>,
    /// off leaves OpenCL alone
    #[arg(long, value_name = "auto|off")]
    opencl: Option<String>,
    /// auto, or monotonic to leave the cycle counter alone
    #[arg(long, value_name = "WHICH")]
    clock: Option<String>,
    /// auto, mapped or plain
    #[arg(long, value_name = "HOW")]
    write: Option<String>,
}

impl Options {
    /// Each flag's name and value, as an option has them.
    fn given(&self) -> Vec<(&'static str, String)> {
        let switches = [
            ("off", self.off),
            ("trace", self.trace),
            ("time", self.time),
            ("both", self.both),
            ("paused", self.paused),
            ("sync-clocks", self.sync_clocks),
        ];
        let mut given: Vec<_> =
            switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| (name, String::new())).collect();
        for (name, value) in [
            ("threads", &self.threads),
            ("prefix", &self.prefix),
            ("depth", &self.depth),
            ("throttle", &self.throttle),
            ("buffer", &self.buffer),
            ("max-size", &self.max_size),
            ("mpi", &self.mpi),
            ("openmp", &self.openmp),
            ("libomp", &self.libomp),
            ("kokkos", &self.kokkos),
            ("cuda", &self.cuda),
            ("nvtx", &self.nvtx),
            ("opencl", &self.opencl),
            ("clock", &self.clock),
            ("write", &self.write),
        ] {
            given.extend(value.iter().map(|value| (name, escape(value))));
        }
        // Globs keep their own escapes. Only a single colon needs one that it does not need here.
        for (name, lists) in [("include", &self.include), ("exclude", &self.exclude)] {
            given.extend(lists.iter().map(|list| (name, split_options(list).join(r"\:"))));
        }
        given
    }

    /// The configuration that the program gets, and the `RTRACE` for it if there are flags.
    pub fn resolve(&self) -> Result<(Config, Option<String>)> {
        let ((mut options, complaints), given) = (inherited_options(), self.given());
        let is_mode = |option: &str| {
            ["off", "trace", "time", "both"].contains(&option.trim().to_ascii_lowercase().as_str())
        };
        if given.iter().any(|(name, _)| is_mode(name)) {
            options.retain(|option| !is_mode(option));
        }
        let mut config = Config::new(&options).0;
        for (name, value) in &given {
            let option = if value.is_empty() { (*name).into() } else { format!("{name}={value}") };
            config.set(&option).map_err(|cause| {
                anyhow!("--{name}: {}", cause.replace(&format!("{name}="), &format!("--{name}=")))
            })?;
            options.push(option);
        }
        if given.is_empty() {
            return Ok((config, None));
        }
        // The program will not read LAMA_TRACE itself.
        complaints.iter().for_each(|complaint| say(complaint));
        // The space keeps a colon at the end of a value apart from the next one.
        Ok((config, Some(options.join(" :"))))
    }
}
