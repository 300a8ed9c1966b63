//! Painting a track: a texture for each tile, and a shape for each span that is wide enough.

use std::ops::Range;

use egui::{Color32, Mesh, Painter, Rangef, Rect, TextureId};
use trace_analysis::Call;
use trace_analysis::units::duration;
use trace_core::read::{Process, TrackIndex};
use trace_core::zoom::{BINS, TileKey};
use trace_core::{LocalNs, Span};
use trace_query::{Answer, Query};

use super::cover::{Piece, cover};
use super::paint::fitted;
use super::rows::{LANE, PADDING};
use super::{Timeline, cells};
use crate::look::{LABEL, Palette, WEAK_LABEL};

/// An unfinished span trails off in dashes: their start after its end, their width and opacity.
const TAIL: [(f32, f32, f32); 3] = [(2.0, 5.0, 0.8), (9.0, 4.0, 0.55), (15.0, 3.0, 0.3)];
/// The width of that tail.
pub const TAIL_WIDTH: f32 = 18.0;

impl Timeline {
    /// The tiles that the view needs of a process.
    pub(super) fn tile_keys(&self, process: &Process) -> Vec<TileKey> {
        let (from, to) = self.view.range();
        process.tile_keys(from, to, self.frame.columns())
    }

    /// Where the spans at `depth` go, in a track that is at `track` on the screen.
    pub(super) fn lane(&self, track: Rangef, depth: usize) -> Rangef {
        let top = track.min + PADDING + depth as f32 * LANE;
        Rangef::new(self.frame.snap(top), self.frame.snap(top + LANE - 1.0))
    }

    /// Where a call goes. It is a pixel wide at least.
    pub(super) fn x_range_of(&self, call: Call) -> Rangef {
        let (start, end) = call.times_in(&self.run);
        let left = self.frame.snap(self.x_of(start));
        Rangef::new(left, self.frame.snap(self.x_of(end)).max(left + self.frame.pixel()))
    }

