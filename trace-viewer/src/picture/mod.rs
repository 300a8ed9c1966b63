//! The timeline as a file. egui paints it as it would for a window, and no display or GL is needed.
//!
//! `headless` paints frames until one lacks nothing. `raster` fills that frame's triangles into a PNG, and `svg`
//! writes its shapes as SVG.

mod headless;
mod raster;
mod svg;
mod textures;

pub use headless::{Format, Picture, Rendered, render};
