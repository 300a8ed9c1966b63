//! The command lines that give the view which the window has.

use egui::Theme;
use trace_core::read::{Pick, Run};
use trace_core::text::{quoted, run_tag};
use trace_source::{RunLocation, Setup};

use crate::picture::Picture;

/// The `rtrace view` command that shows `setup`.
pub fn view_command(location: &RunLocation, run: &Run, setup: &Setup) -> String {
    let mut flags = setup.flags();
    // With no flag at all, the window would show the view that it has saved.
    if flags.is_empty() {
        flags.push("--from=0ns".into());
    }
    command_line("view", location, run, flags)
}

/// The `rtrace render` command that draws `picture` as a PNG.
pub fn render_command(location: &RunLocation, run: &Run, picture: &Picture) -> String {
    let mut flags = picture.setup.flags();
    flags.push(format!("--width={}", picture.width));
    if let Some(height) = picture.height {
        flags.push(format!("--height={height}"));
    }
    if picture.scale != 1.0 {
        flags.push(format!("--scale={}", picture.scale));
    }
    if picture.theme == Theme::Light {
        flags.push("--theme=light".into());
    }
    flags.push("-o".into());
    flags.push("timeline.png".into());
    command_line("render", location, run, flags)
}

fn command_line(subcommand: &str, location: &RunLocation, run: &Run, flags: Vec<String>) -> String {
    let mut line = format!("rtrace {subcommand}");
    for word in pinned_to(run, location).words().iter().chain(&flags) {
        line.push(' ');
        line += &quoted(word);
    }
    line
}

/// A location that goes on meaning `run`. "The newest run in this folder" would not, once that gets a newer one.
fn pinned_to(run: &Run, location: &RunLocation) -> RunLocation {
    let mut pinned = location.clone();
    let is_folder =
        matches!(&location.paths[..], [path] if path.extension().is_none_or(|ending| ending != "rtrace"));
    if is_folder
        && location.pick == Pick::Newest
        && let Some(first) = run.processes().first()
        && !first.meta.is_imported()
    {
        pinned.pick = Pick::Run(run_tag(&first.meta.run));
    }
    pinned
}
