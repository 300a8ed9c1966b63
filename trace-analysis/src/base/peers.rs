//! Reductions and broadcasts among peers.
//!
//! Results go up a binomial tree, in which a peer always joins its own ranks with those that follow them. A failure
//! travels in place of a result, and reaches every peer, so none is left waiting.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Cancelled};

/// The processes that work together. They are numbered from 0.
pub trait Peers {
    /// The number of this peer.
    fn index(&self) -> usize;
    /// How many peers there are.
    fn count(&self) -> usize;
    /// Sends a message to one peer.
    fn send(&self, to: usize, bytes: &[u8]);
    /// Waits for the next message from one peer.
    fn receive(&self, from: usize) -> Vec<u8>;
    /// Gives every peer what the first has in `bytes`.
    fn broadcast(&self, bytes: &mut Vec<u8>);
}

/// Why the peers have no result. All of them get the same failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum Failure {
    /// A message from another peer cannot be decoded.
    #[error("the processes do not all run the same version of rtrace")]
    VersionMismatch,
    /// A peer panicked.
    #[error("process {index} of {count} failed")]
    Panicked { index: usize, count: usize },
    /// A peer's work was cancelled.
    #[error("{}", Cancelled)]
    Cancelled,
    /// The reader or a hook failed. Their errors cannot travel between peers, so this is the message.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    /// The failure that carries the message of `error`.
    pub fn other(error: impl Display) -> Self {
        Self::Other(error.to_string())
    }
}

/// A value that can travel between peers.
pub trait Portable: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Portable for T {}

pub fn pack<T: Serialize>(result: &Result<T, Failure>) -> Vec<u8> {
    postcard::to_stdvec(result).unwrap_or_default()
}

pub fn unpack<T: Portable>(bytes: &[u8]) -> Result<T, Failure> {
    postcard::from_bytes(bytes).unwrap_or(Err(Failure::VersionMismatch))
}

/// Does this peer's own work, and turns a panic or a cancellation into a failure.
pub fn guarded<T>(peers: &dyn Peers, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    match catch_unwind(AssertUnwindSafe(|| Cancel::whole_or_cancelled(work))) {
        Ok(Ok(result)) => result,
        Ok(Err(Cancelled)) => Err(Failure::Cancelled),
        Err(_) => Err(Failure::Panicked { index: peers.index(), count: peers.count() }),
    }
}

/// Joins every peer's value in the first peer, in their order. The others are left with a part.
pub fn reduce<T: Portable>(
    peers: &dyn Peers,
    mut own: Result<T, Failure>,
    join: impl Fn(&mut T, T),
) -> Result<T, Failure> {
    let index = peers.index();
    let mut distance = 1;
    while distance < peers.count() {
        if index & distance != 0 {
            peers.send(index - distance, &pack(&own));
            break;
        }
        if index + distance < peers.count() {
            let later = unpack(&peers.receive(index + distance));
            own = guarded(peers, || {
                let mut joined = own?;
                join(&mut joined, later?);
                Ok(joined)
            });
        }
        distance *= 2;
    }
    own
}

/// Runs `make` in the first peer, and gives every peer the result.
pub fn broadcast<T: Portable>(
    peers: &dyn Peers,
    make: impl FnOnce() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut bytes = if peers.index() == 0 { pack(&guarded(peers, make)) } else { Vec::new() };
    peers.broadcast(&mut bytes);
    unpack(&bytes)
}

/// Joins every peer's value as [`reduce`] does, and then tells every peer if any has failed.
pub fn reduce_or_fail_everywhere<T: Portable>(
    peers: &dyn Peers,
    own: Result<T, Failure>,
    join: impl Fn(&mut T, T),
) -> Result<T, Failure> {
    let joined = reduce(peers, own, join);
    broadcast(peers, || match &joined {
        Ok(_) => Ok(()),
        Err(failure) => Err(failure.clone()),
    })?;
    joined
}
