//! Lists a file's frames: from its directory if it has a whole one, else by walking them.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

use super::Error;
use super::source::{FrameRef, Source};
use crate::frame::{self, FileHeader, FrameHeader, FrameKind, MAGIC, SYNC, VERSION};
use crate::ring;

pub const FIRST_FRAME: u64 = size_of::<FileHeader>() as u64;

#[derive(Clone)]
pub struct Listed {
    pub frame: FrameRef,
    pub head: Vec<u8>,
}

#[derive(Default)]
pub struct Listing {
    pub frames: Vec<Listed>,
    /// Stretches between frames that are no frame.
    pub damaged: Vec<Range<u64>>,
    /// Where the last whole frame ends.
    pub end: u64,
    /// Whether the list came from the directory.
    pub indexed: bool,
}

/// What users are told of one of [`Listing::damaged`].
pub fn damage_in(bytes: &Range<u64>) -> String {
    format!("bytes {} to {} are damaged", bytes.start, bytes.end)
}

/// Reads and checks the file header. One that is cut short is completed with defaults.
pub fn file_header(path: &Path, source: &Source) -> Result<FileHeader, Error> {
    if !path.metadata().map_err(Error::io(path))?.is_file() {
        return Err(Error::io(path)(io::Error::other("not a regular file")));
    }
    let len = source.len().map_err(Error::io(path))?.min(FIRST_FRAME) as usize;
    let mut header = FileHeader::new(0);
    header.as_mut_bytes()[..len].copy_from_slice(&source.read(0, len).map_err(Error::io(path))?);
    match header.magic {
        _ if len == 0 => Err(Error::Empty(path.into())),
        MAGIC if header.version.get() <= VERSION => Ok(header),
        MAGIC => Err(Error::Newer { path: path.into(), version: header.version.get() }),
        ring::MAGIC => Err(Error::Rings(path.into())),
        _ => Err(Error::Foreign(path.into())),
    }
}

/// The whole frame at `offset` in a source of `len` bytes, if there is one.
pub fn frame_at(source: &Arc<Source>, offset: u64, len: u64) -> io::Result<Option<Listed>> {
    /// Nearly every head fits in the first read.
    const GUESS: u64 = 512;
    let room = len.saturating_sub(offset);
    if room == 0 {
        return Ok(None);
    }
    let bytes = source.read(offset, room.min(GUESS) as usize)?;
    let Ok((header, rest)) = FrameHeader::read_from_prefix(&bytes) else {
        return Ok(None);
    };
    if !header.is_plausible() || header.frame_len() > room {
        return Ok(None);
    }
    let head = match rest.get(..header.head_len()) {
        Some(head) => head.to_vec(),
        None => source.read(offset + FrameHeader::LEN as u64, header.head_len())?,
    };
    let frame = FrameRef { source: source.clone(), offset, header };
    Ok(header.matches(&head).then_some(Listed { frame, head }))
}

/// Lists the frames of a file whose header points at `directory`.
pub fn list(source: &Arc<Source>, directory: u64) -> io::Result<Listing> {
    let listing =
        read_directory(source, directory).unwrap_or(Listing { end: FIRST_FRAME, ..Listing::default() });
    walk(source, listing)
}

/// Adds the frames after `listing.end`, finding its way back to the next one after any damage.
pub fn walk(source: &Arc<Source>, mut listing: Listing) -> io::Result<Listing> {
    let len = source.len()?;
    let mut at = listing.end;
    while at < len {
        if let Some(listed) = frame_at(source, at, len)? {
            if at > listing.end {
                // A writer may have filled the gap since it was passed.
                if let Some(late) = frame_at(source, listing.end, len)? {
                    at = late.frame.offset;
                    continue;
                }
                listing.damaged.push(listing.end..at);
            }
            at = listed.frame.end();
            listing.end = at;
            listing.frames.push(listed);
        } else {
            at = next_sync(source, at + 1, len)?;
        }
    }
    Ok(listing)
}

fn next_sync(source: &Source, mut at: u64, len: u64) -> io::Result<u64> {
    const BLOCK: u64 = 16 << 10;
    while at + SYNC.len() as u64 <= len {
        let bytes = source.read(at, (len - at).min(BLOCK) as usize)?;
        if let Some(found) = bytes.windows(SYNC.len()).position(|window| window == SYNC) {
            return Ok(at + found as u64);
        }
        at += (bytes.len() + 1 - SYNC.len()) as u64;
    }
    Ok(len)
}

fn read_directory(source: &Arc<Source>, offset: u64) -> Option<Listing> {
    let directory = frame_at(source, offset, source.len().ok()?).ok()??.frame;
    // It copies what is before it, so a small file cannot ask for much memory.
    if directory.header.kind() != Ok(FrameKind::Directory) || directory.header.raw_len() as u64 / 2 > offset {
        return None;
    }
    let body = directory.body().ok()?;
    let mut rest = body.as_slice();
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let (at, after) = U64::read_from_prefix(rest).ok()?;
        let (header, after) = FrameHeader::read_from_prefix(after).ok()?;
        let (head, after) = after.split_at_checked(header.head_len())?;
        if !header.is_plausible() || at.get().checked_add(header.frame_len())? > offset {
            return None;
        }
        let frame = FrameRef { source: source.clone(), offset: at.get(), header };
        frames.push(Listed { frame, head: head.to_vec() });
        rest = after;
    }
    Some(Listing { frames, damaged: Vec::new(), end: directory.end(), indexed: true })
}

/// The directory frame for these frames, unless they are too many for one.
pub fn directory_of(frames: &[Listed]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    for Listed { frame, head } in frames {
        body.extend_from_slice(&frame.offset.to_le_bytes());
        body.extend_from_slice(frame.header.as_bytes());
        body.extend_from_slice(head);
    }
    (body.len() <= frame::MAX_BODY).then(|| {
        let mut out = Vec::new();
        frame::append(&mut out, FrameKind::Directory, 0, &[], &body);
        out
    })
}
