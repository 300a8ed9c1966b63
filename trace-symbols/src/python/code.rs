//! A code object's name, file and lines.

use std::sync::Arc;

use super::layout::Layout;
use super::memory::Memory;

/// The offsets in any object.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
/// The offsets in a code object that all versions share.
const FIRST_LINE: u64 = 68;
const VERSION: u64 = 92;
const FILE: u64 = 112;
const QUALIFIED_NAME: u64 = 128;
const LINE_TABLE: u64 = 136;
/// `_co_firsttraceable` is so far before the instructions.
const FIRST_TRACEABLE_BEFORE_INSTRUCTIONS: u64 = 16;
const INSTRUCTION_BYTES: u64 = 2;
/// Where the contents of a `bytes` start.
const BYTES_START: u64 = 32;
/// The offsets in a `str`, and the bits of its state.
const TEXT_STATE: u64 = 32;
const ASCII_START: u64 = 40;
const WIDE_START: u64 = 56;
const IS_COMPACT: u8 = 1 << 5;
const IS_ASCII: u8 = 1 << 6;
/// A longer name or path is cut, and so is a longer table of lines.
const MAX_CHARACTERS: u64 = 1024;
const MAX_TABLE_BYTES: u64 = 1 << 18;

/// What tells the object at an address from others that have been there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeHeader {
    /// The address of the object's type, which for code is that of `PyCode_Type`.
    pub type_address: u64,
    /// The interpreter gives each new code object the next number.
    pub version: u32,
}

impl CodeHeader {
    /// How many of an object's first bytes [`CodeHeader::read`] needs.
    pub const BYTES: usize = VERSION as usize + size_of::<u32>();

    /// Reads the header of the code object at `address`.
    #[inline]
    pub fn read(memory: &mut impl Memory, address: u64) -> Option<Self> {
        let type_address = memory.word(address, TYPE)?;
        Some(Self { type_address, version: u32::from_ne_bytes(memory.field(address, VERSION)?) })
    }
}

/// A copy of what a code object says of its source.
#[derive(Debug)]
pub struct Code {
    /// The function's qualified name, such as `Grid.step`.
    pub function: Arc<str>,
    /// The source file.
    pub file: Arc<str>,
    /// The address of the first instruction after those that set a frame up.
    body: u64,
    /// The address of the first instruction.
    start: u64,
    first_line: u32,
    line_table: Vec<u8>,
}

impl Code {
    /// Reads the code object at `address`.
    pub fn read(memory: &mut impl Memory, layout: &Layout, address: u64) -> Option<Self> {
        let start = address.checked_add(layout.instructions)?;
        let first_traceable =
            memory.field(address, layout.instructions - FIRST_TRACEABLE_BEFORE_INSTRUCTIONS)?;
        let name = memory.word(address, QUALIFIED_NAME)?;
        let file = memory.word(address, FILE)?;
        let table = memory.word(address, LINE_TABLE)?;
        let mut line_table = vec![0; memory.word(table, LENGTH)?.min(MAX_TABLE_BYTES) as usize];
        memory.read(table + BYTES_START, &mut line_table)?;
        Some(Self {
            function: read_text(memory, name)?,
            file: read_text(memory, file)?,
            body: start + u64::from(u32::from_ne_bytes(first_traceable)) * INSTRUCTION_BYTES,
            start,
            first_line: u32::from_ne_bytes(memory.field(address, FIRST_LINE)?),
            line_table,
        })
    }

    /// Whether Python would show a frame that is at this instruction. It hides one that is still being set up, and
    /// the frames that the interpreter makes for itself never get further.
    pub fn is_shown_at(&self, instruction: u64) -> bool {
        instruction >= self.body
    }

    /// The source line of the instruction at this address, or 0 if it has none.
    pub fn line_at(&self, instruction: u64) -> u32 {
        let index = instruction.wrapping_sub(self.start) / INSTRUCTION_BYTES;
        find_line(&self.line_table, self.first_line, index).unwrap_or(0)
    }
}

/// Reads a `str`. One of a subclass keeps its characters elsewhere, and reads as `?`.
fn read_text(memory: &mut impl Memory, address: u64) -> Option<Arc<str>> {
    let [state] = memory.field(address, TEXT_STATE)?;
    let width = usize::from(state >> 2 & 7);
    if state & IS_COMPACT == 0 || ![1, 2, 4].contains(&width) {
        return Some("?".into());
    }
    let start = if state & IS_ASCII == 0 { WIDE_START } else { ASCII_START };
    let mut bytes = vec![0; memory.word(address, LENGTH)?.min(MAX_CHARACTERS) as usize * width];
    memory.read(address + start, &mut bytes)?;
    let character = |bytes: &[u8]| {
        let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    Some(bytes.chunks(width).map(character).collect::<String>().into())
}

/// The line of instruction number `index`, by a code object's table of locations.
///
/// An entry covers up to eight instructions. Only its first byte has the top bit set, and that byte also has its kind.
fn find_line(table: &[u8], first_line: u32, index: u64) -> Option<u32> {
    let mut line = first_line;
    let mut covered = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let kind = entry[0] >> 3 & 0xf;
        line = line.wrapping_add_signed(match kind {
            10..=12 => i32::from(kind - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        covered += u64::from(entry[0] & 7) + 1;
        if index < covered {
            let has_location = kind != 15;
            return has_location.then_some(line);
        }
    }
    None
}

/// The number at the start of `bytes`. Each byte has six bits of it, and a seventh that says that more follow. The
/// lowest bit is the sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let mut number: u32 = 0;
    for (shift, byte) in (0..u32::BITS).step_by(6).zip(bytes) {
        number |= u32::from(byte & 0x3f) << shift;
        if byte & 0x40 == 0 {
            break;
        }
    }
    let size = (number >> 1) as i32;
    if number & 1 == 0 { size } else { -size }
}
