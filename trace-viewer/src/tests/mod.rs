//! The window, driven as a user would drive it, and the picture, checked pixel by pixel.

mod driver;
mod keeping;
mod navigation;
mod opening;
mod pictures;
mod ranks;
pub mod runs;
mod selection;
mod tracks;
