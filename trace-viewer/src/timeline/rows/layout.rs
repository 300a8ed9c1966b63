//! Where each row is.

use std::collections::HashMap;
use std::sync::Arc;

use egui::Rangef;
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::MAX_ROWS;
use trace_report::units::count;
use trace_source::{Arrangement, Layout, Order, RowKey};

use super::plan::{Plan, RankGroup, RowAnalyses};
use super::row::{
    COUNTER_HEIGHT, HEADING_HEIGHT, HOST_HEIGHT, LEVEL_HEIGHT, RowContent, TRACK_PADDING, TimelineRow,
};
use super::sampled::SampledRow;

/// Pinned tracks lose their deepest levels to stay within this share of the body's height.
const MAX_PINNED_SHARE: f32 = 0.5;

/// Where the rows of one process are.
struct ProcessRows {
    /// The process's heading, or its part of the dense row.
    heading: Option<Rangef>,
    tracks: Vec<Option<Rangef>>,
    /// The rows of the tracks' samples.
    samples: Vec<Option<Rangef>>,
}

/// What the rows were last laid out from.
struct Inputs {
    arrangement: Arrangement,
    analyses: RowAnalyses,
    body_height: f32,
}

/// The rows, laid out.
pub struct Rows {
    pub layout: Layout,
    /// In a dense layout, the track that stands for each of the processes.
    pub dense_tracks: Arc<[TrackIndex]>,
    /// The groups of processes that behave alike, by the process that leads each.
    pub groups: HashMap<usize, RankGroup>,
    /// The processes that are shown, from the top.
    processes: Vec<usize>,
    pinned: Vec<TimelineRow>,
    scrolling: Vec<TimelineRow>,
    by_process: Vec<ProcessRows>,
    inputs: Option<Inputs>,
}

impl Default for Rows {
    fn default() -> Self {
        Self {
            layout: Layout::Dense,
            dense_tracks: Arc::default(),
            groups: HashMap::new(),
            processes: Vec::new(),
            pinned: Vec::new(),
            scrolling: Vec::new(),
            by_process: Vec::new(),
            inputs: None,
        }
    }
}

impl Rows {
    /// Lays the rows out for a body of this height, unless nothing has changed.
    pub fn update(&mut self, run: &Run, arrangement: &Arrangement, analyses: RowAnalyses, body_height: f32) {
        let is_unchanged = self.inputs.as_ref().is_some_and(|last| {
            last.arrangement == *arrangement && last.analyses == analyses && last.body_height == body_height
        });
        if is_unchanged {
            return;
        }
        let mut rows = Self::lay_out(&Plan::new(run, arrangement, &analyses), body_height);
        // The dense layout's sheets stay of use for as long as this is the same allocation.
        if rows.dense_tracks == self.dense_tracks {
            rows.dense_tracks = self.dense_tracks.clone();
        }
        rows.inputs = Some(Inputs { arrangement: arrangement.clone(), analyses, body_height });
        *self = rows;
    }

    fn lay_out(plan: &Plan, body_height: f32) -> Self {
        let chosen = plan.choose_processes();
        let has_many = chosen.processes.len() > Arrangement::MANY;
        let default_layout = if has_many { Layout::Dense } else { Layout::Nested };
        let by_process = plan.run.processes().iter().map(|process| ProcessRows {
            heading: None,
            tracks: vec![None; process.tracks.len()],
            samples: vec![None; process.tracks.len()],
        });
        let mut rows = Self {
            layout: plan.arrangement.layout.unwrap_or(default_layout),
            groups: chosen.groups,
            processes: chosen.processes,
            by_process: by_process.collect(),
            ..Self::default()
        };
        rows.add_pinned_rows(plan, body_height);
        if rows.layout.is_dense() {
            rows.add_dense_row(plan, body_height);
        } else {
            rows.add_process_rows(plan, chosen.is_grouped_by_host);
        }
        for row in rows.pinned.iter().chain(&rows.scrolling) {
            match row.content {
                RowContent::Track(index) => rows.by_process[index.process].tracks[index.track] = Some(row.y),
                RowContent::Samples(index) => {
                    rows.by_process[index.process].samples[index.track] = Some(row.y)
                }
                _ => {}
            }
        }
        rows
    }

