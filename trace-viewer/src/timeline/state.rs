//! The timeline's parts, and the changes that concern several of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use egui::Painter;
use trace_analysis::{
    Call, Finding, Instance, Launch, Matcher, Message, Pattern, Ranks, RoleGroup, Scope, Waited,
};
use trace_core::RunNs;
use trace_core::read::{Run, TrackIndex};
use trace_source::{Layout, Query, RowKey, SampledMatch, Setup, Source, StackView, request};

use super::caches::Caches;
use super::caches::messages::messages_of_call;
use super::paint::{paint_frame, paint_minimap};
use super::rows::{Room, RowAnalyses, Rows, passes};
use super::scene::Scene;
use super::selection::{Measurement, Selection, Zoom};
use super::viewport::Viewport;
use crate::theme::Palette;

/// The timeline of one state of one run.
pub struct Timeline {
    pub run: Arc<Run>,
    /// What the user has switched on and off. The times and the scrolling in it are stale, since the viewport
    /// has those: [`Timeline::setup`] puts both together.
    pub options: Setup,
    pub viewport: Viewport,
    pub selection: Selection,
    pub rows: Rows,
    pub caches: Caches,
    /// Whether any process of the run was sampled.
    pub has_samples: bool,
    /// What the minimap calls the run, before its length.
    pub title: &'static str,
    /// The groups of roles that the run's regions have.
    roles: Vec<RoleGroup>,
}

/// The groups of roles that the regions of `run` have. The ranks of a large run have much the same, so a few stand for all.
fn roles_in(run: &Run) -> Vec<RoleGroup> {
    const PROCESSES_READ: usize = 64;
    let step = run.processes().len().div_ceil(PROCESSES_READ).max(1);
    let names = run.processes().iter().step_by(step).flat_map(|process| process.names().all());
    let mut roles = BTreeSet::from_iter(names.map(|name| RoleGroup::of(name.meaning)));
    // Call sites and the keys of attributes are names too, so no name tells whether there are own regions.
    roles.remove(&RoleGroup::Code);
    roles.insert(RoleGroup::Outside);
    roles.into_iter().collect()
}

/// Frames.
impl Timeline {
    pub fn new(source: &Source, setup: Setup, ctx: &egui::Context) -> Self {
        Self {
            run: source.run().clone(),
            viewport: Viewport::new(source.run(), &setup),
            options: setup,
            selection: Selection::default(),
            rows: Rows::default(),
            caches: Caches::new(source, ctx),
            has_samples: source.run().processes().iter().any(|process| process.samples.is_some()),
            title: "Run of",
            roles: roles_in(source.run()),
        }
    }

    pub fn source(&self) -> &Source {
        self.caches.source()
    }

    /// Takes in the answers that have arrived. All that asks the caches comes between this and `end_frame`.
    pub fn begin_frame(&mut self) {
        self.caches.begin_frame();
    }

    /// Sends off what the frame asked for.
    pub fn end_frame(&mut self) {
        self.caches.end_frame();
    }

    /// Lays the rows out for `room`, if anything that they depend on has changed.
    pub fn arrange_rows(&mut self, room: Room) {
        let analyses = RowAnalyses::ask(&mut self.caches.analyses, &self.options.rows, self.has_samples);
        self.rows.update(&self.run, &self.options.rows, analyses, room);
    }

    /// Lends out the parts that painting only reads, and the caches, which it changes.
    pub fn scene_and_caches(&mut self, palette: &'static Palette) -> (Scene<'_>, &mut Caches) {
        let Self { run, options, viewport, selection, rows, caches, has_samples, roles, .. } = self;
        (Scene { run, options, viewport, selection, rows, palette, has_samples: *has_samples, roles }, caches)
    }

    /// Paints the ruler and the rows with the answers that are here, and asks for the others.
    pub fn paint(&mut self, painter: &Painter, palette: &'static Palette) {
        let (scene, caches) = self.scene_and_caches(palette);
        paint_frame(painter, &scene, caches);
    }

