//! The container: a file header, then frames.
//!
//! ```text
//! | FrameHeader | head: small, never compressed | body: LZ4 or raw |
//! ```
//!
//! The head says what a frame is about, so a reader can list a file without reading any body, and
//! the directory is simply a copy of every frame's header and head.

use std::mem::offset_of;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Malformed;

/// The first bytes of every trace.
pub const MAGIC: [u8; 8] = *b"\x89RTRACE\n";
/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;
/// The first bytes of every frame.
pub const SYNC: [u8; 4] = *b"\xf7RTF";
/// The longest head.
pub const MAX_HEAD: usize = 16 << 20;
/// The longest body, before and after decompression.
pub const MAX_BODY: usize = 512 << 20;
/// The longest body of any frame but the directory, and the longest column of time steps once it is unpacked.
pub const MAX_UNPACKED: usize = 32 << 20;

/// The codec of a body that is stored as it is.
const RAW: u8 = 0;
/// The codec of a body that is one LZ4 block.
const LZ4: u8 = 1;
/// LZ4 cannot expand its input more than this many times.
const LZ4_MAX_EXPANSION: usize = 255;
/// The flag of a frame that a reader must know.
const REQUIRED: u8 = 1;

/// The start of a file.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct FileHeader {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// [`VERSION`].
    pub version: U32,
    /// Zero.
    pub reserved: U32,
    /// A random number that ties ring files and cached indexes to this trace.
    pub file_id: U64,
    /// Where the directory frame starts, or zero.
    pub directory: U64,
}
const _: () = assert!(size_of::<FileHeader>() == 32);

impl FileHeader {
    /// The header of a file that has no directory yet.
    pub fn new(file_id: u64) -> Self {
        Self {
            magic: MAGIC,
            version: VERSION.into(),
            reserved: U32::ZERO,
            file_id: file_id.into(),
            directory: U64::ZERO,
        }
    }
}

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// [`crate::meta::Process`].
    Process = 1,
    /// [`crate::meta::Name`].
    Name = 2,
    /// [`crate::meta::Track`].
    Track = 3,
    /// [`crate::meta::Communicator`].
    Communicator = 4,
    /// [`crate::meta::ClockSync`].
    ClockSync = 5,
    /// [`crate::meta::Note`].
    Note = 6,
    /// One track's events: see [`super::chunk`].
    Chunk = 7,
    /// The process finished cleanly.
    End = 8,
    /// A summary of one track over a range of time.
    Tile = 9,
    /// A list of all earlier frames.
    Directory = 10,
    /// [`crate::meta::Totals`].
    Totals = 11,
    /// [`crate::meta::Alive`].
    Alive = 12,
    /// [`crate::meta::Exit`].
    Exit = 13,
    /// [`crate::samples::Sampling`].
    Sampling = 14,
    /// [`crate::samples::SampledThread`].
    SampledThread = 15,
    /// [`crate::samples::Helpers`].
    Helpers = 16,
    /// Binaries, addresses and paths: see [`super::stacks`].
    Stacks = 17,
    /// The functions and lines of addresses: see [`super::stacks`].
    Symbols = 18,
    /// One thread's samples: see [`super::samples`].
    Samples = 19,
    /// One thread's states: see [`super::samples`].
    States = 20,
    /// [`crate::files::FileTotals`].
    FileTotals = 21,
    /// [`crate::meta::Device`].
    Device = 22,
    /// [`crate::meta::Communicator`], with its members as progressions.
    LargeCommunicator = 23,
    /// [`crate::let_go::TrackSums`].
    TrackSums = 24,
    /// [`crate::let_go::ThreadSums`].
    ThreadSums = 25,
}

impl FrameKind {
    const ALL: [Self; 25] = [
        Self::Process,
        Self::Name,
        Self::Track,
        Self::Communicator,
        Self::ClockSync,
        Self::Note,
        Self::Chunk,
        Self::End,
        Self::Tile,
        Self::Directory,
        Self::Totals,
        Self::Alive,
        Self::Exit,
        Self::Sampling,
        Self::SampledThread,
        Self::Helpers,
        Self::Stacks,
        Self::Symbols,
        Self::Samples,
        Self::States,
        Self::FileTotals,
        Self::Device,
        Self::LargeCommunicator,
        Self::TrackSums,
        Self::ThreadSums,
    ];

    /// Whether frames of this kind come from the sampler.
    pub fn is_of_sampler(self) -> bool {
        (Self::Sampling as u16..=Self::States as u16).contains(&(self as u16)) || self == Self::ThreadSums
    }

    /// Whether `rtrace record` adds frames of this kind to a trace that it has sealed.
    pub fn is_added_after_sealing(self) -> bool {
        self.is_of_sampler() || self == Self::FileTotals
    }

    /// How many times longer than as stored a body of this kind may be once it is decompressed. Readers keep stacks
    /// and symbols in memory, so a small file must not hold many.
    fn max_expansion(self) -> usize {
        match self {
            Self::Stacks => 4,
            Self::Symbols => 32,
            _ => LZ4_MAX_EXPANSION,
        }
    }

    /// Whether a reader that does not know this kind must refuse the file, rather than skip the frame.
    fn is_required(self) -> bool {
        !matches!(self, Self::Tile | Self::Directory | Self::Alive | Self::Exit | Self::Device)
            && !self.is_added_after_sealing()
    }
}

