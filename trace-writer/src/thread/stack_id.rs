//! Telling one coroutine's stack from another.

/// One coroutine's stack.
#[derive(Clone, Copy)]
pub struct StackId {
    /// The stack's lowest known address, under which it is filed.
    pub low: usize,
    /// What tells the stack from earlier ones in the same memory.
    pub serial: u64,
}

impl StackId {
    /// Whether both are one stack, whose known addresses may have grown between them.
    pub fn is(self, other: Self) -> bool {
        self.serial == other.serial
    }
}
