//! Lists a file's frames: from its directory if it has a whole one, else by walking from frame to frame.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

use super::error::Error;
use super::source::{FrameRef, Source};
use crate::format::frame::{self, FileHeader, FrameHeader, FrameKind, MAGIC, SYNC, VERSION};
use crate::format::ring;

/// The offset of a trace's first frame.
pub const FIRST_FRAME: u64 = size_of::<FileHeader>() as u64;
/// How much is read at a frame's start. Nearly every head fits in it.
const FIRST_READ_LEN: u64 = 512;
/// How much is read at a time in a walk. Names and other small frames come by the hundred.
const WALK_BLOCK_LEN: u64 = 8 << 10;
/// How much is read at a time in the search for the next frame after damage.
const SEARCH_BLOCK_LEN: u64 = 16 << 10;

/// A frame with its head. Its body has not been read.
#[derive(Clone)]
pub struct ListedFrame {
    pub frame: FrameRef,
    pub head: Vec<u8>,
}

/// The frames of one source.
#[derive(Default)]
pub struct Listing {
    pub frames: Vec<ListedFrame>,
    /// The byte ranges between frames that are no frame.
    pub damaged: Vec<Range<u64>>,
    /// Where the last whole frame ends.
    pub end: u64,
    /// Whether the list came from the directory.
    pub is_indexed: bool,
}

/// Reads and checks the file header. A header that is cut short is completed with defaults.
pub fn file_header(path: &Path, source: &Source) -> Result<FileHeader, Error> {
    let io_error = Error::io(path);
    if !path.metadata().map_err(&io_error)?.is_file() {
        return Err(io_error(io::Error::other("not a regular file")));
    }
    let len = source.len().map_err(&io_error)?.min(FIRST_FRAME) as usize;
    if len == 0 {
        return Err(Error::Empty(path.into()));
    }
    let stored = source.read(0, len).map_err(&io_error)?;
    let mut header = FileHeader::new(0);
    header.as_mut_bytes()[..len].copy_from_slice(&stored);
    match header.magic {
        MAGIC if header.version.get() <= VERSION => Ok(header),
        MAGIC => Err(Error::Newer { path: path.into(), version: header.version.get() }),
        ring::MAGIC => Err(Error::Rings(path.into())),
        _ => Err(Error::Foreign(path.into())),
    }
}

/// The whole frame at `offset` in a source of `len` bytes, if there is one.
pub fn frame_at(source: &Arc<Source>, offset: u64, len: u64) -> io::Result<Option<ListedFrame>> {
    let room = len.saturating_sub(offset);
    if room == 0 {
        return Ok(None);
    }
    let bytes = source.read(offset, room.min(FIRST_READ_LEN) as usize)?;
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
    if !header.matches(&head) {
        return Ok(None);
    }
    let frame = FrameRef { source: source.clone(), offset, header };
    Ok(Some(ListedFrame { frame, head }))
}

/// Lists the frames of a trace whose header points at a directory at offset `directory`.
pub fn list(source: &Arc<Source>, directory: u64) -> io::Result<Listing> {
    match read_directory(source, directory) {
        Some(listing) => {
            let indexed_count = listing.frames.len();
            let mut listing = walk_on(source, listing)?;
            drop_unfinished_addition(&mut listing, indexed_count);
            Ok(listing)
        }
        None => walk(source, FIRST_FRAME),
    }
}

/// Frames that are added to a sealed trace count only once a new directory lists them. This drops those
/// that come after the first `indexed_count` frames, with all that follows.
fn drop_unfinished_addition(listing: &mut Listing, indexed_count: usize) {
    let is_added =
        |listed: &ListedFrame| listed.frame.header.kind().is_ok_and(FrameKind::is_added_after_sealing);
    let Some(first) = listing.frames[indexed_count..].iter().position(is_added) else { return };
    let end = listing.frames[indexed_count + first].frame.offset;
    listing.frames.truncate(indexed_count + first);
    listing.damaged.retain(|bytes| bytes.start < end);
    listing.end = end;
}

/// Lists the frames from offset `start` on, without the help of any directory.
pub fn walk(source: &Arc<Source>, start: u64) -> io::Result<Listing> {
    walk_on(source, Listing { end: start, ..Listing::default() })
}

