//! Indexes for traces that hold none, kept in the user's cache so that the trace is never touched.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::pyramid::{Cores, build_pyramid};
use crate::format::frame::{self, FrameKind, VERSION};
use crate::format::tile_key::TileKey;
use crate::read::source::{FrameRef, Source};
use crate::read::{Track, save_in_cache, scan};
use crate::text::mix;

/// A track with fewer events is indexed again faster than its index is found.
const MIN_CACHED_EVENTS: u64 = 500_000;

/// Where each of a track's stored tiles is.
type TileIndex = HashMap<TileKey, FrameRef>;

/// The track's stored tiles: from the cache, or built now.
pub(super) fn load_or_build_index(track: &Track) -> TileIndex {
    let path = cache_path(track);
    if let Some(path) = &path
        && let Some(index) = load(&Source::file(path))
    {
        return index;
    }
    let mut frames = Vec::new();
    // Writing to memory cannot fail.
    let _ = build_pyramid(track, 0, Cores::One, &mut frames);
    frame::append(&mut frames, FrameKind::End, 0, &[], &[]);
    // A cache that cannot be written only costs memory now and time later.
    if let Some(path) = &path
        && !track.met_damage()
        && save_in_cache(path, |file| file.write_all(&frames)).is_ok()
        && let Some(index) = load(&Source::file(path))
    {
        return index;
    }
    load(&Arc::new(Source::Memory(frames))).unwrap_or_default()
}

/// Where the index of the track, exactly as the track stands, is cached.
fn cache_path(track: &Track) -> Option<PathBuf> {
    let cache = track.context.index_cache.as_ref()?;
    let events = track.records();
    if events < MIN_CACHED_EVENTS {
        return None;
    }
    let name_count = track.names().all().len() as u64;
    let mut key = cache.process_key;
    for part in [VERSION.into(), track.meta.id.0.into(), events, track.horizon(), name_count] {
        key = mix(key ^ part);
    }
    Some(cache.dir.join(format!("{key:016x}.tiles")))
}

/// The index in `source`, if that is whole: tile frames without damage, and then an end frame.
fn load(source: &Arc<Source>) -> Option<TileIndex> {
    let mut listing = scan::walk(source, 0).ok()?;
    let last = listing.frames.pop()?;
    if !listing.damaged.is_empty() || last.frame.header.kind() != Ok(FrameKind::End) {
        return None;
    }
    let mut index = TileIndex::with_capacity(listing.frames.len());
    for listed in listing.frames {
        let (_track, key) = TileKey::parse(&listed.head).ok()?;
        index.insert(key, listed.frame);
    }
    Some(index)
}
