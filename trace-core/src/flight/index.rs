//! The frames that the next copy of the file will have, in their order.

use std::collections::BTreeMap;
use std::io;

use zerocopy::FromBytes;

use super::file::Prunable;
use crate::format::frame::FrameHeader;

/// Where some whole frames are in the file.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub len: u64,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset + self.len
    }
}

/// Some frames of the next copy.
pub enum Piece {
    InFile(Extent),
    /// Frames that the file does not have yet.
    New(Vec<u8>),
}

/// A piece's place in the order. Unlike its offset, that outlasts a copy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u64);

#[derive(Default)]
pub struct Index {
    pub pieces: BTreeMap<Place, Piece>,
    /// How many bytes of the file are in no piece.
    pub unwanted_bytes: u64,
    next_place: u64,
    /// The last piece, if it is one that stays for good.
    last_fixed: Option<Place>,
}

impl Index {
    /// Adds a frame that may be removed later.
    pub fn add(&mut self, extent: Extent) -> Place {
        let place = Place(self.next_place);
        self.next_place += 1;
        self.pieces.insert(place, Piece::InFile(extent));
        self.last_fixed = None;
        place
    }

    /// Adds a frame that stays for good. Names come by the thousand, so such frames share a piece where they can.
    pub fn add_fixed(&mut self, extent: Extent) {
        match self.last_fixed.and_then(|place| self.pieces.get_mut(&place)) {
            Some(Piece::InFile(last)) if last.end() == extent.offset => last.len += extent.len,
            _ => self.last_fixed = Some(self.add(extent)),
        }
    }

    pub fn remove(&mut self, place: Place) {
        if let Some(Piece::InFile(extent)) = self.pieces.remove(&place) {
            self.unwanted_bytes += extent.len;
        }
    }

    /// Puts new frames at a place, instead of any that are there.
    pub fn put(&mut self, place: Place, frames: Vec<u8>) {
        self.remove(place);
        self.pieces.insert(place, Piece::New(frames));
    }

    /// The head and the decompressed body of the one frame at `place`.
    pub fn read(&self, file: &mut impl Prunable, place: Place) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let damaged = || io::Error::from(io::ErrorKind::InvalidData);
        let Some(Piece::InFile(extent)) = self.pieces.get(&place) else { return Err(damaged()) };
        let bytes = file.read(extent.offset, extent.len as usize)?;
        let (header, rest) = FrameHeader::read_from_prefix(&bytes).map_err(|_| damaged())?;
        let (head, stored) = rest.split_at_checked(header.head_len()).ok_or_else(damaged)?;
        if !header.matches(head) {
            return Err(damaged());
        }
        Ok((head.to_vec(), header.unpack(stored.to_vec()).map_err(io::Error::other)?))
    }
}
