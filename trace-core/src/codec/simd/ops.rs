//! The operations on blocks of bytes that each set of instructions provides.

/// How many bytes one operation takes. A mask has a bit for each of them.
pub(crate) const BLOCK_LEN: usize = 64;
pub(crate) type Block = [u8; BLOCK_LEN];

/// A level's instructions. A value of an implementing type proves that the processor has the instructions.
pub(crate) trait SimdOps: Copy {
    /// The mask of the bytes that have their top bit set.
    fn top_bits(self, block: &Block) -> u64;

    /// The mask of the bytes that are 0.
    fn zeros(self, block: &Block) -> u64;

    /// Puts the bytes in `mask` at the start of `out`. The rest of `out` may become anything.
    fn compress(self, block: &Block, mask: u64, out: &mut Block);

    /// Replaces the bytes in `mask` by the first bytes of `from`.
    fn expand(self, block: &mut Block, mask: u64, from: &Block);
}

/// The block that starts at `at`. Panics if `bytes` ends within that block.
#[inline(always)]
pub(crate) fn block_at(bytes: &[u8], at: usize) -> &Block {
    bytes[at..].first_chunk().expect("buffers have a block to spare")
}

/// The block that starts at `at`, for writing. Panics if `bytes` ends within that block.
#[inline(always)]
pub(crate) fn block_at_mut(bytes: &mut [u8], at: usize) -> &mut Block {
    bytes[at..].first_chunk_mut().expect("buffers have a block to spare")
}
