//! `rtrace demo`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use trace_analysis::Scope;

use super::record::Recording;
use super::{doctor, library};
use crate::args::{Profile, RunArgs};
use crate::output::{say, typed_path};
use crate::view_args::{Render, Shown, Theme, View};
use crate::{profile, view};

#[derive(clap::Args)]
pub struct Demo {
    /// Solve on this many MPI ranks. It needs mpicc and mpiexec
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub ranks: Option<u32>,
}

/// The program that the demo records: this command again, running the sample solver.
pub fn solve() -> Result<()> {
    let solution = trace_sample_solver::solve(&Default::default()).map_err(|cause| anyhow!(cause))?;
    Ok(writeln!(io::stdout(), "{solution}")?)
}

const MPI_SOLVER: &str = include_str!("../../../samples/mpi/solver.c");
const OUTPUT: &str = "rtrace-demo";

/// Builds the MPI solver in `folder`, and returns the command that runs it on this host alone.
fn mpi_command(ranks: u32, folder: &Path) -> Result<Vec<OsString>> {
    const INSTALL: &str = "--ranks needs MPI. On Debian, install libopenmpi-dev or libmpich-dev";
    let version = doctor::launcher_version().with_context(|| format!("there is no mpiexec; {INSTALL}"))?;
    let (source, program) = (folder.join("solver.c"), folder.join("solver"));
    std::fs::write(&source, MPI_SOLVER)?;
    let prefix = library::prefix()?;
    let flags = [library::compiler_flags(&prefix), library::linker_flags(&prefix)].join(" ");
    let mut compiler = Command::new("mpicc");
    compiler.args(["-O2", "-g", "-o"]).args([&program, &source]).args(flags.split(' ')).arg("-lm");
    let status = compiler.status().with_context(|| format!("cannot run mpicc; {INSTALL}"))?;
    ensure!(status.success(), "mpicc could not build the sample solver ({status})");
    let is_open_mpi = ["OpenRTE", "Open MPI"].iter().any(|name| version.contains(name));
    // There may be more ranks than cores, and the demo may be run in a container.
    let options = "--oversubscribe --allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1";
    let words = format!(
        "mpiexec {} -n {ranks}",
        if is_open_mpi { options } else { "-iface lo -genv UCX_TLS self,sm" }
    );
    Ok(words.split_whitespace().map(OsString::from).chain([program.into()]).collect())
}

pub fn run(args: &Demo) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let words = match args.ranks {
        Some(ranks) => mpi_command(ranks, folder.path())?,
        None => vec![std::env::current_exe()?.into(), "demo-solver".into()],
    };
    let (status, traces) = Recording::new(&words, Path::new(OUTPUT), &Default::default())?.run()?;
    drop(folder);
    ensure!(status.success(), "the sample solver failed ({status})");
    let trace = traces.first().context("the sample solver left no trace")?;
    say(&format!("recorded {}", typed_path(if traces.len() > 1 { Path::new(OUTPUT) } else { trace })));
    let run = || RunArgs { paths: traces.clone(), run: None };
    if view::can_show_window() {
        match view::view(&View { shown: Shown::whole(run()), follow: false, compare: None, theme: None }) {
            Ok(()) => return Ok(()),
            Err(error) => say(&format!("{error:#}")),
        }
    }
    writeln!(io::stdout())?;
    profile::print_table(&trace_analysis::profile(&run().open()?, &Scope::default()), Profile::TOP)?;
    if cfg!(feature = "viewer") {
        let output = trace.with_extension("png");
        let (shown, width) = (Shown::whole(run()), Render::WIDTH);
        view::render(&Render { shown, output, width, height: None, scale: 1.0, theme: Theme::Dark })?;
    }
    Ok(())
}
