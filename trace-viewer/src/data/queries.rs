//! The answers to quick questions, and the textures made from them, within a byte budget.

use egui::{ColorImage, TextureHandle, TextureId, TextureOptions};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_core::Span;
use trace_core::zoom::Tile;
use trace_source::{Answer, Failure, Query, Source};

use super::workers::{Reply, Workers};

/// The size of the cache. What is on the screen stays, even past this.
const BUDGET_BYTES: usize = 192 << 20;
/// A frame takes in answers up to about this size, since it must make textures of them.
const BYTES_PER_FRAME: usize = 600 << 10;

/// An answer's image, ready to be painted.
#[derive(Clone, Copy)]
pub struct Texture {
    pub id: TextureId,
    /// The image's height in texels.
    pub rows: usize,
}

enum TextureSlot {
    NotDrawn,
    /// The answer has nothing to show.
    Blank,
    Drawn(TextureHandle),
}

struct Entry {
    answer: Answer,
    texture: TextureSlot,
    last_used_frame: u64,
}

impl Entry {
    fn bytes(&self) -> usize {
        match &self.texture {
            TextureSlot::Drawn(texture) => self.answer.bytes() + texture.byte_size(),
            TextureSlot::NotDrawn | TextureSlot::Blank => self.answer.bytes(),
        }
    }
}

/// A cache of answers, which has its workers fetch what a frame finds missing.
pub struct Queries {
    ctx: egui::Context,
    workers: Workers,
    entries: FxHashMap<Query, Entry>,
    bytes: usize,
    budget: usize,
    frame: u64,
    /// The queries that have failed. They are not asked again.
    failed: FxHashSet<Query>,
    last_failure: Option<Failure>,
    /// What this frame lacks, and needs before all else.
    urgent: Vec<Query>,
    /// The rest of what this frame lacks.
    wanted: Vec<Query>,
    /// What the next moves of the view may need.
    prefetched: Vec<Query>,
    has_gaps: bool,
}

impl Queries {
    /// An empty cache. Each answer repaints `ctx`.
    pub fn new(source: &Source, ctx: &egui::Context) -> Self {
        Self {
            ctx: ctx.clone(),
            workers: Workers::start(source, ctx),
            entries: FxHashMap::default(),
            bytes: 0,
            budget: BUDGET_BYTES,
            frame: 0,
            failed: FxHashSet::default(),
            last_failure: None,
            urgent: Vec::new(),
            wanted: Vec::new(),
            prefetched: Vec::new(),
            has_gaps: false,
        }
    }

    /// Takes in the answers that have arrived.
    pub fn begin_frame(&mut self) {
        self.frame += 1;
        self.urgent.clear();
        self.wanted.clear();
        self.prefetched.clear();
        self.has_gaps = false;
        let most_bytes = self.bytes + BYTES_PER_FRAME;
        while let Some(reply) = self.workers.try_collect() {
            self.insert(reply);
            if self.bytes > most_bytes {
                self.ctx.request_repaint();
                break;
            }
        }
    }

    /// Asks for what this frame lacked, which drops what only earlier frames wanted.
    pub fn end_frame(&mut self) {
        self.workers.replace_queue(self.urgent.iter().chain(&self.wanted).chain(&self.prefetched));
        if self.bytes > self.budget {
            self.evict();
        }
    }

    /// Whether the last frame lacked nothing that can be had.
    pub fn is_settled(&self) -> bool {
        self.urgent.is_empty() && self.wanted.is_empty()
    }

    /// Whether the cache is settled, and also has all that the next move may need.
    pub fn has_prefetched_all(&self) -> bool {
        self.is_settled() && self.prefetched.is_empty()
    }

    /// Records that this frame has a stretch with nothing to paint, not even a stand-in.
    pub fn note_gap(&mut self) {
        self.has_gaps = true;
    }

    /// Whether the last frame called [`Queries::note_gap`].
    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// Why a query has failed, if one has since the last call.
    pub fn take_failure(&mut self) -> Option<Failure> {
        self.last_failure.take()
    }

    /// Blocks until all that the last frame lacked is here.
    pub fn wait(&mut self) {
        while let Some(query) = self.urgent.pop().or_else(|| self.wanted.pop()) {
            while !self.entries.contains_key(&query) && !self.failed.contains(&query) {
                let Some(reply) = self.workers.collect() else { break };
                self.insert(reply);
            }
        }
    }

    fn insert(&mut self, Reply { query, answer }: Reply) {
        match answer {
            Ok(answer) => {
                self.bytes += answer.bytes();
                let entry = Entry { answer, texture: TextureSlot::NotDrawn, last_used_frame: self.frame };
                if let Some(replaced) = self.entries.insert(query, entry) {
                    self.bytes -= replaced.bytes();
                }
            }
            Err(failure) => {
                self.last_failure = Some(failure);
                self.failed.insert(query);
            }
        }
    }

    /// Drops the least recently used answers, with room to spare so that the next frame need not do so too.
    fn evict(&mut self) {
        let oldest_kept = self.oldest_frame_within(self.budget / 8 * 7);
        for (_, entry) in self.entries.extract_if(|_, entry| entry.last_used_frame < oldest_kept) {
            self.bytes -= entry.bytes();
        }
    }

