//! What is known about one call or one sampled stretch: the pane for the selected one, and the tooltip of the hovered one.

mod facts;
mod links;
mod pane;
mod stretch;
mod tooltip;

pub use pane::pane_ui;

use crate::timeline::Tooltips;

/// The timeline's tooltips.
pub const TOOLTIPS: Tooltips = Tooltips { call: tooltip::tooltip_ui, stretch: stretch::tooltip_ui };
