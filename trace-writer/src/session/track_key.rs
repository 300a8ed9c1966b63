//! Naming a track that no thread owns.

use trace_core::{NameId, TrackKind};

/// Which track some work belongs on: a device's queue, the asynchronous regions', or a further stack of a thread.
///
/// Two copies of the writer pass keys to each other, so the layout never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct TrackKey {
    /// A [`TrackKind`], as a number.
    kind: u32,
    pub(super) device: u32,
    pub(super) system_id: u64,
    pub(super) name: NameId,
}

impl TrackKey {
    pub(crate) fn new(kind: TrackKind, device: u32, system_id: u64, name: NameId) -> Self {
        Self { kind: kind as u32, device, system_id, name }
    }

    /// The key of a track that the process has only one of.
    pub(crate) fn for_process(kind: TrackKind, name: NameId) -> Self {
        Self::new(kind, 0, 0, name)
    }

    pub(super) fn kind(self) -> TrackKind {
        const THREAD: u32 = TrackKind::Thread as u32;
        const DEVICE: u32 = TrackKind::Device as u32;
        match self.kind {
            THREAD => TrackKind::Thread,
            DEVICE => TrackKind::Device,
            _ => TrackKind::Async,
        }
    }
}
