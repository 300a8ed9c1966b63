//! The `rtrace` command.

mod analyze;
mod args;
mod callers;
mod child;
mod convert;
mod demo;
mod devices;
mod diff;
mod doctor;
mod dump;
mod info;
mod library;
mod merge;
mod mpi;
mod nothing;
mod options;
mod output;
mod profile;
mod record;
mod records;
mod runtimes;
mod stuck;
mod suggest;
mod tree;
#[cfg_attr(not(feature = "viewer"), path = "no_view.rs")]
mod view;
#[cfg_attr(not(feature = "viewer"), allow(dead_code, reason = "only the viewer reads its flags"))]
mod view_args;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::args::Command;

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Record(args) => return record::run(&args),
        Command::View(args) => view::view(&args),
        Command::Render(args) => view::render(&args),
        Command::Info(args) => info::run(&args),
        Command::Profile(args) => return profile::run(&args),
        Command::Analyze(args) => analyze::run(&args),
        Command::Stuck(args) => stuck::run(&args),
        Command::Diff(args) => return diff::run(&args),
        Command::Dump(args) => dump::run(&args),
        Command::Convert(args) => convert::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Flags(args) => library::print_flags(&args),
        Command::Doctor => doctor::run(),
        Command::Demo(args) => demo::run(&args),
        Command::DemoSolver => demo::solve(),
        Command::Serve => Ok(trace_query::serve(io::stdin().lock(), io::stdout(), args::index_cache())?),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        // `rtrace dump RUN | head` is no failure.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::say(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
