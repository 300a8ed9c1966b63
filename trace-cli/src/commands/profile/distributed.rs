//! `rtrace profile --mpi`, as one process of an MPI job. Only the first process prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::base::{Failure, Peers};
use trace_analysis::profiles::distributed::{Hooks, ProcessInfo, Share};
use trace_core::read::Run;
use trace_core::read::problem::Problem;
use trace_source::{OpenError, Progress, RunFiles};

use super::args::{ProfileArgs, ProfileKind};
use super::figures::Figures;
use crate::args::OnlyTimeTables;
use crate::output;

/// What the processes have made together. Only the first process has all of it.
struct JointProfile {
    figures: Figures,
    problems: Vec<Problem>,
}

pub fn run(args: &ProfileArgs, peers: &dyn Peers) -> Result<ExitCode> {
    let is_first = peers.index() == 0;
    // Only the first process's paths count, and it alone imports what is in another format.
    let paths = if is_first { &args.run.paths[..] } else { &[] };
    let files = RunFiles::import(paths, &args.run.options(), &Progress::default());

    // The first process prints before `peers` finalises MPI: a launcher may kill it as soon as another has exited.
    match profile_together(peers, files.as_ref(), args) {
        Ok(profile) => {
            if is_first {
                output::warn(&profile.problems);
                profile.figures.print(args)?;
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(failure) => {
            if is_first {
                output::say(&failure.to_string());
            }
            Ok(ExitCode::FAILURE)
        }
    }
}

/// Does this process's part. A failure to import is passed on to the peers, or they would wait for ever.
fn profile_together(
    peers: &dyn Peers,
    files: Result<&RunFiles, &OpenError>,
    args: &ProfileArgs,
) -> Result<JointProfile, Failure> {
    let scope = args.scope.scope().map_err(Failure::other)?;
    let native_paths = || files.map(RunFiles::paths).map_err(Failure::other);
    let hooks = Hooks {
        check_processes: &|processes| check_processes(processes, args),
        open_whole: &|| open_whole(native_paths()?, args),
    };
    let share = Share::distribute(peers, native_paths(), &args.run.options(), &scope, &hooks)?;
    let figures = compute(&share, args)?;

    let mut problems = files.map_or(Vec::new(), |files| files.problems().to_vec());
    problems.extend(share.problems()?);
    Ok(JointProfile { figures, problems })
}

/// Fails unless the run's processes suit the flags.
fn check_processes(processes: &[ProcessInfo], args: &ProfileArgs) -> Result<(), Failure> {
    if args.kind().needs_events() && processes.iter().all(|process| process.is_table) {
        return Err(Failure::other(OnlyTimeTables(args.run.paths[0].clone())));
    }
    args.scope.check_ranks(processes.iter().map(|process| process.rank)).map_err(Failure::other)
}

/// Opens every rank, which is needed to find `--from` and `--to` on each host's clock.
fn open_whole(paths: &[PathBuf], args: &ProfileArgs) -> Result<Run, Failure> {
    let run = trace_source::open(paths, &args.run.options(), &Progress::default()).map_err(Failure::other)?;
    args.scope.scope_to_analyze(&run).map_err(Failure::other)?;
    Ok(run)
}

fn compute(share: &Share, args: &ProfileArgs) -> Result<Figures, Failure> {
    Ok(match args.kind() {
        ProfileKind::Regions => {
            let flat = share.flat_profile()?;
            let sampled = share.functions()?;
            let shows_callers = args.shows_callers_after_regions(share.uses_mpi);
            let callers = if shows_callers { share.callers()? } else { Vec::new() };
            Figures::Regions { flat, sampled, callers }
        }
        ProfileKind::Functions => Figures::Functions(share.functions()?, share.flat_profile()?.time),
        ProfileKind::Lines => Figures::Lines(share.functions()?, share.flat_profile()?.time),
        ProfileKind::Tree(view) => Figures::Tree { tree: share.tree(view, args.tree_content())?, view },
        ProfileKind::Files => Figures::Files(share.files()?),
        ProfileKind::Locks => Figures::Locks(share.locks()?),
        ProfileKind::Callers => Figures::Callers(share.callers()?),
        ProfileKind::Devices | ProfileKind::FilterSuggestion => {
            unreachable!("their flags conflict with --mpi")
        }
    })
}
