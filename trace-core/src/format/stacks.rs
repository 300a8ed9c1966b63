//! The frames that say what a sample's path is: stacks frames for its addresses, and symbols frames for their names.
//!
//! The two are apart so that better names can be added to a finished trace.

use std::collections::HashMap;
use std::sync::Arc;

use super::frame::{self, FrameKind};
use super::varint;
use crate::Malformed;
use crate::model::samples::{AddressId, Binary, CodeAddress, PathId, PathStep, SourceFrame};
use crate::model::text::name_from_bytes;

/// The most addresses or paths that rtrace puts into one stacks frame.
const ENTRIES_PER_FRAME: usize = 1 << 20;
/// A symbols frame is ended once its texts and entries take this many bytes.
const SYMBOL_BYTES_PER_FRAME: usize = 4 << 20;
/// Readers keep this many of the innermost functions of one address.
const MAX_FRAMES_PER_ADDRESS: usize = 256;

/// Consecutive entries of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entries<T> {
    /// The id of the first entry.
    pub first: u32,
    /// The entries.
    pub items: Vec<T>,
}

impl<T> Entries<T> {
    /// No entries yet, with `first` as the next id.
    pub fn starting_at(first: u32) -> Self {
        Self { first, items: Vec::new() }
    }

    /// Adds an entry, and returns its id.
    pub fn push(&mut self, item: T) -> u32 {
        self.items.push(item);
        self.first + self.items.len() as u32 - 1
    }

    /// Forgets the entries. Ids go on from where they were.
    fn clear(&mut self) {
        self.first += self.items.len() as u32;
        self.items.clear();
    }

    /// Appends the entries that go into frame number `frame`.
    fn put_share(&self, body: &mut Vec<u8>, frame: usize, put_item: impl Fn(&mut Vec<u8>, &T)) {
        let share = self.items.chunks(ENTRIES_PER_FRAME).nth(frame).unwrap_or_default();
        let before = self.items.len().min(frame * ENTRIES_PER_FRAME);
        varint::put(body, u64::from(self.first) + before as u64);
        varint::put(body, share.len() as u64);
        for item in share {
            put_item(body, item);
        }
    }
}

/// Additions to a process's tables of binaries, addresses and paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackTables {
    /// The new binaries.
    pub binaries: Entries<Binary>,
    /// The new addresses.
    pub addresses: Entries<CodeAddress>,
    /// The new paths.
    pub paths: Entries<PathStep>,
}

impl Default for StackTables {
    fn default() -> Self {
        Self {
            binaries: Entries::starting_at(0),
            addresses: Entries::starting_at(0),
            paths: Entries::starting_at(PathId::FIRST.0),
        }
    }
}

impl StackTables {
    /// Appends the frames for the entries, if there are any, and forgets the entries.
    pub fn flush_into(&mut self, out: &mut Vec<u8>, process: u32) {
        let longest = self.binaries.items.len().max(self.addresses.items.len()).max(self.paths.items.len());
        for frame in 0..longest.div_ceil(ENTRIES_PER_FRAME) {
            let mut body = Vec::new();
            self.binaries.put_share(&mut body, frame, |body, binary| {
                put_text(body, &binary.path);
                put_text(body, &binary.id);
            });
            self.addresses.put_share(&mut body, frame, |body, code| {
                varint::put(body, code.binary.into());
                varint::put(body, code.address);
            });
            self.paths.put_share(&mut body, frame, |body, step| {
                varint::put(body, step.caller.0.into());
                varint::put(body, step.address.0.into());
            });
            frame::append(out, FrameKind::Stacks, process, &[], &body);
        }
        self.binaries.clear();
        self.addresses.clear();
        self.paths.clear();
    }

    /// Reads the body of a stacks frame.
    pub fn decode(body: &[u8]) -> Result<Self, Malformed> {
        let mut body = Body { bytes: body, at: 0 };
        let binaries = body.entries(|body| Ok(Binary { path: body.text()?, id: body.text()? }))?;
        let addresses = body.entries(|body| Ok(CodeAddress { binary: body.id()?, address: body.word()? }))?;
        let paths =
            body.entries(|body| Ok(PathStep { caller: PathId(body.id()?), address: AddressId(body.id()?) }))?;
        Ok(Self { binaries, addresses, paths })
    }
}

