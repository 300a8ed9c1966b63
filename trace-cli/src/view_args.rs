//! The flags of `rtrace view` and `rtrace render`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use trace_analysis::Pattern;
use trace_core::read::Run;
use trace_query::{Arrangement, Key, Layout, Order, Setup};

use crate::args::{RunArgs, ScopeArgs};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Theme {
    Dark,
    Light,
}

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.required(false)))]
pub struct View {
    /// Keep up with a job that is still running, or yet to start
    #[arg(long, requires = "paths")]
    pub follow: bool,
    /// Show what has changed since this run, which is on the same machine
    #[arg(long, value_name = "RUN", requires = "paths")]
    pub compare: Option<PathBuf>,
    /// The colours [default: the desktop's]
    #[arg(long)]
    pub theme: Option<Theme>,
    #[command(flatten)]
    pub shown: Shown,
}

#[derive(Args)]
pub struct Render {
    /// The picture to write: FILE.png or FILE.svg
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The width in pixels
    #[arg(long, default_value_t = Self::WIDTH, value_parser = clap::value_parser!(u32).range(400..=8192))]
    pub width: u32,
    /// The height in pixels [default: what the tracks need, up to 4096]
    #[arg(long, value_parser = clap::value_parser!(u32).range(100..=16384))]
    pub height: Option<u32>,
    /// Multiply a PNG's pixels by this, from 1 to 4, for a sharp screen or for print
    #[arg(long, default_value = "1", value_parser = |text: &str| number_in(text, 1.0, 4.0))]
    pub scale: f32,
    /// The colours
    #[arg(long, default_value = "dark")]
    pub theme: Theme,
    #[command(flatten)]
    pub shown: Shown,
}

impl Render {
    pub const WIDTH: u32 = 1600;
}

fn number_in(text: &str, least: f32, most: f32) -> Result<f32, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("write a number from {least} to {most}"))
}

fn pattern(text: &str) -> Result<String, String> {
    Pattern::Typed(text.into()).matcher().map(|_| text.into())
}

/// A run, and a view of it.
#[derive(Args)]
pub struct Shown {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    look: Look,
    /// The ssh command, with any options
    #[arg(
        long,
        default_value = "ssh",
        value_name = "COMMAND",
        help_heading = "For a RUN given as HOST:PATH"
    )]
    pub ssh: String,
    /// Where rtrace is on the host
    #[arg(
        long,
        default_value = "rtrace",
        value_name = "PATH",
        help_heading = "For a RUN given as HOST:PATH"
    )]
    pub remote_rtrace: String,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The view, which \"Copy as command\" writes for you")]
struct Look {
    /// nested, collapsed, dense or stragglers [default: dense past 100 processes, else nested]
    #[arg(long)]
    layout: Option<Layout>,
    /// The same as --layout collapsed: one row for each rank
    #[arg(long, conflicts_with = "layout")]
    collapse: bool,
    /// Light the spans whose names hold this text, or match this /regular expression/
    #[arg(long, value_name = "TEXT", value_parser = pattern)]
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
    /// Let one rank stand for all that behave like it
    #[arg(long)]
    fold: bool,
    /// The order of the rows: rank, name or time:REGION [default: rank]
    #[arg(long, value_name = "ORDER")]
    sort: Option<Order>,
    /// Only the tracks whose names hold this text, or match this /regular expression/
    #[arg(long, value_name = "TEXT", value_parser = pattern)]
    tracks: Option<String>,
    /// Keep these at the top. 3 is a rank, and 3:0 its first track
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pin: Vec<Key>,
    /// Leave these out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    hide: Vec<Key>,
    /// Collapse these ranks among nested ones, or the reverse
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    flip: Vec<Key>,
    /// With --fold, show all of the groups that these ranks stand for
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    unfold: Vec<Key>,
    /// Double the height of a dense layout so many times
    #[arg(long, value_name = "N", value_parser = |text: &str| number_in(text, 0.0, 64.0))]
    rank_zoom: Option<f32>,
    /// Scroll the rows by so many pixels
    #[arg(long, value_name = "N")]
    scroll: Option<u32>,
}

impl Shown {
    #[cfg(target_os = "linux")]
    pub fn whole(run: RunArgs) -> Self {
        Self {
            run,
            scope: ScopeArgs::default(),
            look: Look::default(),
            ssh: "ssh".into(),
            remote_rtrace: "rtrace".into(),
        }
    }

    pub fn setup(&self) -> Result<Setup> {
        let (plain, look) = (Setup::of(self.scope.scope()?), &self.look);
        let [pinned, hidden, flipped, unfolded] =
            [&look.pin, &look.hide, &look.flip, &look.unfold].map(|keys| keys.iter().copied().collect());
        let rows = Arrangement {
            ranks: plain.rows.ranks,
            layout: look.layout.or(look.collapse.then_some(Layout::Collapsed)),
            flipped,
            fold: look.fold,
            unfolded,
            order: look.sort.clone().unwrap_or_default(),
            filter: look.tracks.clone().unwrap_or_default(),
            pinned,
            hidden,
            rank_zoom: look.rank_zoom.unwrap_or(0.0),
        };
        let Look { no_messages, waits, critical_path, .. } = *look;
        let (scroll, search) = (look.scroll.unwrap_or(0), look.search.clone().unwrap_or_default());
        Ok(Setup { from: plain.from, to: plain.to, rows, scroll, search, no_messages, waits, critical_path })
    }

    /// Fails if a flag names something that is not in `run`.
    pub fn check(&self, run: &Run) -> Result<()> {
        let look = &self.look;
        self.scope.view_in(run)?;
        if let Some(key) = [&look.pin, &look.hide, &look.flip, &look.unfold]
            .into_iter()
            .flatten()
            .find(|key| !key.is_in(run))
        {
            bail!("this run has no {key}; `rtrace info` lists its ranks, and their tracks count from 0");
        }
        let mut names = run.processes().iter().flat_map(|process| process.names().all());
        match &look.sort {
            Some(Order::Time(region)) if !names.any(|name| name.text == *region) => {
                bail!("this run has no region called {region}; `rtrace profile` lists them")
            }
            _ => Ok(()),
        }
    }
}
