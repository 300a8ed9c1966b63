//! A window on a column of varints: its next few hundred values, decoded together.

use std::ops::Range;

use super::fast_varint;
use super::simd::{BLOCK_LEN, Block, Level, SimdOps, with_simd};
use crate::Malformed;
use crate::format::varint;

const CAPACITY: usize = 4 * BLOCK_LEN;
/// A block with the bytes after it, so that eight bytes can be read from any offset in the block.
type PaddedBlock = [u8; BLOCK_LEN + 8];

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Window {
    values: [u64; CAPACITY],
    /// The indexes in `values` of those that are still to be taken.
    ready: Range<usize>,
    /// Where the column's bytes that are not yet decoded lie in its buffer.
    undecoded: Range<usize>,
}

/// How far the decoding of a column has come.
struct Decoded {
    bytes: usize,
    values: usize,
}

impl Window {
    /// A window before the first value of the column that lies at `column` in some buffer.
    pub fn new(column: Range<usize>) -> Self {
        Self { values: [0; CAPACITY], ready: 0..0, undecoded: column }
    }

    /// The column's next values. There are none only where the column ends or is damaged.
    #[inline(always)]
    pub fn values(&mut self, simd: Level, buffer: &[u8]) -> &[u64] {
        if self.ready.is_empty() {
            self.fill(simd, buffer);
        }
        &self.values[self.ready.clone()]
    }

    /// Moves past the first `count` of [`Window::values`].
    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        self.ready.start += count;
    }

    /// Why [`Window::values`] is empty.
    #[cold]
    pub fn fault(&self, buffer: &[u8]) -> Malformed {
        let column = buffer.get(self.undecoded.clone()).unwrap_or_default();
        varint::take(column, &mut 0).err().unwrap_or(Malformed("a column ends early"))
    }

    #[inline(never)]
    fn fill(&mut self, simd: Level, buffer: &[u8]) {
        let column = buffer.get(self.undecoded.clone()).unwrap_or_default();
        let mut decoded = with_simd!(simd, |ops| decode_blocks(ops, column, &mut self.values));
        if decoded.values == 0 {
            decoded = decode_singly(column, &mut self.values[..BLOCK_LEN]);
        }
        self.ready = 0..decoded.values;
        self.undecoded.start += decoded.bytes;
    }
}

/// Decodes varints one at a time. This is for a column's end, and for varints too long for [`decode_blocks`].
#[inline(always)]
fn decode_singly(column: &[u8], values: &mut [u64]) -> Decoded {
    let mut decoded = Decoded { bytes: 0, values: 0 };
    while decoded.values < values.len()
        && let Ok(value) = varint::take(column, &mut decoded.bytes)
    {
        values[decoded.values] = value;
        decoded.values += 1;
    }
    decoded
}

/// Decodes the varints that end in each of the column's next blocks, until `values` has no room for a block's worth.
#[inline(always)]
fn decode_blocks(simd: impl SimdOps, column: &[u8], values: &mut [u64; CAPACITY]) -> Decoded {
    let mut decoded = Decoded { bytes: 0, values: 0 };
    while let Some(padded) = column[decoded.bytes..].first_chunk()
        && let Some(out) = values[decoded.values..].first_chunk_mut::<BLOCK_LEN>()
    {
        // Each mask has a bit for each byte of the block.
        let continues = simd.top_bits(block_from(padded, 0));
        let ends = !continues;
        let two_continue = continues & continues >> 1;
        if two_continue == 0 {
            decode_short_varints(simd, padded, continues, out);
        } else {
            let four_continue = two_continue & two_continue >> 2;
            let eight_continue = four_continue & four_continue >> 4;
            if ends == 0 || eight_continue != 0 {
                break;
            }
            decode_long_varints(padded, ends, out);
        }
        // A varint that does not end within the block starts the next block.
        decoded.bytes += BLOCK_LEN - continues.leading_ones() as usize;
        decoded.values += ends.count_ones() as usize;
    }
    decoded
}

#[inline(always)]
fn block_from(padded: &PaddedBlock, offset: usize) -> &Block {
    padded[offset..].first_chunk().expect("the offset is within the padding")
}

/// Decodes a block in which no varint has more than two bytes.
#[inline(always)]
fn decode_short_varints(
    simd: impl SimdOps,
    padded: &PaddedBlock,
    continues: u64,
    out: &mut [u64; BLOCK_LEN],
) {
    let starts = !(continues << 1);
    let mut first_bytes = [0; BLOCK_LEN];
    let mut next_bytes = [0; BLOCK_LEN];
    simd.compress(block_from(padded, 0), starts, &mut first_bytes);
    simd.compress(block_from(padded, 1), starts, &mut next_bytes);
    let mut short_values = [0_u16; BLOCK_LEN];
    for ((value, &first), &next) in short_values.iter_mut().zip(&first_bytes).zip(&next_bytes) {
        let high_bits = if first < 0x80 { 0 } else { next };
        *value = u16::from(first & 0x7f) | u16::from(high_bits) << 7;
    }
    // The compiler widens whole vectors in this form. A `for` loop over references widens one value at a time.
    out.iter_mut().zip(short_values).for_each(|(value, short_value)| *value = short_value.into());
}

/// Decodes a block in which no varint has more than eight bytes.
#[inline(always)]
fn decode_long_varints(padded: &PaddedBlock, ends: u64, out: &mut [u64; BLOCK_LEN]) {
    let mut starts = ends << 1 | 1;
    for value in &mut out[..ends.count_ones() as usize] {
        // The remainder changes nothing, but spares a bounds check.
        let start = starts.trailing_zeros() as usize % BLOCK_LEN;
        let eight_bytes = padded[start..].first_chunk().copied().unwrap_or_default();
        *value = fast_varint::first_value(u64::from_le_bytes(eight_bytes));
        starts &= starts - 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_reads_what_single_reads_do() {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..600 {
            let mut bytes = vec![0xff; 3];
            let rare = random.u32(1..400);
            for _ in 0..random.usize(..1500) {
                let bits = if random.u32(..rare) == 0 { 64 } else { [7, 14, 30, 64][round % 4] };
                varint::put(&mut bytes, random.u64(..) >> (63 - random.u32(..bits)));
            }
            if round % 3 == 0 {
                let at = random.usize(3..=bytes.len());
                bytes.splice(at..at, vec![0x81; random.usize(..80)]);
            }
            let mut at = 3;
            let mut wanted = Vec::new();
            let fault = loop {
                match varint::take(&bytes, &mut at) {
                    Ok(value) => wanted.push(value),
                    Err(fault) => break fault,
                }
            };
            for level in Level::available() {
                let mut window = Window::new(3..bytes.len());
                let mut found = Vec::new();
                while let values @ [_, ..] = window.values(level, &bytes) {
                    let count = random.usize(1..=values.len());
                    found.extend_from_slice(&values[..count]);
                    window.advance(count);
                }
                assert_eq!((&found, window.fault(&bytes)), (&wanted, fault), "{level:?}");
            }
        }
    }
}
