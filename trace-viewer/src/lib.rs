//! The timeline window, and the same picture without a display.
//!
//! Each layer uses only those above it in this list:
//!
//! - `theme`, `widgets` and `time_bars`: colours, and small pieces of interface.
//! - `data` puts questions to a source on other threads, and caches the answers.
//! - `timeline` paints the answers that have arrived, and takes the pointer and the keys.
//! - `picture` paints a timeline into a file. `panels` are the tabs under it, and `overview` and `details` are beside it.
//! - `bars` are the strips of buttons, `refresh` keeps up with a run that changes, and `baseline` has the run before.
//! - `open_run` puts those together for one run, `app` goes from the `start_page` and from run to run, and
//!   `window` shows that on a screen.

mod app;
mod bars;
mod baseline;
mod data;
mod details;
mod dialogs;
mod folders;
mod json_file;
mod open_run;
mod overview;
mod panels;
mod picture;
mod preferences;
mod refresh;
mod saved_views;
mod start_page;
#[cfg(test)]
mod tests;
mod theme;
mod time_bars;
mod timeline;
mod widgets;
mod window;

pub use app::{App, RecordDemo};
pub use data::{Loading, OpenRequest};
pub use egui::Theme;
pub use folders::Folders;
pub use picture::{Format, Picture, Rendered, render};
pub use window::{WindowError, show_window};
