//! A read-only view of the timeline's parts, and where it puts things on the screen.

use egui::Rangef;
use trace_analysis::{Call, RoleGroup};
use trace_core::read::{Process, Run, TrackIndex};
use trace_core::zoom::TileKey;
use trace_core::{LocalNs, RunNs};
use trace_source::{RowKey, Setup, StackView};

use super::caches::cover::Piece;
use super::caches::sampled::Columns;
use super::rows::{RowContent, Rows, SampledRow, TRACK_PADDING, TimelineRow};
use super::selection::Selection;
use super::viewport::{Geometry, Viewport};
use crate::data::Queries;
use crate::theme::Palette;

/// The width of the dashes in which an unfinished span trails off.
pub const TAIL_WIDTH: f32 = 18.0;

/// All that decides what a frame looks like, except what has been read of the run.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub run: &'a Run,
    pub options: &'a Setup,
    pub viewport: &'a Viewport,
    pub selection: &'a Selection,
    pub rows: &'a Rows,
    pub palette: &'static Palette,
    /// Whether any process of the run was sampled.
    pub has_samples: bool,
    /// The groups of roles that the run's regions have.
    pub roles: &'a [RoleGroup],
}

impl<'a> Scene<'a> {
    pub fn geometry(&self) -> &'a Geometry {
        &self.viewport.geometry
    }

    /// Where `time` is on the screen.
    pub fn x_of(&self, time: RunNs) -> f32 {
        self.viewport.x_of(time)
    }

    /// Where a call is on the screen. It is a pixel wide at least.
    pub fn x_range_of(&self, call: Call) -> Rangef {
        let geometry = self.geometry();
        let (start, end) = call.times_in(self.run);
        let left = geometry.snap(self.x_of(start));
        let right = geometry.snap(self.x_of(end));
        Rangef::new(left, right.max(left + geometry.pixel()))
    }

    /// Where the spans at `depth` are on the screen, in a track that is at `track_y` there.
    pub fn y_of_level(&self, track_y: Rangef, depth: usize) -> Rangef {
        let height = self.rows.heights.level;
        let top = track_y.min + TRACK_PADDING + depth as f32 * height;
        Rangef::new(self.geometry().snap(top), self.geometry().snap(top + height - 1.0))
    }

    /// Where a track is on the screen, if it has a row.
    pub fn y_of_track(&self, track: TrackIndex) -> Option<Rangef> {
        Some(self.geometry().y_of(self.rows.y_of_track(track)?))
    }

    /// The middle of the row or the ribbon that stands in for a track with no row of its own, on the screen.
    pub fn y_of_stand_in(&self, track: TrackIndex) -> Option<f32> {
        Some(self.geometry().y_of(self.rows.y_of_stand_in(track)?).center())
    }

    /// The rows that are scrolled into view, and then the pinned ones.
    pub fn visible_rows(&self) -> impl DoubleEndedIterator<Item = TimelineRow> + use<'a> {
        self.rows.within(self.geometry().scrolled())
    }

    /// For each process, whether it has a row in view.
    pub fn visible_processes(&self) -> Vec<bool> {
        let scrolled = self.geometry().scrolled();
        let mut is_visible = vec![false; self.run.processes().len()];
        for row in self.visible_rows() {
            match row.content {
                RowContent::Heading(process) => is_visible[process] = true,
                RowContent::Track(track) | RowContent::Samples(track) => is_visible[track.process] = true,
                RowContent::Dense => {
                    for &process in self.rows.processes() {
                        is_visible[process] |=
                            self.rows.y_of_process(process).is_some_and(|y| y.intersects(scrolled));
                    }
                }
                RowContent::Host(_) | RowContent::Device(_) | RowContent::Series(_) => {}
            }
        }
        is_visible
    }

    /// The tiles that the view needs of each track of a process.
    pub fn tile_keys(&self, process: &Process) -> Vec<TileKey> {
        let (from, to) = self.viewport.time.range();
        process.tile_keys(from, to, self.geometry().columns())
    }

    /// The calls whose own arrows stand out: the selected one, and the hovered one unless the layout is dense.
    pub fn highlighted_calls(&self) -> impl Iterator<Item = Call> + use<> {
        let hovered = if self.rows.layout.is_dense() { None } else { self.selection.hovered };
        self.selection.call.into_iter().chain(hovered)
    }
}

/// Sampled threads.
impl Scene<'_> {
    /// The time that one of a track's samples stands for.
    pub fn period_ns(&self, track: TrackIndex) -> u64 {
        let (process, _) = self.run.track(track);
        process.samples.as_ref().map_or(0, |samples| samples.sampling.period_ns)
    }

    pub fn stack_view(&self, track: TrackIndex) -> StackView {
        if self.rows.heights.has_flat_stacks {
            return StackView::Innermost;
        }
        self.options.rows.stack_view(RowKey::of_track(self.run, track))
    }

    /// The parts of the row of a track's samples, which is at `y` on the screen.
    pub fn sampled_row(&self, index: TrackIndex, y: Rangef) -> SampledRow {
        let (_, track) = self.run.track(index);
        SampledRow::at(y, self.rows.heights.frame, track.depth() == 0)
    }

    /// The tiles that the view needs of a track's samples.
    pub fn sample_keys(&self, index: TrackIndex) -> Vec<TileKey> {
        let (process, track) = self.run.track(index);
        self.keys_within(process, track.lifetime())
    }

    /// The tiles that the view needs of a stretch of a process's time.
    pub fn keys_within(&self, process: &Process, lifetime: Option<(LocalNs, LocalNs)>) -> Vec<TileKey> {
        let Some((start, end)) = lifetime else { return Vec::new() };
        let (from, to) = self.viewport.time.range();
        let level = TileKey::level_for(to.abs_diff(from), self.geometry().columns());
        TileKey::covering(
            level,
            process.local_from_run(from).max(start),
            process.local_from_run(to).min(end + 1),
        )
        .collect()
    }

    /// The bins of a track's samples that are in view, as far as `pieces` have arrived.
    pub fn sampled_columns<'q>(
        &self,
        queries: &'q Queries,
        track: TrackIndex,
        pieces: &[Piece],
    ) -> Columns<'q> {
        let (process, _) = self.run.track(track);
        let (from, to) = self.viewport.time.range();
        let in_view = process.local_from_run(from)..process.local_from_run(to);
        Columns::gather(queries, track, self.stack_view(track), pieces, in_view, self.period_ns(track))
    }
}
