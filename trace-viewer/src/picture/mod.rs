//! The timeline as a file. egui paints it as it would for a window, and no display or GL is needed.

mod raster;
mod svg;

use std::collections::HashMap;
use std::sync::Arc;

use egui::epaint::{ImageData, ImageDelta};
use egui::{Color32, ColorImage, Pos2, RawInput, Rect, TextureId, Theme, vec2};
use trace_analysis::Scope;
use trace_core::read::Run;

use crate::look::{self, Palette};
use crate::timeline::{Content, Frame, RULER, Timeline};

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
    /// The ranks and the stretch of time.
    pub scope: Scope,
    /// In pixels.
    pub width: u32,
    /// In pixels. By default, what the tracks need, up to 4096.
    pub height: Option<u32>,
    /// Whether each rank is one row.
    pub collapsed: bool,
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

/// Draws `run`.
pub fn render(run: &Arc<Run>, picture: &Picture) -> Result<Rendered, png::EncodingError> {
    let ctx = egui::Context::default();
    look::install(&ctx);
    ctx.set_theme(picture.theme);
    let mut timeline = Timeline::new(run.clone(), &picture.scope, &ctx);
    if picture.collapsed {
        timeline.rows.toggle_all(run);
    }
    let needed = (RULER + timeline.rows.height()).clamp(100.0, TALLEST);
    let size = [picture.width, picture.height.unwrap_or(needed.ceil() as u32)];
    let whole = Rect::from_min_size(Pos2::ZERO, vec2(size[0] as f32, size[1] as f32));
    timeline.frame = Frame::new(whole, 0.0, 1.0);

    let mut textures = Textures::default();
    let shapes = loop {
        let mut output = ctx.run_ui(RawInput { screen_rect: Some(whole), ..RawInput::default() }, |ui| {
            timeline.store.begin_frame();
            timeline.paint(&ui.painter_at(whole), Palette::of(picture.theme));
            timeline.store.end_frame();
        });
        for (&id, changes) in &output.textures_delta.set {
            changes.iter().for_each(|change| textures.change(id, change));
        }
        output.textures_delta.clear();
        if timeline.store.is_settled() {
            break output.shapes;
        }
        timeline.store.wait();
    };
    let bytes = match picture.format {
        Format::Png => raster::png(size, &ctx.tessellate(shapes, 1.0), &textures)?,
        Format::Svg => svg::document(size, &shapes, &textures).into_bytes(),
    };
    let below = timeline.rows.between(timeline.frame.body.height(), f32::INFINITY);
    let tracks_in = |content| match content {
        Content::Track(_) => 1,
        Content::Heading(process) if picture.collapsed => run.processes()[process].tracks.len(),
        Content::Heading(_) | Content::Host(_) => 0,
    };
    Ok(Rendered { bytes, hidden_tracks: below.iter().map(|row| tracks_in(row.content)).sum() })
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