/// The start of a frame.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct FrameHeader {
    sync: [u8; 4],
    /// CRC-32 of the rest of this header and of the head.
    crc: U32,
    kind: U16,
    flags: u8,
    codec: u8,
    process: U32,
    head_len: U32,
    body_len: U32,
    raw_len: U32,
    body_crc: U32,
}
const _: () = assert!(FrameHeader::LEN == 32);

impl FrameHeader {
    /// The header's size in bytes.
    pub const LEN: usize = size_of::<Self>();

    /// The frame's kind, or its number if this build does not know it.
    pub fn kind(&self) -> Result<FrameKind, u16> {
        let code = self.kind.get();
        FrameKind::ALL.into_iter().find(|&kind| kind as u16 == code).ok_or(code)
    }

    /// Whether a reader that does not know the frame's kind or codec must refuse the file.
    pub fn is_required(&self) -> bool {
        self.flags & REQUIRED != 0
    }

    /// Whether this build knows the frame's kind and codec.
    pub fn is_known(&self) -> bool {
        self.kind().is_ok() && self.codec <= LZ4
    }

    /// A checksum of the whole frame, as it was written.
    pub fn crc(&self) -> u32 {
        self.crc.get()
    }

    /// Which process of the file the frame belongs to.
    pub fn process(&self) -> u32 {
        self.process.get()
    }

    /// The length of the head.
    pub fn head_len(&self) -> usize {
        self.head_len.get() as usize
    }

    /// The length of the body as stored.
    pub fn body_len(&self) -> usize {
        self.body_len.get() as usize
    }

    /// The length of the body once it is decompressed.
    pub fn raw_len(&self) -> usize {
        self.raw_len.get() as usize
    }

    /// The header of the same frame, with this head, as part of another process.
    pub fn moved_to(mut self, process: u32, head: &[u8]) -> Self {
        self.process = process.into();
        self.crc = self.checksum(head).into();
        self
    }

    /// The length of the whole frame.
    pub fn frame_len(&self) -> u64 {
        (Self::LEN + self.head_len() + self.body_len()) as u64
    }

    /// Whether the sync word is right and the lengths are within the format's limits.
    pub fn is_plausible(&self) -> bool {
        self.sync == SYNC && self.head_len() <= MAX_HEAD && self.body_len().max(self.raw_len()) <= MAX_BODY
    }

    /// Whether this header and `head` are as they were written.
    pub fn matches(&self, head: &[u8]) -> bool {
        self.checksum(head) == self.crc.get()
    }

    fn checksum(&self, head: &[u8]) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        crc.update(&self.as_bytes()[offset_of!(Self, kind)..]);
        crc.update(head);
        crc.finalize()
    }

    /// Fails if the body is too large to be read at all.
    pub fn check_size(&self) -> Result<(), Malformed> {
        let fits =
            self.body_len().max(self.raw_len()) <= MAX_UNPACKED || self.kind() == Ok(FrameKind::Directory);
        if fits {
            Ok(())
        } else {
            Err(Malformed("it would unpack to over 32 MiB, the most that rtrace reads"))
        }
    }

    /// Verifies and decompresses the frame's body.
    pub fn unpack(&self, stored: Vec<u8>) -> Result<Vec<u8>, Malformed> {
        if crc32fast::hash(&stored) != self.body_crc.get() {
            return Err(Malformed("its checksum is wrong"));
        }
        if self.codec == RAW {
            return Ok(stored);
        }
        let raw_len = self.raw_len();
        // This check keeps a small file from asking for much memory.
        if raw_len / self.kind().map_or(LZ4_MAX_EXPANSION, FrameKind::max_expansion) > stored.len() {
            return Err(Malformed("its size is impossible"));
        }
        let mut raw = vec![0; raw_len];
        match lz4_flex::block::decompress_into(&stored, &mut raw) {
            Ok(len) if len == raw_len => Ok(raw),
            _ => Err(Malformed("it does not decompress")),
        }
    }
}

/// Appends a frame to `out`, with its body compressed if that makes the body shorter.
pub fn append(out: &mut Vec<u8>, kind: FrameKind, process: u32, head: &[u8], body: &[u8]) {
    let start = out.len();
    out.resize(start + FrameHeader::LEN, 0);
    out.extend_from_slice(head);
    let body_start = out.len();
    let codec = append_body(out, body, kind.max_expansion());
    let mut header = FrameHeader {
        sync: SYNC,
        crc: U32::ZERO,
        kind: (kind as u16).into(),
        flags: if kind.is_required() { REQUIRED } else { 0 },
        codec,
        process: process.into(),
        head_len: (head.len() as u32).into(),
        body_len: ((out.len() - body_start) as u32).into(),
        raw_len: (body.len() as u32).into(),
        body_crc: crc32fast::hash(&out[body_start..]).into(),
    };
    header.crc = header.checksum(head).into();
    out[start..start + FrameHeader::LEN].copy_from_slice(header.as_bytes());
}

/// Appends `body` to `out` in the shortest form that readers accept, and returns that form's codec.
fn append_body(out: &mut Vec<u8>, body: &[u8], max_expansion: usize) -> u8 {
    if body.is_empty() {
        return RAW;
    }
    let start = out.len();
    out.resize(start + lz4_flex::block::get_maximum_output_size(body.len()), 0);
    match lz4_flex::block::compress_into(body, &mut out[start..]) {
        Ok(len) if len < body.len() && body.len() / max_expansion <= len => {
            out.truncate(start + len);
            LZ4
        }
        _ => {
            out.truncate(start);
            out.extend_from_slice(body);
            RAW
        }
    }
}
