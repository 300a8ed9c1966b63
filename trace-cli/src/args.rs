//! The command line.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, ValueEnum};
use trace_analysis::units::{duration, parse_time};
use trace_analysis::{Ranks, Scope};
use trace_convert::Native;
use trace_core::RunNs;
use trace_core::read::{self, Options, Pick, Run};

#[cfg(target_os = "linux")]
use crate::linux::{demo::Demo, library::Flags, record::Record};
use crate::output::{quoted, typed_path, with_imports};
use crate::view_args::{Render, View};

const EXAMPLES: &str = "\
Examples:
  rtrace demo                           record a sample solver and open it
  cc -O2 -finstrument-functions app.c   build a program that reports its calls
  rtrace record -o run -- ./a.out       record it
  mpirun -n 4 rtrace record -o run app  or record an MPI job, with no rebuild
  rtrace view run                       zoom through it
  rtrace profile run                    see where the time went
  rtrace analyze run                    learn why it was slow
  rtrace stuck run                      or why it hangs";

const VIEW_EXAMPLES: &str = "\
Examples:
  rtrace view run
  rtrace view run --from 1.5s --to 1.6s --ranks 0,4-7 --waits
  rtrace view run --follow              keep up with a job that is running
  rtrace view cluster:scratch/run       read it there, through ssh";

const PROFILE_EXAMPLES: &str = "\
Examples:
  rtrace profile run --sort calls --top 10
  rtrace profile run --tree --ranks 0-15 --from 2s
  mpirun -n 64 rtrace profile --mpi --tree run";

const CONVERT_EXAMPLES: &str = "\
Examples:
  rtrace convert run traces.otf2
  rtrace convert torch-trace.json.gz spans.parquet
  rtrace convert run piece.rtrace --from 1.5s --to 1.6s --ranks 0-3";

/// Record parallel programs and zoom through their timelines
#[derive(Parser)]
#[command(name = "rtrace", version, before_help = EXAMPLES)]
pub enum Command {
    /// Run a program, record it, and return its exit status
    #[command(
        before_help = "Examples:\n  rtrace record -o run -- ./app --size 100\n  mpirun -n 4 rtrace record -o run -- ./app\n  rtrace record --time --exclude 'std::*' -- ./app"
    )]
    #[cfg(target_os = "linux")]
    Record(Box<Record>),
    /// Open a run in the window
    #[command(
        before_help = VIEW_EXAMPLES
    )]
    View(Box<View>),
    /// Draw the timeline into a PNG or SVG file, with no display
    #[command(before_help = "Example:\n  rtrace render run -o timeline.png --from 10ms --to 20ms")]
    Render(Box<Render>),
    /// Say what a run holds, and whether it is whole
    #[command(before_help = "Example:\n  rtrace info run --json")]
    Info(Info),
    /// Show the time spent in each region, or on each call path
    #[command(before_help = PROFILE_EXAMPLES)]
    Profile(Profile),
    /// Say why a run was slow: who waited, because of what, and the critical path
    #[command(before_help = "Examples:\n  rtrace analyze run\n  rtrace analyze run --from 5s --csv=waits")]
    Analyze(Analyze),
    /// Say where the ranks of a running, hung or killed job are, and who waits for whom
    #[command(before_help = "Example:\n  rtrace stuck run")]
    Stuck(Stuck),
    /// Say which call paths got slower or faster from one run to another
    #[command(
        before_help = "Examples:\n  rtrace diff before after\n  rtrace diff before after --fail-above 10"
    )]
    Diff(Diff),
    /// Print every event as a line of JSON, track by track
    #[command(before_help = "Example:\n  rtrace dump run | head")]
    Dump(RunArgs),
    /// Write a run, or a piece of it, in another format
    #[command(before_help = CONVERT_EXAMPLES)]
    Convert(Convert),
    /// Pack the files of a run into one
    #[command(before_help = "Example:\n  rtrace merge run -o job.rtrace")]
    Merge(Merge),
    /// Read every byte of a run, and fail if any is damaged or a rank is missing
    #[command(before_help = "Example:\n  rtrace check run && tar czf run.tgz run")]
    Check(Info),
    /// Copy all that is readable of a damaged run into one sound file
    #[command(before_help = "Example:\n  rtrace repair run -o repaired.rtrace")]
    Repair(Merge),
    /// Print the compiler and linker flags for rtrace.h
    #[command(before_help = Flags::EXAMPLES)]
    #[cfg(target_os = "linux")]
    Flags(Flags),
    /// Say which runtimes are here, and what would be recorded
    #[cfg(target_os = "linux")]
    Doctor,
    /// Record a sample solver into ./rtrace-demo and show it
    #[command(before_help = "Examples:\n  rtrace demo\n  rtrace demo --ranks 4")]
    #[cfg(target_os = "linux")]
    Demo(Demo),
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    DemoSolver,
    /// Write the libraries, the headers, the manual and the completions into a folder
    #[command(hide = true)]
    #[cfg(target_os = "linux")]
    Package { prefix: PathBuf },
    /// Answer `rtrace view HOST:PATH` on standard input and output
    #[command(hide = true)]
    Serve,
}

