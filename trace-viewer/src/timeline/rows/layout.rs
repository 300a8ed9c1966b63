//! Choosing the layout that suits the run and the room, and giving each row its place.

use egui::Rangef;
use trace_core::read::Run;
use trace_source::{Arrangement, Layout, Ribbon, RowKey};

use super::heights::{Heights, Room};
use super::placed::{Inputs, ProcessRows, Rows};
use super::plan::{Plan, RowAnalyses, is_collapsed_in};
use super::ribbons::{dense_ribbons, device_ribbons};
use super::row::{RowContent, TRACK_PADDING, TimelineRow};

/// Pinned tracks lose their deepest levels to stay within this share of the body's height.
const MAX_PINNED_SHARE: f32 = 0.5;
/// A lone process with no more tracks than this shows every call, even if it then has to scroll.
const FEW_TRACKS: usize = 3;
/// A track with so many levels has a structure that a ribbon would hide.
const DEEP_TRACK: u32 = 4;
impl Rows {
    /// Lays the rows out for `room`, unless nothing has changed.
    pub fn update(&mut self, run: &Run, arrangement: &Arrangement, analyses: RowAnalyses, room: Room) {
        let is_unchanged = self.inputs.as_ref().is_some_and(|last| {
            last.arrangement == *arrangement && last.analyses == analyses && last.room == room
        });
        if is_unchanged {
            return;
        }
        let mut rows = lay_out(&Plan::new(run, arrangement, &analyses), room);
        // The ribbons' sheets stay of use for as long as this is the same allocation.
        if rows.ribbons == self.ribbons {
            rows.ribbons = self.ribbons.clone();
        }
        rows.inputs = Some(Inputs { arrangement: arrangement.clone(), analyses, room });
        *self = rows;
    }
}

/// Lays out the rows that `plan` asks for.
fn lay_out(plan: &Plan, room: Room) -> Rows {
    let chosen = plan.choose_processes();
    let mut rows = Rows {
        layout: plan.arrangement.layout.unwrap_or(Layout::Nested),
        groups: chosen.groups,
        processes: chosen.processes,
        by_process: plan
            .run
            .processes()
            .iter()
            .map(|process| ProcessRows::new(process.tracks.len()))
            .collect(),
        ..Rows::default()
    };
    let is_automatic = plan.arrangement.layout.is_none();
    if is_automatic && rows.processes.len() > Arrangement::MANY {
        rows.layout = Layout::Dense;
    }
    let most_pinned = (MAX_PINNED_SHARE * room.height / Heights::USUAL.counter).max(1.0) as usize;
    let pinned = Vec::from_iter(plan.pinned_contents().take(most_pinned));

    let mut contents = Vec::new();
    if !rows.layout.is_dense() {
        let lister =
            ContentLister { plan, rows: &rows, pinned: &pinned, has_hosts: chosen.is_grouped_by_host };
        let mut ribbons;
        (contents, ribbons) = lister.list(false);
        let all = [&pinned[..], &contents].concat();
        let may_flatten_stacks = is_automatic && !has_rows_opened_or_closed(plan.arrangement);
        let may_simplify = may_flatten_stacks && !has_few_tracks(plan, &rows.processes);
        let mut fitting = Heights::fitting(plan, &all, room.height, false);
        if fitting.is_none() && may_flatten_stacks {
            fitting = Heights::fitting(plan, &all, room.height, true);
        }
        if fitting.is_none() && may_simplify && rows.processes.len() == 1 {
            let height = room.height * allowed_overflow(plan, &all);
            fitting = Heights::fitting(plan, &all, height, true).map(|_| Heights::LOWEST);
        }
        match fitting {
            _ if !room.is_fixed => {}
            Some(heights) => rows.heights = heights,
            None if may_simplify => rows.layout = Layout::Dense,
            None => (contents, ribbons) = lister.list(true),
        }
        rows.ribbons = ribbons.into();
    }
    place_pinned_rows(&mut rows, plan, &pinned, room);
    if rows.layout.is_dense() {
        place_dense_row(&mut rows, plan, room);
    } else {
        place_scrolling_rows(&mut rows, plan, &contents);
    }
    note_places_of_tracks(&mut rows);
    rows
}

/// Whether the user has opened or closed any rows, which are then left as they are.
fn has_rows_opened_or_closed(arrangement: &Arrangement) -> bool {
    arrangement.whole_stacks || !arrangement.flipped_stacks.is_empty() || !arrangement.flipped.is_empty()
}

/// Whether there are so few tracks that scrolling through their calls is better than ribbons.
fn has_few_tracks(plan: &Plan, processes: &[usize]) -> bool {
    let &[only] = processes else { return processes.is_empty() };
    let mut tracks = Vec::from_iter(plan.contents_of(only).iter().filter_map(RowContent::track));
    tracks.dedup();
    tracks.len() <= FEW_TRACKS
}

/// How many times the room a lone process may take, and scroll, before it gets ribbons.
fn allowed_overflow(plan: &Plan, contents: &[RowContent]) -> f32 {
    let mut tracks = contents.iter().filter_map(RowContent::track);
    if tracks.any(|index| plan.run.track(index).1.depth() >= DEEP_TRACK) { 2.0 } else { 1.15 }
}

/// Lists the rows of a layout that is not dense.
struct ContentLister<'a> {
    plan: &'a Plan<'a>,
    rows: &'a Rows,
    pinned: &'a [RowContent],
    has_hosts: bool,
}

