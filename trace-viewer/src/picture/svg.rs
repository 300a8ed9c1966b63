//! Writes the shapes that the timeline paints as SVG. Names stay text.

use std::collections::BTreeMap;

use egui::epaint::{ClippedShape, TextShape};
use egui::{Color32, Mesh, Pos2, Rect, Shape, TextureId, pos2, remap, vec2};

use super::Textures;

pub fn document([width, height]: [u32; 2], shapes: &[ClippedShape], textures: &Textures) -> String {
    let whole = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Ubuntu, Liberation Sans, Arial, sans-serif\" shape-rendering=\"crispEdges\" xml:space=\"preserve\">\n"
    );
    for ClippedShape { clip_rect, shape, .. } in shapes {
        let mut boxes = Boxes { clip: clip_rect.intersect(whole), paths: BTreeMap::new() };
        match shape {
            Shape::Rect(shape) => boxes.add(shape.rect, shape.fill),
            Shape::Mesh(mesh) => boxes.add_mesh(mesh, textures),
            Shape::Text(text) if boxes.clip.contains(text.visual_bounding_rect().center()) => {
                out += &text_element(text)
            }
            Shape::LineSegment { points: [from, to], stroke } => {
                let (clip, paint) = (boxes.clip, fill(stroke.color).replace("fill", "stroke"));
                let (x, y, width, height) = (clip.left(), clip.top(), clip.width(), clip.height());
                out += &format!(
                    "<svg x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\"><path d=\"M{} {}L{} {}\" shape-rendering=\"auto\" {paint}/></svg>\n",
                    from.x - x,
                    from.y - y,
                    to.x - x,
                    to.y - y
                );
            }
            Shape::Path(path) if boxes.clip.intersects(path.visual_bounding_rect()) => {
                let points: Vec<String> =
                    path.points.iter().map(|point| format!("{},{}", point.x, point.y)).collect();
                out += &format!("<polygon points=\"{}\" {}/>\n", points.join(" "), fill(path.fill));
            }
            _ => {}
        }
        for ([r, g, b, a], path) in boxes.paths {
            out += &format!("<path {} d=\"{path}\"/>\n", fill(Color32::from_rgba_premultiplied(r, g, b, a)));
        }
    }
    out + "</svg>\n"
}

fn fill(color: Color32) -> String {
    let [r, g, b, a] = color.to_srgba_unmultiplied();
    let opacity =
        if a < 255 { format!(" fill-opacity=\"{:.2}\"", f32::from(a) / 255.0) } else { String::new() };
    format!("fill=\"#{r:02x}{g:02x}{b:02x}\"{opacity}")
}

/// One line. The reader's font may be wider than ours: `textLength` squeezes it, and for readers that
/// ignore that, the size leaves some room and an inner viewport cuts off the rest.
fn text_element(text: &TextShape) -> String {
    let (Some(row), Some(section)) = (text.galley.rows.first(), text.galley.job.sections.first()) else {
        return String::new();
    };
    let content: String = if text.galley.elided { row.text() } else { text.galley.text().into() };
    let size = text.galley.size();
    format!(
        "<svg x=\"{:.1}\" y=\"{:.1}\" width=\"{:.1}\" height=\"{:.1}\"><text y=\"{:.1}\" font-size=\"{:.1}\" \
         textLength=\"{:.1}\" lengthAdjust=\"spacingAndGlyphs\" {}>{}</text></svg>\n",
        text.pos.x,
        text.pos.y,
        size.x * 1.08 + 4.0,
        size.y + 2.0,
        row.glyphs.first().map_or(0.0, |glyph| glyph.pos.y),
        section.format.font_id.size * 0.92,
        size.x,
        fill(text.fallback_color),
        content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    )
}

/// Rectangles, as one path for each colour.
struct Boxes {
    clip: Rect,
    paths: BTreeMap<[u8; 4], String>,
}

impl Boxes {
    fn add(&mut self, rect: Rect, color: Color32) {
        let rect = rect.intersect(self.clip);
        if rect.is_positive() && color.a() > 0 {
            let (min, max) = (rect.min, rect.max);
            *self.paths.entry(color.to_array()).or_default() +=
                &format!("M{} {}H{}V{}H{}z", min.x, min.y, max.x, max.y, min.x);
        }
    }

    /// The timeline's meshes are all rectangles. A textured one becomes its runs of equal pixels.
    fn add_mesh(&mut self, mesh: &Mesh, textures: &Textures) {
        let texel = textures.sampler(mesh.texture_id);
        for [min, .., max] in mesh.vertices.as_chunks::<4>().0 {
            let rect = Rect::from_min_max(min.pos, max.pos);
            if mesh.texture_id == TextureId::default() {
                self.add(rect, min.color);
                continue;
            }
            let shown = rect.intersect(self.clip);
            // Rows of pixels that are alike make one row of boxes.
            let row_at = |y: i32| {
                let v = remap(y as f32 + 0.5, rect.y_range(), min.uv.y..=max.uv.y);
                let u = |x: i32| remap(x as f32 + 0.5, rect.x_range(), min.uv.x..=max.uv.x);
                Vec::from_iter(
                    (shown.left().round() as i32..shown.right().round() as i32).map(|x| texel(pos2(u(x), v))),
                )
            };
            let rows =
                Vec::from_iter((shown.top().round() as i32..shown.bottom().round() as i32).map(row_at));
            let mut corner = shown.min.round();
            for alike in rows.chunk_by(|a, b| a == b) {
                for run in alike[0].chunk_by(|a, b| a == b) {
                    self.add(Rect::from_min_size(corner, vec2(run.len() as f32, alike.len() as f32)), run[0]);
                    corner.x += run.len() as f32;
                }
                corner = pos2(shown.left().round(), corner.y + alike.len() as f32);
            }
        }
    }
}
