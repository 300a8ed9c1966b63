//! The timeline from top to bottom: a heading for each process, and its tracks unless it is collapsed.

use std::collections::HashSet;

use egui::Rangef;
use trace_analysis::Ranks;
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::MAX_ROWS;

/// The height of one level of nesting.
pub const LANE: f32 = 18.0;
/// The space above and below a track's lanes.
pub const PADDING: f32 = 4.0;
const HEADING: f32 = 26.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// The process with this index.
    Heading(usize),
    Track(TrackIndex),
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub content: Content,
    /// Measured from the top of the first row.
    pub y: Rangef,
}

pub struct Rows {
    processes: Vec<usize>,
    collapsed: HashSet<usize>,
    rows: Vec<Row>,
}

impl Rows {
    pub fn new(run: &Run, ranks: &Ranks) -> Self {
        let shown = |index: &usize| ranks.contains(run.processes()[*index].meta.rank);
        let processes = (0..run.processes().len()).filter(shown).collect();
        let mut rows = Self { processes, collapsed: HashSet::new(), rows: Vec::new() };
        rows.lay_out(run);
        rows
    }

    fn lay_out(&mut self, run: &Run) {
        let mut rows: Vec<Row> = Vec::new();
        let mut push = |content, height: f32| {
            let top = rows.last().map_or(0.0, |row| row.y.max);
            rows.push(Row { content, y: Rangef::new(top, top + height) });
        };
        for &process in &self.processes {
            push(Content::Heading(process), HEADING);
            if !self.is_collapsed(process) {
                for (track, of) in run.processes()[process].tracks.iter().enumerate() {
                    let lanes = (of.depth() as usize).clamp(1, MAX_ROWS);
                    push(Content::Track(TrackIndex { process, track }), lanes as f32 * LANE + 2.0 * PADDING);
                }
            }
        }
        self.rows = rows;
    }

    pub fn is_collapsed(&self, process: usize) -> bool {
        self.collapsed.contains(&process)
    }

    pub fn toggle(&mut self, run: &Run, process: usize) {
        if !self.collapsed.remove(&process) {
            self.collapsed.insert(process);
        }
        self.lay_out(run);
    }

    pub fn all_collapsed(&self) -> bool {
        self.collapsed.len() == self.processes.len()
    }

    pub fn toggle_all(&mut self, run: &Run) {
        self.collapsed =
            if self.all_collapsed() { HashSet::new() } else { self.processes.iter().copied().collect() };
        self.lay_out(run);
    }

    pub fn height(&self) -> f32 {
        self.rows.last().map_or(0.0, |row| row.y.max)
    }

    pub fn y_of(&self, content: Content) -> Option<Rangef> {
        let key = |content: Content| match content {
            Content::Heading(process) => (process, None),
            Content::Track(index) => (index.process, Some(index.track)),
        };
        Some(self.rows[self.rows.binary_search_by_key(&key(content), |row| key(row.content)).ok()?].y)
    }

    /// The rows that reach into `top..bottom`.
    pub fn between(&self, top: f32, bottom: f32) -> &[Row] {
        let rest = &self.rows[self.rows.partition_point(|row| row.y.max <= top)..];
        &rest[..rest.partition_point(|row| row.y.min < bottom)]
    }
}
