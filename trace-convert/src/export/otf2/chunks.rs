//! Writing the records of one OTF2 file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::otf2::{CHUNK, CHUNK_HEADER, END_OF_FILE, LITTLE_ENDIAN, event};

/// A record's fields.
#[derive(Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.0.push(byte);
        self
    }

    /// A signed integer, which has no short form for all ones.
    pub fn signed(&mut self, value: u64) -> &mut Self {
        let len = 8 - value.leading_zeros() as usize / 8;
        self.byte(len as u8).0.extend_from_slice(&value.to_le_bytes()[..len]);
        self
    }

    pub fn long(&mut self, value: u64) -> &mut Self {
        if value == u64::MAX { self.byte(0xff) } else { self.signed(value) }
    }

    pub fn id(&mut self, value: u32) -> &mut Self {
        if value == u32::MAX { self.byte(0xff) } else { self.signed(value.into()) }
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.replace('\0', "\\0").as_bytes());
        self.byte(0)
    }
}

/// A failure to write is kept for the end.
pub struct Chunks {
    file: File,
    outcome: io::Result<()>,
    size: usize,
    chunk: Vec<u8>,
    fields: Fields,
    /// How many events there are in all, and before this chunk.
    events: u64,
    before: u64,
    /// The latest time, and whether this chunk has it.
    now: u64,
    has_time: bool,
}

impl Chunks {
    pub fn create(path: &Path, size: usize) -> io::Result<Self> {
        let (file, chunk) = (File::create_new(path)?, vec![0; CHUNK_HEADER]);
        Ok(Self {
            file,
            outcome: Ok(()),
            size,
            chunk,
            fields: Fields::default(),
            events: 0,
            before: 0,
            now: 0,
            has_time: false,
        })
    }

    fn end_chunk(&mut self) {
        let header =
            [&[CHUNK, LITTLE_ENDIAN][..], &(self.before + 1).to_le_bytes(), &self.events.to_le_bytes()]
                .concat();
        self.chunk[..CHUNK_HEADER].copy_from_slice(&header);
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(&self.chunk);
        }
        self.chunk.truncate(CHUNK_HEADER);
        (self.before, self.has_time) = (self.events, false);
    }

    fn record(&mut self, time: Option<u64>, kind: u8, write: impl FnOnce(&mut Fields)) {
        self.fields.0.clear();
        write(&mut self.fields);
        // A time, a kind, the longest length, and the two bytes that end a file.
        if self.chunk.len() + self.fields.0.len() + 21 > self.size {
            self.chunk.resize(self.size, 0);
            self.end_chunk();
        }
        if let Some(time) = time.filter(|&time| time > self.now || !self.has_time) {
            (self.now, self.has_time) = (time.max(self.now), true);
            self.chunk.push(event::TIME);
            self.chunk.extend_from_slice(&self.now.to_le_bytes());
        }
        self.chunk.push(kind);
        match self.fields.0.len() {
            _ if time.is_some() && event::is_bare(kind) => {}
            len @ ..0xff => self.chunk.push(len as u8),
            len => self.chunk.extend([0xff].into_iter().chain((len as u64).to_le_bytes())),
        }
        self.chunk.extend_from_slice(&self.fields.0);
        self.events += u64::from(time.is_some());
    }

    pub fn definition(&mut self, kind: u8, write: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.record(None, kind, |fields| _ = write(fields));
    }

    /// A time before the last is taken as the last.
    pub fn event(&mut self, time: u64, kind: u8, write: impl FnOnce(&mut Fields) -> &mut Fields) {
        self.record(Some(time), kind, |fields| _ = write(fields));
    }

    /// Returns how many events it has.
    pub fn finish(mut self) -> io::Result<u64> {
        self.chunk.extend([END_OF_FILE, 1]);
        self.end_chunk();
        self.outcome.map(|()| self.events)
    }
}
