//! Varints without a branch on their lengths, which cannot be predicted.

use super::simd::{BLOCK_LEN, SimdOps, block_at_mut};

/// How many values [`put_group`] takes. As varints of two bytes, they fill one block.
pub const GROUP: usize = BLOCK_LEN / 2;
/// A value below this takes one byte or two.
pub const SHORT_LIMIT: u32 = 1 << 14;
/// The longest varint of a 32-bit value.
pub const MAX_U32_LEN: usize = 5;

/// The varint of a value below [`SHORT_LIMIT`].
pub struct ShortVarint {
    /// The varint, with a spare byte after it if it has only one.
    pub bytes: [u8; 2],
    pub len: usize,
}

impl ShortVarint {
    #[inline(always)]
    pub fn new(value: u64) -> Self {
        // The sum carries into bit 14 just if the value is 0x80 or more.
        let has_second_byte = (value + 0x3f80) >> 14;
        let first_byte = value & 0x7f | has_second_byte << 7;
        let second_byte = value >> 7;
        Self {
            bytes: ((first_byte | second_byte << 8) as u16).to_le_bytes(),
            len: 1 + has_second_byte as usize,
        }
    }
}

/// Writes the first `count` of `values` at `at`, and returns where they end.
/// `out` must have room for [`MAX_U32_LEN`] bytes for each of `values`.
#[inline(always)]
pub fn put_group(
    simd: impl SimdOps,
    out: &mut [u8],
    mut at: usize,
    values: &[u32; GROUP],
    count: usize,
) -> usize {
    let all_bits = values.iter().fold(0, |bits, value| bits | value);
    if all_bits < SHORT_LIMIT {
        return put_short_group(simd, out, at, values, count);
    }
    for &(mut value) in &values[..count] {
        while value >= SHORT_LIMIT {
            out[at] = value as u8 | 0x80;
            at += 1;
            value >>= 7;
        }
        let end = ShortVarint::new(value.into());
        out[at..at + 2].copy_from_slice(&end.bytes);
        at += end.len;
    }
    at
}

/// Gives each value two bytes, and then squeezes out the second bytes that are not needed.
#[inline(always)]
fn put_short_group(
    simd: impl SimdOps,
    out: &mut [u8],
    at: usize,
    values: &[u32; GROUP],
    count: usize,
) -> usize {
    const FIRST_BYTES: u64 = 0x5555_5555_5555_5555;
    let mut pairs = [0_u16; GROUP];
    for (pair, &value) in pairs.iter_mut().zip(values) {
        let value = value as u16;
        let varint = if value < 0x80 { value } else { value & 0x7f | 0x80 | value << 1 & 0x7f00 };
        *pair = varint.to_le();
    }
    let bytes = zerocopy::transmute!(pairs);
    let needed_second_bytes = simd.top_bits(&bytes) << 1;
    let counted_bytes = u64::MAX >> (BLOCK_LEN - 2 * count);
    let kept = (needed_second_bytes | FIRST_BYTES) & counted_bytes;
    simd.compress(&bytes, kept, block_at_mut(out, at));
    at + kept.count_ones() as usize
}

/// The value of the varint that these eight bytes start with. The varint must end within them.
#[inline(always)]
pub fn first_value(bytes: u64) -> u64 {
    let last_bytes = !bytes & 0x8080_8080_8080_8080;
    let varint = bytes & (last_bytes ^ last_bytes.wrapping_sub(1));
    // Each step joins neighbouring groups of bits: 7 to 14, 14 to 28, and 28 to 56.
    let fourteens = varint & 0x007f_007f_007f_007f | varint >> 1 & 0x3f80_3f80_3f80_3f80;
    let halves = fourteens & 0x0000_3fff_0000_3fff | fourteens >> 2 & 0x0fff_c000_0fff_c000;
    halves & 0x0fff_ffff | halves >> 32 << 28
}
