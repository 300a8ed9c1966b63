//! The window, driven as a user would drive it, and the picture, checked pixel by pixel.

// Support.
mod driver;
pub mod runs;

mod comparing;
mod fitting;
mod navigation;
mod opening;
mod overview;
mod panels;
mod pictures;
mod ranks;
mod sampled;
mod saved_views;
mod selection;
mod summaries;
mod tracks;
