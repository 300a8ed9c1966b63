//! Painting the timeline with no window.

use egui::epaint::ClippedShape;
use egui::{Pos2, Rangef, RawInput, Rect, Theme, vec2};
use trace_core::read::Cancel;
use trace_source::{Failure, Setup, Source};

use super::textures::Textures;
use super::{raster, svg};
use crate::theme::{self, Palette};
use crate::timeline::{FOOTER_HEIGHT, Geometry, RULER_HEIGHT, Room, RowContent, Timeline};

/// A dense layout is fitted into this many points, unless a height is given.
const DEFAULT_DENSE_HEIGHT: f32 = 1028.0;
/// The least height of a picture whose height is not given.
const MIN_AUTOMATIC_HEIGHT: f32 = 100.0;
/// The greatest height of a picture whose height is not given.
const MAX_AUTOMATIC_HEIGHT: f32 = 4096.0;

/// A kind of picture file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Pixels.
    Png,
    /// Shapes and text.
    Svg,
}

/// What to draw.
#[derive(Clone, Debug)]
pub struct Picture {
    /// The view.
    pub setup: Setup,
    /// The width in points.
    pub width: u32,
    /// The height in points, which the rows are fitted into. By default it is what the tracks need, up to 4096.
    pub height: Option<u32>,
    /// How many pixels of a PNG make a point.
    pub scale: f32,
    /// The colours.
    pub theme: Theme,
    /// The kind of file.
    pub format: Format,
}

impl Picture {
    fn pixels_per_point(&self) -> f32 {
        match self.format {
            Format::Png => self.scale,
            Format::Svg => 1.0,
        }
    }
}

/// A finished picture.
pub struct Rendered {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// How many tracks did not wholly fit.
    pub hidden_tracks: usize,
}

/// A frame that lacks nothing.
struct CompleteFrame {
    shapes: Vec<ClippedShape>,
    textures: Textures,
    /// The width and the height, in points.
    size: [u32; 2],
}

/// Draws a run.
pub fn render(source: &Source, picture: &Picture) -> Result<Rendered, Failure> {
    let with_aligned_clocks = if source.is_rough() { source.reopen(&Cancel::default())? } else { None };
    let source = with_aligned_clocks.as_ref().unwrap_or(source);
    let ctx = egui::Context::default();
    theme::install(&ctx);
    ctx.set_theme(picture.theme);

    let mut timeline = Timeline::new(source, picture.setup.clone(), &ctx);
    let CompleteFrame { shapes, textures, size } = paint_until_complete(&mut timeline, picture, &ctx)?;
    let bytes = match picture.format {
        Format::Png => {
            let triangles = ctx.tessellate(shapes, picture.scale);
            raster::png(size, picture.scale, &triangles, &textures).map_err(Failure::refused)?
        }
        Format::Svg => svg::document(size, &shapes, &textures).into_bytes(),
    };
    Ok(Rendered { bytes, hidden_tracks: count_hidden_tracks(&timeline) })
}

/// Paints a frame, waits for what it lacked, and paints again, until nothing is lacking.
fn paint_until_complete(
    timeline: &mut Timeline,
    picture: &Picture,
    ctx: &egui::Context,
) -> Result<CompleteFrame, Failure> {
    let mut textures = Textures::default();
    let mut input = RawInput::default();
    for viewport in input.viewports.values_mut() {
        viewport.native_pixels_per_point = Some(picture.pixels_per_point());
    }
    loop {
        timeline.begin_frame();
        let height = lay_out(timeline, picture);
        let whole = timeline.viewport.geometry.whole;
        let paint = |ui: &mut egui::Ui| timeline.paint(&ui.painter_at(whole), Palette::of(picture.theme));
        let mut output = ctx.run_ui(RawInput { screen_rect: Some(whole), ..input.clone() }, paint);
        timeline.end_frame();

        for (&id, changes) in &output.textures_delta.set {
            for change in changes.iter() {
                textures.apply(id, change);
            }
        }
        output.textures_delta.clear();

        let caches = &mut timeline.caches;
        if let Some(failure) = caches.queries.take_failure().or_else(|| caches.analyses.failure().cloned()) {
            return Err(failure);
        }
        if caches.is_settled() {
            return Ok(CompleteFrame { shapes: output.shapes, textures, size: [picture.width, height] });
        }
        caches.queries.wait();
        caches.analyses.wait();
    }
}

/// Arranges the rows, and makes the timeline fill the picture. Returns the picture's height.
fn lay_out(timeline: &mut Timeline, picture: &Picture) -> u32 {
    let margins = RULER_HEIGHT + FOOTER_HEIGHT;
    timeline.arrange_rows(match picture.height {
        Some(height) => Room { height: height as f32 - margins, is_fixed: true },
        None => Room { height: DEFAULT_DENSE_HEIGHT, is_fixed: false },
    });
    let pinned_height = timeline.rows.pinned_height();
    let needed = margins + pinned_height + timeline.rows.height();
    let automatic = needed.clamp(MIN_AUTOMATIC_HEIGHT, MAX_AUTOMATIC_HEIGHT).ceil() as u32;
    let height = picture.height.unwrap_or(automatic);

    let whole = Rect::from_min_size(Pos2::ZERO, vec2(picture.width as f32, height as f32));
    let most_scroll = (needed - whole.height()).max(0.0);
    let scroll = (picture.setup.scroll as f32).min(most_scroll);
    timeline.viewport.geometry = Geometry::new(whole, scroll, pinned_height, picture.pixels_per_point());
    height
}

/// How many tracks reach below the picture's bottom edge.
fn count_hidden_tracks(timeline: &Timeline) -> usize {
    let run = &timeline.run;
    let below = Rangef::new(timeline.viewport.geometry.scrolled().max, f32::INFINITY);
    let mut hidden = 0;
    for row in timeline.rows.within(below) {
        hidden += match row.content {
            _ if row.is_pinned() => 0,
            RowContent::Track(_) => 1,
            // A thread with a row of calls that is cut off has been counted.
            RowContent::Samples(track) => {
                usize::from(timeline.rows.y_of_track(track).is_none_or(|y| y.max <= below.min))
            }
            RowContent::Heading(process) if timeline.rows.is_collapsed(run, process) => {
                run.processes()[process].tracks.len()
            }
            _ => 0,
        };
    }
    hidden
}
