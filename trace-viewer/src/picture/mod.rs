//! The timeline as a file. egui paints it as it would for a window, and no display or GL is needed.

mod raster;
mod svg;

use std::collections::HashMap;

use egui::epaint::{ImageData, ImageDelta};
use egui::{Color32, ColorImage, Pos2, Rangef, RawInput, Rect, TextureId, Theme, vec2};
use trace_query::{Failure, Setup, Source};

use crate::look::{self, Palette};
use crate::timeline::{Content, Frame, RULER, Timeline};

/// A dense layout is fitted into this height, unless one is given.
const DENSE: f32 = 1028.0;
/// A picture whose height is not given is at most this tall.
const TALLEST: f32 = 4096.0;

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
    /// In points.
    pub width: u32,
    /// In points. By default, what the tracks need, up to 4096.
    pub height: Option<u32>,
    /// How many pixels of a PNG make a point.
    pub scale: f32,
    /// The colours.
    pub theme: Theme,
    /// The kind of file.
    pub format: Format,
}

/// A finished picture.
pub struct Rendered {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// How many tracks did not wholly fit.
    pub hidden_tracks: usize,
}

/// What a GPU would hold.
#[derive(Default)]
struct Textures(HashMap<TextureId, ColorImage>);

/// Draws a run.
pub fn render(source: &Source, picture: &Picture) -> Result<Rendered, Failure> {
    let (ctx, scale) =
        (egui::Context::default(), if picture.format == Format::Png { picture.scale } else { 1.0 });
    let aligned = if source.is_rough() { source.reopen(&Default::default())? } else { None };
    let source = aligned.as_ref().unwrap_or(source);
    look::install(&ctx);
    ctx.set_theme(picture.theme);
    let (mut timeline, mut textures) =
        (Timeline::new(source, picture.setup.clone(), &ctx), Textures::default());
    let mut input = RawInput::default();
    input.viewports.values_mut().for_each(|viewport| viewport.native_pixels_per_point = Some(scale));
    let (shapes, size) = loop {
        timeline.begin_frame();
        timeline.arrange(picture.height.map_or(DENSE, |height| height as f32 - RULER));
        let (pinned, rows) = (timeline.rows.pinned_height(), timeline.rows.height());
        let height = picture.height.unwrap_or((RULER + pinned + rows).clamp(100.0, TALLEST).ceil() as u32);
        let whole = Rect::from_min_size(Pos2::ZERO, vec2(picture.width as f32, height as f32));
        let scroll = (picture.setup.scroll as f32).min((RULER + pinned + rows - whole.height()).max(0.0));
        timeline.frame = Frame::new(whole, scroll, pinned, scale);
        let paint = |ui: &mut egui::Ui| timeline.paint(&ui.painter_at(whole), Palette::of(picture.theme));
        let mut output = ctx.run_ui(RawInput { screen_rect: Some(whole), ..input.clone() }, paint);
        timeline.end_frame();
        for (&id, changes) in &output.textures_delta.set {
            changes.iter().for_each(|change| textures.change(id, change));
        }
        output.textures_delta.clear();
        timeline.store.failure.take().or(timeline.studies.failure().cloned()).map_or(Ok(()), Err)?;
        if timeline.is_complete() {
            break (output.shapes, [picture.width, height]);
        }
        timeline.store.wait();
        timeline.studies.wait();
    };
    let bytes = match picture.format {
        Format::Png => raster::png(size, scale, &ctx.tessellate(shapes, scale), &textures)
            .map_err(|cause| Failure::Refused(cause.to_string()))?,
        Format::Svg => svg::document(size, &shapes, &textures).into_bytes(),
    };
    let (rows, run) = (&timeline.rows, &timeline.run);
    let tracks_in = |content| match content {
        Content::Track(_) => 1,
        Content::Heading(process) if rows.is_collapsed(run, process) => run.processes()[process].tracks.len(),
        _ => 0,
    };
    let below = rows.within(Rangef::new(timeline.frame.scrolled().max, f32::INFINITY));
    Ok(Rendered {
        bytes,
        hidden_tracks: below.iter().filter(|row| row.y.min >= 0.0).map(|row| tracks_in(row.content)).sum(),
    })
}

impl Textures {
    fn change(&mut self, id: TextureId, change: &ImageDelta) {
        let ImageData::Color(image) = &change.image;
        let (Some([left, top]), Some(texture)) = (change.pos, self.0.get_mut(&id)) else {
            self.0.insert(id, ColorImage::clone(image));
            return;
        };
        let width = texture.width();
        for (row, pixels) in image.pixels().chunks(image.width().max(1)).enumerate() {
            texture.pixels_mut()[(top + row) * width + left..][..pixels.len()].copy_from_slice(pixels);
        }
    }

    /// Looks up the texel nearest to a place. Glyphs lie on whole pixels, so that is enough.
    fn sampler(&self, id: TextureId) -> impl Fn(Pos2) -> Color32 {
        let texture = self.0.get(&id);
        move |uv| {
            texture.map_or(Color32::WHITE, |texture| {
                let nearest = |place: f32, size: usize| ((place * size as f32) as usize).min(size - 1);
                texture.pixels()
                    [nearest(uv.y, texture.height()) * texture.width() + nearest(uv.x, texture.width())]
            })
        }
    }
}
