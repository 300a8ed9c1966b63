//! What one location has under way in the system's library.

use rustc_hash::FxHashMap;
use trace_core::{LocalNs, NameId, Role};

/// One location's calls and operations that are under way.
#[derive(Default)]
pub struct OpenCalls {
    /// The regions of the system's library that are open, outermost first.
    pub open: Vec<OpenCall>,
    /// By handle, and by the number that ties an operation's end to its start.
    pub operations: FxHashMap<(u32, u64), Operation>,
    pub cursors: FxHashMap<u32, Cursor>,
}

pub struct OpenCall {
    pub name: NameId,
    pub role: Role,
    pub start: LocalNs,
    /// The file that the call works on, until an operation has counted the call.
    pub file: Option<NameId>,
}

/// Where a handle stands in its file.
#[derive(Default)]
pub struct Cursor {
    pub position: u64,
    pub end_of_last_access: u64,
}

/// An operation that has begun, with what its attributes say. [`crate::otf2::io`] names those.
#[derive(Default)]
pub struct Operation {
    pub mode: u8,
    pub start: LocalNs,
    pub offset: Option<u64>,
    pub sequential: Option<u64>,
    pub call: Option<NameId>,
    pub calls: Option<u64>,
    pub busy_ns: Option<u64>,
    pub placement: Option<u64>,
}

impl OpenCalls {
    pub fn enter(&mut self, name: NameId, role: Role, start: LocalNs) {
        self.open.push(OpenCall { name, role, start, file: None });
    }

    pub fn innermost_role(&self) -> Option<Role> {
        Some(self.open.last()?.role)
    }

    pub fn note_file(&mut self, file: NameId) {
        if let Some(call) = self.open.last_mut() {
            call.file = Some(file);
        }
    }
}
