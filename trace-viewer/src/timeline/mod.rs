//! The timeline: a ruler over rows of spans.
//!
//! [`Timeline::paint`] needs only a painter, so the window and the picture share it. `input`, `pointer`,
//! `headings` and `overview` add what only a window has.

mod arrows;
mod cells;
mod cover;
mod dense;
mod frame;
mod headings;
mod history;
mod input;
mod messages;
mod overlay;
mod overview;
mod paint;
mod pointer;
mod rows;
mod seek;
mod series;
mod spans;
mod ticks;
mod view;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use egui::{Color32, Rect};
use rustc_hash::FxHashMap;
use trace_analysis::{Call, Launch, Matcher, Pattern, Ranks, Scope};
use trace_core::RunNs;
use trace_core::meta::Name;
use trace_core::read::{Run, TrackIndex};
use trace_query::{Layout, Order, Outcome, Query, Setup, Source, Study};

use crate::data::{Store, Studies};
use crate::look::{GHOST, Palette, lit_color, name_color};
pub use frame::{Frame, RULER};
use history::History;
pub use messages::is_in;
pub use overview::OVERVIEW;
pub use paint::fitted;
pub use rows::{Content, Rows};
#[cfg(test)]
pub use rows::{LANE, PADDING, Row};
use seek::Sought;
pub use seek::Zoom;
pub use view::TimeView;

pub struct Timeline {
    pub source: Source,
    pub run: Arc<Run>,
    /// Its times and its scrolling are stale: [`Timeline::setup`] has them as they are.
    pub options: Setup,
    pub view: TimeView,
    pub rows: Rows,
    pub store: Store,
    pub studies: Studies,
    pub selected: Option<Call>,
    /// The region of the call that was last selected, or the one that was picked in a panel.
    pub region: Option<String>,
    /// The processes whose rows are selected.
    pub chosen: HashSet<usize>,
    /// The times at which a measuring drag began and ended.
    pub measured: Option<(RunNs, RunNs)>,
    /// Where the last frame was painted.
    pub frame: Frame,
    history: History,
    hovered: Option<Call>,
    /// A call that is still being looked up, and a lane that is yet to be scrolled to.
    sought: Option<Sought>,
    revealed: Option<(TrackIndex, u32)>,
    scroll_to: Option<f32>,
    /// While a zoom in rank lasts, the height on the screen that stays put, and the place among the ranks there.
    rank_anchor: Option<[f32; 2]>,
    /// The dense layout's last pictures, the newest last, each with whether it was whole.
    sheets: Vec<(dense::Sheet, bool)>,
    /// The last few calls whose launches were looked for, with those.
    launched: Vec<(Call, Vec<Launch>)>,
    /// What this frame says in its corner.
    notes: Vec<String>,
    /// The waits and the critical path in view, if either is shown.
    overlay: Option<Arc<Outcome>>,
    colors: Colors,
}

/// The colours of names, and what they depend on.
struct Colors {
    key: (String, bool, Color32),
    /// Only the names that it takes keep their colours.
    matcher: Option<Matcher>,
    palette: &'static Palette,
    /// For each process that has been painted, by the slots of its names.
    known: FxHashMap<usize, Arc<[Color32]>>,
}

impl Colors {
    fn new(search: &str, is_shaded: bool, palette: &'static Palette) -> Self {
        let matcher = Matcher::of_field(search);
        Self {
            key: (search.into(), is_shaded, palette.canvas),
            matcher,
            palette,
            known: FxHashMap::default(),
        }
    }

    fn of(&self, name: &Name) -> Color32 {
        match &self.matcher {
            None => name_color(name),
            Some(matcher) if matcher.takes(&name.text) => lit_color(&name.text, name.category),
            Some(_) => self.palette.dimmed,
        }
    }

    /// That of calls too short to have been sampled, which must not outshine a dimmed span.
    fn ghost(&self) -> Color32 {
        GHOST.gamma_multiply(if self.matcher.is_some() { 0.35 } else { 1.0 })
    }

