//! Where each row is.

use std::collections::HashMap;
use std::sync::Arc;

use egui::Rangef;
use trace_analysis::Series;
use trace_analysis::base::{Liveness, liveness};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::brief;
use trace_report::units::count;
use trace_report::wording;
use trace_source::{Arrangement, Layout, Order, Ribbon, RowKey};

use super::heights::{Heights, Room};
use super::plan::{RankGroup, RowAnalyses, device_label, is_collapsed_in};
use super::row::{HEADING_HEIGHT, RowContent, TRACK_PADDING, TimelineRow};
use crate::widgets::SEPARATOR;

/// The devices' rows that stay in sight take at most this share of the height.
const MAX_STICKY_SHARE: f32 = 0.34;

/// Where one track shows.
#[derive(Clone, Copy, Default)]
pub(super) struct TrackRows {
    pub calls: Option<Rangef>,
    pub samples: Option<Rangef>,
    /// The track's ribbon, or that of its device.
    pub ribbon: Option<Rangef>,
}

/// Where the rows of one process are.
#[derive(Default)]
pub(super) struct ProcessRows {
    /// The process's heading, or else its first row or its part of the dense row.
    pub heading: Option<Rangef>,
    /// Whether the process has no heading, and its name is on its thread's row.
    pub is_one_row: bool,
    pub devices: Vec<TimelineRow>,
    pub tracks: Vec<TrackRows>,
    /// Where the process's last row ends.
    pub bottom: f32,
}

impl ProcessRows {
    pub fn new(track_count: usize) -> Self {
        Self { tracks: vec![TrackRows::default(); track_count], ..Self::default() }
    }
}

/// What the rows were last laid out from.
pub(super) struct Inputs {
    pub arrangement: Arrangement,
    pub analyses: RowAnalyses,
    pub room: Room,
}

/// The rows, laid out.
pub struct Rows {
    pub layout: Layout,
    pub heights: Heights,
    /// The ribbons of a dense layout from the top, or else those of the devices' rows.
    pub ribbons: Arc<[Ribbon]>,
    /// The groups of processes that behave alike, by the process that leads each.
    pub groups: HashMap<usize, RankGroup>,
    /// The processes that are shown, from the top.
    pub(super) processes: Vec<usize>,
    pub(super) pinned: Vec<TimelineRow>,
    pub(super) scrolling: Vec<TimelineRow>,
    pub(super) by_process: Vec<ProcessRows>,
    pub(super) inputs: Option<Inputs>,
}

