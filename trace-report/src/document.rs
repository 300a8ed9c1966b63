//! A report to mail or print: a verdict, and then sections of pages, tables and figures. It is in no particular format.
//!
//! Any text here may be users' text of any length, which the renderer escapes and shortens.

use trace_analysis::Account;
use trace_core::{Category, RunNs};

use crate::page::Page;
use crate::table::Table;

/// The largest PNG that a document may hold. In Base64 it takes 1.2 MB of the page's 2.
pub const MOST_PNG_BYTES: usize = 900_000;

/// A whole report.
pub struct Document<'a> {
    /// What sort of report this is, such as `Strong scaling study`.
    pub kind: &'static str,
    /// What the report is about.
    pub title: String,
    /// A few short facts under the title.
    pub subtitles: Vec<String>,
    /// The main conclusion.
    pub verdict: Verdict,
    /// The few figures that sum the report up.
    pub key_figures: Vec<KeyFigure>,
    /// What the reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// The rest, from the top.
    pub sections: Vec<Section<'a>>,
}

/// How good a piece of news is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Little is lost.
    Good,
    /// Some time is lost.
    Fair,
    /// Most of the time is lost, or the job has failed.
    Bad,
}

/// A report's main conclusion.
pub struct Verdict {
    /// How good the news is.
    pub tone: Tone,
    /// The conclusion, in one sentence.
    pub headline: String,
    /// The sentences that support it.
    pub details: Vec<String>,
}

/// A figure that is shown large.
pub struct KeyFigure {
    /// What the figure is.
    pub label: &'static str,
    /// The figure, with its unit.
    pub value: String,
    /// A few words that qualify the figure.
    pub remark: String,
}

/// A titled part of a document.
pub struct Section<'a> {
    /// The section's name in links.
    pub id: &'static str,
    /// The section's title.
    pub title: &'static str,
    /// The section's contents, from the top.
    pub parts: Vec<Part<'a>>,
}

/// One piece of a section.
pub enum Part<'a> {
    /// A heading within the section.
    Heading(&'static str),
    /// A paragraph.
    Text(String),
    /// The command that prints the figures above it in full.
    Command(String),
    /// A page, as a command prints it. In its tables, a last column of names moves to the front.
    Page(Page<'a>),
    /// A table's shown columns, in their order.
    Table(Table<'a>),
    /// A table with a row for each of `accounts`, which is also the legend of the bars above it.
    AccountTable {
        /// The figures.
        table: Table<'a>,
        /// The account of each row.
        accounts: Vec<Account>,
    },
    /// Bars of time by account, on one scale.
    Bars(Vec<AccountBar>),
    /// Findings, from the one that is worth most.
    Findings(Vec<FindingCard>),
    /// Charts, side by side.
    Charts(Vec<Chart>),
    /// A PNG file of at most [`MOST_PNG_BYTES`].
    Png(Vec<u8>),
    /// A timeline that tells only categories apart.
    PlainTimeline(PlainTimeline),
}

/// One bar of time by account.
pub struct AccountBar {
    /// What stands before the bar. It may be empty.
    pub label: String,
    /// The bar's length, as a part of the longest bar's.
    pub length: f64,
    /// The bar's pieces, from the left.
    pub pieces: Vec<BarPiece>,
}

/// One account's piece of a bar.
pub struct BarPiece {
    /// The account, which decides the colour.
    pub account: Account,
    /// What the account holds, in a few words.
    pub words: &'static str,
    /// The piece's part of its bar.
    pub share: f64,
}

/// One finding, or several of one kind.
pub struct FindingCard {
    /// The finding's short name.
    pub name: String,
    /// What is wrong, in one sentence.
    pub headline: String,
    /// The ranks concerned, in words. It may be empty.
    pub ranks: String,
    /// What ending it would be worth, in words. It may be empty.
    pub worth: String,
    /// The evidence for the largest finding, in sentences.
    pub details: Vec<String>,
    /// A line for each of the next few findings of the same kind.
    pub further: Vec<String>,
    /// What to do about it.
    pub next_step: String,
}

/// Lines over the sizes of a scaling study.
pub struct Chart {
    /// What the values are.
    pub title: &'static str,
    /// What the sizes count, such as `ranks`.
    pub size_label: String,
    /// The size of each point, rising. The axis is logarithmic.
    pub sizes: Vec<usize>,
    /// How the values are laid out and written.
    pub axis: ValueAxis,
    /// The lines. The first is the main one.
    pub lines: Vec<ChartLine>,
}

/// The vertical axis of a [`Chart`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueAxis {
    /// Factors such as `4×`, on a logarithmic scale.
    Factor,
    /// Shares such as `50%`, from 0.
    Share,
}

/// One line of a [`Chart`].
pub struct ChartLine {
    /// The line's name in the legend.
    pub name: &'static str,
    /// Whether the line is an ideal, and no measurement.
    pub is_ideal: bool,
    /// The value at each of the chart's sizes, where it has one.
    pub values: Vec<Option<f64>>,
}

/// A grid with a row for each track or for several, and a column for each stretch of time.
pub struct PlainTimeline {
    /// When the first column begins.
    pub from: RunNs,
    /// How long each column lasts.
    pub column_ns: u64,
    /// The rows, from the top.
    pub rows: Vec<TimelineRow>,
}

/// One row of a [`PlainTimeline`].
pub struct TimelineRow {
    /// Whose row it is.
    pub label: String,
    /// What is going on in each column.
    pub cells: Vec<TimelineCell>,
}

/// What a track does at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimelineCell {
    /// The track is in a region or a sampled function of this category.
    In(Category),
    /// The track is in no region, and is not known to run.
    Outside,
    /// The track has not begun, or has ended.
    Absent,
}
