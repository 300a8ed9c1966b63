//! `rtrace view` and `rtrace render`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use trace_viewer::{Format, Loading, Picture};

use crate::args::{Render, Theme, View};
use crate::output;

const INSTEAD: &str = "Here, `rtrace render RUN -o timeline.png` draws the timeline and `rtrace profile RUN` prints the \
                       times. For the window, connect with `ssh -X`, or copy the trace to a desktop";

pub fn can_show_window() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

fn theme(theme: Theme) -> trace_viewer::Theme {
    match theme {
        Theme::Dark => trace_viewer::Theme::Dark,
        Theme::Light => trace_viewer::Theme::Light,
    }
}

pub fn view(args: &View) -> Result<()> {
    let options = args.run.options();
    let mut loading = None;
    if !args.run.paths.is_empty() {
        let started =
            loading.insert(Loading::start(args.run.paths.clone(), options.clone(), args.scope.scope()?));
        // A mistyped path belongs in the terminal. A run that is slow to open must not hold up the window.
        if let Some(run) = started.peek(Duration::from_millis(300))? {
            args.scope.scope_in(run)?;
        }
    }
    if !can_show_window() {
        bail!("there is no display. {INSTEAD}");
    }
    let shown = trace_viewer::show_window(loading, options.cache, args.theme.map(theme));
    shown.or_else(|cause| bail!("cannot open a window: {cause}. {INSTEAD}"))
}

pub fn render(args: &Render) -> Result<()> {
    let path = &args.output;
    let format = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => Format::Png,
        Some(extension) if extension == "svg" => Format::Svg,
        _ => bail!("{}: the picture's name must end in .png or .svg", path.display()),
    };
    let run = args.run.open_events()?;
    let picture = Picture {
        scope: args.scope.scope_in(&run)?,
        width: args.width,
        height: args.height,
        collapsed: args.collapse,
        theme: theme(args.theme),
        format,
    };
    let run = std::sync::Arc::new(run);
    let rendered = output::with_progress("drawing", || trace_viewer::render(&run, &picture))?;
    output::warn_of_problems(&run);
    if rendered.hidden_tracks > 0 {
        output::say(&format!(
            "warning: tracks that are cut off or left out: {}. --ranks and --height may help; `rtrace view` scrolls through all",
            rendered.hidden_tracks
        ));
    }
    save(path, &rendered.bytes).with_context(|| format!("cannot write {}", path.display()))?;
    output::say(&format!("drew {}", output::typed_path(path)));
    Ok(())
}

/// Replaces an earlier picture only with a whole new one, and never writes through a link.
fn save(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    dir.metadata()?;
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
