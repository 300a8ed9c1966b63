//! The flags of `rtrace profile`.

use std::num::NonZeroUsize;

use clap::{ArgGroup, Args, ValueEnum};
use trace_analysis::View;
use trace_analysis::profiles::Content;
use trace_report::page::RowLimit;

use crate::args::{Format, FormatArgs, MpiArgs, RunArgs, ScopeArgs};

pub const EXAMPLES: &str = "\
Examples:
  rtrace profile run --sort calls --top 10
  rtrace profile run --lines
  rtrace profile run --io
  rtrace profile run --tree --ranks 0-15 --from 2s
  mpirun -n 64 rtrace profile --mpi --tree run";

/// How many levels a tree has from the bottom up, unless `--depth` is given.
const BOTTOM_UP_LEVELS: usize = 4;

/// The flags that each ask for another kind of profile than the regions.
const KIND_FLAGS: [&str; 10] =
    ["functions", "lines", "io", "locks", "suggest_filter", "device", "callers", "tree", "bottom_up", "flat"];

#[derive(Args)]
#[command(group(ArgGroup::new("kind").args(KIND_FLAGS).conflicts_with("sort")))]
#[command(group(ArgGroup::new("nested").args(["tree", "bottom_up"])))]
#[command(group(ArgGroup::new("call_paths").args(["tree", "bottom_up", "flat"])))]
pub struct ProfileArgs {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: ScopeArgs,
    /// The order of the regions
    #[arg(long, default_value = "exclusive")]
    pub sort: RegionOrder,
    /// How many rows a table shows at most; 0 for all. JSON and CSV always have all
    #[arg(long, default_value_t = Self::DEFAULT_TOP, value_name = "N")]
    top: usize,
    /// Show only the sampled functions; with --csv, print those in place of the regions
    #[arg(long)]
    functions: bool,
    /// Show the sampled time on each source line
    #[arg(long)]
    lines: bool,
    /// Show the calls, bytes and time for each file
    #[arg(long)]
    io: bool,
    /// Show the time that threads waited for each lock
    #[arg(long)]
    locks: bool,
    /// Show call paths from the top down, with statistics across ranks
    #[arg(long)]
    tree: bool,
    /// Show each region with its callers under it
    #[arg(long)]
    bottom_up: bool,
    /// Show each region with statistics across ranks
    #[arg(long)]
    flat: bool,
    /// How many levels a tree has [default: all from the top down, and 4 from the bottom up]
    #[arg(long, value_name = "N", requires = "nested")]
    depth: Option<NonZeroUsize>,
    /// Leave the samples out of --tree, --bottom-up or --flat, which then have the recorded regions alone
    #[arg(long, requires = "call_paths")]
    exact: bool,
    /// Print the RTRACE option that would leave out the most calls that are too brief to matter
    #[arg(long, conflicts_with_all = ["csv", "mpi"])]
    suggest_filter: bool,
    /// Sum up each device: busy and idle time, overlap, launch latency and kernels
    #[arg(long, conflicts_with_all = ["csv", "mpi"])]
    device: bool,
    /// List the places from which MPI is called
    #[arg(long)]
    callers: bool,
    #[command(flatten)]
    pub mpi: MpiArgs,
    #[command(flatten)]
    pub format: FormatArgs,
}

/// The values of `--sort`.
#[derive(Clone, Copy, ValueEnum)]
pub enum RegionOrder {
    Exclusive,
    Inclusive,
    Calls,
    Name,
}

/// What the flags ask for.
#[derive(Clone, Copy)]
pub enum ProfileKind {
    Regions,
    Functions,
    Lines,
    Files,
    Locks,
    Tree(View),
    Callers,
    Devices,
    FilterSuggestion,
}

impl ProfileKind {
    /// Whether a time table, which has only each region's totals, is too little to open for this kind.
    pub fn needs_events(self) -> bool {
        !matches!(self, Self::Regions | Self::Functions | Self::Lines | Self::FilterSuggestion)
    }
}

impl ProfileArgs {
    /// How many rows the text shows, unless `--top` is given.
    pub const DEFAULT_TOP: usize = 30;

    pub fn kind(&self) -> ProfileKind {
        if self.tree {
            ProfileKind::Tree(View::TopDown)
        } else if self.bottom_up {
            ProfileKind::Tree(View::BottomUp { levels: self.depth.map_or(BOTTOM_UP_LEVELS, usize::from) })
        } else if self.flat {
            ProfileKind::Tree(View::BottomUp { levels: 1 })
        } else if self.functions {
            ProfileKind::Functions
        } else if self.lines {
            ProfileKind::Lines
        } else if self.io {
            ProfileKind::Files
        } else if self.locks {
            ProfileKind::Locks
        } else if self.callers {
            ProfileKind::Callers
        } else if self.device {
            ProfileKind::Devices
        } else if self.suggest_filter {
            ProfileKind::FilterSuggestion
        } else {
            ProfileKind::Regions
        }
    }

    /// Whether the regions are followed by the callers of MPI, as they are in the text for a run that uses MPI.
    pub fn shows_callers_after_regions(&self, run_uses_mpi: bool) -> bool {
        run_uses_mpi && self.format.chosen() == Format::Text
    }

    /// What a tree is made of.
    pub fn tree_content(&self) -> Content {
        if self.exact { Content::Exact } else { Content::WithSamples }
    }

    /// How many levels of a tree are printed.
    pub fn printed_levels(&self) -> usize {
        self.depth.map_or(usize::MAX, usize::from)
    }

    pub fn row_limit(&self) -> RowLimit {
        RowLimit::from_top(self.top)
    }
}
