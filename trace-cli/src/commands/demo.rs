//! `rtrace demo`, which records a sample solver and shows the run.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use trace_analysis::{Scope, profiles};
use trace_report::page::RowLimit;
use trace_report::{pages, tables};

use super::profile::ProfileArgs;
use super::viewing::{self, RenderArgs, ViewArgs};
use crate::args::RunArgs;
use crate::launch::child::Descriptors;
use crate::launch::recording::{Recorded, Recording};
use crate::launch::{build_flags, library, probes};
use crate::output::{self, say, typed_path};

pub const EXAMPLES: &str = "\
Examples:
  rtrace demo
  rtrace demo --ranks 4";

const OUTPUT_FOLDER: &str = "rtrace-demo";
const MPI_SOLVER_SOURCE: &str = include_str!("../../../samples/mpi/solver.c");
const HOW_TO_GET_MPI: &str = "--ranks needs MPI. On Debian, install libopenmpi-dev or libmpich-dev";

/// These keep Open MPI on this host, and let it run as root in a container and with more ranks than cores.
const OPEN_MPI_OPTIONS: &str = "--oversubscribe --allow-run-as-root --mca btl self,vader \
                                --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1";
/// These keep MPICH on this host.
const MPICH_OPTIONS: &str = "-iface lo -genv UCX_TLS self,sm";

#[derive(Args)]
pub struct DemoArgs {
    /// Solve on this many MPI ranks. It needs mpicc and mpiexec
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    ranks: Option<u32>,
}

pub fn run(args: &DemoArgs) -> Result<()> {
    let traces = record_solver(args.ranks)?;
    let first_trace = traces.first().context("the sample solver left no trace")?;
    let recorded = if traces.len() > 1 { Path::new(OUTPUT_FOLDER) } else { first_trace };
    say(&format!("recorded {}", typed_path(recorded)));

    let picture_path = first_trace.with_extension("png");
    let run_args = RunArgs { paths: traces, run: None };
    if viewing::can_show_window() {
        match viewing::view(&ViewArgs::plain(run_args.clone())) {
            Ok(()) => return Ok(()),
            Err(error) => say(&format!("{error:#}")),
        }
    }
    print_profile(&run_args)?;
    if cfg!(feature = "viewer") {
        viewing::render(&RenderArgs::plain(run_args, picture_path))?;
    }
    Ok(())
}

/// Runs the sample solver. Without `--ranks`, the demo records this command doing that.
pub fn solve() -> Result<()> {
    let solution = trace_sample_solver::solve(&Default::default()).map_err(|cause| anyhow!(cause))?;
    Ok(writeln!(io::stdout(), "{solution}")?)
}

/// Records the solver, on so many MPI ranks or without MPI, and returns its traces.
fn record_solver(ranks: Option<u32>) -> Result<Vec<PathBuf>> {
    let build_folder = tempfile::tempdir()?;
    let command = match ranks {
        Some(ranks) => mpi_command(ranks, build_folder.path())?,
        None => vec![std::env::current_exe()?.into(), "demo-solver".into()],
    };
    let Recorded { ended, traces, .. } =
        Recording::new(&command, Path::new(OUTPUT_FOLDER), &Default::default())?.run(Descriptors::Keep)?;
    ended.accept_signals();
    ensure!(ended.status.success(), "the sample solver failed ({})", ended.status);
    Ok(traces)
}

/// Builds the MPI solver in `folder`, and returns the command that runs it on this host alone.
fn mpi_command(ranks: u32, folder: &Path) -> Result<Vec<OsString>> {
    let version =
        probes::launcher_version().with_context(|| format!("there is no mpiexec; {HOW_TO_GET_MPI}"))?;
    let program = build_mpi_solver(folder)?;
    let is_open_mpi = version.contains("OpenRTE") || version.contains("Open MPI");
    let options = if is_open_mpi { OPEN_MPI_OPTIONS } else { MPICH_OPTIONS };
    let launcher = format!("mpiexec {options} -n {ranks}");
    let mut command: Vec<OsString> = launcher.split_whitespace().map(OsString::from).collect();
    command.push(program.into());
    Ok(command)
}

/// Compiles the MPI solver in `folder`, and returns the program's path.
fn build_mpi_solver(folder: &Path) -> Result<PathBuf> {
    let source = folder.join("solver.c");
    let program = folder.join("solver");
    std::fs::write(&source, MPI_SOLVER_SOURCE)?;
    let prefix = library::prefix()?;

    let mut compiler = Command::new("mpicc");
    compiler.args(["-O2", "-g", "-o"]).arg(&program).arg(&source);
    compiler.args(build_flags::compiler_flags(&prefix).split(' '));
    compiler.args(build_flags::shared_linker_flags(&prefix).split(' '));
    compiler.arg("-lm");
    let status = compiler.status().with_context(|| format!("cannot run mpicc; {HOW_TO_GET_MPI}"))?;
    ensure!(status.success(), "mpicc could not build the sample solver ({status})");
    Ok(program)
}

fn print_profile(run_args: &RunArgs) -> Result<()> {
    writeln!(io::stdout())?;
    let run = run_args.open()?;
    let flat = profiles::flat_profile(&run, &Scope::default())?;
    let sampled = profiles::functions(&run, &Scope::default())?;
    let regions = tables::regions_with_shares(&flat.regions, &flat.time);
    let limit = RowLimit::Top(ProfileArgs::DEFAULT_TOP);
    Ok(output::print_page(&pages::profile(&flat.time, &sampled, regions, &[], limit))?)
}