    /// Paints the strip above the ruler.
    pub fn paint_minimap(&mut self, painter: &Painter, palette: &'static Palette) {
        let matches = self.search_request().and_then(|request| self.caches.analyses.get(&request));
        let sampled = self.sampled_search_request().and_then(|request| self.caches.analyses.get(&request));
        let mut places = Vec::new();
        places.extend(matches.as_ref().map(|matches| &matches.places[..]));
        places.extend(sampled.as_ref().map(|sampled| &sampled.places[..]));
        let title = self.title;
        let (scene, caches) = self.scene_and_caches(palette);
        paint_minimap(painter, &scene, caches, title, &places);
    }
}

/// What is shown.
impl Timeline {
    /// The whole view as it is now, for a bookmark, a command or a picture.
    pub fn setup(&self) -> Setup {
        let (from, to) = self.viewport.time.ends();
        Setup {
            from: from.map(|from| from.min(self.run.duration())),
            to,
            scroll: self.viewport.scroll().round() as u32,
            ..self.options.clone()
        }
    }

    /// Changes the whole view. The selection stays.
    pub fn show(&mut self, setup: Setup) {
        self.viewport.show(&self.run, &setup);
        self.options = setup;
    }

    /// Changes the layout. With `None`, it is the one that fits the window.
    pub fn set_layout(&mut self, layout: Option<Layout>) {
        self.options.rows.layout = layout;
        self.options.rows.flipped.clear();
        self.viewport.scroll_target = Some(0.0);
    }

    /// Shows every frame of all sampled stacks, or only their innermost frames.
    pub fn set_whole_stacks(&mut self, are_whole: bool) {
        let arrangement = &mut self.options.rows;
        arrangement.whole_stacks = are_whole;
        arrangement.flipped_stacks.clear();
        arrangement.no_stacks = false;
    }

    /// Shows only these ranks. Nothing changes if no process has one of them.
    pub fn show_ranks(&mut self, ranks: Ranks) {
        if ranks.has_any_of(&self.run) {
            self.options.rows.ranks = ranks;
            self.options.rows.rank_zoom = 0.0;
            self.selection.processes.clear();
        }
    }

    /// The selected ranks, unless they are just those that are shown.
    pub fn ranks_to_zoom_to(&self) -> Option<Ranks> {
        self.selection.ranks(&self.run).filter(|ranks| *ranks != self.options.rows.ranks)
    }

    /// Shows only the selected ranks, or else all.
    pub fn zoom_to_selected_ranks(&mut self) {
        self.show_ranks(self.ranks_to_zoom_to().unwrap_or_default());
    }

    /// Zooms to the measured range, or else the selected call, or else the whole run.
    pub fn fit_selection(&mut self) {
        match self.selection.time_range(&self.run) {
            Some((from, to)) => self.viewport.time.fit(from, to),
            None => self.viewport.time.show_all(),
        }
    }

    /// Shows a finding's longest wait, with the track that was waited for. A stream that waits is pinned above it.
    pub fn show_evidence(&mut self, finding: &Finding) {
        let Instance { track: waiting, awaited, from, to, .. } = finding.worst;
        let mut setup = Setup::of(finding.evidence());
        setup.rows.layout = Some(Layout::Nested);
        setup.waits = true;
        setup.critical_path = self.options.critical_path;
        if self.run.has(waiting) {
            let (_, track) = self.run.track(waiting);
            if !track.is_nested() {
                setup.rows.pinned.insert(RowKey::of_track(&self.run, waiting));
            }
        }
        self.show(setup);
        self.selection.measurement = Some(Measurement { began: from, ended: to });
        self.viewport.geometry.scroll = 0.0;
        self.viewport.reveal(awaited, 0);
    }

