//! Painting a track: a texture for each tile, and a shape for each span that is wide enough.

use std::ops::Range;

use egui::{Color32, Mesh, Painter, Rangef, Rect, Shape, TextureId};
use trace_analysis::{Call, RoleGroup};
use trace_core::read::{Process, TrackIndex};
use trace_core::zoom::BINS;
use trace_core::{LocalNs, Span};
use trace_report::units::duration;
use trace_source::{Answer, Query};

use super::cells;
use super::highlights::paint_highlights;
use super::notes::Notes;
use crate::theme::{LABEL, label_color_on};
use crate::timeline::caches::Caches;
use crate::timeline::caches::cover::{Piece, cover};
use crate::timeline::rows::TRACK_PADDING;
use crate::timeline::scene::{Scene, TAIL_WIDTH};
use crate::widgets::{paint_fitted_text, paint_line, span_label};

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

/// What is laid over the part of a span in which it waits.
const WAIT_SHADING: Color32 = Color32::from_rgba_premultiplied(120, 120, 120, 120);

/// A narrower stretch with no call has no name.
pub const MIN_WIDTH_FOR_OUTSIDE_LABEL: f32 = 150.0;

/// A horizontal strip of a texture, and where it goes.
pub struct TextureStrip {
    pub screen_y: Rangef,
    pub texture_v: Rangef,
}

/// Paints the calls of a track whose row is at `y` on the screen.
pub fn paint_track(
    painter: &Painter,
    scene: &Scene,
    caches: &mut Caches,
    index: TrackIndex,
    y: Rangef,
    notes: &mut Notes,
) {
    let (process, track) = scene.run.track(index);
    let names = track.names();
    let pieces = cover(&mut caches.queries, &scene.tile_keys(process), |key| Query::Tile(index, key));
    if track.is_nested() {
        paint_outside(painter, scene, caches, index, &pieces, scene.y_of_level(y, 0), notes);
    }
    let spans = paint_tiles(painter, scene, caches, index, &pieces, y);
    paint_highlights(painter, scene, caches, index, |depth| scene.y_of_level(y, depth));
    let colors = caches.colors.of_process(scene.run, index.process);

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
        let mut behind_label = color;
        if scene.options.waits {
            for wait in caches.overlay.waits_in(scene.run, call) {
                let waited_x = Rangef::new(scene.x_of(wait.from), scene.x_of(wait.to)).intersection(x);
                add_wait_shading(&mut boxes, waited_x, level_y);
                behind_label = color.blend(WAIT_SHADING);
            }
        }
        notes.labels.extend(paint_labels(
            painter,
            scene,
            span,
            &names.get(span.name).text,
            rect,
            behind_label,
        ));
    }
    painter.set(slot, boxes);
}

/// Paints a thread's whole life at `y`, to show wherever no call covers it. Long stretches with no
/// call get a name.
fn paint_outside(
    painter: &Painter,
    scene: &Scene,
    caches: &Caches,
    index: TrackIndex,
    pieces: &[Piece],
    y: Rangef,
    notes: &mut Notes,
) {
    let (process, track) = scene.run.track(index);
    let Some((start, end)) = track.lifetime().filter(|_| track.depth() > 0) else { return };
    let x_of =
        |time: LocalNs| scene.geometry().snap(scene.x_of(process.run_from_local(time.clamp(start, end))));
    let mut background = Mesh::default();
    let mut gaps: Vec<Range<LocalNs>> = Vec::new();
    for &Piece { source, part } in pieces {
        let x = Rangef::new(x_of(part.start()), x_of(part.end()));
        background.add_colored_rect(Rect::from_x_y_ranges(x, y), caches.colors.outside());
        let Some(tile) = caches.queries.tile(&Query::Tile(index, source)) else { continue };
        let bins = source.bin_of(part.start())..=source.bin_of(part.end() - 1);
        for bin in bins.filter(|&bin| tile.depths.get(bin) == Some(&0)) {
            let time = source.bin_start(bin).max(part.start())..source.bin_start(bin + 1).min(part.end());
            match gaps.last_mut() {
                Some(gap) if gap.end == time.start => gap.end = time.end,
                _ => gaps.push(time),
            }
        }
    }
    // A thread may live long before its process's first event and after its last, where there are no tiles.
    let untiled = match process.extent() {
        Some((first, last)) => [start..first, last..end],
        None => [start..end, end..end],
    };
    for time in untiled.into_iter().filter(|time| !time.is_empty()) {
        let x = Rangef::new(x_of(time.start), x_of(time.end));
        background.add_colored_rect(Rect::from_x_y_ranges(x, y), caches.colors.outside());
    }
    painter.add(background);

    let color = scene.palette.weak;
    for gap in gaps {
        let x = Rangef::new(x_of(gap.start), x_of(gap.end)).intersection(scene.geometry().plot.x_range());
        if x.span() >= MIN_WIDTH_FOR_OUTSIDE_LABEL
            && let Some(galley) = span_label(painter, RoleGroup::Outside.label(), x.span(), 11.0, color)
        {
            notes.labels.push(paint_line(painter, galley, x.min + 4.0, y.center(), color));
        }
    }
}

