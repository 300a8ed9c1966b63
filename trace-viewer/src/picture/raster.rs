//! Fills egui's triangles into pixels, as a GPU would.

use egui::epaint::{ClippedPrimitive, Primitive, Vertex};
use egui::{Color32, Pos2, Rect, pos2};

use super::textures::Textures;

/// Corners are rounded to this fraction of a pixel, so that the tests on edges are exact.
const SUBPIXELS: i64 = 256;

/// Encodes a frame as a PNG file. The size is in points, and `scale` pixels make a point.
pub fn png(
    [width_points, height_points]: [u32; 2],
    scale: f32,
    primitives: &[ClippedPrimitive],
    textures: &Textures,
) -> Result<Vec<u8>, png::EncodingError> {
    let width = (width_points as f32 * scale).round() as u32;
    let height = (height_points as f32 * scale).round() as u32;
    let whole = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
    let mut canvas = Canvas { width: width as usize, pixels: vec![[0; 3]; width as usize * height as usize] };
    let scaled = |corner: Vertex| Vertex { pos: corner.pos * scale, ..corner };
    for ClippedPrimitive { clip_rect, primitive } in primitives {
        let Primitive::Mesh(mesh) = primitive else { continue };
        let texel = textures.texel_lookup(mesh.texture_id);
        let clip = (*clip_rect * scale).intersect(whole);
        let (triangles, _) = mesh.indices.as_chunks::<3>();
        for triangle in triangles {
            let corners = triangle.map(|index| scaled(mesh.vertices[index as usize]));
            canvas.fill_triangle(corners, clip, &texel);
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

/// A position in subpixels.
#[derive(Clone, Copy)]
struct FixedPoint {
    x: i64,
    y: i64,
}

impl FixedPoint {
    fn of_corner(corner: Vertex) -> Self {
        let round = |pixels: f32| (pixels * SUBPIXELS as f32).round() as i64;
        Self { x: round(corner.pos.x), y: round(corner.pos.y) }
    }

    fn center_of_pixel(x: usize, y: usize) -> Self {
        Self { x: x as i64 * SUBPIXELS + SUBPIXELS / 2, y: y as i64 * SUBPIXELS + SUBPIXELS / 2 }
    }
}

#[derive(Clone, Copy)]
struct Edge {
    from: FixedPoint,
    to: FixedPoint,
}

impl Edge {
    /// The edge opposite each corner of a triangle.
    fn opposite_each(corners: [Vertex; 3]) -> [Self; 3] {
        let [a, b, c] = corners.map(FixedPoint::of_corner);
        [Self { from: b, to: c }, Self { from: c, to: a }, Self { from: a, to: b }]
    }

    /// Twice the signed area of the triangle that this edge makes with `point`: the barycentric weight of the
    /// opposite corner.
    fn weight(self, point: FixedPoint) -> i64 {
        let Self { from, to } = self;
        (to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x)
    }

    /// The least weight of a pixel that is inside. By this fill rule, a pixel on an edge belongs to just one of
    /// the two triangles that share the edge.
    fn least_weight(self) -> i64 {
        let Self { from, to } = self;
        i64::from(to.y > from.y || (to.y == from.y && from.x > to.x))
    }
}

struct Canvas {
    width: usize,
    /// Red, green and blue, row by row.
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    fn fill_triangle(&mut self, mut corners: [Vertex; 3], clip: Rect, texel: impl Fn(Pos2) -> Color32) {
        let [a, b, c] = corners.map(FixedPoint::of_corner);
        let doubled_area = Edge { from: a, to: b }.weight(c);
        let Rect { min, max } = Rect::from_points(&corners.map(|corner| corner.pos));
        let bounds = Rect::from_min_max(min.floor(), max.ceil()).intersect(clip);
        if doubled_area == 0 || !bounds.is_positive() {
            return;
        }
        // With the corners in this order, the weights are positive inside.
        if doubled_area < 0 {
            corners.swap(1, 2);
        }
        let edges = Edge::opposite_each(corners);
        let least_weights = edges.map(Edge::least_weight);
        let [first, ..] = corners;
        let is_flat = corners.iter().all(|corner| corner.uv == first.uv && corner.color == first.color);
        let flat_color = is_flat.then(|| texel(first.uv) * first.color);

        for y in bounds.top().round() as usize..bounds.bottom().round() as usize {
            for x in bounds.left().round() as usize..bounds.right().round() as usize {
                let center = FixedPoint::center_of_pixel(x, y);
                let weights = edges.map(|edge| edge.weight(center));
                let is_outside = weights.iter().zip(least_weights).any(|(&weight, least)| weight < least);
                if is_outside {
                    continue;
                }
                let color = match flat_color {
                    Some(color) => color,
                    None => interpolate(&corners, weights, doubled_area.abs(), &texel),
                };
                self.blend(x, y, color);
            }
        }
    }

    fn blend(&mut self, x: usize, y: usize, color: Color32) {
        let pixel = &mut self.pixels[y * self.width + x];
        let [red, green, blue] = *pixel;
        let blended = Color32::from_rgb(red, green, blue).blend(color);
        *pixel = [blended.r(), blended.g(), blended.b()];
    }
}

/// The colour inside a triangle, where its corners have these weights.
fn interpolate(
    corners: &[Vertex; 3],
    weights: [i64; 3],
    total_weight: i64,
    texel: impl Fn(Pos2) -> Color32,
) -> Color32 {
    let mix = |value_at: &dyn Fn(&Vertex) -> f32| {
        let weighted = corners.iter().zip(weights).map(|(corner, weight)| weight as f32 * value_at(corner));
        weighted.sum::<f32>() / total_weight as f32
    };
    let channel = |index: usize| mix(&|corner| corner.color[index].into()).round() as u8;
    let tint = Color32::from_rgba_premultiplied(channel(0), channel(1), channel(2), channel(3));
    let uv = pos2(mix(&|corner| corner.uv.x), mix(&|corner| corner.uv.y));
    texel(uv) * tint
}