    /// What the panels analyse: the ranks that are shown, over the measured range or else the visible one.
    pub fn scope(&self) -> Scope {
        let (from, to) = match self.selection.measurement {
            Some(measurement) if measurement.began != measurement.ended => measurement.range(),
            _ => self.viewport.time.range(),
        };
        Scope {
            ranks: self.options.rows.ranks.clone(),
            from: (from > 0).then_some(from),
            to: (to <= self.run.duration()).then_some(to),
        }
    }
}

/// Searching, and going to calls.
impl Timeline {
    /// What is searched for, if anything is.
    pub fn search(&self) -> Option<Pattern> {
        let text = &self.options.search;
        if text.is_empty() { None } else { Some(Pattern::Typed(text.clone())) }
    }

    /// Selects the region or the function called `name`, and searches for it. If that is the search already, ends it.
    pub fn toggle_light(&mut self, name: &str) {
        let search = Pattern::typed_for(name);
        self.options.search = if self.options.search == search { String::new() } else { search };
        self.selection.region = Some(name.into());
    }

    /// The request for the search's matches in the shown ranks, over the whole run.
    pub fn search_request(&self) -> Option<request::Matches> {
        let pattern = self.search()?;
        let scope = Scope { ranks: self.options.rows.ranks.clone(), ..Scope::default() };
        Some(request::Matches { pattern, scope })
    }

    /// The request for the search's matches among the samples, if the run has any.
    pub fn sampled_search_request(&self) -> Option<request::SampledMatches> {
        let request::Matches { pattern, scope } = self.search_request()?;
        self.has_samples.then_some(request::SampledMatches { pattern, scope })
    }

    /// Goes to the search's next or previous match, from the selection or else from the view's edge.
    pub fn go_to_match(&mut self, forward: bool) {
        let Some(pattern) = self.search() else { return };
        let (view_start, view_end) = self.viewport.time.range();
        let past_call = self.selection.call;
        let past_stretch = self.selection.stretch;
        let (start, _) = match (past_call, past_stretch) {
            (Some(call), _) => call.times_in(&self.run),
            (None, Some(stretch)) => stretch.times_in(&self.run),
            (None, None) if forward => (view_start, view_end),
            (None, None) => (view_end, view_end),
        };
        let ranks = self.options.rows.ranks.clone();
        let past = (start, past_stretch.map(|stretch| stretch.track));
        let samples =
            request::NextSampledMatch { pattern: pattern.clone(), ranks: ranks.clone(), past, forward };
        // A selected stretch comes after all calls that start with it.
        let past_time = start + RunNs::from(past_stretch.is_some());
        let calls = request::NextMatch { pattern, ranks, past_time, past_call, forward };
        self.selection.go_to_next_match(calls, self.has_samples.then_some(samples));
    }

    /// Selects the call that is being looked up, if it has been found. Returns whether the lookup has just ended.
    pub fn finish_lookup(&mut self) -> bool {
        let caches = &mut self.caches;
        let Some(found) = self.selection.poll_lookup(&self.run, &mut caches.queries, &mut caches.analyses)
        else {
            return false;
        };
        if let Some(call) = found.call {
            self.select(call, found.zoom);
        } else if let Some(sampled) = found.sampled {
            self.select_sampled(sampled, found.zoom);
        }
        true
    }

    /// Selects a run of samples that a search has found, and changes the view and the rows as needed to show it.
    fn select_sampled(&mut self, SampledMatch { stretch, depth, .. }: SampledMatch, zoom: Zoom) {
        if !stretch.is_valid(&self.run) {
            return;
        }
        self.selection.select_stretch(stretch);
        let (start, end) = stretch.times_in(&self.run);
        if zoom == Zoom::Fit {
            self.viewport.time.fit(start, end);
        } else {
            self.viewport.bring_into_sight(start, end);
        }
        self.options.rows.no_stacks = false;
        let view = self.options.rows.stack_view(RowKey::of_track(&self.run, stretch.track));
        self.viewport.reveal_samples(stretch.track, if view == StackView::Whole { depth } else { 0 });
        if self.rows.y_of_samples(stretch.track).is_none() {
            self.give_row_to(stretch.track);
        }
    }

