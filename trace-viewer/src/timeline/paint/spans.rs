//! Painting a track: a texture for each tile, and a shape for each span that is wide enough.

use std::ops::Range;

use egui::{Color32, Mesh, Painter, Rangef, Rect, Shape, TextureId};
use trace_analysis::Call;
use trace_core::read::{Process, TrackIndex};
use trace_core::zoom::BINS;
use trace_core::{LocalNs, Span};
use trace_report::units::duration;
use trace_source::{Answer, Query};

use super::cells;
use crate::data::Queries;
use crate::theme::{LABEL, WEAK_LABEL};
use crate::timeline::caches::Caches;
use crate::timeline::caches::cover::{Piece, cover};
use crate::timeline::rows::{LEVEL_HEIGHT, TRACK_PADDING};
use crate::timeline::scene::{Scene, TAIL_WIDTH};
use crate::widgets::paint_fitted_text;

/// One of the dashes in which an unfinished span trails off.
struct Dash {
    /// The distance from the span's end.
    offset: f32,
    width: f32,
    opacity: f32,
}

/// The dashes after an unfinished span. They end at [`TAIL_WIDTH`].
const TAIL: [Dash; 3] = [
    Dash { offset: 2.0, width: 5.0, opacity: 0.8 },
    Dash { offset: 9.0, width: 4.0, opacity: 0.55 },
    Dash { offset: 15.0, width: 3.0, opacity: 0.3 },
];

/// A span of this many pixels ends in a gap of one. In a narrower span, the gap would take too much of its paint.
const MIN_PIXELS_FOR_GAP: f32 = 12.0;
/// A span shows its duration if this many points are left after its name.
const MIN_ROOM_FOR_DURATION: f32 = 70.0;

/// A horizontal strip of a texture, and where it goes.
pub struct TextureStrip {
    pub screen_y: Rangef,
    pub texture_v: Rangef,
}

/// Paints the calls of a track whose row is at `y` on the screen.
pub fn paint_track(painter: &Painter, scene: &Scene, caches: &mut Caches, index: TrackIndex, y: Rangef) {
    let (_, track) = scene.run.track(index);
    let names = track.names();
    let ghost = caches.colors.ghost();
    let colors = caches.colors.of_process(scene.run, index.process);
    let spans = paint_tiles(painter, scene, &mut caches.queries, index, y, colors, ghost);

    // One mesh holds all the boxes. Its place in the paint order is reserved now, under their labels.
    let mut boxes = Mesh::default();
    let slot = painter.add(Shape::Noop);
    let geometry = scene.geometry();
    for span in spans {
        let call = Call { track: index, span };
        let mut x = scene.x_range_of(call);
        if !x.expand(TAIL_WIDTH).intersects(geometry.plot.x_range()) {
            continue;
        }
        let level_y = scene.y_of_level(y, span.depth as usize);
        let color = colors[names.slot(span.name)];
        if !span.finished {
            add_tail(&mut boxes, x.max, level_y, color);
        }
        if x.span() >= MIN_PIXELS_FOR_GAP * geometry.pixel() {
            x.max -= geometry.pixel();
        }
        let rect = Rect::from_x_y_ranges(x, level_y);
        boxes.add_colored_rect(rect, color);
        if scene.options.waits {
            for wait in caches.overlay.waits_in(scene.run, call) {
                let waited_x = Rangef::new(scene.x_of(wait.from), scene.x_of(wait.to)).intersection(x);
                add_wait_shading(&mut boxes, waited_x, level_y);
            }
        }
        paint_labels(painter, scene, span, &names.get(span.name).text, rect, color);
    }
    painter.set(slot, boxes);
}

/// Paints the textures of a track's tiles, which show its short calls. Returns the visible spans that the tiles
/// list, which are wide enough to be shapes, in order. `colors` has a colour for the slot of each name.
fn paint_tiles(
    painter: &Painter,
    scene: &Scene,
    queries: &mut Queries,
    index: TrackIndex,
    y: Rangef,
    colors: &[Color32],
    ghost: Color32,
) -> Vec<Span> {
    let (process, track) = scene.run.track(index);
    let names = track.names();
    let depths = visible_depths(painter, y);
    let draw = |answer: &Answer| match answer {
        Answer::Tile(tile) => {
            cells::tile_image(tile, track.is_nested(), ghost, |name| colors[names.slot(name)])
        }
        _ => None,
    };

    let mut spans: Vec<Span> = Vec::new();
    for piece in cover(queries, &scene.tile_keys(process), |key| Query::Tile(index, key)) {
        let query = Query::Tile(index, piece.source);
        if let Some(texture) = queries.texture(&query, draw) {
            // Each row of texels is stretched to the height of its level.
            let strips = (depths.start..depths.end.min(texture.rows)).map(|depth| TextureStrip {
                screen_y: scene.y_of_level(y, depth),
                texture_v: Rangef::point((depth as f32 + 0.5) / texture.rows as f32),
            });
            painter.add(textured_mesh(scene, process, piece, texture.id, strips));
        }
        if let Some(tile) = queries.tile(&query) {
            let is_visible = |span: &&Span| {
                depths.contains(&(span.depth as usize)) && span.touches(piece.part.start(), piece.part.end())
            };
            spans.extend(tile.spans.iter().filter(is_visible));
        }
    }
    // Each tile that a span crosses lists it.
    spans.sort_unstable();
    spans.dedup();
    spans
}

