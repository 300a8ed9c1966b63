//! [`SimdOps`] in plain integer arithmetic, for any processor.

use super::ops::{BLOCK_LEN, Block, SimdOps};

/// The top bit of each of eight bytes.
const TOP_BITS: u64 = 0x8080_8080_8080_8080;
const LOW_BITS: u64 = !TOP_BITS;
/// Multiplying by this moves the top bits of eight bytes into the highest byte.
const GATHER_TOP_BITS: u64 = 0x0002_0408_1020_4081;

/// The instructions that any processor has.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

/// The mask of the bytes whose top bit `test` sets. `test` takes eight bytes at a time.
#[inline(always)]
fn mask_of(block: &Block, test: impl Fn(u64) -> u64) -> u64 {
    let (words, _) = block.as_chunks::<8>();
    let mut mask = 0;
    for &word in words.iter().rev() {
        let top_bits = test(u64::from_le_bytes(word)) & TOP_BITS;
        mask = mask << 8 | top_bits.wrapping_mul(GATHER_TOP_BITS) >> 56;
    }
    mask
}

impl SimdOps for Portable {
    #[inline(always)]
    fn top_bits(self, block: &Block) -> u64 {
        mask_of(block, |word| word)
    }

    #[inline(always)]
    fn zeros(self, block: &Block) -> u64 {
        // The sum carries into a byte's top bit just if any of the byte's low bits is set.
        mask_of(block, |word| !(((word & LOW_BITS) + LOW_BITS) | word))
    }

    #[inline(always)]
    fn compress(self, block: &Block, mut mask: u64, out: &mut Block) {
        for byte in &mut out[..mask.count_ones() as usize] {
            *byte = block[mask.trailing_zeros() as usize % BLOCK_LEN];
            mask &= mask - 1;
        }
    }

    #[inline(always)]
    fn expand(self, block: &mut Block, mut mask: u64, from: &Block) {
        for &byte in &from[..mask.count_ones() as usize] {
            block[mask.trailing_zeros() as usize % BLOCK_LEN] = byte;
            mask &= mask - 1;
        }
    }
}
