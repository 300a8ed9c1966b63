//! Reads the rings that a dead process left, and turns them into the frames that it would have written.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::source::Source;
use super::track::{Chunk, Finished};
use crate::chunk::{ChunkEncoder, Columns, TrackState};
use crate::meta::{Definition, Note};
use crate::ring::{self, BLOCK, RingFileHeader, RingHeader, Slot};
use crate::ticks::TickMap;
use crate::{Malformed, Span, TrackId, TrackKind};

/// What there is of a trace's ring file.
pub enum Rings {
    Absent,
    /// The process still holds its lock on the file.
    InUse,
    Left(PathBuf),
}

impl Rings {
    pub fn find(trace: &Path, file_id: u64) -> Self {
        let trace = trace.canonicalize().unwrap_or_else(|_| trace.into());
        for path in [ring::path_beside(&trace), ring::path_in_memory(file_id)] {
            let mut header = RingFileHeader::new_zeroed();
            if path.is_file()
                && let Ok(mut file) = File::open(&path)
                && file.read_exact(header.as_mut_bytes()).is_ok()
                && (header.magic, header.file_id) == (ring::MAGIC, file_id)
            {
                return match file.try_lock_shared() {
                    Err(TryLockError::WouldBlock) => Self::InUse,
                    _ => Self::Left(path),
                };
            }
        }
        Self::Absent
    }
}

fn read<T: FromBytes>(source: &Source, offset: u64) -> io::Result<T> {
    T::read_from_bytes(&source.read(offset, size_of::<T>())?).map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// Appends to `out` a frame for everything in the ring file that comes after `chunks`.
pub fn drain(
    path: &Path,
    chunks: &BTreeMap<TrackId, Vec<Chunk>>,
    kind_of: impl Fn(TrackId) -> TrackKind,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let source = Source::file(path);
    let header: RingFileHeader = read(&source, 0)?;
    let note = |out: &mut Vec<u8>, text| Note { flags: Note::INCOMPLETE, text }.append(out, 0);
    if header.failure != 0 {
        let cause = io::Error::from_raw_os_error(header.failure as i32);
        note(out, format!("recording stopped early, and later events are missing: {cause}"));
    }
    let mut columns = Columns::default();
    let mut rings = Vec::new();
    // The rings before any damage are still worth reading.
    let listed = list_rings(&source, &mut rings);
    // A track that is moving to a larger ring has two.
    rings.sort_by_key(|(ring, _)| (ring.track, ring.tail, ring.head));
    for rings in rings.chunk_by(|(a, _), (b, _)| a.track == b.track) {
        let id = TrackId(rings[0].0.track as u32);
        let earlier = chunks.get(&id).map_or(&[][..], Vec::as_slice);
        let mut state = state_after(earlier).unwrap_or_else(|| TrackState::new(id, kind_of(id)));
        let mut clock = match kind_of(id) {
            TrackKind::Thread => TickMap::new(vec![header.first, header.latest[header.current as usize % 2]]),
            TrackKind::Device | TrackKind::Async => TickMap::identity(),
        };
        let written = earlier.last().map_or(0, |last| last.head.ring_position.get());
        let mut at = written.min(u64::MAX / 2);
        for &(RingHeader { capacity, tail, head, dropped, .. }, first_slot) in rings {
            if at < tail {
                let (count, track) = (tail - at, id.0);
                note(
                    out,
                    format!("about {count} events of track {track} are in neither the trace nor its rings"),
                );
                at = tail;
            }
            // The process may have died between writing a chunk and moving the tail.
            let mut dropped = if written > tail { 0 } else { dropped };
            let mut slots = vec![Slot::default(); capacity as usize];
            let bytes = slots.as_mut_bytes();
            bytes.copy_from_slice(&source.read(first_slot, bytes.len())?);
            while at < head || dropped > 0 {
                let mut chunk = ChunkEncoder::new(&mut state, &mut columns);
                chunk.dropped(std::mem::take(&mut dropped));
                let slot_at = |at| slots[(at % capacity) as usize];
                at = ring::encode_slots(slot_at, at, head.max(at), &mut clock, &mut chunk);
                chunk.finish(out, 0, at);
            }
        }
    }
    listed
}

/// Adds to `rings` the header of each ring that is in use, with the offset of its first slot.
fn list_rings(source: &Source, rings: &mut Vec<(RingHeader, u64)>) -> io::Result<()> {
    let len = source.len()?;
    let mut offset = BLOCK as u64;
    while offset + BLOCK as u64 <= len {
        let ring @ RingHeader { capacity, track, tail, head, .. } = read(source, offset)?;
        let first_slot = offset + BLOCK as u64;
        if capacity == 0 {
            break;
        }
        if !capacity.is_power_of_two() || capacity > (len - first_slot) / size_of::<Slot>() as u64 {
            return Err(io::Error::other(Malformed("a ring is cut short")));
        }
        offset = first_slot + capacity * size_of::<Slot>() as u64;
        if track == 0 {
            continue;
        }
        if tail > head || head - tail > capacity || head > u64::MAX / 2 {
            return Err(io::Error::other(Malformed("a ring's positions are impossible")));
        }
        rings.push((ring, first_slot));
    }
    Ok(())
}

/// A track as its encoder stood after `chunks`, if there are any.
///
/// A damaged chunk only costs what it knew of open regions and lanes. Queries report it.
fn state_after(chunks: &[Chunk]) -> Option<TrackState> {
    let last = chunks.last()?;
    let stack = last
        .replay()
        .ok()
        .and_then(|mut replay| replay.finish(&mut ()).ok().map(|()| replay.stack().to_vec()));
    let mut state = TrackState::after(&last.head, stack.unwrap_or_default());
    if last.head.is_unordered() {
        for mut replay in chunks.iter().filter_map(|chunk| chunk.replay().ok()) {
            let _ = replay.finish(&mut Finished(|span: Span| state.recall_interval(span.start, span.end)));
        }
    }
    Some(state)
}
