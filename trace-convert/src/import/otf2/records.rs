//! The records of one OTF2 file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::Progress;
use crate::otf2::{CHUNK, CHUNK_HEADER, END_OF_CHUNK, END_OF_FILE, LITTLE_ENDIAN, event};

/// A record's fields. Later versions add some, so one that is not there is nothing.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    pub fn raw<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    #[inline(always)]
    pub fn full(&mut self) -> Option<u64> {
        self.raw().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn long(&mut self) -> Option<u64> {
        match self.byte()? {
            0xff => Some(u64::MAX),
            len @ ..=8 => Some(
                self.0.split_off(..len.into())?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
            ),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn id(&mut self) -> Option<u32> {
        self.long().map(|value| value as u32)
    }

    pub fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.0.split_off(..memchr::memchr(0, self.0)?);
        self.byte().and(text)
    }

    /// So many integers. The count is not trusted with memory.
    pub fn list(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.long()).collect()
    }
}

/// What records are given to.
pub trait Taker {
    /// Returns nothing for one that lacks a field.
    fn take(&mut self, kind: u8, fields: Fields) -> Option<()>;

    /// Takes as many whole records from the start of a chunk's rest as it has a faster way for.
    fn take_many(&mut self, _rest: &mut &[u8]) {}
}

/// Reads a file. The error says where the file stops making sense. All before that has been given.
pub fn read(
    path: &Path,
    chunk_size: u64,
    has_events: bool,
    progress: &Progress,
    taker: &mut impl Taker,
) -> Result<(), String> {
    let (mut file, mut chunk, mut offset) =
        (File::open(path).map_err(|error| error.to_string())?, Vec::new(), 0);
    loop {
        offset += chunk.len();
        chunk.clear();
        chunk.reserve(file.metadata().map_or(0, |about| about.len()).min(chunk_size) as usize);
        (&mut file).take(chunk_size).read_to_end(&mut chunk).map_err(|error| error.to_string())?;
        progress.add(chunk.len() as u64);
        let fault = |at: usize, is_short: bool| {
            let is_last = (chunk.len() as u64) < chunk_size;
            format!(
                "it is {} at byte {}",
                if is_short && is_last { "cut short" } else { "damaged" },
                offset + at
            )
        };
        let mut rest = Fields(chunk.get(CHUNK_HEADER..).ok_or_else(|| fault(chunk.len(), true))?);
        if chunk[..2] != [CHUNK, LITTLE_ENDIAN] {
            return Err(fault(0, false));
        }
        loop {
            taker.take_many(&mut rest.0);
            let at = chunk.len() - rest.0.len();
            let kind = match rest.byte() {
                Some(END_OF_FILE) => return Ok(()),
                Some(END_OF_CHUNK) | None => break,
                Some(kind) => kind,
            };
            let len = match kind {
                event::TIME if has_events => Some(8),
                _ if has_events && event::is_bare(kind) => {
                    rest.0.first().map(|&len| if len == 0xff { 1 } else { 1 + u64::from(len) })
                }
                _ => rest.byte().and_then(|len| if len == 0xff { rest.full() } else { Some(len.into()) }),
            };
            let fields = len
                .and_then(|len| rest.0.split_off(..len.try_into().ok()?))
                .ok_or_else(|| fault(at, true))?;
            taker.take(kind, Fields(fields)).ok_or_else(|| fault(at, false))?;
        }
    }
}
