//! Reading an interpreter's memory.

/// The memory of a process that runs Python.
pub trait Memory {
    /// Fills `bytes` from `address` on, unless that cannot be read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// The `N` bytes at `offset` in the structure at `base`. A null `base` has none.
    #[inline(always)]
    fn field<const N: usize>(&mut self, base: u64, offset: u64) -> Option<[u8; N]> {
        if base == 0 {
            return None;
        }
        let mut bytes = [0; N];
        self.read(base.checked_add(offset)?, &mut bytes)?;
        Some(bytes)
    }

    /// The pointer or size at `offset` in the structure at `base`.
    #[inline(always)]
    fn word(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.field(base, offset).map(u64::from_ne_bytes)
    }
}
