//! The timeline window, and the same picture without a display.
//!
//! `data` answers questions about a run on worker threads. `timeline` paints the answers that have
//! arrived. `app` and `panels` make a window of that, and `picture` a file.

mod app;
mod data;
mod look;
mod panels;
mod picture;
#[cfg(test)]
mod tests;
mod timeline;
mod window;

pub use data::Loading;
pub use egui::Theme;
pub use picture::{Format, Picture, Rendered, render};
pub use window::show_window;
