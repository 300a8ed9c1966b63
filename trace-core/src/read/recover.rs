//! Reads the rings that a dead process left, and turns them into the frames that it would have written.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::source::Source;
use super::track::Chunk;
use crate::chunk::{ChunkEncoder, Columns, TrackState};
use crate::meta::{Definition, Note};
use crate::ring::{self, BLOCK, RingFileHeader, RingHeader, Slot};
use crate::ticks::TickMap;
use crate::{Malformed, TrackId, TrackKind};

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
    let len = source.len()?;
    let header: RingFileHeader = read(&source, 0)?;
    let note = |out: &mut Vec<u8>, text| Note { flags: Note::INCOMPLETE, text }.append(out, 0);
    if header.failure != 0 {
        let cause = io::Error::from_raw_os_error(header.failure as i32);
        note(out, format!("recording stopped early, and later events are missing: {cause}"));
    }
    let mut clock = TickMap::new(vec![header.first, header.latest[header.current as usize % 2]]);
    let mut columns = Columns::default();
    let mut offset = BLOCK as u64;
    while offset + BLOCK as u64 <= len {
        let RingHeader { capacity, track, tail, head, mut dropped, .. } = read(&source, offset)?;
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
        let id = TrackId(track as u32);
        let (mut state, written) = match chunks.get(&id).and_then(|chunks| chunks.last()) {
            Some(last) => {
                let mut replay = last.replay()?;
                replay.finish(&mut ()).map_err(io::Error::other)?;
                (TrackState::after(&last.head, replay.stack().to_vec()), last.head.ring_position.get())
            }
            None => (TrackState::new(id, kind_of(id)), 0),
        };
        if written < tail {
            note(
                out,
                format!(
                    "about {} events of track {track} are in neither the trace nor its rings",
                    tail - written
                ),
            );
        }
        let mut slots = vec![Slot::default(); capacity as usize];
        slots.as_mut_bytes().copy_from_slice(&source.read(first_slot, (offset - first_slot) as usize)?);
        // The process may have died between writing a chunk and moving the tail.
        let mut at = written.max(tail);
        if written > tail {
            dropped = 0;
        }
        while at < head || dropped > 0 {
            let mut chunk = ChunkEncoder::new(&mut state, &mut columns);
            chunk.dropped(std::mem::take(&mut dropped));
            at = ring::encode_slots(
                |at| slots[(at % capacity) as usize],
                at.min(head),
                head,
                &mut clock,
                &mut chunk,
            );
            chunk.finish(out, 0, at);
        }
    }
    Ok(())
}
