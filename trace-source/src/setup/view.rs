//! The whole view, and the flags that give it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_analysis::{Matcher, Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_report::units::typed_time;

use super::arrangement::{Arrangement, Order};
use super::row_key::RowKey;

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
    /// How many points of the rows are scrolled above the top.
    pub scroll: u32,
    /// The spans whose names match this pattern are lit.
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
        let rows = Arrangement { ranks, ..Arrangement::default() };
        Self { from, to, rows, ..Self::default() }
    }

    /// The view in which a run is first shown: its `work` if start-up and end take a quarter of it or more, and else all.
    pub fn opening(run: &Run, work: Option<&Range<RunNs>>) -> Self {
        match work {
            Some(work) if work.end.saturating_sub(work.start) <= run.duration() / 4 * 3 => {
                Self { from: Some(work.start), to: Some(work.end), ..Self::default() }
            }
            _ => Self::default(),
        }
    }

    /// The flags of `rtrace view` and `rtrace render` that give this view, each as one word.
    pub fn flags(&self) -> Vec<String> {
        let rows = &self.rows;
        let mut flags = Flags::default();
        flags.time("from", self.from);
        flags.time("to", self.to);
        if rows.ranks != Ranks::default() {
            flags.value("ranks", &rows.ranks);
        }
        if let Some(layout) = rows.layout {
            flags.value("layout", layout.word());
        }
        flags.keys("flip", &rows.flipped);
        flags.keys("unfold", &rows.unfolded);
        match &rows.order {
            Order::Rank => {}
            Order::Host => flags.value("sort", "host"),
            Order::Name => flags.value("sort", "name"),
            Order::Time(region) => flags.value("sort", format!("time:{region}")),
        }
        flags.pattern("tracks", &rows.filter);
        flags.keys("pin", &rows.pinned);
        flags.keys("hide", &rows.hidden);
        flags.keys("flip-stacks", &rows.flipped_stacks);
        if rows.rank_zoom != 0.0 {
            flags.value("rank-zoom", rows.rank_zoom);
        }
        if self.scroll > 0 {
            flags.value("scroll", self.scroll);
        }
        flags.pattern("search", &self.search);
        flags.switch("fold", rows.fold);
        flags.switch("no-stacks", rows.no_stacks);
        flags.switch("whole-stacks", rows.whole_stacks);
        flags.switch("dormant", rows.dormant);
        flags.switch("no-messages", self.no_messages);
        flags.switch("waits", self.waits);
        flags.switch("critical-path", self.critical_path);
        flags.words
    }
}

/// A command line in the making.
#[derive(Default)]
struct Flags {
    words: Vec<String>,
}

impl Flags {
    fn value(&mut self, flag: &str, value: impl Display) {
        self.words.push(format!("--{flag}={value}"));
    }

    fn switch(&mut self, flag: &str, is_on: bool) {
        if is_on {
            self.words.push(format!("--{flag}"));
        }
    }

    fn time(&mut self, flag: &str, time: Option<RunNs>) {
        if let Some(time) = time {
            self.value(flag, typed_time(time.max(0) as u64));
        }
    }

    fn keys(&mut self, flag: &str, keys: &BTreeSet<RowKey>) {
        if !keys.is_empty() {
            let keys: Vec<String> = keys.iter().map(RowKey::to_string).collect();
            self.value(flag, keys.join(","));
        }
    }

    /// A pattern with a mistake is left out: it has no effect in the window, and a command would be refused for it.
    fn pattern(&mut self, flag: &str, pattern: &str) {
        if !pattern.is_empty() && Matcher::of_field(pattern).is_some() {
            self.value(flag, pattern);
        }
    }
}
