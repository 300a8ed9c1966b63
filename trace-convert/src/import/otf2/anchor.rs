//! The anchor file, which says how an archive is stored.

use std::ops::RangeInclusive;
use std::path::Path;

use super::records::Fields;
use crate::error::Error;
use crate::otf2::{CREATOR_PREFIX, LITTLE_ENDIAN, NO_COMPRESSION, PLAIN_FILES, TRACE_FORMAT};

const BYTE_ORDER_OFFSET: usize = 1;
const TRACE_FORMAT_OFFSET: usize = 8;
const CHUNK_SIZES_OFFSET: usize = 12;
const PLAUSIBLE_CHUNK_SIZES: RangeInclusive<u64> = 256..=1 << 30;

/// The bytes in a chunk of each kind of file.
#[derive(Clone, Copy, Default)]
pub struct ChunkSizes {
    pub events: u64,
    pub definitions: u64,
}

/// The fields of an anchor that decide whether and how its archive is read.
pub struct Anchor {
    byte_order: u8,
    trace_format: u8,
    pub chunk_sizes: ChunkSizes,
    substrate: u8,
    compression: u8,
    /// Whether rtrace has written the archive.
    pub is_ours: bool,
}

impl Anchor {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields::new(bytes.get(CHUNK_SIZES_OFFSET..)?);
        Some(Self {
            byte_order: bytes[BYTE_ORDER_OFFSET],
            trace_format: bytes[TRACE_FORMAT_OFFSET],
            chunk_sizes: ChunkSizes { events: fields.fixed()?, definitions: fields.fixed()? },
            substrate: fields.byte()?,
            compression: fields.byte()?,
            is_ours: parse_creator(fields)
                .is_some_and(|creator| creator.starts_with(CREATOR_PREFIX.as_bytes())),
        })
    }

    /// Why the archive cannot be read, if it cannot.
    fn refusal(&self) -> Option<&'static str> {
        let ChunkSizes { events, definitions } = &self.chunk_sizes;
        if self.byte_order != LITTLE_ENDIAN {
            Some("it was written on a big-endian machine, and rtrace cannot read that")
        } else if self.trace_format > TRACE_FORMAT {
            Some("its format is newer than OTF2 3; upgrade rtrace")
        } else if self.substrate > PLAIN_FILES {
            Some(
                "its events are in a SION container or in no files; write it with one file for each location",
            )
        } else if self.compression > NO_COMPRESSION {
            Some("it is compressed, which OTF2 itself no longer reads")
        } else if !PLAUSIBLE_CHUNK_SIZES.contains(events) || !PLAUSIBLE_CHUNK_SIZES.contains(definitions) {
            Some("the anchor file is damaged")
        } else {
            None
        }
    }
}

/// The program that has written an archive, from the fields after the compression.
fn parse_creator(mut fields: Fields<'_>) -> Option<&[u8]> {
    let _location_count = fields.fixed()?;
    let _definition_count = fields.fixed()?;
    let _machine = fields.text()?;
    fields.text()
}

/// Reads the anchor at `path`, and fails unless its archive is stored in a way that rtrace can read.
pub fn read(path: &Path) -> Result<Anchor, Error> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    let anchor = Anchor::parse(&bytes).ok_or_else(|| Error::at(path, "the anchor file is cut short"))?;
    match anchor.refusal() {
        Some(refusal) => Err(Error::at(path, refusal)),
        None => Ok(anchor),
    }
}
