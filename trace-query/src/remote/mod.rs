//! Asking `rtrace serve` on another machine, through ssh's standard input and output.
//!
//! The server first prints a line with its version; whatever a login script prints before that is skipped.
//! Then both sides send frames: a little-endian 32-bit length, and a numbered message in postcard under LZ4.
//! A reply has its request's number, and replies come in any order. Paths travel in frames, so no shell reads
//! them. Both ends must be of one version, and the protocol is no promise.

mod client;
mod connection;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod server;

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_core::read::{Outline, Pick};

use crate::{Answer, Failure, Outcome, Query, Study};
pub use client::Remote;
pub use server::serve;

const GREETING: &str = "rtrace serves version ";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most bytes in a message.
const LONGEST: usize = 1 << 30;

/// The number of the request that opened a run.
type RunId = u64;

#[derive(Serialize, Deserialize)]
enum Request {
    Open {
        paths: Vec<PathBuf>,
        pick: Pick,
        hurry: bool,
        wait: bool,
    },
    Reopen(RunId),
    Query(RunId, Query),
    Study(RunId, Study),
    /// Calls off the request with this one's number. It has no reply of its own.
    Cancel,
    /// Lets go of the run with this one's number. It has no reply.
    Close,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Opened { outline: Outline, is_rough: bool },
    Unchanged,
    Answer(Answer),
    Outcome(Outcome),
    Failed(Failure),
}

fn frame(number: u64, message: &impl Serialize) -> io::Result<Vec<u8>> {
    let plain = postcard::to_stdvec(&(number, message)).map_err(io::Error::other)?;
    if plain.len() > LONGEST {
        return Err(io::Error::other("it is too large to send"));
    }
    let packed = lz4_flex::compress_prepend_size(&plain);
    Ok([&(packed.len() as u32).to_le_bytes(), &packed[..]].concat())
}

fn send(out: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    out.write_all(frame)?;
    out.flush()
}

/// The next message with its number, or nothing at the end.
fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<Option<(u64, T)>> {
    let (mut length, mut packed) = ([0; 4], Vec::new());
    match from.read_exact(&mut length) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let length = u32::from_le_bytes(length);
    if from.take(length.into()).read_to_end(&mut packed)? < length as usize {
        return Ok(None);
    }
    let garbled = || io::Error::other("a message is garbled");
    let (size, block) = lz4_flex::block::uncompressed_size(&packed).map_err(|_| garbled())?;
    // LZ4 packs no more than 255 bytes into one.
    let plain = (size <= LONGEST.min(block.len().saturating_mul(255)))
        .then(|| lz4_flex::decompress(block, size).ok());
    postcard::from_bytes(&plain.flatten().ok_or_else(garbled)?).map(Some).map_err(|_| garbled())
}
