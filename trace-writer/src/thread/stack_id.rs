//! Telling one coroutine's stack from another.

/// One coroutine's stack.
#[derive(Clone, Copy)]
pub struct StackId {
    /// The stack's lowest known address, under which it is filed.
    pub low: usize,
    /// What tells the stack from earlier ones in the same memory.
    pub serial: u64,
}

/// The serial number of every copied stack. Those of the other stacks count from 1.
const COPIED: u64 = 0;

impl StackId {
    /// The stack of a coroutine that has no addresses of its own, and is filed under `key`.
    pub fn copied(key: usize) -> Self {
        Self { low: key, serial: COPIED }
    }

    /// The key of a copied stack.
    pub fn copied_key(self) -> Option<usize> {
        (self.serial == COPIED).then_some(self.low)
    }

    /// Whether both are one stack, whose known addresses may have grown between them.
    pub fn is(self, other: Self) -> bool {
        self.serial == other.serial && self.copied_key() == other.copied_key()
    }
}