/// Paints the textures of a track's tiles, which show its short calls. Returns the visible spans that the tiles
/// list, which are wide enough to be shapes, in order.
fn paint_tiles(
    painter: &Painter,
    scene: &Scene,
    caches: &mut Caches,
    index: TrackIndex,
    pieces: &[Piece],
    y: Rangef,
) -> Vec<Span> {
    let (process, track) = scene.run.track(index);
    let names = track.names();
    let depths = visible_depths(painter, y, scene.rows.heights.level);
    let ghost = caches.colors.ghost();
    let colors = caches.colors.of_process(scene.run, index.process);
    let queries = &mut caches.queries;
    let draw = |answer: &Answer| match answer {
        Answer::Tile(tile) => {
            cells::tile_image(tile, track.is_nested(), ghost, |name| colors[names.slot(name)])
        }
        _ => None,
    };

    let mut spans: Vec<Span> = Vec::new();
    for &piece in pieces {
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
fn visible_depths(painter: &Painter, y: Rangef, level_height: f32) -> Range<usize> {
    let depth_at = |screen_y: f32| ((screen_y - y.min - TRACK_PADDING) / level_height) as usize;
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
pub fn add_wait_shading(boxes: &mut Mesh, x: Rangef, y: Rangef) {
    boxes.add_colored_rect(Rect::from_x_y_ranges(x, y), WAIT_SHADING);
    boxes.add_colored_rect(Rect::from_x_y_ranges(x, y.max - 2.0..=y.max), LABEL.gamma_multiply(0.7));
}

/// Paints a span's name and duration on its box, as far as they fit. Returns where they are.
fn paint_labels(
    painter: &Painter,
    scene: &Scene,
    span: Span,
    name: &str,
    rect: Rect,
    fill: Color32,
) -> Option<Rect> {
    let palette = scene.palette;
    let plot = scene.geometry().plot;
    let size = scene.rows.heights.label_size();
    let middle = rect.y_range().center();
    let room = rect.x_range().intersection(plot.x_range()).shrink(4.0);
    let color = if fill == palette.dimmed { palette.weak } else { label_color_on(fill) };
    let galley = span_label(painter, name, room.span(), size, color);

    // The call in which a thread hangs is often its last event, and so has no width. Its name follows its tail.
    if !span.finished && galley.as_ref().is_none_or(|galley| galley.elided) {
        let left = rect.right() + TAIL_WIDTH + 6.0;
        let galley = span_label(painter, name, plot.right() - 4.0 - left, size, palette.text)?;
        return Some(paint_line(painter, galley, left, middle, palette.text));
    }
    let mut label = paint_line(painter, galley?, room.min, middle, color);
    if room.max - label.right() > MIN_ROOM_FOR_DURATION {
        let length = if span.finished {
            duration(span.duration())
        } else {
            format!("unfinished after {}", duration(span.duration()))
        };
        let x = Rangef::new(label.right() + 8.0, room.max);
        label.max.x = paint_fitted_text(painter, &length, x, middle, size - 1.0, color.gamma_multiply(0.85));
    }
    Some(label)
}

/// Paints how busy a collapsed process is.
pub fn paint_activity(painter: &Painter, scene: &Scene, caches: &mut Caches, index: usize, y: Rangef) {
    let process = &scene.run.processes()[index];
    let keys = scene.keys_within(process, process.lifetime());
    for piece in cover(&mut caches.queries, &keys, |key| Query::Activity(index, key)) {
        let draw = |answer: &Answer| match answer {
            Answer::Activity(activity) => cells::activity_image(activity, piece.source, &caches.colors),
            _ => None,
        };
        if let Some(texture) = caches.queries.texture(&Query::Activity(index, piece.source), draw) {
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
