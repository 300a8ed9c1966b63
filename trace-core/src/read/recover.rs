//! Reads the rings of a dead or a running process, and turns them into the frames that it would write.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::source::Source;
use super::track::{Chunk, Finished};
use crate::chunk::{ChunkEncoder, Columns, TrackState};
use crate::meta::{Definition, Note};
use crate::ring::{self, BLOCK, RingFileHeader, RingHeader, Slot, Slots};
use crate::ticks::TickMap;
use crate::{Malformed, Span, TrackId, TrackKind};

/// What there is of a trace's ring file.
pub enum Rings {
    Absent,
    /// The process still holds its lock on the file.
    InUse(PathBuf),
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
                && header.magic == ring::MAGIC
                && is_same_id(header.file_id, file_id)
            {
                return match file.try_lock_shared() {
                    Err(TryLockError::WouldBlock) => Self::InUse(path),
                    _ => Self::Left(path),
                };
            }
        }
        Self::Absent
    }

    /// The file, and what it holds now. A trace that is read later has every event before those.
    pub fn read(&self) -> Option<(&Path, io::Result<Tail>)> {
        let (Self::InUse(path) | Self::Left(path)) = self else { return None };
        let (source, is_live) = (Source::file(path), matches!(self, Self::InUse(_)));
        let mut rings = Vec::new();
        // The rings before any damage are still worth reading.
        let listed = read_rings(&source, is_live, &mut rings);
        // The clocks come last, so that they reach as far as can be.
        let tail = read(&source, 0).map(|header| Tail { header, rings, listed });
        // A running process may be changing or removing the file, and will write the events itself.
        (!is_live || tail.as_ref().is_ok_and(|tail| tail.listed.is_ok())).then_some((path, tail))
    }
}

/// No checksum covers an id, and two random ones never differ in only one byte.
fn is_same_id(one: u64, other: u64) -> bool {
    (one ^ other).to_le_bytes().iter().filter(|&&byte| byte != 0).count() <= 1
}

fn read<T: FromBytes>(source: &Source, offset: u64) -> io::Result<T> {
    T::read_from_bytes(&source.read(offset, size_of::<T>())?).map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// The events in a ring file.
pub struct Tail {
    header: RingFileHeader,
    /// Each ring that is in use, with its slots from its tail to its head.
    rings: Vec<(RingHeader, Vec<Slot>)>,
    listed: io::Result<()>,
}

/// Appends to `out` a frame for everything in the ring file that comes after `chunks`.
///
/// Sets `has_gap` if the chunks end before the rings begin.
pub fn drain(
    Tail { header, mut rings, listed }: Tail,
    chunks: &BTreeMap<TrackId, Vec<Chunk>>,
    kind_of: impl Fn(TrackId) -> TrackKind,
    out: &mut Vec<u8>,
    has_gap: &mut bool,
) -> io::Result<()> {
    let note = |out: &mut Vec<u8>, text| Note { flags: Note::INCOMPLETE, text }.append(out, 0);
    if header.failure != 0 {
        let cause = io::Error::from_raw_os_error(header.failure as i32);
        note(out, format!("recording stopped early, and later events are missing: {cause}"));
    }
    let mut columns = Columns::default();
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
        for &(RingHeader { tail, head, dropped, .. }, ref slots) in rings {
            if at < tail {
                let (count, track) = (tail - at, id.0);
                note(
                    out,
                    format!("about {count} events of track {track} are in neither the trace nor its rings"),
                );
                (at, *has_gap) = (tail, true);
            }
            // The process may have died between writing a chunk and moving the tail.
            let mut dropped = if written > tail { 0 } else { dropped };
            while at < head || dropped > 0 {
                let mut chunk = ChunkEncoder::new(&mut state, &mut columns);
                chunk.dropped(std::mem::take(&mut dropped));
                at = ring::encode_slots(
                    Slots::new(tail, slots, &[]),
                    at,
                    head.max(at),
                    &mut clock,
                    &mut chunk,
                );
                chunk.finish(out, 0, at);
            }
        }
    }
    listed
}

/// Adds to `rings` the header of each ring that is in use, with the slots that wait in it.
fn read_rings(source: &Source, is_live: bool, rings: &mut Vec<(RingHeader, Vec<Slot>)>) -> io::Result<()> {
    let len = source.len()?;
    let mut offset = BLOCK as u64;
    while offset + BLOCK as u64 <= len {
        let mut ring @ RingHeader { capacity, track, tail, head, held, .. } = read(source, offset)?;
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
        if !is_live && held.wrapping_sub(tail) <= capacity {
            ring.head = head.max(held);
        }
        let mut slots = vec![Slot::default(); (ring.head - tail) as usize];
        let before_end = slots.len().min((capacity - tail % capacity) as usize);
        for (part, from) in
            <[_; 2]>::from(slots.split_at_mut(before_end)).into_iter().zip([tail % capacity, 0])
        {
            let bytes = part.as_mut_bytes();
            bytes.copy_from_slice(&source.read(first_slot + from * size_of::<Slot>() as u64, bytes.len())?);
        }
        if is_live {
            // Slots that have gone into the trace meanwhile may have been filled again.
            let now: RingHeader = read(source, first_slot - BLOCK as u64)?;
            if now.track != track || !(tail..head).contains(&now.tail) {
                continue;
            }
            slots.drain(..(now.tail - tail) as usize);
            (ring.tail, ring.dropped) = (now.tail, 0);
        }
        rings.push((ring, slots));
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
