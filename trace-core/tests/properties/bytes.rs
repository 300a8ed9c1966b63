//! Frames as `docs/format.md` lays them out, for tests that take files apart or forge them.

use std::ops::Range;

pub const CHUNK: u16 = 7;
pub const END: u16 = 8;
pub const TILE: u16 = 9;
pub const DIRECTORY: u16 = 10;
pub const SAMPLING: u16 = 14;
pub const STACKS: u16 = 17;
pub const SYMBOLS: u16 = 18;
pub const SAMPLES: u16 = 19;
pub const STATES: u16 = 20;
pub const FILE_HEADER: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub kind: u16,
    pub flags: u8,
    pub codec: u8,
    pub process: u32,
    pub head: Vec<u8>,
    /// The body, decompressed.
    pub body: Vec<u8>,
}

pub fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap())
}

pub fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

/// The frames of a whole file, each with the range of bytes that it takes.
pub fn placed_frames(file: &[u8]) -> Vec<(Range<usize>, Frame)> {
    let mut frames = Vec::new();
    let mut at = FILE_HEADER;
    while at < file.len() {
        let process = u32_at(file, at + 12);
        let head_len = u32_at(file, at + 16);
        let body_len = u32_at(file, at + 20);
        let raw_len = u32_at(file, at + 24);
        let (head, rest) = file[at + 32..].split_at(head_len as usize);
        let stored = &rest[..body_len as usize];
        let body = match file[at + 11] {
            0 => stored.to_vec(),
            _ => lz4_flex::block::decompress(stored, raw_len as usize).unwrap(),
        };
        let end = at + 32 + head.len() + stored.len();
        let kind = u32_at(file, at + 8) as u16;
        let flags = file[at + 10];
        frames.push((at..end, Frame { kind, flags, codec: 0, process, head: head.to_vec(), body }));
        at = end;
    }
    frames
}

pub fn frames(file: &[u8]) -> Vec<Frame> {
    placed_frames(file).into_iter().map(|(_, frame)| frame).collect()
}

/// A file of these frames, uncompressed, whose id is 1.
pub fn file_of(frames: &[Frame]) -> Vec<u8> {
    let mut file = [*b"\x89RTRACE\n", 1u64.to_le_bytes(), 1u64.to_le_bytes(), [0; 8]].concat();
    for Frame { kind, flags, codec, process, head, body } in frames {
        let mut checked = [kind.to_le_bytes(), [*flags, *codec]].concat();
        let len = body.len() as u32;
        checked.extend(
            [*process, head.len() as u32, len, len, crc32fast::hash(body)].map(u32::to_le_bytes).concat(),
        );
        checked.extend(head);
        file.extend([*b"\xf7RTF", crc32fast::hash(&checked).to_le_bytes()].concat());
        file.extend(checked.iter().chain(body));
    }
    file
}

/// The frames of several one-process files as those of one, with every end last.
pub fn joined(files: &[Vec<u8>]) -> Vec<Frame> {
    let numbered = |(process, file): (u32, &Vec<u8>)| {
        frames(file).into_iter().map(move |frame| Frame { process, ..frame })
    };
    let mut frames: Vec<Frame> = (0..).zip(files).flat_map(numbered).collect();
    frames.sort_by_key(|frame| frame.kind == END);
    frames
}

/// The file with the body of every frame of this kind made unreadable.
pub fn with_bodies_spoilt(file: &[u8], kind: u16) -> Vec<u8> {
    let mut spoilt = file.to_vec();
    for (place, _) in placed_frames(file).iter().filter(|(_, frame)| frame.kind == kind) {
        spoilt[place.end - 1] ^= 1;
    }
    spoilt
}