    fn of_process(&mut self, run: &Run, process: usize) -> Arc<[Color32]> {
        if !self.known.contains_key(&process) {
            let colors = run.processes()[process].names().all().iter().map(|name| self.of(name)).collect();
            self.known.insert(process, colors);
        }
        self.known[&process].clone()
    }
}

/// Adds `item` to a set, or takes it out if it is there.
fn flip<T: Ord>(set: &mut std::collections::BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}

/// A call of `earlier`, if it is known to be the same in `later`, which is that run or a later state of it.
pub fn same_call(call: Call, earlier: &Arc<Run>, later: &Arc<Run>) -> Option<Call> {
    let identity = |run: &Run| {
        run.has(call.track)
            .then(|| run.track(call.track))
            .map(|(process, track)| (process.meta.pid, track.meta.id))
    };
    // One that had not ended may have by now.
    (Arc::ptr_eq(earlier, later) || (call.span.finished && identity(earlier) == identity(later)))
        .then_some(call)
}

/// The length of the run, with room for the names of the calls in which it stopped.
fn length_of(run: &Run) -> RunNs {
    let has_finished = run.processes().iter().all(|process| process.finished);
    run.duration() + if has_finished { 0 } else { run.duration() / 8 }
}

impl Timeline {
    pub fn new(source: &Source, setup: Setup, ctx: &egui::Context) -> Self {
        let view = TimeView::new(length_of(source.run()), setup.from, setup.to);
        Self {
            source: source.clone(),
            run: source.run().clone(),
            view,
            rows: Rows::default(),
            store: Store::new(source, ctx),
            studies: Studies::new(source, ctx),
            selected: None,
            region: None,
            chosen: HashSet::new(),
            measured: None,
            frame: Frame::new(Rect::ZERO, setup.scroll as f32, 0.0, 1.0),
            history: History::new(view),
            hovered: None,
            sought: None,
            revealed: None,
            scroll_to: Some(setup.scroll as f32),
            rank_anchor: None,
            sheets: Vec::new(),
            launched: Vec::new(),
            notes: Vec::new(),
            overlay: None,
            colors: Colors::new("", false, Palette::of(ctx.theme())),
            options: setup,
        }
    }

    /// What it shows now.
    pub fn setup(&self) -> Setup {
        let (from, to) = self.view.ends();
        let from = from.map(|from| from.min(self.run.duration()));
        Setup {
            from,
            to,
            scroll: self.scroll_to.unwrap_or(self.frame.scroll).round() as u32,
            ..self.options.clone()
        }
    }

    pub fn show(&mut self, setup: Setup) {
        self.view = TimeView::new(length_of(&self.run), setup.from, setup.to);
        (self.scroll_to, self.options) = (Some(setup.scroll as f32), setup);
    }

    /// Shows what `earlier` does of an earlier state of the run. A view of its end moves on with the end.
    pub fn mirror(&mut self, earlier: &Self) {
        let (mut setup, growth) = (earlier.setup(), self.run.duration() - earlier.run.duration());
        if earlier.view.range().1 >= earlier.run.duration()
            && earlier.run.processes().iter().any(|one| !one.finished)
        {
            setup.from = setup.from.filter(|&from| from > 0).map(|from| from + growth);
            setup.to = setup.from.map(|from| from + earlier.view.width() as RunNs);
        }
        self.show(setup);
        (self.frame, self.measured, self.region) = (earlier.frame, earlier.measured, earlier.region.clone());
        self.history = earlier.history.carried_to(self.view);
        self.selected = earlier.selected.and_then(|call| same_call(call, &earlier.run, &self.run));
        self.selected.into_iter().for_each(|call| _ = self.store.ask(&Query::Details(call)));
        if self.run.processes().len() == earlier.run.processes().len() {
            self.chosen.clone_from(&earlier.chosen);
        }
    }

    /// Takes the place of `earlier`, and goes on with any search that it has begun.
    pub fn replace(&mut self, earlier: &mut Self) {
        self.sought = earlier.sought.take().filter(|sought| matches!(sought, Sought::Match(_)));
        std::mem::swap(self, earlier);
    }

    pub fn begin_frame(&mut self) {
        self.store.begin_frame();
        self.studies.begin_frame();
    }

