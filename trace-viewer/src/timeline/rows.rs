//! The timeline from top to bottom: pinned tracks, then a heading for each process with its tracks and counters.
//! If there are several hosts, each has a row above its processes. A dense layout has one row for all processes.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use egui::Rangef;
use trace_analysis::{Matcher, Ranks, Series};
use trace_core::read::{Run, TrackIndex};
use trace_core::text::natural_order;
use trace_core::zoom::MAX_ROWS;
use trace_query::{Arrangement, Key, Layout, Order, Outcome};

/// The height of one level of nesting.
pub const LANE: f32 = 18.0;
/// The space above and below a track's lanes.
pub const PADDING: f32 = 4.0;
const HEADING: f32 = 26.0;
const HOST: f32 = 22.0;
const COUNTER: f32 = 44.0;
/// Pinned tracks lose their deepest levels to stay within this part of the height.
const PINNED: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// The host of the process with this index, which is the first of it that is shown.
    Host(usize),
    /// The process with this index.
    Heading(usize),
    Track(TrackIndex),
    Series(Series),
    /// All of [`Rows::dense`].
    Dense,
}

impl Content {
    /// The track that it is, or that it belongs to.
    fn track(&self) -> Option<TrackIndex> {
        match *self {
            Self::Track(track) => Some(track),
            Self::Series(series) => Some(series.id.track),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub content: Content,
    /// Measured from the top of the first row that is not pinned.
    pub y: Rangef,
}

/// The outcomes that the rows depend on, as far as they are wanted and known.
#[derive(Clone, Default)]
pub struct Known {
    pub series: Option<Arc<Outcome>>,
    pub groups: Option<Arc<Outcome>>,
    pub times: Option<Arc<Outcome>>,
}

impl PartialEq for Known {
    fn eq(&self, other: &Self) -> bool {
        let addresses = |known: &Self| {
            [&known.series, &known.groups, &known.times].map(|one| one.as_ref().map(Arc::as_ptr))
        };
        addresses(self) == addresses(other)
    }
}

impl Known {
    fn series_of(&self, track: TrackIndex) -> &[Series] {
        let Some(Outcome::Series(all)) = self.series.as_deref() else { return &[] };
        &all[all.partition_point(|one| one.id.track < track)
            ..all.partition_point(|one| one.id.track <= track)]
    }

    fn ns_of(&self, track: TrackIndex) -> u64 {
        let Some(Outcome::Matches(matches)) = self.times.as_deref() else { return 0 };
        matches.ns_by_track.get(&track).copied().unwrap_or(0)
    }
}

/// Processes that behave alike.
pub struct Group {
    pub ranks: Ranks,
    pub size: usize,
    pub is_folded: bool,
}

pub struct Rows {
    pub layout: Layout,
    /// In a dense layout, the track that stands for each of the processes.
    pub dense: Arc<[TrackIndex]>,
    /// By the process that leads it.
    pub groups: HashMap<usize, Group>,
    /// The processes that are shown, from the top.
    processes: Vec<usize>,
    pinned: Vec<Row>,
    rows: Vec<Row>,
    /// By process, where its heading or its part of the dense row is, and where its tracks are.
    places: Vec<(Option<Rangef>, Vec<Option<Rangef>>)>,
    basis: Option<(Arrangement, Known, f32)>,
}

impl Default for Rows {
    fn default() -> Self {
        let (dense, groups, processes, pinned, rows, places, basis) = Default::default();
        Self { layout: Layout::Dense, dense, groups, processes, pinned, rows, places, basis }
    }
}

/// What the rows are made from.
struct Plan<'a> {
    run: &'a Run,
    wanted: &'a Arrangement,
    known: &'a Known,
    filter: Option<Matcher>,
}

impl Plan<'_> {
    fn is_among(&self, keys: &std::collections::BTreeSet<Key>, track: TrackIndex) -> bool {
        !keys.is_empty()
            && (keys.contains(&Key::of_track(self.run, track))
                || keys.contains(&Key::of_process(self.run, track.process)))
    }