/// The levels of a track at `y` that are within the painter's clip.
fn visible_depths(painter: &Painter, y: Rangef) -> Range<usize> {
    let depth_at = |screen_y: f32| ((screen_y - y.min - TRACK_PADDING) / LEVEL_HEIGHT) as usize;
    let visible = painter.clip_rect().y_range().intersection(y.shrink(TRACK_PADDING + 1.0));
    depth_at(visible.min)..depth_at(visible.max) + 1
}

fn add_tail(boxes: &mut Mesh, span_end: f32, y: Rangef, color: Color32) {
    for Dash { offset, width, opacity } in TAIL {
        let left = span_end + offset;
        boxes.add_colored_rect(Rect::from_x_y_ranges(left..=left + width, y), color.gamma_multiply(opacity));
    }
}

/// Lightens and underlines the part of a span in which it waits.
fn add_wait_shading(boxes: &mut Mesh, x: Rangef, y: Rangef) {
    boxes.add_colored_rect(Rect::from_x_y_ranges(x, y), Color32::from_white_alpha(120));
    boxes.add_colored_rect(Rect::from_x_y_ranges(x, y.max - 2.0..=y.max), LABEL.gamma_multiply(0.7));
}

/// Paints a span's name and duration on its box, as far as they fit.
fn paint_labels(painter: &Painter, scene: &Scene, span: Span, name: &str, rect: Rect, fill: Color32) {
    let palette = scene.palette;
    let plot = scene.geometry().plot;
    let is_dimmed = fill == palette.dimmed;
    let middle = rect.y_range().center();
    let room = rect.x_range().intersection(plot.x_range()).shrink(4.0);
    let name_color = if is_dimmed { palette.weak } else { LABEL };
    let name_end = paint_fitted_text(painter, name, room, middle, 12.0, name_color);

    // The call in which a thread hangs is often its last event, and so has no width. Its name follows its tail.
    if !span.finished && name_end >= room.max {
        let after_tail = Rangef::new(rect.right() + TAIL_WIDTH + 6.0, plot.right() - 4.0);
        paint_fitted_text(painter, name, after_tail, middle, 12.0, palette.text);
    }
    if room.max - name_end > MIN_ROOM_FOR_DURATION {
        let length = if span.finished { duration(span.duration()) } else { "unfinished".into() };
        let color = if is_dimmed { palette.weak } else { WEAK_LABEL };
        paint_fitted_text(painter, &length, Rangef::new(name_end + 8.0, room.max), middle, 11.0, color);
    }
}

/// Paints how busy a collapsed process is.
pub fn paint_activity(painter: &Painter, scene: &Scene, queries: &mut Queries, index: usize, y: Rangef) {
    let process = &scene.run.processes()[index];
    for piece in
        cover(queries, &scene.keys_within(process, process.lifetime()), |key| Query::Activity(index, key))
    {
        let draw = |answer: &Answer| match answer {
            Answer::Activity(activity) => cells::activity_image(activity, piece.source, scene.palette),
            _ => None,
        };
        if let Some(texture) = queries.texture(&Query::Activity(index, piece.source), draw) {
            let whole = TextureStrip { screen_y: y, texture_v: Rangef::new(0.0, 1.0) };
            painter.add(textured_mesh(scene, process, piece, texture.id, [whole]));
        }
    }
}

/// A mesh that shows the bins of a piece which are in view, as one rectangle for each strip.
pub fn textured_mesh(
    scene: &Scene,
    process: &Process,
    Piece { source, part }: Piece,
    texture: TextureId,
    strips: impl IntoIterator<Item = TextureStrip>,
) -> Mesh {
    let mut mesh = Mesh::with_texture(texture);
    let (view_from, view_to) = scene.viewport.time.range();
    let from = process.local_from_run(view_from).max(part.start());
    let to = process.local_from_run(view_to).min(part.end());
    if from >= to {
        return mesh;
    }
    let x_of = |time: LocalNs| scene.x_of(process.run_from_local(time));
    let u_of = |time: LocalNs| ((time - source.start()) as f64 / source.bin_ns() as f64 / BINS as f64) as f32;
    let x = Rangef::new(x_of(from), x_of(to));
    let u = Rangef::new(u_of(from), u_of(to));
    for TextureStrip { screen_y, texture_v } in strips {
        mesh.add_rect_with_uv(
            Rect::from_x_y_ranges(x, screen_y),
            Rect::from_x_y_ranges(u, texture_v),
            Color32::WHITE,
        );
    }
    mesh
}
