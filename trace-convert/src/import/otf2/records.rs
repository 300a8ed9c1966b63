//! The records of one OTF2 file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::otf2::{
    ALL_ONES, CHUNK, CHUNK_HEADER, END_OF_CHUNK, END_OF_FILE, LITTLE_ENDIAN, LONG_LENGTH, event,
};
use crate::progress::Progress;

/// A record's fields, which are taken from the front. Later versions add fields, so one that is not there is `None`.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    /// An integer that always takes eight bytes.
    #[inline(always)]
    pub fn fixed(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        match self.byte()? {
            ALL_ONES => Some(u64::MAX),
            len @ ..=8 => {
                let low_bytes = self.rest.split_off(..len.into())?;
                Some(low_bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
            }
            _ => None,
        }
    }

    /// A varint of 32 bits, as most ids are.
    #[inline(always)]
    pub fn id(&mut self) -> Option<u32> {
        self.varint().map(|value| value as u32)
    }

    /// A text that ends in a zero.
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let len = memchr::memchr(0, self.rest)?;
        let text = &self.rest[..len];
        self.rest = &self.rest[len + 1..];
        Some(text)
    }

    /// So many varints. The count is not trusted with memory.
    pub fn varints(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.varint()).collect()
    }

    /// The fields of the record whose kind has just been taken.
    #[inline(always)]
    fn record<H: RecordHandler>(&mut self, kind: u8) -> Option<Self> {
        let len = if H::IS_FOR_EVENTS && kind == event::TIME {
            size_of::<u64>() as u64
        } else if H::IS_FOR_EVENTS && event::has_no_length(kind) {
            match *self.rest.first()? {
                ALL_ONES => 1,
                varint_bytes => 1 + u64::from(varint_bytes),
            }
        } else {
            match self.byte()? {
                LONG_LENGTH => self.fixed()?,
                len => len.into(),
            }
        };
        self.rest.split_off(..len.try_into().ok()?).map(Self::new)
    }
}

/// What records are given to.
pub trait RecordHandler {
    /// Whether the records are events, and not definitions. Some events have no length.
    const IS_FOR_EVENTS: bool = false;

    /// Takes one record. Returns `None` if that lacks a field.
    fn take(&mut self, kind: u8, fields: Fields) -> Option<()>;

    /// Takes as many whole records from the front of `rest` as the handler has a faster way for.
    fn take_quickly(&mut self, _rest: &mut &[u8]) {}
}

/// Where a file stops making sense.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is cut short at byte {0}")]
    CutShort(usize),
    #[error("it is damaged at byte {0}")]
    Damaged(usize),
}

/// Gives `handler` every record of a file. On an error, it has been given all records before that.
pub fn read<H: RecordHandler>(
    path: &Path,
    chunk_size: u64,
    progress: &Progress,
    handler: &mut H,
) -> Result<(), RecordError> {
    let mut file = File::open(path)?;
    let file_size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::with_capacity(file_size.min(chunk_size) as usize);
    let mut offset = 0;
    loop {
        bytes.clear();
        (&mut file).take(chunk_size).read_to_end(&mut bytes)?;
        progress.add(bytes.len() as u64);
        let chunk = Chunk { bytes: &bytes, offset, is_whole: bytes.len() as u64 == chunk_size };
        if chunk.read(handler)? == ChunkEnd::EndOfFile {
            return Ok(());
        }
        offset += bytes.len();
    }
}

struct Chunk<'a> {
    bytes: &'a [u8],
    /// Where the chunk starts in its file.
    offset: usize,
    /// Whether the chunk has the full size. Only a file's last may not.
    is_whole: bool,
}

#[derive(PartialEq)]
enum ChunkEnd {
    MoreFollow,
    EndOfFile,
}

impl Chunk<'_> {
    fn read<H: RecordHandler>(&self, handler: &mut H) -> Result<ChunkEnd, RecordError> {
        let Some(records) = self.bytes.get(CHUNK_HEADER..) else {
            return Err(self.overrun_at(self.bytes.len()));
        };
        if !self.bytes.starts_with(&[CHUNK, LITTLE_ENDIAN]) {
            return Err(RecordError::Damaged(self.offset));
        }
        let mut records = Fields::new(records);
        loop {
            handler.take_quickly(&mut records.rest);
            let at = self.bytes.len() - records.rest.len();
            let kind = match records.byte() {
                Some(END_OF_FILE) => return Ok(ChunkEnd::EndOfFile),
                Some(END_OF_CHUNK) | None => return Ok(ChunkEnd::MoreFollow),
                Some(kind) => kind,
            };
            let Some(fields) = records.record::<H>(kind) else { return Err(self.overrun_at(at)) };
            if handler.take(kind, fields).is_none() {
                return Err(RecordError::Damaged(self.offset + at));
            }
        }
    }

    /// The error for something at `at` that goes past the chunk's end.
    fn overrun_at(&self, at: usize) -> RecordError {
        if self.is_whole {
            RecordError::Damaged(self.offset + at)
        } else {
            RecordError::CutShort(self.offset + at)
        }
    }
}
