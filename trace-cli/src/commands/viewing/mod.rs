//! `rtrace view` and `rtrace render`. A build without the viewer has their flags, and refuses to run them.

#[cfg_attr(not(feature = "viewer"), allow(dead_code, reason = "only the viewer reads these flags"))]
mod args;
#[cfg(feature = "viewer")]
mod picture;
#[cfg_attr(not(feature = "viewer"), allow(dead_code, reason = "only the viewer reads these flags"))]
mod shown_run;
#[cfg(feature = "viewer")]
mod window;
#[cfg(not(feature = "viewer"))]
mod without_viewer;

pub use args::{RENDER_EXAMPLES, RenderArgs, VIEW_EXAMPLES, ViewArgs};
#[cfg(feature = "viewer")]
pub use picture::render;
#[cfg(all(feature = "viewer", target_os = "linux"))]
pub use window::can_show_window;
#[cfg(feature = "viewer")]
pub use window::view;
#[cfg(all(not(feature = "viewer"), target_os = "linux"))]
pub use without_viewer::can_show_window;
#[cfg(not(feature = "viewer"))]
pub use without_viewer::{render, view};