#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    pub run: RunArgs,
    /// The file to make, which must not exist yet
    #[arg(short, long, value_name = "FILE.rtrace")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    pub run: RunArgs,
    /// The file to make: .rtrace, .otf2, .json, .json.gz, .pftrace, .folded or .parquet
    #[arg(value_name = "OUT")]
    pub output: PathBuf,
    #[command(flatten)]
    pub scope: ScopeArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// A .rtrace file, a time table, OTF2, Chrome JSON or Nsight SQLite; a directory; or several
    #[arg(required = true, value_name = "RUN")]
    pub paths: Vec<PathBuf>,
    /// Which run, in a directory with several: its tag, or "all" [default: the newest]
    #[arg(long, value_name = "TAG")]
    pub run: Option<String>,
}

impl RunArgs {
    pub fn options(&self) -> Options {
        let pick = match self.run.as_deref() {
            None => Pick::Newest,
            Some("all") => Pick::All,
            Some(tag) => Pick::Run(tag.into()),
        };
        Options { pick, cache: index_cache() }
    }

    /// Its paths, with an import in place of each that is in another format.
    pub fn native(&self) -> Result<Native> {
        Ok(with_imports(|progress| Native::of(&self.paths, &self.options(), progress))?)
    }

    pub fn open(&self) -> Result<Run> {
        Ok(with_imports(|progress| trace_convert::open(&self.paths, &self.options(), progress))?)
    }

    /// The run, provided that some of it is a trace.
    pub fn open_events(&self) -> Result<Run> {
        let run = self.open()?;
        check_events(&run)?;
        Ok(run)
    }

    /// These arguments as they would be typed.
    pub fn typed(&self) -> String {
        let run = self.run.iter().map(|tag| format!("--run {}", quoted(tag)));
        self.paths.iter().map(|path| typed_path(path)).chain(run).collect::<Vec<_>>().join(" ")
    }
}

pub fn index_cache() -> Option<PathBuf> {
    read::user_cache_dir().map(|dir| dir.join("index"))
}

/// Fails unless some of `run` is a trace.
pub fn check_events(run: &Run) -> Result<()> {
    let are_tables = run.processes().iter().all(|process| process.table_ns.is_some());
    run.processes().first().filter(|_| are_tables).map_or(Ok(()), |first| Err(only_tables(first.path())))
}

pub fn only_tables(path: &Path) -> Error {
    anyhow!(
        "{} is a time table, which holds no events; `rtrace profile` reads it. For both, record with RTRACE=both",
        path.display()
    )
}

#[derive(Args, Default)]
pub struct ScopeArgs {
    /// Start at this time since the run began, such as 1.5s, 20ms, 300us or 12ns
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<RunNs>,
    /// End at this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<RunNs>,
    /// Only these ranks, such as 0,4-7
    #[arg(long, value_name = "LIST")]
    ranks: Option<Ranks>,
}

impl ScopeArgs {
    pub fn scope(&self) -> Result<Scope> {
        if self.to.is_some_and(|to| to <= self.from.unwrap_or(0)) {
            bail!("--to must be later than --from, which is 0 unless given");
        }
        Ok(Scope { ranks: self.ranks.clone().unwrap_or_default(), from: self.from, to: self.to })
    }

    /// Fails unless one of a run's ranks is in the scope.
    pub fn check_ranks(&self, mut present: impl Iterator<Item = u32>) -> Result<()> {
        match &self.ranks {
            Some(ranks) if !present.any(|rank| ranks.contains(rank)) => {
                bail!("--ranks {ranks} names none of this run's ranks; `rtrace info` lists them")
            }
            _ => Ok(()),
        }
    }

