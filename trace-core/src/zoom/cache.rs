//! Indexes for traces that hold none, kept in the user's cache so that the trace is never touched.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Cores, TileKey, build_pyramid};
use crate::frame::{self, FrameKind, VERSION};
use crate::read::Track;
use crate::read::scan::{self, Listing};
use crate::read::source::{FrameRef, Source};
use crate::text::mix;

/// The oldest indexes are removed to keep the cache under this size.
const BUDGET: u64 = 2 << 30;
/// A track with fewer events is indexed again faster than its index is found.
const WORTH_CACHING: u64 = 500_000;

type Index = HashMap<TileKey, FrameRef>;

/// The track's stored tiles: from the cache, or built now.
pub(super) fn index_of(track: &Track) -> Index {
    let path = cache_path(track);
    let cached = || load(&Source::file(path.as_ref()?));
    cached().unwrap_or_else(|| {
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        let _ = build_pyramid(track, 0, Cores::One, &mut bytes);
        frame::append(&mut bytes, FrameKind::End, 0, &[], &[]);
        // A cache that cannot be written only costs memory now and time later.
        let saved = !track.met_damage() && path.as_ref().is_some_and(|path| save(path, &bytes).is_ok());
        saved.then(cached).flatten().or_else(|| load(&Arc::new(Source::Memory(bytes)))).unwrap_or_default()
    })
}

/// Where the index of the track, exactly as it stands, is cached.
fn cache_path(track: &Track) -> Option<PathBuf> {
    let (dir, process) = track.shared.cache.as_ref()?;
    let events = track.records();
    let state =
        [VERSION.into(), track.meta.id.0.into(), events, track.horizon(), track.names().all().len() as u64];
    let key = state.into_iter().fold(*process, |key, part| mix(key ^ part));
    (events >= WORTH_CACHING).then(|| dir.join(format!("{key:016x}.tiles")))
}

fn load(source: &Arc<Source>) -> Option<Index> {
    let mut listing = scan::walk(source, Listing::default()).ok()?;
    if !listing.damaged.is_empty() || listing.frames.pop()?.frame.header.kind() != Ok(FrameKind::End) {
        return None;
    }
    listing
        .frames
        .into_iter()
        .map(|listed| Some((TileKey::parse(&listed.head).ok()?.1, listed.frame)))
        .collect()
}

fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(dir)?;
    make_room(dir, BUDGET.saturating_sub(bytes.len() as u64))?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Removes the oldest indexes in `dir` until the rest take at most `budget` bytes.
fn make_room(dir: &Path, budget: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in dir.read_dir()?.flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "tiles")
            && let Ok(metadata) = entry.metadata()
        {
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
    }
    files.sort();
    let mut total = 0;
    for (_, len, path) in files.into_iter().rev() {
        total += len;
        if total > budget {
            let _ = std::fs::remove_file(path);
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
