//! The list of commands. The doc comment of each is its line in `--help`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::commands::{
    analyze, check, convert, diff, dump, info, merge, profile, repair, report, serve, stuck, viewing,
};
#[cfg(target_os = "linux")]
use crate::{
    commands::{demo, package, symbolize},
    launch::{self, build_flags::Flags, record::Record},
};

const EXAMPLES: &str = "\
Examples:
  rtrace demo                           record a sample solver and open it
  rtrace record -o run -- ./app         record any program, with no rebuild
  mpirun -n 4 rtrace record -o run app  or an MPI job
  rtrace view run                       zoom through it
  rtrace profile run                    see where the time went
  rtrace analyze run                    learn why it was slow
  rtrace stuck run                      or why it hangs";

#[cfg(target_os = "linux")]
const RECORD_EXAMPLES: &str = "\
Examples:
  rtrace record -o run -- ./app --size 100
  mpirun -n 4 rtrace record -o run -- ./app
  rtrace record --time --exclude 'std::*' -- ./app";

/// Record parallel programs and zoom through their timelines
#[derive(Parser)]
#[command(name = "rtrace", version, before_help = EXAMPLES)]
pub enum Command {
    /// Run a program, record it, and return its exit status
    #[command(before_help = RECORD_EXAMPLES)]
    #[cfg(target_os = "linux")]
    Record(Box<Record>),
    /// Open a run in the window
    #[command(before_help = viewing::VIEW_EXAMPLES)]
    View(Box<viewing::ViewArgs>),
    /// Draw the timeline into a PNG or SVG file, with no display
    #[command(before_help = viewing::RENDER_EXAMPLES)]
    Render(Box<viewing::RenderArgs>),
    /// Say what a run holds, and whether it is whole
    #[command(before_help = info::EXAMPLES)]
    Info(info::InfoArgs),
    /// Show the time spent in each region, or on each call path
    #[command(before_help = profile::EXAMPLES)]
    Profile(profile::ProfileArgs),
    /// Say why a run was slow: who waited, because of what, and the critical path
    #[command(before_help = analyze::EXAMPLES)]
    Analyze(analyze::AnalyzeArgs),
    /// Say where the ranks of a running, hung or killed job are, and who waits for whom
    #[command(before_help = stuck::EXAMPLES)]
    Stuck(stuck::StuckArgs),
    /// Say which call paths got slower or faster from one run to another
    #[command(before_help = diff::EXAMPLES)]
    Diff(diff::DiffArgs),
    /// Write one HTML page about a run, or a scaling study of several
    #[command(before_help = report::EXAMPLES)]
    Report(report::ReportArgs),
    /// Print every event as a line of JSON, track by track
    #[command(before_help = dump::EXAMPLES)]
    Dump(dump::DumpArgs),
    /// Write a run, or a piece of it, in another format
    #[command(before_help = convert::EXAMPLES)]
    Convert(convert::ConvertArgs),
    /// Pack the files of a run into one
    #[command(before_help = merge::EXAMPLES)]
    Merge(merge::MergeArgs),
    /// Give a run's samples the names and lines of debugging information that came later
    #[command(before_help = symbolize::EXAMPLES)]
    #[cfg(target_os = "linux")]
    Symbolize(symbolize::SymbolizeArgs),
    /// Read every byte of a run, and fail if any is damaged or a rank is missing
    #[command(before_help = check::EXAMPLES)]
    Check(check::CheckArgs),
    /// Copy all that is readable of a damaged run into one sound file
    #[command(before_help = repair::EXAMPLES)]
    Repair(merge::MergeArgs),
    /// Print the compiler and linker flags for rtrace.h
    #[command(before_help = Flags::EXAMPLES)]
    #[cfg(target_os = "linux")]
    Flags(Flags),
    /// Say which runtimes are here, and what would be recorded
    #[cfg(target_os = "linux")]
    Doctor,
    /// Record a sample solver into ./rtrace-demo and show it
    #[command(before_help = demo::EXAMPLES)]
    #[cfg(target_os = "linux")]
    Demo(demo::DemoArgs),
    // The program that `rtrace demo` records.
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    DemoSolver,
    // The sampler for a rank on another host.
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Sample(launch::remote_sampler::SampleArgs),
    /// Write the libraries, the headers, the manual and the completions into a folder
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Package(package::PackageArgs),
    /// Answer `rtrace view HOST:PATH` on standard input and output
    #[command(hide = true)]
    Serve,
}

impl Command {
    /// Runs the command. Those that return no status of their own succeed unless they return an error.
    pub fn run(self) -> Result<ExitCode> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Record(args) => return launch::record::run(&args),
            Self::View(args) => viewing::view(&args)?,
            Self::Render(args) => viewing::render(&args)?,
            Self::Info(args) => info::run(&args)?,
            Self::Profile(args) => return profile::run(&args),
            Self::Analyze(args) => return analyze::run(&args),
            Self::Stuck(args) => stuck::run(&args)?,
            Self::Diff(args) => return diff::run(&args),
            Self::Report(args) => report::run(&args)?,
            Self::Dump(args) => dump::run(&args)?,
            Self::Convert(args) => convert::run(&args)?,
            Self::Merge(args) => merge::run(&args)?,
            #[cfg(target_os = "linux")]
            Self::Symbolize(args) => return symbolize::run(&args),
            Self::Check(args) => return check::run(&args),
            Self::Repair(args) => repair::run(&args)?,
            #[cfg(target_os = "linux")]
            Self::Flags(args) => launch::build_flags::run(&args)?,
            #[cfg(target_os = "linux")]
            Self::Doctor => launch::doctor::run()?,
            #[cfg(target_os = "linux")]
            Self::Demo(args) => demo::run(&args)?,
            #[cfg(target_os = "linux")]
            Self::DemoSolver => demo::solve()?,
            #[cfg(target_os = "linux")]
            Self::Sample(args) => launch::remote_sampler::run(&args)?,
            #[cfg(target_os = "linux")]
            Self::Package(args) => package::run(&args, &<Self as clap::CommandFactory>::command())?,
            Self::Serve => serve::run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
