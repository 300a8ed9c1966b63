//! The timeline from top to bottom: a heading for each process, and its tracks unless it is collapsed.
//! If there are several hosts, each has a row above its processes.

use std::collections::{HashMap, HashSet};

use egui::Rangef;
use trace_analysis::Ranks;
use trace_core::read::{Run, TrackIndex};
use trace_core::zoom::MAX_ROWS;

/// The height of one level of nesting.
pub const LANE: f32 = 18.0;
/// The space above and below a track's lanes.
pub const PADDING: f32 = 4.0;
const HEADING: f32 = 26.0;
const HOST: f32 = 22.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// The host of the process with this index, which is the first of it that is shown.
    Host(usize),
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
    pub ranks: Ranks,
    /// The processes of those ranks, from the top.
    processes: Vec<usize>,
    has_hosts: bool,
    collapsed: HashSet<usize>,
    rows: Vec<Row>,
    /// By process, the index of its heading in `rows`, if it is shown.
    headings: Vec<Option<usize>>,
}

impl Rows {
    pub fn new(run: &Run, ranks: &Ranks) -> Self {
        let (processes, collapsed, rows, headings) = Default::default();
        let mut rows = Self { ranks: ranks.clone(), processes, has_hosts: false, collapsed, rows, headings };
        rows.show(run, ranks.clone());
        rows
    }

    /// Shows only these ranks.
    pub fn show(&mut self, run: &Run, ranks: Ranks) {
        let mut hosts = HashMap::new();
        let mut place_of = |(index, process): (usize, _)| *hosts.entry(process).or_insert(index);
        let places: Vec<usize> =
            run.processes().iter().map(|process| &process.meta.host).enumerate().map(&mut place_of).collect();
        self.processes =
            (0..places.len()).filter(|&index| ranks.contains(run.processes()[index].meta.rank)).collect();
        self.processes.sort_by_key(|&index| places[index]);
        (self.ranks, self.has_hosts) = (ranks, hosts.len() > 1);
        self.lay_out(run);
    }

    fn lay_out(&mut self, run: &Run) {
        let mut rows: Vec<Row> = Vec::new();
        let mut push = |content, height: f32| {
            let top = rows.last().map_or(0.0, |row| row.y.max);
            rows.push(Row { content, y: Rangef::new(top, top + height) });
            rows.len() - 1
        };
        self.headings = vec![None; run.processes().len()];
        let mut host = None;
        for &process in &self.processes {
            let of = &run.processes()[process];
            if host.replace(&of.meta.host) != Some(&of.meta.host) && self.has_hosts {
                push(Content::Host(process), HOST);
            }
            self.headings[process] = Some(push(Content::Heading(process), HEADING));
            for (track, of) in of.tracks.iter().enumerate().filter(|_| !self.collapsed.contains(&process)) {
                let lanes = (of.depth() as usize).clamp(1, MAX_ROWS);
                push(Content::Track(TrackIndex { process, track }), lanes as f32 * LANE + 2.0 * PADDING);
            }
        }
        self.rows = rows;
    }

    /// The processes that are shown, from the top.
    pub fn processes(&self) -> &[usize] {
        &self.processes
    }

    /// Those of them that are on the same host as this one.
    pub fn beside<'a>(&'a self, run: &'a Run, process: usize) -> impl Iterator<Item = usize> + 'a {
        let host = |index: usize| &run.processes()[index].meta.host;
        self.processes.iter().copied().filter(move |&other| host(other) == host(process))
    }

    pub fn is_collapsed(&self, process: usize) -> bool {
        self.collapsed.contains(&process)
    }

    /// Expands these processes if they are all collapsed, and else collapses them.
    pub fn toggle(&mut self, run: &Run, processes: &[usize]) {
        if processes.iter().all(|&process| self.is_collapsed(process)) {
            processes.iter().for_each(|process| _ = self.collapsed.remove(process));
        } else {
            self.collapsed.extend(processes);
        }
        self.lay_out(run);
    }

    pub fn all_collapsed(&self) -> bool {
        self.processes.iter().all(|&process| self.is_collapsed(process))
    }

    /// Switches between one row for each process and the full nesting, also for ranks that are not shown.
    pub fn toggle_all(&mut self, run: &Run) {
        self.collapsed =
            if self.all_collapsed() { HashSet::new() } else { (0..run.processes().len()).collect() };
        self.lay_out(run);
    }

    pub fn height(&self) -> f32 {
        self.rows.last().map_or(0.0, |row| row.y.max)
    }

    pub fn y_of_heading(&self, process: usize) -> Option<Rangef> {
        Some(self.rows[self.headings[process]?].y)
    }

    pub fn y_of_track(&self, index: TrackIndex) -> Option<Rangef> {
        let row = self.rows.get(self.headings[index.process]? + 1 + index.track)?;
        (row.content == Content::Track(index)).then_some(row.y)
    }

    /// The rows that reach into `top..bottom`.
    pub fn between(&self, top: f32, bottom: f32) -> &[Row] {
        let rest = &self.rows[self.rows.partition_point(|row| row.y.max <= top)..];
        &rest[..rest.partition_point(|row| row.y.min < bottom)]
    }
}