    fn add_pinned_rows(&mut self, plan: &Plan, body_height: f32) {
        let room = MAX_PINNED_SHARE * body_height;
        let most_rows = (room / COUNTER_HEIGHT).max(1.0) as usize;
        let contents = Vec::from_iter(plan.pinned_contents().take(most_rows));
        for &content in &contents {
            let height = height_of(plan, content, room / contents.len() as f32);
            append(&mut self.pinned, content, height);
        }
        // Pinned rows end where the others begin, at 0.
        let total_height = bottom_of(&self.pinned);
        for row in &mut self.pinned {
            row.y = Rangef::new(row.y.min - total_height, row.y.max - total_height);
        }
    }

    fn add_process_rows(&mut self, plan: &Plan, is_grouped_by_host: bool) {
        let mut last_host = None;
        for &process in &self.processes {
            let host = &plan.run.processes()[process].meta.host;
            if is_grouped_by_host && last_host != Some(host) {
                append(&mut self.scrolling, RowContent::Host(process), HOST_HEIGHT);
            }
            last_host = Some(host);

            let heading = append(&mut self.scrolling, RowContent::Heading(process), HEADING_HEIGHT);
            self.by_process[process].heading = Some(heading);
            if is_collapsed_in(self.layout, plan.arrangement, RowKey::of_process(plan.run, process)) {
                continue;
            }
            for content in plan.contents_of(process) {
                let is_pinned = self.pinned.iter().any(|row| row.content == content);
                if !is_pinned {
                    append(&mut self.scrolling, content, height_of(plan, content, f32::INFINITY));
                }
            }
        }
    }

    fn add_dense_row(&mut self, plan: &Plan, body_height: f32) {
        self.dense_tracks =
            self.processes.iter().filter_map(|&process| plan.dense_track_of(process)).collect();
        self.processes = self.dense_tracks.iter().map(|track| track.process).collect();
        if self.processes.is_empty() {
            return;
        }
        let process_count = self.processes.len() as f32;
        let zoomed_room = self.dense_room(body_height) * plan.arrangement.rank_zoom.max(0.0).exp2();
        let each = (zoomed_room / process_count).min(HEADING_HEIGHT);
        append(&mut self.scrolling, RowContent::Dense, each * process_count + TRACK_PADDING);
        for (position, &process) in self.processes.iter().enumerate() {
            self.by_process[process].heading =
                Some(Rangef::new(position as f32 * each, (position + 1) as f32 * each));
        }
    }

    /// The height that the processes of a dense layout share before any zoom in rank.
    fn dense_room(&self, body_height: f32) -> f32 {
        (body_height - self.pinned_height() - TRACK_PADDING).max(HEADING_HEIGHT)
    }

    /// Whether the rows' folding or their order still waits for an analysis.
    pub fn is_provisional(&self) -> bool {
        let Some(Inputs { arrangement, analyses, .. }) = &self.inputs else { return false };
        let lacks_groups = arrangement.fold && analyses.similar_ranks.is_none();
        let lacks_times = matches!(arrangement.order, Order::Time(_)) && analyses.sort_times.is_none();
        lacks_groups || lacks_times
    }

    /// The height that a dense layout gives each process.
    pub fn dense_process_height(&self) -> f32 {
        (self.height() - TRACK_PADDING) / self.dense_tracks.len().max(1) as f32
    }

    /// The zoom in rank past which a dense layout's processes grow no more.
    pub fn max_rank_zoom(&self) -> f32 {
        let body_height = self.inputs.as_ref().map_or(0.0, |inputs| inputs.body_height);
        let full_height = HEADING_HEIGHT * self.dense_tracks.len() as f32;
        (full_height / self.dense_room(body_height)).log2().max(0.0)
    }

