//! The flags that `rtrace view` and `rtrace render` share: a run, and how its timeline is shown.

use anyhow::{Result, bail};
use clap::Args;
use trace_analysis::{Pattern, PatternError};
use trace_core::read::Run;
use trace_source::{Arrangement, Layout, Order, RowKey, Setup};

use crate::args::{RunArgs, ScopeArgs};

const REMOTE_HEADING: &str = "For a RUN given as HOST:PATH";
const DEFAULT_SSH: &str = "ssh";
const DEFAULT_REMOTE_RTRACE: &str = "rtrace";

#[derive(Args)]
pub struct ShownRunArgs {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    timeline: TimelineArgs,
    /// The ssh command, with any options
    #[arg(long, default_value = DEFAULT_SSH, value_name = "COMMAND", help_heading = REMOTE_HEADING)]
    ssh: String,
    /// Where rtrace is on the host
    #[arg(long, default_value = DEFAULT_REMOTE_RTRACE, value_name = "PATH", help_heading = REMOTE_HEADING)]
    remote_rtrace: String,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The view, which \"Copy as command\" writes for you")]
struct TimelineArgs {
    /// nested, collapsed, dense or stragglers [default: nested if that fits, else dense]
    #[arg(long)]
    layout: Option<Layout>,
    /// The same as --layout collapsed: one row for each rank
    #[arg(long, conflicts_with = "layout")]
    collapse: bool,
    /// Light the spans and the sampled functions whose names hold this text, or match this /regular expression/
    #[arg(long, value_name = "TEXT", value_parser = parse_pattern)]
    search: Option<String>,
    /// Shade the time in which calls wait
    #[arg(long)]
    waits: bool,
    /// Draw the critical path
    #[arg(long)]
    critical_path: bool,
    /// Draw no arrows for messages
    #[arg(long)]
    no_messages: bool,
    /// Draw no sampled stacks
    #[arg(long)]
    no_stacks: bool,
    /// Draw every frame of the sampled stacks, and not only the innermost few
    #[arg(long)]
    whole_stacks: bool,
    /// Draw whole stacks for these tracks among compact ones, or the reverse
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    flip_stacks: Vec<RowKey>,
    /// Show the threads that did next to nothing but sleep
    #[arg(long)]
    dormant: bool,
    /// Let one rank stand for all that behave like it
    #[arg(long)]
    fold: bool,
    /// The order of the rows: rank, host, name or time:REGION [default: rank]
    #[arg(long, value_name = "ORDER")]
    sort: Option<Order>,
    /// Only the tracks whose names hold this text, or match this /regular expression/
    #[arg(long, value_name = "TEXT", value_parser = parse_pattern)]
    tracks: Option<String>,
    /// Keep these at the top. 3 is a rank, and 3:0 its first track
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pin: Vec<RowKey>,
    /// Leave these out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    hide: Vec<RowKey>,
    /// Collapse these ranks among nested ones, or the reverse
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    flip: Vec<RowKey>,
    /// With --fold, show all of the groups that these ranks stand for
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    unfold: Vec<RowKey>,
    /// Double the height of a dense layout so many times
    #[arg(long, value_name = "N", value_parser = |text: &str| parse_number_in(text, 0.0, 64.0))]
    rank_zoom: Option<f32>,
    /// Scroll the rows by so many pixels
    #[arg(long, value_name = "N")]
    scroll: Option<u32>,
}

impl ShownRunArgs {
    /// The arguments that show all of a local run in the usual way.
    #[cfg(target_os = "linux")]
    pub fn whole(run: RunArgs) -> Self {
        Self {
            run,
            scope: ScopeArgs::default(),
            timeline: TimelineArgs::default(),
            ssh: DEFAULT_SSH.into(),
            remote_rtrace: DEFAULT_REMOTE_RTRACE.into(),
        }
    }

    /// Where the run is: on this machine, or on a host that ssh reaches.
    #[cfg(feature = "viewer")]
    pub fn location(&self) -> Result<trace_source::RunLocation> {
        let command = shlex::split(&self.ssh).unwrap_or_default();
        if command.is_empty() {
            bail!("--ssh is not a command");
        }
        let ssh = trace_source::Ssh { command, rtrace: self.remote_rtrace.clone() };
        Ok(trace_source::RunLocation::typed(&self.run.paths, self.run.options().pick, ssh)?)
    }

    /// The view that the flags describe.
    pub fn setup(&self) -> Result<Setup> {
        let of_scope = Setup::of(self.scope.scope()?);
        let timeline = &self.timeline;
        let rows = Arrangement {
            ranks: of_scope.rows.ranks,
            layout: if timeline.collapse { Some(Layout::Collapsed) } else { timeline.layout },
            flipped: timeline.flip.iter().copied().collect(),
            fold: timeline.fold,
            unfolded: timeline.unfold.iter().copied().collect(),
            order: timeline.sort.clone().unwrap_or_default(),
            filter: timeline.tracks.clone().unwrap_or_default(),
            pinned: timeline.pin.iter().copied().collect(),
            hidden: timeline.hide.iter().copied().collect(),
            rank_zoom: timeline.rank_zoom.unwrap_or(0.0),
            no_stacks: timeline.no_stacks,
            whole_stacks: timeline.whole_stacks,
            flipped_stacks: timeline.flip_stacks.iter().copied().collect(),
            dormant: timeline.dormant,
        };
        Ok(Setup {
            from: of_scope.from,
            to: of_scope.to,
            rows,
            scroll: timeline.scroll.unwrap_or(0),
            search: timeline.search.clone().unwrap_or_default(),
            no_messages: timeline.no_messages,
            waits: timeline.waits,
            critical_path: timeline.critical_path,
        })
    }

    /// Fails if a flag names something that is not in `run`.
    pub fn check_against(&self, run: &Run) -> Result<()> {
        self.scope.scope_to_view(run)?;
        let timeline = &self.timeline;
        let lists = [&timeline.pin, &timeline.hide, &timeline.flip, &timeline.unfold, &timeline.flip_stacks];
        for key in lists.into_iter().flatten() {
            if !key.is_in(run) {
                bail!("this run has no {key}; `rtrace info` lists its ranks, and their tracks count from 0");
            }
        }
        if let Some(Order::Time(region)) = &timeline.sort
            && !has_name(run, region)
            && run.processes().iter().all(|process| process.samples.is_none())
        {
            bail!("this run has no region called {region}; `rtrace profile` lists them");
        }
        Ok(())
    }
}

fn has_name(run: &Run, text: &str) -> bool {
    let mut names = run.processes().iter().flat_map(|process| process.names().all());
    names.any(|name| name.text == text)
}

/// Keeps a pattern as it was typed, provided that it compiles.
fn parse_pattern(text: &str) -> Result<String, PatternError> {
    Pattern::Typed(text.into()).compile()?;
    Ok(text.into())
}

#[derive(Debug, thiserror::Error)]
#[error("write a number from {least} to {most}")]
pub struct OutOfRange {
    least: f32,
    most: f32,
}

/// Reads a number from `least` to `most`.
pub fn parse_number_in(text: &str, least: f32, most: f32) -> Result<f32, OutOfRange> {
    match text.parse() {
        Ok(number) if (least..=most).contains(&number) => Ok(number),
        _ => Err(OutOfRange { least, most }),
    }
}
