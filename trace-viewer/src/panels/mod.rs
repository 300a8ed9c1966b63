//! The panels: the tabs under the timeline. Each shows the answer to one analysis request.
//!
//! To add a panel, implement [`panel::Panel`] in a file of this folder, and give it a `mod` line and a row of
//! [`PANELS`]. `tab` does the rest for it: asking, cancelling, and showing the last answer, dimmed and under its
//! own range, while the next is under way.

// What all panels share.
mod area;
mod call_paths;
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
mod tree;

pub use area::PanelArea;
use tab::PanelEntry;

/// Every panel, in the order of the tabs. The first is open at the start.
const PANELS: &[PanelEntry] = &[
    PanelEntry::of::<profile::ProfilePanel>("Profile"),
    PanelEntry::of::<tree::TreePanel>("Call tree"),
    PanelEntry::of::<flame::FlamePanel>("Flame graph"),
    PanelEntry::of::<source::SourcePanel>("Source"),
    PanelEntry::of::<histogram::HistogramPanel>("Histogram"),
    PanelEntry::of::<matrix::MatrixPanel>("Messages"),
    PanelEntry::of::<files::FilesPanel>("Files"),
    PanelEntry::of::<locks::LocksPanel>("Locks"),
    PanelEntry::of::<findings::FindingsPanel>("Findings"),
    PanelEntry::of::<compare::ComparePanel>("Compare"),
];