    /// The processes that are shown, from the top.
    pub fn processes(&self) -> &[usize] {
        &self.processes
    }

    /// The shown processes that are on the same host as `process`.
    pub fn on_host_of<'a>(&'a self, run: &'a Run, process: usize) -> impl Iterator<Item = usize> + 'a {
        let host_of = |index: usize| &run.processes()[index].meta.host;
        self.processes.iter().copied().filter(move |&other| host_of(other) == host_of(process))
    }

    /// Whether a process has only its heading, with no rows under it.
    pub fn is_collapsed(&self, run: &Run, process: usize) -> bool {
        let Some(inputs) = &self.inputs else { return false };
        is_collapsed_in(self.layout, &inputs.arrangement, RowKey::of_process(run, process))
    }

    /// What a process's heading calls it.
    pub fn title_of(&self, run: &Run, process: usize) -> String {
        let rank = run.processes()[process].meta.rank;
        match self.groups.get(&process) {
            Some(group) if group.is_folded => format!("Rank {rank} + {} alike", count(group.size as u64 - 1)),
            _ => format!("Rank {rank}"),
        }
    }

    /// The height of all the rows that scroll.
    pub fn height(&self) -> f32 {
        bottom_of(&self.scrolling)
    }

    pub fn pinned_height(&self) -> f32 {
        self.pinned.first().map_or(0.0, |row| -row.y.min)
    }

    /// Where a process's heading is among the rows, or its part of the dense row.
    pub fn y_of_process(&self, process: usize) -> Option<Rangef> {
        self.by_process.get(process)?.heading
    }

    /// Where a track is among the rows, if it has one.
    pub fn y_of_track(&self, index: TrackIndex) -> Option<Rangef> {
        *self.by_process.get(index.process)?.tracks.get(index.track)?
    }

    /// Where a thread's samples are among the rows, if they have one.
    pub fn y_of_samples(&self, index: TrackIndex) -> Option<Rangef> {
        *self.by_process.get(index.process)?.samples.get(index.track)?
    }

    /// The rows that scroll and reach into `y`, and then the pinned ones.
    pub fn within(&self, y: Rangef) -> impl DoubleEndedIterator<Item = TimelineRow> {
        let first = self.scrolling.partition_point(|row| row.y.max <= y.min);
        let from_first = &self.scrolling[first..];
        let in_range = &from_first[..from_first.partition_point(|row| row.y.min < y.max)];
        in_range.iter().chain(&self.pinned).copied()
    }
}

fn is_collapsed_in(layout: Layout, arrangement: &Arrangement, process: RowKey) -> bool {
    (layout == Layout::Collapsed) != arrangement.flipped.contains(&process)
}

/// The height of a row under a heading. A track loses its deepest levels to stay within `max_height`.
fn height_of(plan: &Plan, content: RowContent, max_height: f32) -> f32 {
    let levels = match content {
        RowContent::Track(index) => {
            let (_, track) = plan.run.track(index);
            (track.depth() as usize).min(MAX_ROWS) as f32
        }
        RowContent::Samples(index) => {
            let (_, track) = plan.run.track(index);
            return SampledRow::height(plan.stack_levels_of(index), track.depth() == 0, max_height);
        }
        RowContent::Series(series) if series.id.counter.is_some() => return COUNTER_HEIGHT,
        _ => 1.0,
    };
    let levels_that_fit = ((max_height - 2.0 * TRACK_PADDING) / LEVEL_HEIGHT).floor();
    levels.min(levels_that_fit).max(1.0) * LEVEL_HEIGHT + 2.0 * TRACK_PADDING
}

fn bottom_of(rows: &[TimelineRow]) -> f32 {
    rows.last().map_or(0.0, |row| row.y.max)
}

/// Adds a row under the others, and returns where it is.
fn append(rows: &mut Vec<TimelineRow>, content: RowContent, height: f32) -> Rangef {
    let top = bottom_of(rows);
    let y = Rangef::new(top, top + height);
    rows.push(TimelineRow { content, y });
    y
}
