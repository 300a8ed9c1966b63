//! All of the timeline but its spans: the ruler, the headings and the names.

use egui::epaint::text::{LayoutJob, TextWrapping};
use egui::{Color32, FontId, Painter, Rangef, Rect, Vec2, pos2};
use trace_analysis::Ranks;
use trace_analysis::units::{count, duration, exact};
use trace_core::TrackKind;
use trace_core::read::TrackIndex;
use trace_core::text::{brief, printable};

use super::rows::{LANE, PADDING, Row};
use super::ticks::Ticks;
use super::{Content, Timeline};
use crate::look::{Palette, arrow};

/// Paints one line of users' text within `x`, centred on `y`, and returns where it ends.
pub fn fitted(painter: &Painter, text: &str, x: Rangef, y: f32, size: f32, color: Color32) -> f32 {
    if x.span() < 1.5 * size {
        return x.max;
    }
    // No more than this can fit, and a name may be very long.
    let enough = text.char_indices().nth((x.span() / 2.0) as usize).map_or(text, |(end, _)| &text[..end]);
    let mut job = LayoutJob::simple_singleline(printable(enough).into(), FontId::proportional(size), color);
    let mut galley = painter.layout_job(job.clone());
    if galley.size().x > x.span() {
        job.wrap = TextWrapping::truncate_at_width(x.span().floor());
        galley = painter.layout_job(job);
    }
    // An ellipsis alone says nothing.
    if galley.elided && galley.rows.first().is_none_or(|row| row.glyphs.len() < 3) {
        return x.max;
    }
    let end = if galley.elided { x.max } else { x.min + galley.size().x };
    painter.galley(pos2(x.min, y - galley.size().y / 2.0), galley, color);
    end
}

impl Timeline {
    /// What a process's heading says first.
    pub(super) fn heading_of(&self, process: usize) -> String {
        let rank = self.run.processes()[process].meta.rank;
        match self.rows.groups.get(&process).filter(|group| group.is_folded) {
            Some(group) => format!("Rank {rank} + {} alike", count(group.size as u64 - 1)),
            None => format!("Rank {rank}"),
        }
    }

    /// Paints into [`Timeline::frame`] with the answers that are here, and asks for the others.
    pub fn paint(&mut self, painter: &Painter, palette: &'static Palette) {
        let frame = self.frame;
        self.set_palette(palette);
        self.notes.clear();
        self.find_overlay();
        painter.rect_filled(frame.whole, 0, palette.panel);
        painter.rect_filled(frame.lanes, 0, palette.canvas);
        self.paint_ruler(painter, palette);

        for Row { content, y: row } in self.visible_rows() {
            let (y, room) = (frame.y_of(row), painter.with_clip_rect(frame.room_of(row)));
            match content {
                Content::Host(first) => self.paint_host(&room, first, y, palette),
                Content::Heading(process) => self.paint_heading(&room, process, y, palette),
                Content::Track(track) => {
                    self.paint_track_name(&room, track, y, row.min < 0.0, palette);
                    self.paint_spans(&room.with_clip_rect(frame.lanes), track, y, palette);
                }
                Content::Series(series) => self.paint_series(&room, series, y, palette),
                Content::Dense => self.paint_dense(&room, y, palette),
            }
            let line = Rect::from_x_y_ranges(frame.whole.x_range(), y.max - frame.pixel()..=y.max);
            room.rect_filled(line, 0, if row.max == 0.0 { palette.accent } else { palette.line });
        }
        let lanes = painter.with_clip_rect(frame.lanes);
        self.paint_arrows(&lanes, palette);
        self.paint_messages(&lanes, palette);
        self.paint_critical_path(&lanes, palette);
        self.paint_notes(&lanes, palette);
    }

    pub fn visible_rows(&self) -> Vec<Row> {
        self.rows.within(self.frame.scrolled())
    }