    /// The scope, provided that it holds some of `run`.
    pub fn view_in(&self, run: &Run) -> Result<Scope> {
        let scope = self.scope()?;
        self.check_ranks(run.processes().iter().map(|process| process.meta.rank))?;
        if scope.from.is_some_and(|from| from > run.duration()) {
            bail!("--from is past the end of the run, which lasts {}", duration(run.duration() as u64));
        }
        Ok(scope)
    }

    /// The same, provided that figures can be limited to it.
    pub fn scope_in(&self, run: &Run) -> Result<Scope> {
        if let Some(table) = run.processes().iter().find(|process| process.table_ns.is_some())
            && self.from.or(self.to).is_some()
        {
            bail!("{} has totals for the whole run, so --from and --to cannot apply", table.path().display());
        }
        self.view_in(run)
    }
}

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    pub run: RunArgs,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Sort {
    Exclusive,
    Inclusive,
    Calls,
    Name,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print comma-separated values
    #[arg(long)]
    pub csv: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("kind").args(["suggest_filter", "device", "callers", "tree", "bottom_up", "flat"]).conflicts_with("sort")))]
#[command(group(ArgGroup::new("nested").args(["tree", "bottom_up"])))]
pub struct Profile {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// The order of the regions
    #[arg(long, default_value = "exclusive")]
    pub sort: Sort,
    /// How many rows the table shows; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = Self::TOP, value_name = "N")]
    pub top: usize,
    /// Show call paths from the top down, with statistics across ranks
    #[arg(long)]
    pub tree: bool,
    /// Show each region with its callers under it
    #[arg(long)]
    pub bottom_up: bool,
    /// Show each region with statistics across ranks
    #[arg(long)]
    pub flat: bool,
    /// How many levels a tree has [default: all from the top down, and 4 from the bottom up]
    #[arg(long, value_name = "N", requires = "nested")]
    pub depth: Option<NonZeroUsize>,
    /// Print the RTRACE option that would leave out the most calls that are too brief to matter
    #[arg(long, conflicts_with_all = ["csv", "mpi"])]
    pub suggest_filter: bool,
    /// Sum up each device: busy and idle time, overlap, launch latency and kernels
    #[arg(long, conflicts_with_all = ["csv", "mpi"])]
    pub device: bool,
    /// List the places from which MPI is called
    #[arg(long)]
    pub callers: bool,
    /// Share the work among the processes that mpirun has started [default: the launcher's library]
    #[arg(long, value_name = "LIBRARY", num_args = 0..=1, require_equals = true, default_missing_value = "", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub mpi: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

impl Profile {
    pub const TOP: usize = 30;

    /// The call-path profile that is asked for, if one is.
    pub fn view(&self) -> Option<trace_analysis::View> {
        let levels = if self.flat { 1 } else { self.depth.map_or(4, usize::from) };
        let bottom_up = (self.flat || self.bottom_up).then_some(trace_analysis::View::BottomUp { levels });
        self.tree.then_some(trace_analysis::View::TopDown).or(bottom_up)
    }
}

/// One of the tables of `analyze`.
#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    Findings,
    Waits,
    CriticalPath,
    Ranks,
    Efficiency,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let number =
        text.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| format!("{text:?} is not a percentage; write a number such as 5 or 0.5"))
}

#[derive(Args)]
pub struct Analyze {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// The waits that one rank causes are a finding from this share of the time on
    #[arg(long, default_value_t = 100.0 * trace_analysis::USUAL_THRESHOLD, value_name = "PERCENT", value_parser = parse_percent)]
    pub threshold: f64,
    /// How many rows each table shows; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub top: usize,
    /// Print one JSON object
    #[arg(long, conflicts_with = "csv")]
    pub json: bool,
    /// Print one table as comma-separated values [default: findings]
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "findings")]
    pub csv: Option<Section>,
}

#[derive(Args)]
pub struct Stuck {
    #[command(flatten)]
    pub run: RunArgs,
    /// How many causes, waits and stacks are shown; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub top: usize,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Diff {
    /// The run before: a file or a directory
    #[arg(value_name = "A")]
    pub before: PathBuf,
    /// The run after
    #[arg(value_name = "B")]
    pub after: PathBuf,
    /// Which run in A, if it holds several [default: the newest]
    #[arg(long, value_name = "TAG")]
    pub run_a: Option<String>,
    /// Which run in B
    #[arg(long, value_name = "TAG")]
    pub run_b: Option<String>,
    /// Exit with status 3 if the run, or a call path that matters, has grown by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_above: Option<f64>,
    /// How many paths the table shows; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub top: usize,
    #[command(flatten)]
    pub format: Format,
}
