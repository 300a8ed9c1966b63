//! `rtrace view`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use trace_core::read::user_cache_dir;
use trace_source::{Failure, Setup};
use trace_viewer::{Folders, Loading, OpenRequest, RecordDemo};

use super::args::ViewArgs;
use crate::args::index_cache;

const WITHOUT_A_WINDOW: &str = "\
    Here, `rtrace render RUN -o timeline.png` draws the timeline and `rtrace profile RUN` prints the times. \
    For the window, run `rtrace view HOST:RUN` on your desktop";

/// The window waits this long for its run. A mistyped path fails within that time, and so is reported in the
/// terminal. A run that is slow to open holds up the window no longer.
const WAIT_FOR_RUN: Duration = Duration::from_millis(300);

pub fn view(args: &ViewArgs) -> Result<()> {
    let loading = if args.shown.run.paths.is_empty() { None } else { Some(start_loading(args)?) };
    if !can_show_window() {
        bail!("there is no display. {WITHOUT_A_WINDOW}");
    }
    let state = state_folder();
    let folders = Folders {
        cache: index_cache(),
        views: state.as_ref().map(|folder| folder.join("views")),
        preferences: state.map(|folder| folder.join("window.json")),
        pictures: PathBuf::new(),
    };
    let demo = cfg!(target_os = "linux").then_some(record_demo as RecordDemo);
    if let Err(cause) = trace_viewer::show_window(loading, folders, args.theme.map(Into::into), demo) {
        bail!("cannot open a window: {cause}. {WITHOUT_A_WINDOW}");
    }
    Ok(())
}

/// Whether this session has a display.
pub fn can_show_window() -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    cfg!(any(windows, target_os = "macos")) || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// Starts to open the run in the background, and fails if the run or a flag is soon found to be wrong.
fn start_loading(args: &ViewArgs) -> Result<Loading> {
    let setup = args.shown.setup()?;
    // With no flags, the window restores the view in which the run was last left.
    let setup = if setup == Setup::default() { None } else { Some(setup) };
    let request = OpenRequest {
        place: args.shown.location()?,
        setup,
        follow: args.follow,
        compare: args.compare.clone(),
    };
    let mut loading = Loading::start(request, index_cache());
    // A run that is followed may yet get the ranks and times that the flags name.
    if let Some(run) = loading.peek(WAIT_FOR_RUN)?
        && !args.follow
    {
        args.shown.check_against(run)?;
    }
    Ok(loading)
}

/// Records the sample solver into the user's cache. Another `rtrace` does that, since a recording takes over its signals.
fn record_demo() -> Result<PathBuf, Failure> {
    let cache =
        user_cache_dir().ok_or_else(|| Failure::refused("there is no home folder to record the demo in"))?;
    let folder = cache.join("demo");
    let cannot_run = |cause| Failure::Refused(format!("cannot run the demo: {cause}"));
    // Only the newest demo is kept. A folder that cannot be removed only holds one run more.
    let _ = std::fs::remove_dir_all(&folder);
    let rtrace = std::env::current_exe().map_err(cannot_run)?;
    let mut command = Command::new(&rtrace);
    command.args(["record", "-o"]).arg(&folder).arg("--").arg(&rtrace).arg("demo-solver");
    let output = command.output().map_err(cannot_run)?;
    if !output.status.success() {
        return Err(Failure::Refused(format!(
            "the demo failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(folder)
}

/// The folder for bookmarks, last views and the window's preferences. It is not in the cache, which may be emptied at any time.
fn state_folder() -> Option<PathBuf> {
    let state_home = match std::env::var_os("XDG_STATE_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => std::env::home_dir()?.join(".local/state"),
    };
    Some(state_home.join("rtrace"))
}
