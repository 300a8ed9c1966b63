//! The `rtrace` command.

mod analyze;
mod args;
mod callers;
mod check;
mod convert;
mod devices;
mod diff;
mod dump;
mod info;
#[cfg(target_os = "linux")]
mod linux;
mod merge;
mod output;
mod profile;
mod records;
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
        #[cfg(target_os = "linux")]
        Command::Record(args) => return linux::record::run(&args),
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
        Command::Check(args) => return check::check(&args),
        Command::Repair(args) => check::repair(&args),
        #[cfg(target_os = "linux")]
        Command::Flags(args) => linux::library::print_flags(&args),
        #[cfg(target_os = "linux")]
        Command::Doctor => linux::doctor::run(),
        #[cfg(target_os = "linux")]
        Command::Demo(args) => linux::demo::run(&args),
        #[cfg(target_os = "linux")]
        Command::DemoSolver => linux::demo::solve(),
        #[cfg(target_os = "linux")]
        Command::Package { prefix } => linux::package::write(&prefix),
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
