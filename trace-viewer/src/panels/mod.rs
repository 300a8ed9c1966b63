//! The panels: the tabs under the timeline. Each shows the answer to one analysis request.
//!
//! To add a panel, implement [`panel::Panel`] in a file of this folder, and give it a `mod` line and a row of
//! [`PANELS`]. `tab` does the rest for it: asking, cancelling, and showing the last answer, dimmed and under its
//! own range, while the next is under way.

// What all panels share.
mod area;
mod call_paths;
mod charts;
mod flame_graph;
mod listing;
mod panel;
mod scope;
mod tab;
mod table;
mod time_bar;

// The panels.
mod compare;
mod files;
mod findings;
mod flame;
mod histogram;
mod locks;
mod matrix;
mod profile;
mod source;
mod stuck;
mod summaries;
mod tree;

pub use area::PanelArea;
use summaries::{by_rank, counters, functions, message_sizes, over_time};
use tab::PanelEntry;

/// The titles of the panels that the overview opens.
pub mod titles {
    pub const PROFILE: &str = "Profile";
    pub const FUNCTIONS: &str = "Functions";
    pub const BY_RANK: &str = "By rank";
    pub const OVER_TIME: &str = "Over time";
    pub const MESSAGE_SIZES: &str = "Message sizes";
    pub const SOURCE: &str = "Source";
    pub const FILES: &str = "Files";
    pub const LOCKS: &str = "Locks";
    pub const STUCK: &str = "Stuck";
}

/// The tab that the charts share.
const SUMMARY: &str = "Summary";

/// Every panel, in the order of the tabs. The first is open at the start, unless the user has last had another.
const PANELS: &[PanelEntry] = &[
    PanelEntry::of::<profile::ProfilePanel>(titles::PROFILE),
    PanelEntry::of::<functions::FunctionsPanel>(titles::FUNCTIONS).under(SUMMARY),
    PanelEntry::of::<by_rank::ByRankPanel>(titles::BY_RANK).under(SUMMARY),
    PanelEntry::of::<over_time::OverTimePanel>(titles::OVER_TIME).under(SUMMARY),
    PanelEntry::of::<counters::CountersPanel>("Counters").under(SUMMARY),
    PanelEntry::of::<message_sizes::MessageSizesPanel>(titles::MESSAGE_SIZES).under(SUMMARY),
    PanelEntry::of::<tree::TreePanel>("Call tree"),
    PanelEntry::of::<flame::FlamePanel>("Flame graph"),
    PanelEntry::of::<source::SourcePanel>(titles::SOURCE),
    PanelEntry::of::<histogram::HistogramPanel>("Histogram"),
    PanelEntry::of::<matrix::MatrixPanel>("Messages"),
    PanelEntry::of::<files::FilesPanel>(titles::FILES),
    PanelEntry::of::<locks::LocksPanel>(titles::LOCKS),
    PanelEntry::of::<findings::FindingsPanel>("Findings"),
    PanelEntry::of::<stuck::StuckPanel>(titles::STUCK),
    PanelEntry::of::<compare::ComparePanel>("Compare"),
];
