//! The textures that a GPU would hold.

use std::collections::HashMap;

use egui::epaint::{ImageData, ImageDelta};
use egui::{Color32, ColorImage, Pos2, TextureId};

#[derive(Default)]
pub struct Textures {
    images: HashMap<TextureId, ColorImage>,
}

impl Textures {
    /// Stores a new texture, or patches a part of one.
    pub fn apply(&mut self, id: TextureId, change: &ImageDelta) {
        let ImageData::Color(patch) = &change.image;
        let (Some([left, top]), Some(texture)) = (change.pos, self.images.get_mut(&id)) else {
            self.images.insert(id, ColorImage::clone(patch));
            return;
        };
        let width = texture.width();
        for (row, pixels) in patch.pixels().chunks(patch.width().max(1)).enumerate() {
            let start = (top + row) * width + left;
            texture.pixels_mut()[start..start + pixels.len()].copy_from_slice(pixels);
        }
    }

    /// A function from texture coordinates to the nearest texel. Glyphs lie on whole pixels, so that is enough.
    pub fn texel_lookup(&self, id: TextureId) -> impl Fn(Pos2) -> Color32 {
        let texture = self.images.get(&id);
        move |uv| {
            let Some(texture) = texture else { return Color32::WHITE };
            let column = nearest_texel(uv.x, texture.width());
            let row = nearest_texel(uv.y, texture.height());
            texture.pixels()[row * texture.width() + column]
        }
    }
}

fn nearest_texel(coordinate: f32, texels: usize) -> usize {
    ((coordinate * texels as f32) as usize).min(texels - 1)
}
