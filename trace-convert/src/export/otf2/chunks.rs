//! Writing the records of one OTF2 file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::otf2::{ALL_ONES, CHUNK, CHUNK_HEADER, END_OF_FILE, LITTLE_ENDIAN, LONG_LENGTH, event};

pub const EVENT_CHUNK_BYTES: usize = 1 << 20;
/// A group of a million locations fits in one chunk.
pub const DEFINITION_CHUNK_BYTES: usize = 4 << 20;
/// The bytes that end every file.
pub const FILE_END: [u8; 2] = [END_OF_FILE, 1];
/// The room that a record needs besides its fields: a time record, a kind and the longest length for itself and for
/// its attributes, and a file's end.
const RECORD_OVERHEAD: usize = (1 + 8) + 2 * (1 + (1 + 8)) + FILE_END.len();

/// A record's fields, as they are added.
#[derive(Default)]
pub struct Fields {
    pub bytes: Vec<u8>,
}

impl Fields {
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// An integer that always takes eight bytes.
    pub fn fixed(&mut self, value: u64) {
        self.raw(&value.to_le_bytes());
    }

    /// A signed varint, which has no short form for all ones.
    pub fn signed(&mut self, value: i64) {
        let len = size_of::<i64>() - value.leading_zeros() as usize / 8;
        self.byte(len as u8);
        self.raw(&value.to_le_bytes()[..len]);
    }

    pub fn varint(&mut self, value: u64) {
        if value == u64::MAX { self.byte(ALL_ONES) } else { self.signed(value as i64) }
    }

    /// A varint of 32 bits, as most ids are.
    pub fn id(&mut self, value: u32) {
        if value == u32::MAX { self.byte(ALL_ONES) } else { self.signed(value.into()) }
    }

    /// A text ends at its first zero, so one within it is spelt out.
    pub fn text(&mut self, text: &str) {
        self.raw(text.replace('\0', "\\0").as_bytes());
        self.byte(0);
    }
}

/// One file of definitions or of events. A failure to write is kept for [`ChunkWriter::finish`].
pub struct ChunkWriter {
    file: File,
    outcome: io::Result<()>,
    chunk_bytes: usize,
    /// The chunk that is being filled, with room for its header.
    chunk: Vec<u8>,
    fields: Fields,
    /// The list of attributes for the next event, or nothing.
    pub attributes: Fields,
    event_count: u64,
    events_before_chunk: u64,
    /// The time of the latest event.
    now: u64,
    /// Whether this chunk has a time record yet. A reader may start at any chunk.
    chunk_has_time: bool,
}

impl ChunkWriter {
    pub fn create(path: &Path, chunk_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            file: File::create_new(path)?,
            outcome: Ok(()),
            chunk_bytes,
            chunk: vec![0; CHUNK_HEADER],
            fields: Fields::default(),
            attributes: Fields::default(),
            event_count: 0,
            events_before_chunk: 0,
            now: 0,
            chunk_has_time: false,
        })
    }

    pub fn definition(&mut self, kind: u8, add_fields: impl FnOnce(&mut Fields)) {
        self.prepare_record(add_fields);
        self.chunk.push(kind);
        self.push_length(self.fields.bytes.len());
        self.chunk.extend_from_slice(&self.fields.bytes);
    }

    /// A time before the latest is taken as the latest.
    pub fn event(&mut self, time: u64, kind: u8, add_fields: impl FnOnce(&mut Fields)) {
        self.prepare_record(add_fields);
        if time > self.now || !self.chunk_has_time {
            self.now = self.now.max(time);
            self.chunk_has_time = true;
            self.chunk.push(event::TIME);
            self.chunk.extend_from_slice(&self.now.to_le_bytes());
        }
        if !self.attributes.bytes.is_empty() {
            self.chunk.push(event::ATTRIBUTES);
            self.push_length(self.attributes.bytes.len());
            self.chunk.append(&mut self.attributes.bytes);
        }
        self.chunk.push(kind);
        if !event::has_no_length(kind) {
            self.push_length(self.fields.bytes.len());
        }
        self.chunk.extend_from_slice(&self.fields.bytes);
        self.event_count += 1;
    }

    /// Ends the file, and returns how many events it has.
    pub fn finish(mut self) -> io::Result<u64> {
        self.chunk.extend(FILE_END);
        self.write_chunk();
        self.outcome?;
        Ok(self.event_count)
    }

    /// Gathers a record's fields, and starts a new chunk if this one has no room for them.
    fn prepare_record(&mut self, add_fields: impl FnOnce(&mut Fields)) {
        self.fields.bytes.clear();
        add_fields(&mut self.fields);
        if self.chunk.len() + self.attributes.bytes.len() + self.fields.bytes.len() + RECORD_OVERHEAD
            > self.chunk_bytes
        {
            // The first of these zeros is the record that ends a chunk.
            self.chunk.resize(self.chunk_bytes, 0);
            self.write_chunk();
        }
    }

    fn push_length(&mut self, len: usize) {
        if len < usize::from(LONG_LENGTH) {
            self.chunk.push(len as u8);
        } else {
            self.chunk.push(LONG_LENGTH);
            self.chunk.extend_from_slice(&(len as u64).to_le_bytes());
        }
    }

    fn write_chunk(&mut self) {
        let mut header = Fields::default();
        header.raw(&[CHUNK, LITTLE_ENDIAN]);
        header.fixed(self.events_before_chunk + 1);
        header.fixed(self.event_count);
        self.chunk[..CHUNK_HEADER].copy_from_slice(&header.bytes);
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(&self.chunk);
        }
        self.chunk.truncate(CHUNK_HEADER);
        self.events_before_chunk = self.event_count;
        self.chunk_has_time = false;
    }
}
