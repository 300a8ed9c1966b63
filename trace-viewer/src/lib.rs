//! The timeline window, and the same picture without a display.
//!
//! Each layer uses only those above it in this list:
//!
//! - `theme` and `widgets`: colours, and small pieces of interface.
//! - `data` puts questions to a source on other threads, and caches the answers.
//! - `timeline` paints the answers that have arrived, and takes the pointer and the keys.
//! - `picture` paints a timeline into a file. `panels` and `details` are the parts of the window under it.
//! - `bars` are the strips of buttons, and `refresh` keeps up with a run that changes.
//! - `open_run` puts those together for one run, `app` goes from run to run, and `window` shows that on a screen.

mod app;
mod bars;
mod data;
mod details;
mod dialogs;
mod folders;
mod open_run;
mod panels;
mod picture;
mod refresh;
mod saved_views;
#[cfg(test)]
mod tests;
mod theme;
mod timeline;
mod widgets;
mod window;

pub use app::App;
pub use data::{Loading, OpenRequest};
pub use egui::Theme;
pub use folders::Folders;
pub use picture::{Format, Picture, Rendered, render};
pub use window::{WindowError, show_window};