    pub fn end_frame(&mut self) {
        self.store.end_frame();
        // What is found on clocks that are about to be corrected would be wrong.
        self.studies.end_frame(self.store.is_settled() && !self.source.is_rough());
    }

    /// Whether the last frame lacked nothing at all.
    pub fn is_complete(&self) -> bool {
        self.store.is_settled() && self.studies.is_settled()
    }

    /// Lays the rows out, if anything that they depend on has changed. The body is `height` tall.
    pub fn arrange(&mut self, height: f32) {
        let wanted = &self.options.rows;
        let times = match &wanted.order {
            Order::Time(region) => {
                self.studies.get(&Study::Matches(Pattern::Exact(region.clone()), Scope::default()))
            }
            _ => None,
        };
        let groups = wanted.fold.then(|| self.studies.get(&Study::Alike)).flatten();
        let series = self.studies.get(&Study::Series);
        self.rows.update(&self.run, wanted, rows::Known { series, groups, times }, height);
    }

    fn set_palette(&mut self, palette: &'static Palette) {
        let (search, is_shaded) = (&self.options.search, self.rows.layout == Layout::Stragglers);
        if (&self.colors.key.0, self.colors.key.1, self.colors.key.2) != (search, is_shaded, palette.canvas) {
            self.colors = Colors::new(search, is_shaded, palette);
            self.store.forget_textures();
        }
    }

    pub fn set_layout(&mut self, layout: Layout) {
        (self.options.rows.layout, self.scroll_to) = (Some(layout), Some(0.0));
        self.options.rows.flipped.clear();
    }

    /// Nothing changes if no process has one of these ranks.
    pub fn show_ranks(&mut self, ranks: Ranks) {
        if ranks.has_any_of(&self.run) {
            (self.options.rows.ranks, self.options.rows.rank_zoom) = (ranks, 0.0);
            self.chosen.clear();
        }
    }

    /// The ranks that are shown, over the measured range or else the visible one.
    pub fn scope(&self) -> Scope {
        let measured = self.measured.map(|(one, other)| (one.min(other), one.max(other)));
        let (from, to) = measured.filter(|(from, to)| from < to).unwrap_or(self.view.range());
        let (from, to) = ((from > 0).then_some(from), (to <= self.run.duration()).then_some(to));
        Scope { ranks: self.options.rows.ranks.clone(), from, to }
    }

    /// What is searched for, if anything is.
    pub fn search(&self) -> Option<Pattern> {
        (!self.options.search.is_empty()).then(|| Pattern::Typed(self.options.search.clone()))
    }

    /// The study that counts the search's matches.
    pub fn count_of_matches(&self) -> Option<Study> {
        Some(Study::Matches(
            self.search()?,
            Scope { ranks: self.options.rows.ranks.clone(), ..Scope::default() },
        ))
    }

    /// Zooms to the measured range, or else the selected call, or else the whole run.
    pub fn fit_selection(&mut self) {
        match self.measured.or(self.selected.map(|call| call.times_in(&self.run))) {
            Some((one, other)) => self.view.frame(one.min(other), one.max(other)),
            None => self.view.show_all(),
        }
    }

    /// Three times two to the power `level` nanoseconds, around the middle of the view.
    fn stretch(&self, level: u32) -> Range<RunNs> {
        let (from, to) = self.view.range();
        let index = (from.midpoint(to) >> level) - 1;
        index.saturating_mul(1 << level)..(index + 3).saturating_mul(1 << level)
    }

    /// Where `time` is on the screen. Far times are moved nearer, to keep shapes small.
    pub fn x_of(&self, time: RunNs) -> f32 {
        let lanes = self.frame.lanes;
        lanes.left() + self.view.place_of(time).clamp(-0.5, 1.5) as f32 * lanes.width()
    }

    fn place_at(&self, x: f32) -> f64 {
        f64::from((x - self.frame.lanes.left()) / self.frame.lanes.width())
    }

    fn time_at(&self, x: f32) -> RunNs {
        self.view.time_at(self.place_at(x))
    }
}
