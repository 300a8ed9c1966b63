//! Fills egui's triangles into pixels, as a GPU would.

use egui::epaint::{ClippedPrimitive, Primitive, Vertex};
use egui::{Color32, Pos2, Rect, pos2};

use super::Textures;

/// Corners are rounded to this fraction of a pixel, so that the tests on edges are exact.
const SUBPIXELS: i64 = 256;

pub fn png(
    size: [u32; 2],
    scale: f32,
    primitives: &[ClippedPrimitive],
    textures: &Textures,
) -> Result<Vec<u8>, png::EncodingError> {
    let [width, height] = size.map(|points| (points as f32 * scale).round() as u32);
    let scaled = |corner: Vertex| Vertex { pos: corner.pos * scale, ..corner };
    let mut canvas = Canvas { width: width as usize, pixels: vec![[0; 3]; width as usize * height as usize] };
    let whole = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
    for ClippedPrimitive { clip_rect, primitive } in primitives {
        let Primitive::Mesh(mesh) = primitive else { continue };
        let texel = textures.sampler(mesh.texture_id);
        for corners in mesh.indices.as_chunks::<3>().0 {
            canvas.fill(
                corners.map(|index| scaled(mesh.vertices[index as usize])),
                (*clip_rect * scale).intersect(whole),
                &texel,
            );
        }
    }
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(canvas.pixels.as_flattened())?;
    writer.finish()?;
    Ok(bytes)
}

struct Canvas {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    fn fill(&mut self, mut corners: [Vertex; 3], clip: Rect, texel: impl Fn(Pos2) -> Color32) {
        let fixed =
            |corner: Vertex| [corner.pos.x, corner.pos.y].map(|at| (at * SUBPIXELS as f32).round() as i64);
        let side = |a: [i64; 2], b: [i64; 2], p: [i64; 2]| {
            (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0])
        };
        let area = side(fixed(corners[0]), fixed(corners[1]), fixed(corners[2]));
        let Rect { min, max } = Rect::from_points(&corners.map(|corner| corner.pos));
        let bounds = Rect::from_min_max(min.floor(), max.ceil()).intersect(clip);
        if area == 0 || !bounds.is_positive() {
            return;
        }
        if area < 0 {
            corners.swap(1, 2);
        }
        let [a, b, c] = corners.map(fixed);
        let edges = [(b, c), (c, a), (a, b)];
        // A pixel on an edge belongs to just one of the two triangles that share it.
        let least = edges.map(|(from, to)| i64::from((to[1], from[0]) > (from[1], to[0])));
        let first = corners[0];
        let plain = corners.iter().all(|corner| (corner.uv, corner.color) == (first.uv, first.color));
        let plain = plain.then(|| texel(first.uv) * first.color);
        for y in bounds.top().round() as usize..bounds.bottom().round() as usize {
            for x in bounds.left().round() as usize..bounds.right().round() as usize {
                let center = [x, y].map(|at| at as i64 * SUBPIXELS + SUBPIXELS / 2);
                let weights = edges.map(|(from, to)| side(from, to, center));
                if weights.iter().zip(least).any(|(&weight, least)| weight < least) {
                    continue;
                }
                let color = plain.unwrap_or_else(|| {
                    let mix = |value: &dyn Fn(&Vertex) -> f32| {
                        (0..3).map(|i| weights[i] as f32 * value(&corners[i])).sum::<f32>()
                            / area.abs() as f32
                    };
                    let [r, g, b, a] =
                        [0, 1, 2, 3].map(|channel| mix(&|corner| corner.color[channel].into()).round() as u8);
                    texel(pos2(mix(&|corner| corner.uv.x), mix(&|corner| corner.uv.y)))
                        * Color32::from_rgba_premultiplied(r, g, b, a)
                });
                let [r, g, b] = self.pixels[y * self.width + x];
                let blended = Color32::from_rgb(r, g, b).blend(color);
                self.pixels[y * self.width + x] = [blended.r(), blended.g(), blended.b()];
            }
        }
    }
}
