//! Finds and reads the ring file of a dead or a running process.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::source::Source;
use crate::format::ring::{self, BLOCK, RingFileHeader, RingHeader, Slot};
use crate::model::meta::{self, Alive};
use crate::{LocalNs, Malformed, TIME_LIMIT};

/// A heartbeat may be this late on a busy machine, or while the process dumps core.
const HEARTBEAT_GRACE_NS: u64 = 1_000_000_000;
/// No real ring gets past this position, so sums of positions cannot overflow.
pub(super) const MAX_POSITION: u64 = u64::MAX / 2;
const SLOT_LEN: u64 = size_of::<Slot>() as u64;

/// What there is of a trace's ring file.
pub enum RingFile {
    Absent,
    /// The process still holds its lock on the file.
    InUse(PathBuf),
    /// The process has ended, and left the file behind.
    Left(PathBuf),
}

impl RingFile {
    /// Looks for the ring file of the trace with this id, beside the trace and in shared memory.
    pub(super) fn find(trace: &Path, file_id: u64) -> Self {
        let trace = trace.canonicalize().unwrap_or_else(|_| trace.into());
        for path in [ring::path_beside(&trace), ring::path_in_memory(file_id)] {
            let mut header = RingFileHeader::new_zeroed();
            if path.is_file()
                && let Ok(mut file) = File::open(&path)
                && file.read_exact(header.as_mut_bytes()).is_ok()
                && header.magic == ring::MAGIC
                && ring::is_same_id(header.file_id, file_id)
            {
                return match file.try_lock_shared() {
                    Err(TryLockError::WouldBlock) => Self::InUse(path),
                    _ => Self::Left(path),
                };
            }
        }
        Self::Absent
    }

    /// The file's path, and what the file holds now. A trace that is read later has every event before those.
    pub(super) fn read(&self) -> Option<(&Path, io::Result<RingContents>)> {
        let (Self::InUse(path) | Self::Left(path)) = self else { return None };
        let is_live = matches!(self, Self::InUse(_));
        let contents = RingContents::read(&Source::file(path), is_live);
        let is_whole = contents.as_ref().is_ok_and(|contents| contents.damage.is_none());
        // A running process may be changing or removing the file, and will write the events itself.
        if is_live && !is_whole {
            return None;
        }
        Some((path, contents))
    }
}

/// A copy of one ring that is in use.
pub(super) struct RingCopy {
    pub header: RingHeader,
    /// The slots from the ring's tail to its head.
    pub slots: Vec<Slot>,
}

/// The events in a ring file.
pub(super) struct RingContents {
    pub header: RingFileHeader,
    pub rings: Vec<RingCopy>,
    /// Why the rings after those in `rings` could not be read.
    pub damage: Option<io::Error>,
    is_live: bool,
}

impl RingContents {
    fn read(source: &Source, is_live: bool) -> io::Result<Self> {
        let mut rings = Vec::new();
        // The rings before any damage are still worth reading.
        let damage = read_rings(source, is_live, &mut rings).err();
        // The header's clock readings are read last, so that they reach as far as can be.
        let header = read_value(source, 0)?;
        Ok(Self { header, rings, damage, is_live })
    }

    /// The last sign of life of `process`, which may be known to have ended at `ended`.
    /// The caller must fill in `has_open_regions`.
    pub fn sign_of_life(&self, process: &meta::Process, ended: Option<LocalNs>) -> Option<Alive> {
        if self.header.failure != 0 {
            return None;
        }
        let last_beat = self.header.last_reading().ns;
        let period_ns = self.header.heartbeat_ns;
        let is_beating_at =
            |time: LocalNs| period_ns > 0 && time.saturating_sub(last_beat) < HEARTBEAT_GRACE_NS;
        let known_alive_at = if self.is_live {
            // A process that is stopped, or has no writer thread, holds its lock all the same.
            present_time(process).filter(|&now| !is_beating_at(now))
        } else {
            // A heartbeat that ceased long before the process did may have ceased at an `exec`.
            ended.filter(|&ended| period_ns == 0 || is_beating_at(ended))
        };
        let time = known_alive_at.unwrap_or(last_beat).max(last_beat).min(TIME_LIMIT - 1);
        Some(Alive { time, period_ns, has_open_regions: false })
    }
}

/// The present on the clock of a process on this host, going by the date.
fn present_time(process: &meta::Process) -> Option<LocalNs> {
    if process.started_unix_ns == 0 {
        return None;
    }
    let date = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64;
    let age = date.checked_sub(process.started_unix_ns)?;
    process.started.checked_add(age)
}

fn read_value<T: FromBytes>(source: &Source, offset: u64) -> io::Result<T> {
    let bytes = source.read(offset, size_of::<T>())?;
    T::read_from_bytes(&bytes).map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// Adds to `rings` a copy of each ring that is in use.
fn read_rings(source: &Source, is_live: bool, rings: &mut Vec<RingCopy>) -> io::Result<()> {
    let len = source.len()?;
    let mut offset = BLOCK as u64;
    while offset + BLOCK as u64 <= len {
        let header: RingHeader = read_value(source, offset)?;
        if header.capacity == 0 {
            break;
        }
        let first_slot = offset + BLOCK as u64;
        if !header.capacity.is_power_of_two() || header.capacity > (len - first_slot) / SLOT_LEN {
            return Err(io::Error::other(Malformed("a ring is cut short")));
        }
        if header.track != 0
            && let Some(ring) = copy_ring(source, offset, header, is_live)?
        {
            rings.push(ring);
        }
        offset = first_slot + header.capacity * SLOT_LEN;
    }
    Ok(())
}

/// Copies the ring at `offset`. A live ring gives `None` if its writer has taken all of the slots meanwhile.
fn copy_ring(
    source: &Source,
    offset: u64,
    mut header: RingHeader,
    is_live: bool,
) -> io::Result<Option<RingCopy>> {
    let RingHeader { capacity, track, tail, head, held, .. } = header;
    if tail > head || head - tail > capacity || head > MAX_POSITION {
        return Err(io::Error::other(Malformed("a ring's positions are impossible")));
    }
    if !is_live && held.wrapping_sub(tail) <= capacity {
        header.head = head.max(held);
    }
    let mut slots = read_slots(source, offset + BLOCK as u64, &header)?;
    if is_live {
        // Slots that have gone into the trace meanwhile may have been filled again.
        let now: RingHeader = read_value(source, offset)?;
        if now.track != track || !(tail..head).contains(&now.tail) {
            return Ok(None);
        }
        slots.drain(..(now.tail - tail) as usize);
        header.tail = now.tail;
        header.dropped = 0;
    }
    Ok(Some(RingCopy { header, slots }))
}

/// Reads a ring's slots from its tail to its head. They may go round the ring's end.
fn read_slots(source: &Source, first_slot: u64, ring: &RingHeader) -> io::Result<Vec<Slot>> {
    let fill = |part: &mut [Slot], index: u64| -> io::Result<()> {
        let bytes = part.as_mut_bytes();
        bytes.copy_from_slice(&source.read(first_slot + index * SLOT_LEN, bytes.len())?);
        Ok(())
    };
    let mut slots = vec![Slot::default(); (ring.head - ring.tail) as usize];
    let tail_index = ring.tail % ring.capacity;
    let count_before_end = slots.len().min((ring.capacity - tail_index) as usize);
    let (before_end, after_end) = slots.split_at_mut(count_before_end);
    fill(before_end, tail_index)?;
    fill(after_end, 0)?;
    Ok(slots)
}
