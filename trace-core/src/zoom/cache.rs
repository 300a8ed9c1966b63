//! Indexes for traces that hold none, kept in the user's cache so that the trace is never touched.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::pyramid::{Cores, build_pyramid};
use crate::format::frame::{self, FrameKind, VERSION};
use crate::format::tile_key::TileKey;
use crate::read::source::{FrameRef, Source};
use crate::read::{Track, scan};
use crate::text::mix;

/// The oldest indexes are removed to keep the cache under this many bytes.
const BUDGET: u64 = 2 << 30;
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
        && save(path, &frames).is_ok()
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

/// Stores an index, so that the file appears whole or not at all.
fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(dir)?;
    make_room(dir, BUDGET.saturating_sub(bytes.len() as u64))?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// An index in the cache. Older files sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    modified: SystemTime,
    len: u64,
    path: PathBuf,
}

/// Removes the oldest indexes in `dir` until the rest take at most `budget` bytes.
fn make_room(dir: &Path, budget: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in dir.read_dir()?.flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "tiles")
            && let Ok(metadata) = entry.metadata()
        {
            files.push(CachedFile {
                modified: metadata.modified()?,
                len: metadata.len(),
                path: entry.path(),
            });
        }
    }
    files.sort();
    let mut total = 0;
    for file in files.iter().rev() {
        total += file.len;
        if total > budget {
            let _ = std::fs::remove_file(&file.path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    #[test]
    fn the_oldest_indexes_make_room() {
        let dir = tempfile::tempdir().unwrap();
        let names = ["other.txt", "old.tiles", "middle.tiles", "new.tiles"];
        for (age, name) in names.iter().enumerate() {
            let file = std::fs::File::create(dir.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(age as u64)).unwrap();
        }
        super::make_room(dir.path(), 250).unwrap();
        assert_eq!(names.map(|name| dir.path().join(name).exists()), [true, false, true, true]);
    }
}
