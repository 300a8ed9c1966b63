//! The answers so far, and the textures made from them, within a byte budget.

use egui::{ColorImage, TextureHandle, TextureId, TextureOptions};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_core::Span;
use trace_core::zoom::Tile;
use trace_query::{Answer, Failure, Query, Source};

use super::workers::Workers;

/// What is on the screen stays, even past this.
const BUDGET: usize = 192 << 20;
/// A frame takes in answers up to about this many bytes, since it must make textures of them.
const PER_FRAME: usize = 600 << 10;

struct Entry {
    answer: Answer,
    /// Unset until it is first painted; then nothing if its image is blank.
    texture: Option<Option<TextureHandle>>,
    last_frame: u64,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.answer.bytes() + self.texture.iter().flatten().map(TextureHandle::byte_size).sum::<usize>()
    }
}

pub struct Store {
    /// Why a query last failed. It is not asked again.
    pub failure: Option<Failure>,
    failed: FxHashSet<Query>,
    ctx: egui::Context,
    workers: Workers,
    entries: FxHashMap<Query, Entry>,
    bytes: usize,
    budget: usize,
    frame: u64,
    urgent: Vec<Query>,
    wanted: Vec<Query>,
    /// What the next moves may need.
    spare: Vec<Query>,
    /// Whether this frame has a stretch with nothing to paint, not even a stand-in.
    pub has_gaps: bool,
}

impl Store {
    pub fn new(source: &Source, ctx: &egui::Context) -> Self {
        let (failure, failed, entries, urgent, wanted, spare, has_gaps) = Default::default();
        let (ctx, workers) = (ctx.clone(), Workers::start(source, ctx));
        Self {
            failure,
            failed,
            ctx,
            workers,
            entries,
            bytes: 0,
            budget: BUDGET,
            frame: 0,
            urgent,
            wanted,
            spare,
            has_gaps,
        }
    }

    /// Takes in the answers that have arrived.
    pub fn begin_frame(&mut self) {
        self.frame += 1;
        self.urgent.clear();
        self.wanted.clear();
        self.spare.clear();
        self.has_gaps = false;
        let most = self.bytes + PER_FRAME;
        while self.collect(false) {
            if self.bytes > most {
                return self.ctx.request_repaint();
            }
        }
    }

    /// Asks for what this frame lacked, which drops what only earlier frames wanted.
    pub fn end_frame(&mut self) {
        self.workers.ask(self.urgent.iter().chain(&self.wanted).chain(&self.spare));
        if self.bytes > self.budget {
            self.evict();
        }
    }

    /// Whether the last frame lacked nothing that can be had.
    pub fn is_settled(&self) -> bool {
        self.urgent.is_empty() && self.wanted.is_empty()
    }

    /// Whether it also has all that the next move may need.
    pub fn is_stocked(&self) -> bool {
        self.is_settled() && self.spare.is_empty()
    }

    /// Blocks until all that the last frame lacked is here.
    pub fn wait(&mut self) {
        while let Some(query) = self.urgent.pop().or_else(|| self.wanted.pop()) {
            while !self.entries.contains_key(&query) && !self.failed.contains(&query) && self.collect(true) {}
        }
    }

    fn collect(&mut self, block: bool) -> bool {
        match self.workers.collect(block) {
            None => return false,
            Some((query, Ok(answer))) => {
                self.bytes += answer.bytes();
                let entry = Entry { answer, texture: None, last_frame: self.frame };
                self.bytes -= self.entries.insert(query, entry).map_or(0, |old| old.bytes());
            }
            Some((query, Err(failure))) => (self.failure, _) = (Some(failure), self.failed.insert(query)),
        }
        true
    }

    /// Drops the longest unused, with room to spare so that it is not needed every frame.
    fn evict(&mut self) {
        let mut ages: Vec<_> = self.entries.values().map(|entry| (entry.last_frame, entry.bytes())).collect();
        ages.sort_unstable();
        let mut left = self.bytes;
        let first_kept = ages.into_iter().find(|&(_, bytes)| {
            left -= bytes;
            left + bytes <= self.budget / 8 * 7
        });
        let first_kept = first_kept.map_or(self.frame, |(frame, _)| frame);
        self.bytes -= self
            .entries
            .extract_if(|_, entry| entry.last_frame < first_kept)
            .map(|(_, entry)| entry.bytes())
            .sum::<usize>();
    }

    /// Whether the answer is here. If so, it is kept for this frame.
    pub fn has(&mut self, query: &Query) -> bool {
        self.entries.get_mut(query).map(|entry| entry.last_frame = self.frame).is_some()
    }

    pub fn want(&mut self, query: Query) {
        self.wanted.extend(Some(query).filter(|query| !self.failed.contains(query)));
    }

    pub fn want_first(&mut self, query: Query) {
        self.urgent.extend(Some(query).filter(|query| !self.failed.contains(query)));
    }

    /// Asks for it after all else, unless it is here. No frame waits for it.
    pub fn want_spare(&mut self, query: Query) {
        if !self.has(&query) && !self.failed.contains(&query) {
            self.spare.push(query);
        }
    }

    pub fn get(&self, query: &Query) -> Option<&Answer> {
        Some(&self.entries.get(query)?.answer)
    }

    pub fn tile(&self, query: &Query) -> Option<&Tile> {
        if let Answer::Tile(tile) = self.get(query)? { Some(tile) } else { None }
    }

    /// The answer if it is here. If not, it is asked for before all else.
    pub fn ask(&mut self, query: &Query) -> Option<&Answer> {
        if !self.has(query) {
            self.want_first(query.clone());
        }
        self.get(query)
    }

    /// The span that a query finds, once that is known.
    pub fn span(&mut self, query: &Query) -> Option<Option<Span>> {
        if let Answer::Span(span) = self.ask(query)? { Some(*span) } else { None }
    }

    /// The texture for an answer and its height. `draw` makes the image the first time.
    pub fn texture(
        &mut self,
        query: &Query,
        draw: impl FnOnce(&Answer) -> Option<ColorImage>,
    ) -> Option<(TextureId, usize)> {
        let Entry { answer, texture, .. } = self.entries.get_mut(query)?;
        let texture = texture.get_or_insert_with(|| {
            let texture = self.ctx.load_texture("tile", draw(answer)?, TextureOptions::NEAREST);
            self.bytes += texture.byte_size();
            Some(texture)
        });
        texture.as_ref().map(|texture| (texture.id(), texture.resolution()[1]))
    }

    /// Has every texture drawn again, since colours have changed.
    pub fn forget_textures(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.texture = None);
        self.bytes = self.entries.values().map(Entry::bytes).sum();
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
            for query in shown {
                if !store.has(query) {
                    store.want(query.clone());
                }
            }
            store.end_frame();
            store.wait();
        };
        for query in &queries {
            frame(&mut store, &[queries[0].clone(), query.clone()]);
            assert!(store.bytes < 25_000, "{}", store.bytes);
        }
        assert!(store.has(&queries[0]) && store.has(&queries[98]) && !store.has(&queries[1]));

        frame(&mut store, &queries);
        frame(&mut store, &queries);
        assert!(queries.iter().all(|query| store.has(query)));
    }
}
