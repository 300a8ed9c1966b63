//! All that decides what a timeline shows, as it is remembered and as flags give it.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_analysis::units::typed_time;
use trace_analysis::{Matcher, Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};

/// How much room a process gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// Its tracks, with their calls.
    Nested,
    /// One row, with a chart of its categories.
    Collapsed,
    /// As little as fits all on the screen, coloured by region.
    Dense,
    /// The same, shaded by how busy the busiest rank in each pixel is.
    Stragglers,
}

impl Layout {
    /// Every one, with its word for `--layout`.
    pub const ALL: [(Self, &str); 4] = [
        (Self::Nested, "nested"),
        (Self::Collapsed, "collapsed"),
        (Self::Dense, "dense"),
        (Self::Stragglers, "stragglers"),
    ];

    /// Whether a process may get less than a pixel.
    pub fn is_dense(self) -> bool {
        matches!(self, Self::Dense | Self::Stragglers)
    }
}

impl FromStr for Layout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|&(_, word)| word == text);
        found.map(|(layout, _)| layout).ok_or("write nested, collapsed, dense or stragglers")
    }
}

/// The order of the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// By host and rank, and tracks as their process has them.
    #[default]
    Rank,
    /// The same, with tracks by name.
    Name,
    /// Processes and their tracks by their time in this region over the whole run, from the most.
    Time(String),
}

impl FromStr for Order {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("time:")) {
            ("rank", _) => Ok(Self::Rank),
            ("name", _) => Ok(Self::Name),
            (_, region) => Ok(Self::Time(region.ok_or("write rank, name or time:REGION")?.into())),
        }
    }
}

/// A process, or one of its tracks, in terms that outlast the opening of a run: `RANK[.PROCESS][:TRACK]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    rank: u32,
    /// How many processes of its rank come before it.
    process: usize,
    track: Option<usize>,
}

impl Key {
    /// That of the process with this index.
    pub fn of_process(run: &Run, index: usize) -> Self {
        let rank = run.processes()[index].meta.rank;
        Self {
            rank,
            process: index - run.processes().partition_point(|other| other.meta.rank < rank),
            track: None,
        }
    }

    /// That of a track.
    pub fn of_track(run: &Run, index: TrackIndex) -> Self {
        Self { track: Some(index.track), ..Self::of_process(run, index.process) }
    }

    /// Whether it names something in `run`.
    pub fn is_in(self, run: &Run) -> bool {
        let first = run.processes().partition_point(|other| other.meta.rank < self.rank);
        run.processes().get(first.saturating_add(self.process)).is_some_and(|process| {
            process.meta.rank == self.rank && self.track.is_none_or(|track| track < process.tracks.len())
        })
    }
}

impl FromStr for Key {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (process, track) =
            text.split_once(':').map_or((text, None), |(process, track)| (process, Some(track)));
        let (rank, process) = process.split_once('.').unwrap_or((process, "0"));
        match (rank.parse(), process.parse(), track.map(str::parse).transpose()) {
            (Ok(rank), Ok(process), Ok(track)) => Ok(Self { rank, process, track }),
            _ => Err("write a rank, or a rank and the number of one of its tracks, such as 3:0"),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.rank)?;
        (self.process > 0).then(|| write!(f, ".{}", self.process)).transpose()?;
        self.track.map_or(Ok(()), |track| write!(f, ":{track}"))
    }
}

/// Which rows there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    /// Only these ranks.
    pub ranks: Ranks,
    /// By default dense for more than [`Arrangement::MANY`] processes, and else nested.
    pub layout: Option<Layout>,
    /// The processes that are collapsed among nested ones, or the reverse.
    pub flipped: BTreeSet<Key>,
    /// Whether one process stands for all that behave like it.
    pub fold: bool,
    /// The processes whose groups are shown whole all the same.
    pub unfolded: BTreeSet<Key>,
    /// Their order.
    pub order: Order,
    /// Only the tracks and counters whose names match this.
    pub filter: String,
    /// These stay at the top.
    pub pinned: BTreeSet<Key>,
    /// These are left out.
    pub hidden: BTreeSet<Key>,
    /// How often a dense layout's height is doubled.
    pub rank_zoom: f32,
}

impl Arrangement {
    /// More processes than this are too many to scroll through.
    pub const MANY: usize = 100;
}

/// A view of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The time at the left edge. The default is the run's start.
    pub from: Option<RunNs>,
    /// The time at the right edge. The default is the run's end.
    pub to: Option<RunNs>,
    /// The rows.
    pub rows: Arrangement,
    /// How many points of them are above the top.
    pub scroll: u32,
    /// The spans whose names match this are lit.
    pub search: String,
    /// Whether messages have no arrows.
    pub no_messages: bool,
    /// Whether waits are shaded.
    pub waits: bool,
    /// Whether the critical path is drawn.
    pub critical_path: bool,
}

impl Setup {
    /// The plain view of a part of a run.
    pub fn of(Scope { ranks, from, to }: Scope) -> Self {
        Self { from, to, rows: Arrangement { ranks, ..Arrangement::default() }, ..Self::default() }
    }

    /// The flags of `rtrace view` and `rtrace render` that give it, each as one word.
    pub fn flags(&self) -> Vec<String> {
        let rows = &self.rows;
        let time = |time: Option<RunNs>| time.map(|time| typed_time(time.max(0) as u64));
        let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let keys = |keys: &BTreeSet<Key>| text(&Vec::from_iter(keys.iter().map(Key::to_string)).join(","));
        // One with a mistake has no effect, and a command would be refused for it.
        let pattern = |typed: &str| Matcher::of_field(typed).and(text(typed));
        let order = match &rows.order {
            Order::Rank => None,
            Order::Name => text("name"),
            Order::Time(region) => Some(format!("time:{region}")),
        };
        let values = [
            ("from", time(self.from)),
            ("to", time(self.to)),
            ("ranks", (rows.ranks != Ranks::default()).then(|| rows.ranks.to_string())),
            ("layout", rows.layout.map(|layout| Layout::ALL[layout as usize].1.into())),
            ("flip", keys(&rows.flipped)),
            ("unfold", keys(&rows.unfolded)),
            ("sort", order),
            ("tracks", pattern(&rows.filter)),
            ("pin", keys(&rows.pinned)),
            ("hide", keys(&rows.hidden)),
            ("rank-zoom", (rows.rank_zoom != 0.0).then(|| rows.rank_zoom.to_string())),
            ("scroll", (self.scroll > 0).then(|| self.scroll.to_string())),
            ("search", pattern(&self.search)),
        ];
        let switches = [
            ("fold", rows.fold),
            ("no-messages", self.no_messages),
            ("waits", self.waits),
            ("critical-path", self.critical_path),
        ];
        let values = values.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
        values
            .chain(switches.into_iter().filter(|switch| switch.1).map(|(flag, _)| format!("--{flag}")))
            .collect()
    }
}
