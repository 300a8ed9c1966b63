//! The colour of each name, which depends on the search and the theme.

use egui::Color32;
use rustc_hash::FxHashMap;
use trace_analysis::Matcher;
use trace_core::meta::Name;
use trace_core::read::Run;
use trace_source::ShownFunction;

use crate::theme::{GHOST, Palette, SampledColors, match_color, name_color, name_match_color};

pub struct Colors {
    search: String,
    /// The compiled search, if there is a valid one. Only the names that match it keep a colour.
    matcher: Option<Matcher>,
    shows_stragglers: bool,
    palette: &'static Palette,
    /// For each process that has been painted, the colours by the slots of its names.
    by_process: FxHashMap<usize, Vec<Color32>>,
}

impl Colors {
    pub fn new(search: &str, shows_stragglers: bool, palette: &'static Palette) -> Self {
        Self {
            search: search.into(),
            matcher: Matcher::of_field(search),
            shows_stragglers,
            palette,
            by_process: FxHashMap::default(),
        }
    }

    /// Whether [`Colors::new`] would give the same colours for these arguments.
    pub fn is_for(&self, search: &str, shows_stragglers: bool, palette: &Palette) -> bool {
        self.search == search
            && self.shows_stragglers == shows_stragglers
            && self.palette.canvas == palette.canvas
    }

    pub fn palette(&self) -> &'static Palette {
        self.palette
    }

    pub fn of_name(&self, name: &Name) -> Color32 {
        color_of(name, self.matcher.as_ref(), self.palette)
    }

    /// Whether there is a search, and it matches `name`.
    pub fn is_match(&self, name: &str) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.takes(name))
    }

    /// The colours of a sampled function's box.
    pub fn of_function(&self, ShownFunction { name, category }: &ShownFunction) -> SampledColors {
        match &self.matcher {
            None => SampledColors::of(name, *category, self.palette),
            Some(matcher) if matcher.takes(name) => SampledColors::plain(match_color(name, *category)),
            Some(_) => SampledColors::plain(self.palette.dimmed),
        }
    }

    /// The colours of a process's names, by their slots.
    pub fn of_process(&mut self, run: &Run, process: usize) -> &[Color32] {
        self.by_process.entry(process).or_insert_with(|| {
            let names = run.processes()[process].names().all();
            names.iter().map(|name| color_of(name, self.matcher.as_ref(), self.palette)).collect()
        })
    }

    /// Whether there is a search, which dims all that it does not match.
    pub fn is_searching(&self) -> bool {
        self.matcher.is_some()
    }

    /// The colour of a thread's time outside recorded calls.
    pub fn outside(&self) -> Color32 {
        if self.is_searching() { self.palette.grid } else { self.palette.outside }
    }

    /// The colour of calls that a snapshot has missed, which must not outshine a dimmed span.
    pub fn ghost(&self) -> Color32 {
        let opacity = if self.matcher.is_some() { 0.35 } else { 1.0 };
        GHOST.gamma_multiply(opacity)
    }
}

fn color_of(name: &Name, search: Option<&Matcher>, palette: &Palette) -> Color32 {
    match search {
        None => name_color(name),
        Some(matcher) if matcher.takes(&name.text) => name_match_color(name),
        Some(_) => palette.dimmed,
    }
}
