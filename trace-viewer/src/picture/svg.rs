//! Writes the shapes that the timeline paints as SVG. Names stay text.

use std::collections::BTreeMap;

use egui::epaint::{ClippedShape, PathShape, TextShape, Vertex};
use egui::{Color32, Mesh, Pos2, Rect, Shape, TextureId, pos2, remap, vec2};

use super::textures::Textures;

/// The SVG file of a frame whose size is given in points.
pub fn document([width, height]: [u32; 2], shapes: &[ClippedShape], textures: &Textures) -> String {
    let whole = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Ubuntu, Liberation Sans, Arial, sans-serif\" shape-rendering=\"crispEdges\" xml:space=\"preserve\">\n"
    );
    for ClippedShape { clip_rect, shape, .. } in shapes {
        let clip = clip_rect.intersect(whole);
        let mut boxes = Boxes { clip, paths: BTreeMap::new() };
        match shape {
            Shape::Rect(shape) => boxes.add(shape.rect, shape.fill),
            Shape::Mesh(mesh) => boxes.add_mesh(mesh, textures),
            Shape::Text(text) if clip.contains(text.visual_bounding_rect().center()) => {
                out += &text_element(text)
            }
            Shape::LineSegment { points, stroke } => out += &line_element(*points, stroke.color, clip),
            Shape::Path(path) if clip.intersects(path.visual_bounding_rect()) => {
                out += &polygon_element(path)
            }
            _ => {}
        }
        boxes.write_to(&mut out);
    }
    out + "</svg>\n"
}

/// The attributes that give `property`, which is `fill` or `stroke`, a colour.
fn paint_attributes(property: &str, color: Color32) -> String {
    let [red, green, blue, alpha] = color.to_srgba_unmultiplied();
    let mut attributes = format!("{property}=\"#{red:02x}{green:02x}{blue:02x}\"");
    if alpha < u8::MAX {
        attributes += &format!(" {property}-opacity=\"{:.2}\"", f32::from(alpha) / 255.0);
    }
    attributes
}

/// A line within an inner viewport, which clips it.
fn line_element([from, to]: [Pos2; 2], color: Color32, clip: Rect) -> String {
    let from = from - clip.min;
    let to = to - clip.min;
    format!(
        "<svg x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\"><path d=\"M{} {}L{} {}\" shape-rendering=\"auto\" {}/></svg>\n",
        clip.left(),
        clip.top(),
        clip.width(),
        clip.height(),
        from.x,
        from.y,
        to.x,
        to.y,
        paint_attributes("stroke", color),
    )
}

fn polygon_element(path: &PathShape) -> String {
    let points = Vec::from_iter(path.points.iter().map(|point| format!("{},{}", point.x, point.y)));
    format!("<polygon points=\"{}\" {}/>\n", points.join(" "), paint_attributes("fill", path.fill))
}

/// One line of text. The reader's font may be wider than ours: `textLength` squeezes it, and for readers that
/// ignore that, the size leaves some room and an inner viewport cuts off the rest.
fn text_element(text: &TextShape) -> String {
    let galley = &text.galley;
    let (Some(row), Some(section)) = (galley.rows.first(), galley.job.sections.first()) else {
        return String::new();
    };
    let content: String = if galley.elided { row.text() } else { galley.text().into() };
    format!(
        "<svg x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"><text y=\"{baseline:.1}\" \
         font-size=\"{font_size:.1}\" textLength=\"{length:.1}\" lengthAdjust=\"spacingAndGlyphs\" {fill}{style}>{escaped}\
         </text></svg>\n",
        x = text.pos.x,
        y = text.pos.y,
        width = galley.size().x * 1.08 + 4.0,
        height = galley.size().y + 2.0,
        baseline = row.glyphs.first().map_or(0.0, |glyph| glyph.pos.y),
        font_size = section.format.font_id.size * 0.92,
        length = galley.size().x,
        fill = paint_attributes("fill", text.fallback_color),
        style = if section.format.italics { " font-style=\"italic\"" } else { "" },
        escaped = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    )
}

/// Rectangles, as one path for each colour.
struct Boxes {
    clip: Rect,
    /// The path data, by premultiplied colour.
    paths: BTreeMap<[u8; 4], String>,
}

impl Boxes {
    fn add(&mut self, rect: Rect, color: Color32) {
        let rect = rect.intersect(self.clip);
        if rect.is_positive() && color.a() > 0 {
            let Rect { min, max } = rect;
            let path = self.paths.entry(color.to_array()).or_default();
            *path += &format!("M{} {}H{}V{}H{}z", min.x, min.y, max.x, max.y, min.x);
        }
    }

    /// Adds a mesh that consists of rectangles, as all of the timeline's do.
    fn add_mesh(&mut self, mesh: &Mesh, textures: &Textures) {
        let texel = textures.texel_lookup(mesh.texture_id);
        let (rectangles, _) = mesh.vertices.as_chunks::<4>();
        for [min, .., max] in rectangles {
            if mesh.texture_id == TextureId::default() {
                self.add(Rect::from_min_max(min.pos, max.pos), min.color);
            } else {
                self.add_textured(min, max, &texel);
            }
        }
    }

    /// Adds a textured rectangle as its runs of equal pixels. Equal rows of pixels make one row of boxes.
    fn add_textured(&mut self, min: &Vertex, max: &Vertex, texel: impl Fn(Pos2) -> Color32) {
        let rect = Rect::from_min_max(min.pos, max.pos);
        let visible = rect.intersect(self.clip);
        let columns = visible.left().round() as i32..visible.right().round() as i32;
        let rows = visible.top().round() as i32..visible.bottom().round() as i32;
        let pixels_of_row = |y: i32| {
            let v = remap(y as f32 + 0.5, rect.y_range(), min.uv.y..=max.uv.y);
            let u_at = |x: i32| remap(x as f32 + 0.5, rect.x_range(), min.uv.x..=max.uv.x);
            Vec::from_iter(columns.clone().map(|x| texel(pos2(u_at(x), v))))
        };
        let pixels = Vec::from_iter(rows.map(pixels_of_row));

        let mut corner = visible.min.round();
        for equal_rows in pixels.chunk_by(|a, b| a == b) {
            let height = equal_rows.len() as f32;
            for equal_pixels in equal_rows[0].chunk_by(|a, b| a == b) {
                let width = equal_pixels.len() as f32;
                self.add(Rect::from_min_size(corner, vec2(width, height)), equal_pixels[0]);
                corner.x += width;
            }
            corner = pos2(visible.left().round(), corner.y + height);
        }
    }

    fn write_to(self, out: &mut String) {
        for ([red, green, blue, alpha], path) in self.paths {
            let color = Color32::from_rgba_premultiplied(red, green, blue, alpha);
            *out += &format!("<path {} d=\"{path}\"/>\n", paint_attributes("fill", color));
        }
    }
}
