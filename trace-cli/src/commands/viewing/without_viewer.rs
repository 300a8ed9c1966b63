//! `rtrace view` and `rtrace render`, in a build without the viewer.

use anyhow::{Result, bail};

use super::args::{RenderArgs, ViewArgs};

const NO_VIEWER: &str = "\
    this rtrace was built without its viewer, so it has neither `rtrace view` nor `rtrace render`. \
    `rtrace profile RUN` prints the times; for pictures, open the trace with a full build";

#[cfg(target_os = "linux")]
pub fn can_show_window() -> bool {
    false
}

pub fn view(_: &ViewArgs) -> Result<()> {
    bail!(NO_VIEWER)
}

pub fn render(_: &RenderArgs) -> Result<()> {
    bail!(NO_VIEWER)
}