    fn passes(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.takes(name))
    }

    /// The rows under a process's heading, pinned ones included.
    fn contents(&self, process: usize) -> Vec<Content> {
        let mut tracks = Vec::from_iter(
            (0..self.run.processes()[process].tracks.len()).map(|track| TrackIndex { process, track }),
        );
        tracks.retain(|&track| !self.is_among(&self.wanted.hidden, track));
        match self.wanted.order {
            Order::Rank => {}
            Order::Name => tracks
                .sort_by_cached_key(|&track| natural_order(self.run.track(track).1.meta.name.as_bytes())),
            Order::Time(_) => tracks.sort_by_key(|&track| Reverse(self.known.ns_of(track))),
        }
        let mut contents = Vec::new();
        for index in tracks {
            let (track, series) = (self.run.track(index).1, self.known.series_of(index));
            let passes = self.passes(&track.meta.name);
            contents.extend(
                (passes && (track.depth() > 0 || series.is_empty())).then_some(Content::Track(index)),
            );
            let is_named =
                |one: &&Series| one.id.counter.is_some_and(|name| self.passes(&track.names().get(name).text));
            contents
                .extend(series.iter().filter(|one| passes || is_named(one)).map(|&one| Content::Series(one)));
        }
        contents
    }

    fn height(&self, content: Content, most: f32) -> f32 {
        let lanes = match content {
            Content::Track(track) => (self.run.track(track).1.depth() as usize).min(MAX_ROWS) as f32,
            Content::Series(series) if series.id.counter.is_some() => return COUNTER,
            _ => 1.0,
        };
        lanes.min(((most - 2.0 * PADDING) / LANE).floor()).max(1.0) * LANE + 2.0 * PADDING
    }
}

fn push(rows: &mut Vec<Row>, content: Content, height: f32) -> Rangef {
    let top = rows.last().map_or(0.0, |row| row.y.max);
    rows.push(Row { content, y: Rangef::new(top, top + height) });
    Rangef::new(top, top + height)
}

impl Rows {
    /// Lays them out for a body that is `height` tall, unless nothing has changed.
    pub fn update(&mut self, run: &Run, wanted: &Arrangement, known: Known, height: f32) {
        if self.basis.as_ref().is_some_and(|basis| (&basis.0, &basis.1, basis.2) == (wanted, &known, height))
        {
            return;
        }
        let filter = Matcher::of_field(&wanted.filter);
        let plan = Plan { run, wanted, known: &known, filter };
        let dense = std::mem::take(&mut self.dense);
        *self = Self::default();
        self.places =
            run.processes().iter().map(|process| (None, vec![None; process.tracks.len()])).collect();
        let has_hosts = self.choose_processes(&plan);
        let usual = if self.processes.len() > Arrangement::MANY { Layout::Dense } else { Layout::Nested };
        self.layout = wanted.layout.unwrap_or(usual);
        self.pin(&plan, height);
        if self.layout.is_dense() {
            self.lay_out_densely(&plan, height);
        } else {
            self.lay_out(&plan, has_hosts);
        }
        for row in self.pinned.iter().chain(&self.rows) {
            if let Content::Track(TrackIndex { process, track }) = row.content {
                self.places[process].1[track] = Some(row.y);
            }
        }
        // The pictures of the same tracks stay of use.
        if self.dense == dense {
            self.dense = dense;
        }
        self.basis = Some((wanted.clone(), known.clone(), height));
    }

    /// Returns whether they are grouped by host.
    fn choose_processes(&mut self, plan: &Plan) -> bool {
        let (all, wanted) = (plan.run.processes(), plan.wanted);
        let is_wanted = |&process: &usize| {
            wanted.ranks.contains(all[process].meta.rank)
                && !wanted.hidden.contains(&Key::of_process(plan.run, process))
                && (plan.filter.is_none() || !plan.contents(process).is_empty())
        };
        let mut is_shown: Vec<bool> = (0..all.len()).map(|process| is_wanted(&process)).collect();
        let groups =
            if let Some(Outcome::Alike(groups)) = plan.known.groups.as_deref() { &groups[..] } else { &[] };
        for group in groups {
            let members: Vec<usize> =
                group.iter().copied().filter(|&member| is_shown.get(member) == Some(&true)).collect();
            let [leader, _, ..] = members[..] else { continue };
            let is_folded = !wanted.unfolded.contains(&Key::of_process(plan.run, leader));
            members[1..].iter().for_each(|&member| is_shown[member] = !is_folded);
            let ranks = members.iter().map(|&member| all[member].meta.rank).collect();
            self.groups.insert(leader, Group { ranks, size: members.len(), is_folded });
        }
        self.processes = (0..all.len()).filter(|&process| is_shown[process]).collect();
        if let Order::Time(_) = wanted.order {
            let ns = |process: usize| {
                (0..all[process].tracks.len())
                    .map(move |track| plan.known.ns_of(TrackIndex { process, track }))
            };
            self.processes.sort_by_cached_key(|&process| Reverse(ns(process).map(u128::from).sum::<u128>()));
            return false;
        }
        let mut hosts = HashMap::new();
        let places: Vec<usize> =
            (0..all.len()).map(|index| *hosts.entry(&all[index].meta.host).or_insert(index)).collect();
        let has_hosts = hosts.len() > 1 && self.groups.is_empty();
        self.processes.sort_by_key(|&process| if has_hosts { places[process] } else { 0 });
        has_hosts
    }