impl ContentLister<'_> {
    /// The rows that scroll, and the ribbons of the devices' rows. A collapsed process has those, and the others if
    /// `may_lose_sight` of their streams.
    fn list(&self, may_lose_sight: bool) -> (Vec<RowContent>, Vec<Ribbon>) {
        let plan = self.plan;
        let mut contents = Vec::new();
        let mut ribbons = Vec::new();
        let mut last_host = None;
        for &process in &self.rows.processes {
            let host = &plan.run.processes()[process].meta.host;
            if self.has_hosts && last_host != Some(host) {
                contents.push(RowContent::Host(process));
            }
            last_host = Some(host);

            let is_collapsed =
                is_collapsed_in(self.rows.layout, plan.arrangement, RowKey::of_process(plan.run, process));
            let own = plan.contents_of(process);
            if is_collapsed || !self.is_one_row(process, &own) {
                contents.push(RowContent::Heading(process));
            }
            if is_collapsed || may_lose_sight {
                for ribbon in device_ribbons(plan, &own) {
                    contents.push(RowContent::Device(ribbons.len()));
                    ribbons.push(ribbon);
                }
            }
            if !is_collapsed {
                contents.extend(own.into_iter().filter(|content| !self.pinned.contains(content)));
            }
        }
        (contents, ribbons)
    }

    /// Whether a process needs no heading, since its one thread's row can have its name.
    fn is_one_row(&self, process: usize, contents: &[RowContent]) -> bool {
        let Some(&first @ (RowContent::Track(index) | RowContent::Samples(index))) = contents.first() else {
            return false;
        };
        self.plan.run.track(index).1.is_nested()
            && contents.iter().all(|content| content.track() == Some(index))
            && !self.pinned.contains(&first)
            && !self.rows.groups.contains_key(&process)
    }
}

fn place_pinned_rows(rows: &mut Rows, plan: &Plan, contents: &[RowContent], room: Room) {
    let max_height = MAX_PINNED_SHARE * room.height / contents.len().max(1) as f32;
    let mut total_height = 0.0;
    for &content in contents {
        total_height = append(&mut rows.pinned, content, rows.heights.of_row(plan, content, max_height)).max;
    }
    // Pinned rows end where the others begin, at 0.
    for row in &mut rows.pinned {
        row.y = Rangef::new(row.y.min - total_height, row.y.max - total_height);
    }
}

fn place_scrolling_rows(rows: &mut Rows, plan: &Plan, contents: &[RowContent]) {
    for &content in contents {
        let y = append(&mut rows.scrolling, content, rows.heights.of_row(plan, content, f32::INFINITY));
        let Some(process) = rows.process_of(content) else { continue };
        let of_process = &mut rows.by_process[process];
        of_process.bottom = y.max;
        if of_process.heading.is_none() {
            of_process.heading = Some(y);
            of_process.is_one_row = !matches!(content, RowContent::Heading(_));
        }
        if let RowContent::Device(position) = content {
            of_process.devices.push(TimelineRow { content, y });
            note_ribbon(of_process, plan, rows.ribbons[position], y);
        }
    }
}

fn place_dense_row(rows: &mut Rows, plan: &Plan, room: Room) {
    let dense_room = rows.dense_room(room);
    rows.ribbons = dense_ribbons(plan, &rows.processes, rows.layout, dense_room).into();
    if !rows.ribbons.is_empty() {
        let ribbon_count = rows.ribbons.len() as f32;
        let zoomed_room = dense_room * plan.arrangement.rank_zoom.max(0.0).exp2();
        let each = (zoomed_room / ribbon_count).min(room.tallest_ribbon());
        append(&mut rows.scrolling, RowContent::Dense, each * ribbon_count + TRACK_PADDING);
        for (position, &ribbon) in rows.ribbons.iter().enumerate() {
            let y = Rangef::new(position as f32 * each, (position + 1) as f32 * each);
            let of_process = &mut rows.by_process[ribbon.track().process];
            match &mut of_process.heading {
                Some(earlier) if earlier.max == y.min => earlier.max = y.max,
                Some(_) => {}
                none => *none = Some(y),
            }
            note_ribbon(of_process, plan, ribbon, y);
        }
    }
    rows.processes.retain(|&process| rows.by_process[process].heading.is_some());
}

fn note_ribbon(of_process: &mut ProcessRows, plan: &Plan, ribbon: Ribbon, y: Rangef) {
    for index in ribbon.tracks(plan.run) {
        of_process.tracks[index.track].ribbon = Some(y);
    }
}

fn note_places_of_tracks(rows: &mut Rows) {
    for row in rows.pinned.iter().chain(&rows.scrolling) {
        match row.content {
            RowContent::Track(index) => {
                rows.by_process[index.process].tracks[index.track].calls = Some(row.y)
            }
            RowContent::Samples(index) => {
                rows.by_process[index.process].tracks[index.track].samples = Some(row.y)
            }
            _ => {}
        }
    }
}

/// Adds a row under the others, and returns where it is.
fn append(rows: &mut Vec<TimelineRow>, content: RowContent, height: f32) -> Rangef {
    let top = rows.last().map_or(0.0, |row| row.y.max);
    let y = Rangef::new(top, top + height);
    rows.push(TimelineRow { content, y });
    y
}