    /// The processes that have a row in view.
    pub(super) fn visible_processes(&self) -> Vec<usize> {
        let is_seen = |process: &&usize| {
            self.rows.y_of_process(**process).is_some_and(|y| y.intersects(self.frame.scrolled()))
        };
        let of_row = |row: Row| match row.content {
            Content::Heading(process) | Content::Track(TrackIndex { process, .. }) => vec![process],
            Content::Dense => self.rows.processes().iter().filter(is_seen).copied().collect(),
            Content::Host(_) | Content::Series(_) => Vec::new(),
        };
        self.visible_rows().into_iter().flat_map(of_row).collect()
    }

    fn paint_notes(&mut self, painter: &Painter, palette: &Palette) {
        let lanes = self.frame.lanes;
        if self.visible_rows().is_empty() {
            fitted(
                painter,
                "No track is shown.",
                lanes.x_range().shrink(12.0),
                lanes.top() + 20.0,
                13.0,
                palette.weak,
            );
        }
        self.notes.extend(self.rows.is_provisional().then(|| "reading the run to arrange its rows…".into()));
        self.notes.extend(self.source.is_rough().then(|| "aligning the hosts' clocks…".into()));
        if !self.notes.is_empty() {
            let galley =
                painter.layout_no_wrap(self.notes.join("  ·  "), FontId::proportional(11.5), palette.weak);
            let label = Rect::from_min_size(
                pos2(lanes.right() - galley.size().x - 22.0, lanes.bottom() - galley.size().y - 6.0),
                galley.size(),
            );
            painter.rect_filled(label.expand2(egui::vec2(6.0, 2.0)), 0, palette.raised);
            painter.galley(label.min, galley, palette.weak);
        }
    }

    fn paint_ruler(&self, painter: &Painter, palette: &Palette) {
        let frame = self.frame;
        let (bottom, middle) = (frame.body.top(), (frame.whole.top() + frame.body.top()) / 2.0);
        let ticks = Ticks::new(&self.view, frame.lanes.width());
        if ticks.base > 0 {
            let x = Rangef::new(frame.whole.left() + 10.0, frame.lanes.left());
            fitted(painter, &exact(ticks.base as u64), x, middle, 12.0, palette.text);
        }
        let line = |painter: &Painter, x: f32, top: f32, bottom: f32, color| {
            let x = frame.snap(x);
            painter.rect_filled(Rect::from_x_y_ranges(x..=x + frame.pixel(), top..=bottom), 0, color);
        };
        line(
            painter,
            frame.lanes.left() - frame.pixel(),
            frame.whole.top(),
            frame.whole.bottom(),
            palette.line,
        );
        let edge = Rect::from_x_y_ranges(frame.whole.x_range(), bottom - frame.pixel()..=bottom);
        painter.rect_filled(edge, 0, palette.line);

        let painter = painter.with_clip_rect(frame.whole.with_min_x(frame.lanes.left()));
        let parts = [5, 2].into_iter().find(|parts| ticks.step % parts == 0).unwrap_or(1);
        for (time, label) in &ticks.labels {
            for minor in (1..parts).map(|part| time.saturating_add(ticks.step / parts * part)) {
                line(&painter, self.x_of(minor), bottom - 5.0, bottom, palette.line);
            }
            let x = self.x_of(*time);
            line(&painter, x, bottom - 18.0, bottom, palette.weak.gamma_multiply(0.6));
            line(&painter, x, bottom, frame.whole.bottom(), palette.grid);
            // Part of a number would be a wrong number.
            let galley = painter.layout_no_wrap(label.clone(), FontId::proportional(11.5), palette.weak);
            if x + 5.0 >= frame.lanes.left() && x + 5.0 + galley.size().x <= frame.lanes.right() {
                painter.galley(pos2(x + 5.0, middle - galley.size().y / 2.0 - 1.0), galley, palette.weak);
            }
        }
    }

