//! The messages between the viewer and `rtrace serve`, and their framing.
//!
//! The server first prints a line with its version; whatever a login script prints before that is skipped.
//! Then both sides send frames: a little-endian 32-bit length, and a numbered message in postcard under LZ4.
//! A reply has its command's number, and replies come in any order. Paths travel in frames, so no shell reads
//! them. Both ends must be of one version, and the protocol is no promise.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_core::read::{Outline, Pick};

use crate::failure::Failure;
use crate::query::{Answer, Query};
use crate::request::{AnyAnswer, AnyRequest};

/// What the server's first line starts with. Its version follows.
pub const GREETING: &str = "rtrace serves version ";
/// Both ends must have the same version. Raise the last number whenever a message's layout changes.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+protocol.5");
const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// LZ4 packs no more than this many bytes into one.
const MAX_LZ4_RATIO: usize = 255;

/// The number of the command that opened a run.
pub type RunId = u64;

/// What the viewer sends.
#[derive(Serialize, Deserialize)]
pub enum Command {
    Open {
        paths: Vec<PathBuf>,
        pick: Pick,
        may_be_rough: bool,
        wait_for_files: bool,
    },
    Reopen(RunId),
    Query(RunId, Query),
    Analysis(RunId, AnyRequest),
    /// Cancels the command whose number this one carries. It has no reply of its own.
    Cancel,
    /// Closes the run whose number this command carries. It has no reply.
    Close,
}

/// What the server sends.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Opened { outline: Outline, is_rough: bool },
    Unchanged,
    Query(Answer),
    Analysis(AnyAnswer),
    Failed(Failure),
}

/// The frame for a message with this number.
pub fn encode(number: u64, message: &impl Serialize) -> io::Result<Vec<u8>> {
    let plain = postcard::to_stdvec(&(number, message)).map_err(io::Error::other)?;
    if plain.len() > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("it is too large to send"));
    }
    let packed = lz4_flex::compress_prepend_size(&plain);
    let length = (packed.len() as u32).to_le_bytes();
    Ok([&length[..], &packed[..]].concat())
}

pub fn send(out: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    out.write_all(frame)?;
    out.flush()
}

/// The next message after its number, or `None` at the end of the input.
pub fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<Option<(u64, T)>> {
    let mut length = [0; 4];
    match input.read_exact(&mut length) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let length = u32::from_le_bytes(length);
    let mut packed = Vec::new();
    input.take(length.into()).read_to_end(&mut packed)?;
    if packed.len() < length as usize {
        return Ok(None);
    }
    match decode(&packed) {
        Some(message) => Ok(Some(message)),
        None => Err(io::Error::other("a message is garbled")),
    }
}

fn decode<T: DeserializeOwned>(packed: &[u8]) -> Option<(u64, T)> {
    let (size, block) = lz4_flex::block::uncompressed_size(packed).ok()?;
    if size > MAX_MESSAGE_BYTES || size > block.len().saturating_mul(MAX_LZ4_RATIO) {
        return None;
    }
    let plain = lz4_flex::decompress(block, size).ok()?;
    postcard::from_bytes(&plain).ok()
}
