//! `rtrace render`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use trace_source::Source;
use trace_viewer::{Format, Picture};

use super::args::RenderArgs;
use crate::args::{index_cache, require_events};
use crate::output;

/// The most that a picture's height can be if `--height` is not given.
const TALLEST_AUTOMATIC_HEIGHT: u32 = 4096;
const MOST_PIXELS: f32 = 400e6;

pub fn render(args: &RenderArgs) -> Result<()> {
    let path = &args.output;
    let format = format_of(path)?;
    let location = args.shown.location()?;
    let setup = args.shown.setup()?;
    let source = output::with_import_progress(|progress| Source::open(&location, index_cache(), progress))?;
    require_events(source.run())?;
    args.shown.check_against(source.run())?;
    if format == Format::Png && largest_pixel_count(args) > MOST_PIXELS {
        bail!("that picture would have over 400 million pixels; lower --scale, --width or --height");
    }

    let picture = Picture {
        setup,
        width: args.width,
        height: args.height,
        scale: args.scale,
        theme: args.theme.into(),
        format,
    };
    let rendered = output::with_progress("drawing", || trace_viewer::render(&source, &picture))?;
    output::warn_of_problems(source.run());
    if rendered.hidden_tracks > 0 {
        output::say(&format!(
            "warning: tracks that are cut off or left out: {}. --ranks, --height and --layout dense may help; \
             `rtrace view` scrolls through all",
            rendered.hidden_tracks
        ));
    }
    output::save(path, &rendered.bytes).with_context(|| format!("cannot write {}", path.display()))?;
    output::say(&format!("drew {}", output::typed_path(path)));
    Ok(())
}

fn format_of(path: &Path) -> Result<Format> {
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("png") => Ok(Format::Png),
        Some(extension) if extension.eq_ignore_ascii_case("svg") => Ok(Format::Svg),
        _ => bail!("{}: the picture's name must end in .png or .svg", path.display()),
    }
}

fn largest_pixel_count(args: &RenderArgs) -> f32 {
    let height = args.height.unwrap_or(TALLEST_AUTOMATIC_HEIGHT);
    args.width as f32 * height as f32 * args.scale * args.scale
}
