//! Which rows a timeline has, in which order and how tall.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use trace_analysis::Ranks;

use super::error::ParseSetupError;
use super::row_key::RowKey;
use crate::query::StackView;

/// How much room a process gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// The process's tracks, with their calls.
    Nested,
    /// One row, with a chart of the process's categories.
    Collapsed,
    /// As little as fits all processes on the screen, coloured by the innermost region.
    Dense,
    /// As little as [`Layout::Dense`], shaded by how busy the busiest rank in each pixel is.
    Stragglers,
}

impl Layout {
    /// Every layout in the order of the variants, with its word for `--layout`.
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

    /// The layout's word for `--layout`.
    pub fn word(self) -> &'static str {
        let (_, word) = Self::ALL[self as usize];
        word
    }
}

impl FromStr for Layout {
    type Err = ParseSetupError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        for (layout, word) in Self::ALL {
            if word == text {
                return Ok(layout);
            }
        }
        Err(ParseSetupError::Layout)
    }
}

/// The order of the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Processes by rank, and tracks as their process has them.
    #[default]
    Rank,
    /// Processes by host and then by rank.
    Host,
    /// Processes by rank, and tracks by name.
    Name,
    /// Processes and their tracks by their time in this region over the whole run, from the most.
    Time(String),
}

impl FromStr for Order {
    type Err = ParseSetupError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "rank" => Ok(Self::Rank),
            "host" => Ok(Self::Host),
            "name" => Ok(Self::Name),
            _ => {
                let region = text.strip_prefix("time:").ok_or(ParseSetupError::Order)?;
                Ok(Self::Time(region.into()))
            }
        }
    }
}

/// Which rows there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    /// The ranks to show.
    pub ranks: Ranks,
    /// The layout. By default it is nested if that fits the height, and else dense.
    pub layout: Option<Layout>,
    /// The processes that are collapsed among nested ones, or the reverse.
    pub flipped: BTreeSet<RowKey>,
    /// Whether one process stands for all that behave like it.
    pub fold: bool,
    /// The processes whose groups are shown whole in spite of `fold`.
    pub unfolded: BTreeSet<RowKey>,
    /// The order of the rows.
    pub order: Order,
    /// Only the tracks and counters whose names match this pattern are shown.
    pub filter: String,
    /// The rows that stay at the top.
    pub pinned: BTreeSet<RowKey>,
    /// The rows that are left out.
    pub hidden: BTreeSet<RowKey>,
    /// How often a dense layout's height is doubled.
    pub rank_zoom: f32,
    /// Whether sampled threads show only their states, and no stacks.
    pub no_stacks: bool,
    /// Whether sampled stacks show every frame, and not only their innermost few.
    pub whole_stacks: bool,
    /// The threads whose stacks are whole among compact ones, or the reverse.
    pub flipped_stacks: BTreeSet<RowKey>,
    /// Whether the threads that did next to nothing but sleep are shown.
    pub dormant: bool,
}

impl Arrangement {
    /// More processes than this are too many for a nested layout, even where any height will do.
    pub const MANY: usize = 100;

    /// How much of its stacks the thread with this key shows.
    pub fn stack_view(&self, track: RowKey) -> StackView {
        if self.whole_stacks == self.flipped_stacks.contains(&track) {
            StackView::Compact
        } else {
            StackView::Whole
        }
    }
}