/// Adds the frames after `listing.end`. After any damage, the walk goes on at the next whole frame.
fn walk_on(source: &Arc<Source>, mut listing: Listing) -> io::Result<Listing> {
    let len = source.len()?;
    let mut at = listing.end;
    while at < len {
        let Some(listed) = frame_at(source, at, len)? else {
            at = next_sync_word(source, at + 1, len)?;
            continue;
        };
        if at > listing.end {
            // A writer may have filled the gap since the walk passed it.
            if frame_at(source, listing.end, len)?.is_some() {
                at = listing.end;
                continue;
            }
            listing.damaged.push(listing.end..at);
        }
        at = listed.frame.end();
        listing.end = at;
        let is_small = listed.frame.header.frame_len() < FIRST_READ_LEN;
        listing.frames.push(listed);
        if is_small {
            add_block_of_frames(source, &mut listing, len)?;
            at = listing.end;
        }
    }
    Ok(listing)
}

/// Adds the whole frames whose heads follow `listing.end` within one block, with one read.
fn add_block_of_frames(source: &Arc<Source>, listing: &mut Listing, len: u64) -> io::Result<()> {
    let start = listing.end;
    let block = source.read(start, (len - start).min(WALK_BLOCK_LEN) as usize)?;
    while let Some(bytes) = block.get((listing.end - start) as usize..)
        && let Ok((header, rest)) = FrameHeader::read_from_prefix(bytes)
        && header.is_plausible()
        && header.frame_len() <= len - listing.end
        && let Some(head) = rest.get(..header.head_len())
        && header.matches(head)
    {
        let frame = FrameRef { source: source.clone(), offset: listing.end, header };
        listing.end = frame.end();
        listing.frames.push(ListedFrame { frame, head: head.to_vec() });
    }
    Ok(())
}

/// The first offset from `at` on where a frame may start, or `len`.
fn next_sync_word(source: &Source, mut at: u64, len: u64) -> io::Result<u64> {
    while at + SYNC.len() as u64 <= len {
        let bytes = source.read(at, (len - at).min(SEARCH_BLOCK_LEN) as usize)?;
        if let Some(found) = bytes.windows(SYNC.len()).position(|window| window == SYNC) {
            return Ok(at + found as u64);
        }
        // The blocks overlap, since a sync word may straddle two.
        at += (bytes.len() + 1 - SYNC.len()) as u64;
    }
    Ok(len)
}

/// The frames that the directory at `offset` lists, unless it is missing or damaged.
fn read_directory(source: &Arc<Source>, offset: u64) -> Option<Listing> {
    let len = source.len().ok()?;
    let directory = frame_at(source, offset, len).ok()??.frame;
    // A directory only copies what is before it, so a small file cannot ask for much memory.
    let is_too_large = directory.header.raw_len() as u64 / 2 > offset;
    if directory.header.kind() != Ok(FrameKind::Directory) || is_too_large {
        return None;
    }
    let body = directory.body().ok()?;
    let mut rest = body.as_slice();
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let (frame_offset, after_offset) = U64::read_from_prefix(rest).ok()?;
        let (header, after_header) = FrameHeader::read_from_prefix(after_offset).ok()?;
        let (head, after_head) = after_header.split_at_checked(header.head_len())?;
        let frame_end = frame_offset.get().checked_add(header.frame_len())?;
        if !header.is_plausible() || frame_end > offset {
            return None;
        }
        let frame = FrameRef { source: source.clone(), offset: frame_offset.get(), header };
        frames.push(ListedFrame { frame, head: head.to_vec() });
        rest = after_head;
    }
    Some(Listing { frames, damaged: Vec::new(), end: directory.end(), is_indexed: true })
}

/// The directory frame for these frames, unless they are too many for one.
pub fn directory_of(frames: &[ListedFrame]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    for ListedFrame { frame, head } in frames {
        body.extend_from_slice(&frame.offset.to_le_bytes());
        body.extend_from_slice(frame.header.as_bytes());
        body.extend_from_slice(head);
    }
    if body.len() > frame::MAX_BODY {
        return None;
    }
    let mut directory = Vec::new();
    frame::append(&mut directory, FrameKind::Directory, 0, &[], &body);
    Some(directory)
}