impl Default for Rows {
    fn default() -> Self {
        Self {
            layout: Layout::Dense,
            heights: Heights::USUAL,
            ribbons: Arc::default(),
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
    /// The height that the ribbons of a dense layout share before any zoom in rank.
    pub(super) fn dense_room(&self, room: Room) -> f32 {
        (room.height - self.pinned_height() - TRACK_PADDING).max(HEADING_HEIGHT)
    }

    /// Whether the rows' folding or their order still waits for an analysis.
    pub fn is_provisional(&self) -> bool {
        let Some(Inputs { arrangement, analyses, .. }) = &self.inputs else { return false };
        let lacks_groups = arrangement.fold && analyses.similar_ranks.is_none();
        let lacks_times = matches!(arrangement.order, Order::Time(_)) && analyses.sort_times.is_none();
        lacks_groups || lacks_times
    }

    /// All counters and marks of the run, once they are known.
    pub fn series(&self) -> Option<&Arc<Vec<Series>>> {
        self.inputs.as_ref()?.analyses.series.as_ref()
    }

    /// The height that a dense layout gives each ribbon.
    pub fn ribbon_height(&self) -> f32 {
        (self.height() - TRACK_PADDING) / self.ribbons.len().max(1) as f32
    }

    /// The zoom in rank past which a dense layout's ribbons grow no more.
    pub fn max_rank_zoom(&self) -> f32 {
        let Some(&Inputs { room, .. }) = self.inputs.as_ref() else { return 0.0 };
        let full_height = room.tallest_ribbon() * self.ribbons.len() as f32;
        (full_height / self.dense_room(room)).log2().max(0.0)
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

    /// The process that a row is of, if it is of one.
    pub fn process_of(&self, content: RowContent) -> Option<usize> {
        match content {
            RowContent::Heading(process) => Some(process),
            RowContent::Device(position) => Some(self.ribbons[position].track().process),
            _ => content.track().map(|track| track.process),
        }
    }

    /// Whether a process has only its heading and its devices.
    pub fn is_collapsed(&self, run: &Run, process: usize) -> bool {
        let Some(inputs) = &self.inputs else { return false };
        is_collapsed_in(self.layout, &inputs.arrangement, RowKey::of_process(run, process))
    }

    /// Whether a process has no heading, and its name is on its thread's row.
    pub fn is_one_row(&self, process: usize) -> bool {
        self.by_process[process].is_one_row
    }

    /// The height of all the rows that scroll.
    pub fn height(&self) -> f32 {
        self.scrolling.last().map_or(0.0, |row| row.y.max)
    }

    pub fn pinned_height(&self) -> f32 {
        self.pinned.first().map_or(0.0, |row| -row.y.min)
    }

    /// Where a process's heading is among the rows, or else its first row or its part of the dense row.
    pub fn y_of_process(&self, process: usize) -> Option<Rangef> {
        self.by_process.get(process)?.heading
    }

    fn of_track(&self, index: TrackIndex) -> Option<&TrackRows> {
        self.by_process.get(index.process)?.tracks.get(index.track)
    }

    /// Where a track is among the rows, if it has one.
    pub fn y_of_track(&self, index: TrackIndex) -> Option<Rangef> {
        self.of_track(index)?.calls
    }

    /// Where a thread's samples are among the rows, if they have one.
    pub fn y_of_samples(&self, index: TrackIndex) -> Option<Rangef> {
        self.of_track(index)?.samples
    }

    /// Where a track that has no row of its own shows: in its ribbon or its device's, or else in its process's heading.
    pub fn y_of_stand_in(&self, index: TrackIndex) -> Option<Rangef> {
        self.y_of_ribbon(index).or(self.y_of_process(index.process))
    }

    /// Where a track's ribbon is, or that of its device.
    pub fn y_of_ribbon(&self, index: TrackIndex) -> Option<Rangef> {
        self.of_track(index)?.ribbon
    }

    /// The rows that scroll and reach into `y`, then the [sticky](Rows::sticky) ones, and then the pinned ones.
    pub fn within(&self, y: Rangef) -> impl DoubleEndedIterator<Item = TimelineRow> {
        let in_range = self.scrolling_within(y).iter().copied();
        in_range.chain(self.sticky(y)).chain(self.pinned.iter().copied())
    }

    fn scrolling_within(&self, y: Rangef) -> &[TimelineRow] {
        let first = self.scrolling.partition_point(|row| row.y.max <= y.min);
        let from_first = &self.scrolling[first..];
        &from_first[..from_first.partition_point(|row| row.y.min < y.max)]
    }

    /// Copies of the devices' rows of the process at the top of `y`, if those have scrolled off. They lie over its tracks.
    pub fn sticky(&self, y: Rangef) -> Vec<TimelineRow> {
        let top_row = self.scrolling_within(y).first();
        let Some(process) = top_row.and_then(|row| self.process_of(row.content)) else { return Vec::new() };
        let ProcessRows { devices, bottom, .. } = &self.by_process[process];
        let mut sticky = Vec::new();
        let mut top = y.min;
        for row in devices {
            let next = top + row.y.span();
            if top <= row.y.min || next > *bottom || next - y.min > MAX_STICKY_SHARE * y.span() {
                break;
            }
            sticky.push(TimelineRow { content: row.content, y: Rangef::new(top, next) });
            top = next;
        }
        sticky
    }
}

/// What the rows are called.
impl Rows {
    /// What a process's heading calls it.
    pub fn title_of(&self, run: &Run, process: usize) -> String {
        let rank = run.processes()[process].meta.rank;
        match self.groups.get(&process) {
            Some(group) if group.is_folded => format!("Rank {rank} + {} alike", count(group.size as u64 - 1)),
            _ => format!("Rank {rank}"),
        }
    }

    /// What tells a ribbon from the others of its process.
    pub fn name_of_ribbon(run: &Run, ribbon: Ribbon) -> String {
        let (_, track) = run.track(ribbon.track());
        match (ribbon, device_label(track)) {
            (Ribbon::Device(_), _) => format!("GPU {}", track.meta.device),
            (Ribbon::Track(_), Some(device)) => format!("{} {device}", track.meta.name),
            (Ribbon::Track(_), None) => track.meta.name.clone(),
        }
    }

    /// A process's program, pid, host and group.
    pub fn facts_of(&self, run: &Run, index: usize) -> String {
        let meta = &run.processes()[index].meta;
        let pid = if meta.pid == 0 { String::new() } else { format!("pid {}", meta.pid) };
        let group = self.groups.get(&index).map_or(String::new(), |group| {
            let relation = if group.is_folded { "stands for" } else { "is typical of" };
            format!("{relation} {}", brief(&wording::ranks(&group.ranks), 80))
        });
        let mut facts = vec![meta.program(), &pid, &meta.host, &group];
        facts.retain(|fact| !fact.is_empty());
        facts.join(SEPARATOR)
    }

    /// Why a process lacks events that one would expect.
    pub fn unusual_state_of(run: &Run, index: usize) -> Option<&'static str> {
        let process = &run.processes()[index];
        match liveness(process) {
            Liveness::Running => Some("still running"),
            Liveness::Finished => process.table_ns.map(|_| "a time table, with no events"),
            _ => Some("did not finish"),
        }
    }
}
