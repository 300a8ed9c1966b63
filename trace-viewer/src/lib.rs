//! The timeline window, and the same picture without a display.
//!
//! `data` puts questions to a source on other threads. `timeline` paints the answers that have arrived. `app`,
//! `shown`, `bars` and `panels` make a window of that, and `picture` a file.

mod app;
mod bars;
mod data;
mod look;
mod memory;
mod panels;
mod picture;
mod refresh;
mod shown;
#[cfg(test)]
mod tests;
mod timeline;
mod window;

pub use app::{App, Folders};
pub use data::{Loading, Wish};
pub use egui::Theme;
pub use picture::{Format, Picture, Rendered, render};
pub use window::show_window;