    fn pin(&mut self, plan: &Plan, height: f32) {
        let is_pinned = |&track: &TrackIndex| plan.is_among(&plan.wanted.pinned, track);
        let is_of = |track: TrackIndex| move |content: &Content| content.track() == Some(track);
        let of_track = |track: TrackIndex| plan.contents(track.process).into_iter().filter(is_of(track));
        let contents = plan.run.track_indexes().filter(is_pinned).flat_map(of_track);
        let contents = Vec::from_iter(contents.take((PINNED * height / COUNTER).max(1.0) as usize));
        for &content in &contents {
            push(&mut self.pinned, content, plan.height(content, PINNED * height / contents.len() as f32));
        }
        let all = self.pinned.last().map_or(0.0, |row| row.y.max);
        self.pinned.iter_mut().for_each(|row| row.y = Rangef::new(row.y.min - all, row.y.max - all));
    }

    fn lay_out(&mut self, plan: &Plan, has_hosts: bool) {
        let mut host = None;
        for &process in &self.processes {
            let own = &plan.run.processes()[process].meta.host;
            if host.replace(own) != Some(own) && has_hosts {
                push(&mut self.rows, Content::Host(process), HOST);
            }
            self.places[process].0 = Some(push(&mut self.rows, Content::Heading(process), HEADING));
            if (self.layout == Layout::Collapsed)
                == plan.wanted.flipped.contains(&Key::of_process(plan.run, process))
            {
                for content in plan.contents(process) {
                    if self.pinned.iter().all(|row| row.content != content) {
                        push(&mut self.rows, content, plan.height(content, f32::INFINITY));
                    }
                }
            }
        }
    }

    fn lay_out_densely(&mut self, plan: &Plan, height: f32) {
        let has_spans = |content| match content {
            Content::Track(track) => Some(track).filter(|&track| plan.run.track(track).1.depth() > 0),
            _ => None,
        };
        self.dense = self
            .processes
            .iter()
            .filter_map(|&process| plan.contents(process).into_iter().find_map(has_spans))
            .collect();
        self.processes = self.dense.iter().map(|track| track.process).collect();
        if self.dense.is_empty() {
            return;
        }
        let (count, room) = (self.dense.len() as f32, (height - self.pinned_height() - PADDING).max(HEADING));
        let each = (room * plan.wanted.rank_zoom.max(0.0).exp2() / count).min(HEADING);
        push(&mut self.rows, Content::Dense, each * count + PADDING);
        for (place, &process) in self.processes.iter().enumerate() {
            self.places[process].0 = Some(Rangef::new(place as f32 * each, (place + 1) as f32 * each));
        }
    }

    /// Whether their folding or their order is yet to be known.
    pub fn is_provisional(&self) -> bool {
        self.basis.as_ref().is_some_and(|(wanted, known, _)| {
            (wanted.fold && known.groups.is_none())
                || (matches!(wanted.order, Order::Time(_)) && known.times.is_none())
        })
    }

    /// The height that a dense layout gives each process.
    pub fn dense_height(&self) -> f32 {
        (self.height() - PADDING) / self.dense.len().max(1) as f32
    }

    /// The zoom in rank past which a dense layout's rows grow no more.
    pub fn most_rank_zoom(&self) -> f32 {
        let height = self.basis.as_ref().map_or(0.0, |basis| basis.2) - self.pinned_height() - PADDING;
        (HEADING * self.dense.len() as f32 / height.max(HEADING)).log2().max(0.0)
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

    pub fn is_collapsed(&self, run: &Run, process: usize) -> bool {
        let is_flipped =
            self.basis.as_ref().is_some_and(|basis| basis.0.flipped.contains(&Key::of_process(run, process)));
        (self.layout == Layout::Collapsed) != is_flipped
    }

    /// That of the rows that scroll.
    pub fn height(&self) -> f32 {
        self.rows.last().map_or(0.0, |row| row.y.max)
    }

    pub fn pinned_height(&self) -> f32 {
        self.pinned.first().map_or(0.0, |row| -row.y.min)
    }

    /// Where a process's heading is, or its part of the dense row.
    pub fn y_of_process(&self, process: usize) -> Option<Rangef> {
        self.places.get(process)?.0
    }

    pub fn y_of_track(&self, index: TrackIndex) -> Option<Rangef> {
        *self.places.get(index.process)?.1.get(index.track)?
    }

    /// The rows that scroll and reach into `y`, and then the pinned ones.
    pub fn within(&self, y: Rangef) -> Vec<Row> {
        let rest = &self.rows[self.rows.partition_point(|row| row.y.max <= y.min)..];
        [&rest[..rest.partition_point(|row| row.y.min < y.max)], &self.pinned].concat()
    }
}