    /// The oldest frame whose answers can stay if the cache is to shrink to about `target_bytes`.
    fn oldest_frame_within(&self, target_bytes: usize) -> u64 {
        let mut uses =
            Vec::from_iter(self.entries.values().map(|entry| (entry.last_used_frame, entry.bytes())));
        uses.sort_unstable();
        let mut remaining = self.bytes;
        for (frame, bytes) in uses {
            if remaining <= target_bytes {
                return frame;
            }
            remaining -= bytes;
        }
        self.frame
    }

    /// Whether the answer is here. If so, it counts as used in this frame, and is safe from eviction.
    pub fn touch(&mut self, query: &Query) -> bool {
        let Some(entry) = self.entries.get_mut(query) else { return false };
        entry.last_used_frame = self.frame;
        true
    }

    /// Asks for an answer that this frame lacks.
    pub fn want(&mut self, query: Query) {
        if !self.failed.contains(&query) {
            self.wanted.push(query);
        }
    }

    /// Asks for an answer that this frame lacks, before all others.
    pub fn want_first(&mut self, query: Query) {
        if !self.failed.contains(&query) {
            self.urgent.push(query);
        }
    }

    /// Asks for an answer after all others, unless it is here. No frame waits for it.
    pub fn prefetch(&mut self, query: Query) {
        if !self.touch(&query) && !self.failed.contains(&query) {
            self.prefetched.push(query);
        }
    }

    /// The answer if it is here. This asks for nothing.
    pub fn get(&self, query: &Query) -> Option<&Answer> {
        Some(&self.entries.get(query)?.answer)
    }

    /// The answer to a [`Query::Tile`] if it is here. This asks for nothing.
    pub fn tile(&self, query: &Query) -> Option<&Tile> {
        match self.get(query)? {
            Answer::Tile(tile) => Some(tile),
            _ => None,
        }
    }

    /// The answer if it is here. If not, it is asked for before all others.
    pub fn ask(&mut self, query: &Query) -> Option<&Answer> {
        if !self.touch(query) {
            self.want_first(query.clone());
        }
        self.get(query)
    }

    /// Asks for a span. Gives `None` until the answer is here, and `Some(None)` if there is no such span.
    pub fn ask_for_span(&mut self, query: &Query) -> Option<Option<Span>> {
        match self.ask(query)? {
            Answer::Span(span) => Some(*span),
            _ => None,
        }
    }

    /// The texture of an answer that is here and is not blank. `draw` makes the image the first time.
    pub fn texture(
        &mut self,
        query: &Query,
        draw: impl FnOnce(&Answer) -> Option<ColorImage>,
    ) -> Option<Texture> {
        let entry = self.entries.get_mut(query)?;
        if let TextureSlot::NotDrawn = entry.texture {
            entry.texture = match draw(&entry.answer) {
                Some(image) => {
                    let handle = self.ctx.load_texture("tile", image, TextureOptions::NEAREST);
                    self.bytes += handle.byte_size();
                    TextureSlot::Drawn(handle)
                }
                None => TextureSlot::Blank,
            };
        }
        let TextureSlot::Drawn(handle) = &entry.texture else { return None };
        let [_, rows] = handle.resolution();
        Some(Texture { id: handle.id(), rows })
    }

    /// Has every texture drawn again, since colours have changed.
    pub fn forget_textures(&mut self) {
        for entry in self.entries.values_mut() {
            entry.texture = TextureSlot::NotDrawn;
        }
        self.bytes = self.entries.values().map(Entry::bytes).sum();
    }
}

#[cfg(test)]
mod tests {
    use trace_core::read::TrackIndex;
    use trace_core::zoom::TileKey;

    use super::*;
    use crate::tests::runs;

    /// Goes through one frame that shows `shown`, and waits for what it lacked.
    fn show_frame(cache: &mut Queries, shown: &[Query]) {
        cache.begin_frame();
        for query in shown {
            if !cache.touch(query) {
                cache.want(query.clone());
            }
        }
        cache.end_frame();
        cache.wait();
    }

    #[test]
    fn the_budget_drops_the_oldest_and_never_what_is_on_screen() {
        let (_dir, source) = runs::open(runs::steps);
        let mut cache = Queries::new(&source, &egui::Context::default());
        cache.budget = 20_000;
        let track = TrackIndex { process: 0, track: 0 };
        let tiles = Vec::from_iter(TileKey::covering(0, 0, 256 * 100).map(|key| Query::Tile(track, key)));
        for tile in &tiles {
            show_frame(&mut cache, &[tiles[0].clone(), tile.clone()]);
            assert!(cache.bytes < 25_000, "{}", cache.bytes);
        }
        assert!(cache.touch(&tiles[0]));
        assert!(cache.touch(&tiles[98]));
        assert!(!cache.touch(&tiles[1]));

        show_frame(&mut cache, &tiles);
        show_frame(&mut cache, &tiles);
        assert!(tiles.iter().all(|tile| cache.touch(tile)));
    }
}