    fn paint_host(&self, painter: &Painter, first: usize, y: Rangef, palette: &Palette) {
        let (frame, process) = (self.frame, &self.run.processes()[first]);
        painter.rect_filled(Rect::from_x_y_ranges(frame.whole.x_range(), y), 0, palette.panel);
        let x = Rangef::new(frame.whole.left() + 8.0, frame.lanes.left() - 4.0);
        fitted(painter, &process.meta.host, x, y.center(), 12.5, palette.accent);
        let ranks: Ranks =
            self.rows.beside(&self.run, first).map(|index| self.run.processes()[index].meta.rank).collect();
        let (clock, color) = match self.run.clocks()[process.clock].error_ns {
            _ if process.clock == 0 => (String::new(), palette.weak),
            Some(error) => (format!("  ·  clock within {}", duration(error)), palette.weak),
            None => ("  ·  clock unaligned".into(), palette.warning),
        };
        let ranks = ranks.to_string();
        let noun = if ranks.contains(['-', ',']) { "ranks" } else { "rank" };
        fitted(
            painter,
            &format!("{noun} {ranks}{clock}"),
            frame.lanes.x_range().shrink(8.0),
            y.center(),
            12.0,
            color,
        );
    }

    fn paint_heading(&mut self, painter: &Painter, index: usize, y: Rangef, palette: &Palette) {
        let (frame, run) = (self.frame, self.run.clone());
        let (process, collapsed) = (&run.processes()[index], self.rows.is_collapsed(&run, index));
        let fill = palette
            .raised
            .lerp_to_gamma(palette.accent, if self.chosen.contains(&index) { 0.35 } else { 0.0 });
        painter.rect_filled(Rect::from_x_y_ranges(frame.whole.x_range(), y), 0, fill);
        let center = pos2(frame.whole.left() + 13.0, y.center());
        painter.add(arrow(center, if collapsed { Vec2::RIGHT } else { Vec2::DOWN }, palette.weak));
        let x = Rangef::new(center.x + 11.0, frame.lanes.left() - 4.0);
        let color = if process.finished { palette.text } else { palette.warning };
        fitted(painter, &self.heading_of(index), x, y.center(), 13.0, color);
        if collapsed {
            return self.paint_activity(&painter.with_clip_rect(frame.lanes), index, y.shrink(3.0));
        }
        let meta = &process.meta;
        let pid = if meta.pid == 0 { String::new() } else { format!("pid {}", meta.pid) };
        let group = self.rows.groups.get(&index).map_or(String::new(), |group| {
            let action = if group.is_folded { "stands for" } else { "is typical of" };
            format!("{action} {}", brief(&group.ranks.in_words(), 80))
        });
        let facts = [meta.program(), &pid, &meta.host, &group].map(String::from);
        let facts: Vec<String> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let x = frame.lanes.x_range().shrink(8.0);
        let end = fitted(painter, &facts.join("  ·  "), x, y.center(), 12.0, palette.weak);
        if !process.finished || process.table_ns.is_some() {
            let state = match (process.finished, process.running) {
                (true, _) => "a time table, with no events",
                (false, true) => "still running",
                (false, false) => "did not finish",
            };
            fitted(painter, state, Rangef::new(end + 14.0, x.max), y.center(), 12.0, palette.warning);
        }
    }

    fn paint_track_name(
        &self,
        painter: &Painter,
        index: TrackIndex,
        y: Rangef,
        is_pinned: bool,
        palette: &Palette,
    ) {
        let (process, track) = self.run.track(index);
        let x = Rangef::new(
            self.frame.whole.left() + if is_pinned { 8.0 } else { 24.0 },
            self.frame.lanes.left() - 6.0,
        );
        // The name of a tall track stays in sight.
        let top = y.min.max(painter.clip_rect().top()).min(y.max - LANE - 2.0 * PADDING);
        let middle = top + PADDING + LANE / 2.0;
        let name = if is_pinned {
            &format!("Rank {}: {}", process.meta.rank, track.meta.name)
        } else {
            &track.meta.name
        };
        let end = fitted(painter, name, x, middle, 12.5, palette.text);
        if track.meta.kind == TrackKind::Device && x.max - end > 56.0 {
            let device = format!("device {}", track.meta.device);
            fitted(painter, &device, Rangef::new(end + 6.0, x.max), middle, 11.0, palette.weak);
        }
        let shown = ((y.span() - 2.0 * PADDING) / LANE).round() as u64;
        if u64::from(track.depth()) > shown {
            let levels = format!("{} of {} levels", count(shown), count(track.depth().into()));
            fitted(painter, &levels, x, middle + LANE, 11.0, palette.warning);
        }
    }
}
