//! `rtrace view` and `rtrace render`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use trace_query::{Place, Source, Ssh};
use trace_viewer::{Folders, Format, Loading, Picture, Wish};

use crate::args::{check_events, index_cache};
use crate::output;
use crate::view_args::{Render, Shown, Theme, View};

const INSTEAD: &str = "Here, `rtrace render RUN -o timeline.png` draws the timeline and `rtrace profile RUN` prints the \
                       times. For the window, run `rtrace view HOST:RUN` on your desktop";

pub fn can_show_window() -> bool {
    cfg!(any(windows, target_os = "macos"))
        || ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

fn theme(theme: Theme) -> trace_viewer::Theme {
    match theme {
        Theme::Dark => trace_viewer::Theme::Dark,
        Theme::Light => trace_viewer::Theme::Light,
    }
}

fn place(shown: &Shown) -> Result<Place> {
    let command =
        shlex::split(&shown.ssh).filter(|words| !words.is_empty()).context("--ssh is not a command")?;
    let ssh = Ssh { command, rtrace: shown.remote_rtrace.clone() };
    Place::typed(&shown.run.paths, shown.run.options().pick, ssh).map_err(Error::msg)
}

/// Bookmarks are no cache, which may be emptied at any time.
fn views_folder() -> Option<PathBuf> {
    let xdg = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("rtrace/views"))
}

pub fn view(args: &View) -> Result<()> {
    let mut loading = None;
    if !args.shown.run.paths.is_empty() {
        let setup = Some(args.shown.setup()?).filter(|setup| *setup != Default::default());
        let wish =
            Wish { place: place(&args.shown)?, setup, follow: args.follow, compare: args.compare.clone() };
        let started = loading.insert(Loading::start(wish, index_cache()));
        // A mistyped path belongs in the terminal. A run that is slow to open must not hold up the window.
        if let Some(run) = started.peek(Duration::from_millis(300))?.filter(|_| !args.follow) {
            args.shown.check(run)?;
        }
    }
    if !can_show_window() {
        bail!("there is no display. {INSTEAD}");
    }
    let folders = Folders { cache: index_cache(), views: views_folder(), pictures: PathBuf::new() };
    let shown = trace_viewer::show_window(loading, folders, args.theme.map(theme));
    shown.or_else(|cause| bail!("cannot open a window: {cause}. {INSTEAD}"))
}

pub fn render(args: &Render) -> Result<()> {
    let path = &args.output;
    let format = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => Format::Png,
        Some(extension) if extension == "svg" => Format::Svg,
        _ => bail!("{}: the picture's name must end in .png or .svg", path.display()),
    };
    let (place, setup) = (place(&args.shown)?, args.shown.setup()?);
    let source = output::with_imports(|progress| Source::open(&place, index_cache(), progress))?;
    check_events(source.run())?;
    args.shown.check(source.run())?;
    let (width, height, scale) = (args.width, args.height, args.scale);
    if format == Format::Png && width as f32 * height.unwrap_or(4096) as f32 * scale * scale > 4e8 {
        bail!("that picture would have over 400 million pixels; lower --scale, --width or --height");
    }
    let picture = Picture { setup, width, height, scale, theme: theme(args.theme), format };
    let rendered = output::with_progress("drawing", || trace_viewer::render(&source, &picture))?;
    output::warn_of_problems(source.run());
    if rendered.hidden_tracks > 0 {
        output::say(&format!(
            "warning: tracks that are cut off or left out: {}. --ranks, --height and --layout dense may help; `rtrace view` scrolls through all",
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
    let mut file = tempfile::Builder::new().make_in(dir, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
