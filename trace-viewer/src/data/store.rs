//! The answers so far, and the textures made from them, within a byte budget.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{ColorImage, TextureHandle, TextureId, TextureOptions};
use trace_analysis::Launch;
use trace_core::read::Run;
use trace_core::zoom::Tile;
use trace_core::{Detail, Span};

use super::query::{Activity, Answer, Arrows, Probe, Query};
use super::workers::Workers;

/// What is on the screen stays, even past this.
const BUDGET: usize = 256 << 20;

struct Entry {
    answer: Answer,
    /// Unset until it is first painted; then nothing if its image is blank.
    texture: Option<Option<TextureHandle>>,
    bytes: usize,
    last_frame: u64,
}

pub struct Store {
    ctx: egui::Context,
    workers: Workers,
    entries: HashMap<Query, Entry>,
    bytes: usize,
    budget: usize,
    frame: u64,
    urgent: Vec<Query>,
    wanted: Vec<Query>,
    last: Vec<Query>,
}

impl Store {
    pub fn new(run: &Arc<Run>, ctx: &egui::Context) -> Self {
        Self {
            ctx: ctx.clone(),
            workers: Workers::start(run, ctx),
            entries: HashMap::new(),
            bytes: 0,
            budget: BUDGET,
            frame: 0,
            urgent: Vec::new(),
            wanted: Vec::new(),
            last: Vec::new(),
        }
    }

    /// Takes in the answers that have arrived.
    pub fn begin_frame(&mut self) {
        self.frame += 1;
        self.urgent.clear();
        self.wanted.clear();
        self.last.clear();
        while self.collect(false) {}
    }

    /// Asks for what this frame lacked, which drops what only earlier frames wanted.
    pub fn end_frame(&mut self) {
        self.workers.ask(self.urgent.iter().chain(&self.wanted).chain(&self.last).copied());
        if self.bytes > self.budget {
            self.evict();
        }
    }

    /// Whether the last frame lacked nothing.
    pub fn is_settled(&self) -> bool {
        self.urgent.is_empty() && self.wanted.is_empty() && self.last.is_empty()
    }

    /// Blocks until all that the last frame lacked is here.
    pub fn wait(&mut self) {
        while let Some(query) = self.urgent.pop().or_else(|| self.wanted.pop()).or_else(|| self.last.pop()) {
            while !self.entries.contains_key(&query) && self.collect(true) {}
        }
    }

    fn collect(&mut self, block: bool) -> bool {
        let Some((query, answer)) = self.workers.collect(block) else { return false };
        let entry = Entry { bytes: answer.bytes(), answer, texture: None, last_frame: self.frame };
        self.bytes += entry.bytes;
        self.bytes -= self.entries.insert(query, entry).map_or(0, |old| old.bytes);
        true
    }

    /// Drops the longest unused, with room to spare so that it is not needed every frame.
    fn evict(&mut self) {
        let mut unused: Vec<(u64, Query)> = (self.entries.iter())
            .filter(|(_, entry)| entry.last_frame < self.frame)
            .map(|(&query, entry)| (entry.last_frame, query))
            .collect();
        unused.sort_unstable_by_key(|&(last_frame, _)| last_frame);
        for (_, query) in unused {
            if self.bytes <= self.budget / 4 * 3 {
                break;
            }
            self.bytes -= self.entries.remove(&query).map_or(0, |entry| entry.bytes);
        }
    }

    /// Whether the answer is here. If so, it is kept for this frame.
    pub fn has(&mut self, query: Query) -> bool {
        self.entries.get_mut(&query).map(|entry| entry.last_frame = self.frame).is_some()
    }

    pub fn want(&mut self, query: Query) {
        self.wanted.push(query);
    }

    pub fn want_first(&mut self, query: Query) {
        self.urgent.push(query);
    }

    pub fn tile(&self, query: Query) -> Option<&Tile> {
        if let Answer::Tile(tile) = &self.entries.get(&query)?.answer { Some(tile) } else { None }
    }

    pub fn activity(&self, query: Query) -> Option<&Activity> {
        if let Answer::Activity(sum) = &self.entries.get(&query)?.answer { Some(sum) } else { None }
    }

    /// What `probe` finds, once that is known.
    pub fn span(&mut self, probe: Probe) -> Option<Option<Span>> {
        let query = Query::Span(probe);
        if !self.has(query) {
            self.want_first(query);
        }
        if let Answer::Span(span) = self.entries.get(&query)?.answer { Some(span) } else { None }
    }

    /// Whether the answer is here. If not, it is asked for after all that is to be painted.
    pub fn ask_later(&mut self, query: Query) -> bool {
        let is_here = self.has(query);
        self.last.extend((!is_here).then_some(query));
        is_here
    }

    fn later(&mut self, query: Query) -> Option<&Answer> {
        self.ask_later(query).then(|| &self.entries[&query].answer)
    }

    pub fn launches(&mut self, query: Query) -> &[Launch] {
        if let Some(Answer::Launches(launches)) = self.later(query) { launches } else { &[] }
    }

    pub fn details(&mut self, query: Query) -> &[Detail] {
        if let Some(Answer::Details(details)) = self.later(query) { details } else { &[] }
    }

    pub fn arrows(&self, query: Query) -> Option<&Arrows> {
        if let Answer::Arrows(arrows) = &self.entries.get(&query)?.answer { Some(arrows) } else { None }
    }

    /// The texture for an answer and its height. `draw` makes the image the first time.
    pub fn texture(
        &mut self,
        query: Query,
        draw: impl FnOnce(&Self) -> Option<ColorImage>,
    ) -> Option<(TextureId, usize)> {
        if self.entries.get(&query)?.texture.is_none() {
            let texture =
                draw(self).map(|image| self.ctx.load_texture("tile", image, TextureOptions::NEAREST));
            let bytes = texture.as_ref().map_or(0, TextureHandle::byte_size);
            let entry = self.entries.get_mut(&query)?;
            entry.texture = Some(texture);
            entry.bytes += bytes;
            self.bytes += bytes;
        }
        let texture = self.entries.get(&query)?.texture.as_ref()?.as_ref()?;
        Some((texture.id(), texture.resolution()[1]))
    }
}

#[cfg(test)]
mod tests {
    use trace_core::read::TrackIndex;
    use trace_core::zoom::TileKey;

    use super::*;
    use crate::tests::runs;

    #[test]
    fn the_budget_drops_the_oldest_and_never_what_is_on_screen() {
        let (_dir, run) = runs::open(runs::steps);
        let mut store = Store::new(&run, &egui::Context::default());
        store.budget = 20_000;
        let track = TrackIndex { process: 0, track: 0 };
        let queries: Vec<Query> =
            TileKey::covering(0, 0, 256 * 100).map(|key| Query::Tile(track, key)).collect();
        let frame = |store: &mut Store, shown: &[Query]| {
            store.begin_frame();
            for &query in shown {
                if !store.has(query) {
                    store.want(query);
                }
            }
            store.end_frame();
            store.wait();
        };
        for &query in &queries {
            frame(&mut store, &[queries[0], query]);
            assert!(store.bytes < 25_000, "{}", store.bytes);
        }
        assert!(store.has(queries[0]) && store.has(queries[98]) && !store.has(queries[1]));

        frame(&mut store, &queries);
        frame(&mut store, &queries);
        assert!(queries.iter().all(|&query| store.has(query)));
    }
}
