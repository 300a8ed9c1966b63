//! What several test binaries share.

use trace_core::{Paradigm, meta};

/// The communicator of all ranks, with the id 1.
pub fn world(size: u32) -> meta::Communicator {
    meta::Communicator {
        id: 1,
        parent: 0,
        key: 9,
        name: String::new(),
        members: (0..size).collect(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    }
}