    pub(super) fn paint_spans(&mut self, painter: &Painter, index: TrackIndex, y: Rangef, palette: &Palette) {
        let run = self.run.clone();
        let (process, track) = run.track(index);
        let names = track.names();
        let depth_at = |screen: f32| ((screen - y.min - PADDING) / LANE) as usize;
        let room = painter.clip_rect().y_range().intersection(y.shrink(PADDING + 1.0));
        let depths: Range<usize> = depth_at(room.min)..depth_at(room.max) + 1;
        let colors = self.colors.of_process(&run, index.process);
        let color = |name| colors[names.slot(name)];

        let mut spans: Vec<Span> = Vec::new();
        let keys = self.tile_keys(process);
        for piece in cover(&mut self.store, &keys, |key| Query::Tile(index, key)) {
            let query = Query::Tile(index, piece.source);
            let texture = self.store.texture(&query, |answer| match answer {
                Answer::Tile(tile) => cells::of_tile(tile, track.is_nested(), self.colors.ghost(), color),
                _ => None,
            });
            if let Some((texture, rows)) = texture {
                let lanes = (depths.start..depths.end.min(rows)).map(|row| {
                    let middle = (row as f32 + 0.5) / rows as f32;
                    (self.lane(y, row), Rangef::point(middle))
                });
                painter.add(self.textured(process, piece, texture, lanes));
            }
            let shown = |span: &&Span| {
                depths.contains(&(span.depth as usize)) && span.touches(piece.part.start(), piece.part.end())
            };
            spans.extend(self.store.tile(&query).iter().flat_map(|tile| &tile.spans).filter(shown));
        }
        spans.sort_unstable();
        spans.dedup();

        let mut mesh = Mesh::default();
        let place = painter.add(egui::Shape::Noop);
        for span in spans {
            let (mut x, y) =
                (self.x_range_of(Call { track: index, span }), self.lane(y, span.depth as usize));
            if !x.expand(TAIL_WIDTH).intersects(self.frame.lanes.x_range()) {
                continue;
            }
            for (after, width, opacity) in TAIL.into_iter().filter(|_| !span.finished) {
                let dash = Rect::from_x_y_ranges(x.max + after..=x.max + after + width, y);
                mesh.add_colored_rect(dash, color(span.name).gamma_multiply(opacity));
            }
            // A gap parts it from the next. In a narrow span that would take too much of its paint.
            if x.span() >= 12.0 * self.frame.pixel() {
                x.max -= self.frame.pixel();
            }
            mesh.add_colored_rect(Rect::from_x_y_ranges(x, y), color(span.name));
            for wait in self.waits_in(Call { track: index, span }) {
                let waited = Rangef::new(self.x_of(wait.from), self.x_of(wait.to)).intersection(x);
                mesh.add_colored_rect(Rect::from_x_y_ranges(waited, y), Color32::from_white_alpha(120));
                mesh.add_colored_rect(
                    Rect::from_x_y_ranges(waited, y.max - 2.0..=y.max),
                    LABEL.gamma_multiply(0.7),
                );
            }
            let is_dimmed = color(span.name) == palette.dimmed;
            let [label, weak_label] = if is_dimmed { [palette.weak; 2] } else { [LABEL, WEAK_LABEL] };
            let room = x.intersection(self.frame.lanes.x_range()).shrink(4.0);
            let end = fitted(painter, &names.get(span.name).text, room, y.center(), 12.0, label);
            // The call in which a thread hangs is often its last event, and so has no width.
            if !span.finished && end >= room.max {
                let after = Rangef::new(x.max + TAIL_WIDTH + 6.0, self.frame.lanes.right() - 4.0);
                fitted(painter, &names.get(span.name).text, after, y.center(), 12.0, palette.text);
            }
            if room.max - end > 70.0 {
                let note = if span.finished { duration(span.duration()) } else { "unfinished".into() };
                fitted(painter, &note, Rangef::new(end + 8.0, room.max), y.center(), 11.0, weak_label);
            }
        }
        painter.set(place, mesh);
    }

    /// Paints how busy a collapsed process is.
    pub(super) fn paint_activity(&mut self, painter: &Painter, index: usize, y: Rangef) {
        let run = self.run.clone();
        let process = &run.processes()[index];
        let keys = self.tile_keys(process);
        for piece in cover(&mut self.store, &keys, |key| Query::Activity(index, key)) {
            let query = Query::Activity(index, piece.source);
            let draw = |answer: &Answer| match answer {
                Answer::Activity(activity) => cells::of_activity(activity, piece.source),
                _ => None,
            };
            if let Some((texture, _)) = self.store.texture(&query, draw) {
                painter.add(self.textured(process, piece, texture, [(y, Rangef::new(0.0, 1.0))]));
            }
        }
    }

    /// The visible bins of a piece. Each strip is a height on the screen, and one in the texture.
    fn textured(
        &self,
        process: &Process,
        Piece { source, part }: Piece,
        texture: TextureId,
        strips: impl IntoIterator<Item = (Rangef, Rangef)>,
    ) -> Mesh {
        let (from, to) = self.view.range();
        let (from, to) =
            (process.local_from_run(from).max(part.start()), process.local_from_run(to).min(part.end()));
        let x = |time: LocalNs| self.x_of(process.run_from_local(time));
        let u =
            |time: LocalNs| ((time - source.start()) as f64 / source.bin_ns() as f64 / BINS as f64) as f32;
        let mut mesh = Mesh::with_texture(texture);
        for (y, v) in strips.into_iter().filter(|_| from < to) {
            let uv = Rect::from_x_y_ranges(u(from)..=u(to), v);
            mesh.add_rect_with_uv(Rect::from_x_y_ranges(x(from)..=x(to), y), uv, Color32::WHITE);
        }
        mesh
    }
}
