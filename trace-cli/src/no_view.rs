//! `rtrace view` and `rtrace render`, in a build without the viewer.

use anyhow::{Result, bail};

use crate::view_args::{Render, View};

const ABSENT: &str = "this rtrace was built without its viewer, so it has neither `rtrace view` nor `rtrace render`. \
                      `rtrace profile RUN` prints the times; for pictures, open the trace with a full build";

pub fn can_show_window() -> bool {
    false
}

pub fn view(_: &View) -> Result<()> {
    bail!(ABSENT)
}

pub fn render(_: &Render) -> Result<()> {
    bail!(ABSENT)
}
