//! Vector instructions, chosen at run time.
//!
//! The codec's loops are written once, over arrays. [`vectorised!`] compiles such a loop for each [`Level`], and
//! [`Vectors`] adds the few operations that no compiler finds by itself.

#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

/// The bytes that one operation takes. A mask has a bit for each.
pub(crate) const WIDTH: usize = 64;
pub(crate) type Block = [u8; WIDTH];

/// A set of instructions. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What the build's target has.
    Portable = 1,
    /// AVX2.
    Avx2 = 2,
    /// AVX-512 with VBMI2. The processors that have it do not slow down for it, as earlier ones do.
    Avx512 = 3,
}

static CEILING: AtomicU8 = AtomicU8::new(u8::MAX);

impl Level {
    /// Those that this processor has, the best last.
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        [Self::Portable, Self::Avx2, Self::Avx512].into_iter().filter(|level| match level {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Avx2::new().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Avx512::new().is_some(),
            #[cfg(not(target_arch = "x86_64"))]
            _ => false,
        })
    }

    /// The one that encoders and decoders take when they start.
    pub(crate) fn best() -> Self {
        Self::available().rfind(|&level| level as u8 <= CEILING.load(Relaxed)).unwrap_or(Self::Portable)
    }

    /// Keeps the process from using any better one. It is for comparing them.
    pub fn make_ceiling(self) {
        CEILING.store(self as u8, Relaxed);
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::best()
    }
}

/// A level's instructions. Having a value proves that the processor has them.
pub(crate) trait Vectors: Copy {
    /// Which bytes have their top bit set.
    fn top_bits(self, block: &Block) -> u64;

    /// Which bytes are 0.
    fn zeros(self, block: &Block) -> u64;

    /// Puts the bytes in `mask` at the start of `out`. The rest of `out` may become anything.
    fn compress(self, block: &Block, mask: u64, out: &mut Block);

    /// Replaces the bytes in `mask` by the first of `from`.
    fn expand(self, block: &mut Block, mask: u64, from: &Block);
}

/// Any processor.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Portable {
    #[inline(always)]
    fn gather(block: &Block, top_bits: impl Fn(u64) -> u64) -> u64 {
        block.as_chunks().0.iter().rev().fold(0, |mask, &word| {
            let tops = top_bits(u64::from_le_bytes(word)) & 0x8080_8080_8080_8080;
            mask << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }
}

impl Vectors for Portable {
    #[inline(always)]
    fn top_bits(self, block: &Block) -> u64 {
        Self::gather(block, |word| word)
    }

    #[inline(always)]
    fn zeros(self, block: &Block) -> u64 {
        const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        Self::gather(block, |word| !(((word & LOW) + LOW) | word))
    }

    #[inline(always)]
    fn compress(self, block: &Block, mut mask: u64, out: &mut Block) {
        for byte in &mut out[..mask.count_ones() as usize] {
            *byte = block[mask.trailing_zeros() as usize % WIDTH];
            mask &= mask - 1;
        }
    }

    #[inline(always)]
    fn expand(self, block: &mut Block, mut mask: u64, from: &Block) {
        for &byte in &from[..mask.count_ones() as usize] {
            block[mask.trailing_zeros() as usize % WIDTH] = byte;
            mask &= mask - 1;
        }
    }
}

/// Evaluates the expression with that level's [`Vectors`]. Only what is inlined into it is compiled for them.
macro_rules! vectorised {
    ($level:expr, |$vectors:pat_param| $work:expr) => {
        'done: {
            let _level: $crate::vector::Level = $level;
            #[cfg(target_arch = "x86_64")]
            {
                use $crate::vector::{Avx2, Avx512, Level};
                if _level == Level::Avx512
                    && let Some(proof) = Avx512::new()
                {
                    break 'done proof.run(
                        #[inline(always)]
                        |$vectors| $work,
                    );
                }
                if _level == Level::Avx2
                    && let Some(proof) = Avx2::new()
                {
                    break 'done proof.run(
                        #[inline(always)]
                        |$vectors| $work,
                    );
                }
            }
            let $vectors = $crate::vector::Portable;
            break 'done ($work);
        }
    };
}
pub(crate) use vectorised;

/// The block that starts at `at`, which must be there.
#[inline(always)]
pub(crate) fn block_at(bytes: &[u8], at: usize) -> &Block {
    bytes[at..].first_chunk().expect("buffers have a block to spare")
}

/// The same, for writing.
#[inline(always)]
pub(crate) fn block_at_mut(bytes: &mut [u8], at: usize) -> &mut Block {
    bytes[at..].first_chunk_mut().expect("buffers have a block to spare")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_does_what_a_plain_loop_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for level in Level::available() {
            for round in 0..3000 {
                let mut byte = |_| random.u8(..) * random.u8(..2);
                let (block, from): (Block, Block) =
                    (std::array::from_fn(&mut byte), std::array::from_fn(byte));
                let [a, b] = [random.u64(..), random.u64(..)];
                let mask = [0, !0, a, a & b, a | b][round % 5];
                let (mut kept, mut filled) = ([0; WIDTH], block);
                let masks = vectorised!(level, |vectors| {
                    vectors.compress(&block, mask, &mut kept);
                    vectors.expand(&mut filled, mask, &from);
                    [vectors.top_bits(&block), vectors.zeros(&block)]
                });
                let mut taken = 0;
                for (index, &byte) in block.iter().enumerate() {
                    assert_eq!(
                        masks.map(|mask| mask >> index & 1 == 1),
                        [byte >= 0x80, byte == 0],
                        "{level:?}"
                    );
                    if mask >> index & 1 == 1 {
                        assert_eq!((kept[taken], filled[index]), (byte, from[taken]), "{level:?}");
                        taken += 1;
                    } else {
                        assert_eq!(filled[index], byte, "{level:?}");
                    }
                }
            }
        }
    }
}
