//! The flags in which `rtrace view` and `rtrace render` differ.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::shown_run::{ShownRunArgs, parse_number_in};
#[cfg(target_os = "linux")]
use crate::args::RunArgs;

pub const VIEW_EXAMPLES: &str = "\
Examples:
  rtrace view run
  rtrace view run --from 1.5s --to 1.6s --ranks 0,4-7 --waits
  rtrace view run --follow              keep up with a job that is running
  rtrace view cluster:scratch/run       read it there, through ssh";

pub const RENDER_EXAMPLES: &str = "\
Example:
  rtrace render run -o timeline.png --from 10ms --to 20ms";

const DEFAULT_WIDTH: u32 = 1600;

/// The values of `--theme`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Theme {
    Dark,
    Light,
}

#[cfg(feature = "viewer")]
impl From<Theme> for trace_viewer::Theme {
    fn from(theme: Theme) -> Self {
        match theme {
            Theme::Dark => Self::Dark,
            Theme::Light => Self::Light,
        }
    }
}

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.required(false)))]
pub struct ViewArgs {
    /// Keep up with a job that is still running, or yet to start
    #[arg(long, requires = "paths")]
    pub follow: bool,
    /// Show what has changed since this run, which is on the same machine
    #[arg(long, value_name = "RUN", requires = "paths")]
    pub compare: Option<PathBuf>,
    /// The colours [default: the last that you picked, or else the desktop's]
    #[arg(long)]
    pub theme: Option<Theme>,
    #[command(flatten)]
    pub shown: ShownRunArgs,
}

#[derive(Args)]
pub struct RenderArgs {
    /// The picture to write: FILE.png or FILE.svg
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The width in pixels
    #[arg(long, default_value_t = DEFAULT_WIDTH, value_parser = clap::value_parser!(u32).range(400..=8192))]
    pub width: u32,
    /// The height in pixels, which the rows are fitted into [default: what the tracks need, up to 4096]
    #[arg(long, value_parser = clap::value_parser!(u32).range(100..=16384))]
    pub height: Option<u32>,
    /// Multiply a PNG's pixels by this, from 1 to 4, for a sharp screen or for print
    #[arg(long, default_value = "1", value_parser = |text: &str| parse_number_in(text, 1.0, 4.0))]
    pub scale: f32,
    /// The colours
    #[arg(long, default_value = "dark")]
    pub theme: Theme,
    #[command(flatten)]
    pub shown: ShownRunArgs,
}

#[cfg(target_os = "linux")]
impl ViewArgs {
    /// The arguments of `rtrace view RUN`, with no flags.
    pub fn plain(run: RunArgs) -> Self {
        Self { follow: false, compare: None, theme: None, shown: ShownRunArgs::whole(run) }
    }
}

#[cfg(target_os = "linux")]
impl RenderArgs {
    /// The arguments of `rtrace render RUN -o OUTPUT`, with no other flags.
    pub fn plain(run: RunArgs, output: PathBuf) -> Self {
        let shown = ShownRunArgs::whole(run);
        Self { output, width: DEFAULT_WIDTH, height: None, scale: 1.0, theme: Theme::Dark, shown }
    }
}