    /// Selects a call. Unless `zoom` is `Never`, the view and the rows change as needed to show it.
    pub fn select(&mut self, call: Call, zoom: Zoom) {
        if !self.run.has(call.track) {
            return;
        }
        self.selection.select_call(&self.run, call);
        let (start, end) = call.times_in(&self.run);
        match zoom {
            Zoom::Never => return,
            Zoom::IfNeeded => self.viewport.bring_into_sight(start, end),
            Zoom::Fit => self.viewport.time.fit(start, end),
        }
        self.viewport.reveal(call.track, call.span.depth);
        if self.rows.y_of_track(call.track).is_none() {
            self.give_row_to(call.track);
        }
    }

    /// Undoes whatever keeps a track from having a row.
    fn give_row_to(&mut self, index: TrackIndex) {
        let arrangement = &mut self.options.rows;
        let (process, track) = self.run.track(index);
        let process_key = RowKey::of_process(&self.run, index.process);
        arrangement.hidden.remove(&process_key);
        arrangement.hidden.remove(&RowKey::of_track(&self.run, index));
        arrangement.dormant |= process.is_dormant(track);
        if !arrangement.ranks.contains(process.meta.rank) {
            arrangement.ranks = Ranks::default();
        }
        if Matcher::of_field(&arrangement.filter).is_some_and(|filter| !passes(&filter, track)) {
            arrangement.filter.clear();
        }
        if self.rows.y_of_process(index.process).is_none() {
            arrangement.fold = false;
        }
        if self.rows.layout == Layout::Collapsed {
            arrangement.flipped.insert(process_key);
        } else {
            arrangement.layout = Some(Layout::Nested);
            arrangement.flipped.remove(&process_key);
        }
    }
}

/// What is known of one call.
impl Timeline {
    /// The known waits of a call, if waits are shown.
    pub fn waits_in(&self, call: Call) -> &[Waited] {
        if self.options.waits { self.caches.overlay.waits_in(&self.run, call) } else { &[] }
    }

    /// The known launches of which a call is either end.
    pub fn launches_of(&mut self, call: Call) -> &[Launch] {
        self.caches.launches.of_call(&mut self.caches.analyses, &self.run, call)
    }

    /// The known messages that a call sent, or whose receives it completed.
    pub fn messages_of(&mut self, call: Call) -> Vec<Message> {
        messages_of_call(&mut self.caches.analyses, &self.run, &self.viewport.time, call)
    }
}

/// Changing to a later state of the run.
impl Timeline {
    /// Shows what `earlier` does of an earlier state of the run. A view of the run's end moves on with the end.
    pub fn mirror(&mut self, earlier: &Self) {
        let mut setup = earlier.setup();
        let (_, view_end) = earlier.viewport.time.range();
        let was_live = earlier.run.processes().iter().any(|process| !process.finished);
        if was_live && view_end >= earlier.run.duration() {
            let growth = self.run.duration() - earlier.run.duration();
            let width = earlier.viewport.time.width() as RunNs;
            setup.from = setup.from.filter(|&from| from > 0).map(|from| from + growth);
            setup.to = setup.from.map(|from| from + width);
        }
        self.show(setup);
        self.title = earlier.title;
        self.viewport.inherit(&earlier.viewport);
        self.selection.inherit(&self.run, &earlier.selection, &earlier.run);
        // The pane of details would else blink.
        if let Some(call) = self.selection.call {
            self.caches.queries.ask(&Query::Details(call));
        }
        if let Some(stretch) = self.selection.stretch {
            self.caches.queries.ask(&Query::Stretch(stretch));
        }
    }

    /// Swaps places with `earlier`, and goes on with any search that it has begun.
    pub fn replace(&mut self, earlier: &mut Self) {
        self.selection.take_over_search(&mut earlier.selection);
        std::mem::swap(self, earlier);
    }
}