/// The functions that one address is in, outermost first.
pub type NamedAddress = (AddressId, Vec<SourceFrame>);

/// Appends the frames that name these addresses.
pub fn append_symbols(out: &mut Vec<u8>, process: u32, named: impl IntoIterator<Item = NamedAddress>) {
    let mut encoder = SymbolEncoder::default();
    for (address, frames) in named {
        encoder.add(address, &frames);
        if encoder.texts.len() + encoder.entries.len() > SYMBOL_BYTES_PER_FRAME {
            std::mem::take(&mut encoder).finish(out, process);
        }
    }
    encoder.finish(out, process);
}

/// Reads the body of a symbols frame.
pub fn decode_symbols(body: &[u8]) -> Result<Vec<NamedAddress>, Malformed> {
    let mut body = Body { bytes: body, at: 0 };
    let texts: Vec<Arc<str>> = body.list(|body| body.text().map(Arc::from))?;
    let text = |body: &mut Body| texts.get(body.id()? as usize).cloned().ok_or(Malformed("it lacks a text"));
    let source_frame = |body: &mut Body| {
        Ok(SourceFrame {
            function: text(body)?,
            function_file: text(body)?,
            file: text(body)?,
            line: body.id()?,
        })
    };
    body.list(|body| {
        let address = AddressId(body.id()?);
        let mut frames = body.list(source_frame)?;
        frames.drain(..frames.len().saturating_sub(MAX_FRAMES_PER_ADDRESS));
        Ok((address, frames))
    })
}

/// The two parts of one symbols frame, while they are written.
#[derive(Default)]
struct SymbolEncoder {
    index_by_text: HashMap<Arc<str>, u64>,
    texts: Vec<u8>,
    entry_count: u64,
    entries: Vec<u8>,
}

impl SymbolEncoder {
    fn add(&mut self, address: AddressId, frames: &[SourceFrame]) {
        self.entry_count += 1;
        varint::put(&mut self.entries, address.0.into());
        varint::put(&mut self.entries, frames.len() as u64);
        for frame in frames {
            for text in [&frame.function, &frame.function_file, &frame.file] {
                let index = self.index_of(text);
                varint::put(&mut self.entries, index);
            }
            varint::put(&mut self.entries, frame.line.into());
        }
    }

    fn index_of(&mut self, text: &Arc<str>) -> u64 {
        let new_index = self.index_by_text.len() as u64;
        let index = *self.index_by_text.entry(text.clone()).or_insert(new_index);
        if index == new_index {
            put_text(&mut self.texts, text);
        }
        index
    }

    fn finish(self, out: &mut Vec<u8>, process: u32) {
        if self.entry_count == 0 {
            return;
        }
        let mut body = Vec::new();
        varint::put(&mut body, self.index_by_text.len() as u64);
        body.extend_from_slice(&self.texts);
        varint::put(&mut body, self.entry_count);
        body.extend_from_slice(&self.entries);
        frame::append(out, FrameKind::Symbols, process, &[], &body);
    }
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    varint::put(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

/// A position in a frame's body.
struct Body<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Body<'_> {
    fn word(&mut self) -> Result<u64, Malformed> {
        varint::take(self.bytes, &mut self.at)
    }

    fn id(&mut self) -> Result<u32, Malformed> {
        varint::take_u32(self.bytes, &mut self.at)
    }

    fn text(&mut self) -> Result<String, Malformed> {
        let len = self.id()? as usize;
        let bytes = self.bytes[self.at..].get(..len).ok_or(Malformed("a text ends early"))?;
        self.at += len;
        Ok(name_from_bytes(bytes))
    }

    /// A count, and then that many items.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let count = self.id()?;
        (0..count).map(|_| item(self)).collect()
    }

    fn entries<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Entries<T>, Malformed> {
        let first = self.id()?;
        let items = self.list(item)?;
        if first.checked_add(items.len() as u32).is_none() {
            return Err(Malformed("an id is wider than 32 bits"));
        }
        Ok(Entries { first, items })
    }
}
