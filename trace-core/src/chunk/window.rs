//! The next few hundred values of a column of varints.

use std::ops::Range;

use crate::vector::{Level, Vectors, WIDTH, vectorised};
use crate::{Malformed, varint};

const VALUES: usize = 4 * WIDTH;

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Window {
    values: [u64; VALUES],
    /// Those of the values that are still to be taken.
    ready: Range<usize>,
    /// The column's bytes after them.
    bytes: Range<usize>,
}

impl Window {
    /// Before the first value of the column in these bytes.
    pub fn new(bytes: Range<usize>) -> Self {
        Self { values: [0; VALUES], ready: 0..0, bytes }
    }

    /// The values that are next. There are none only where the column ends or is damaged.
    #[inline(always)]
    pub fn values(&mut self, level: Level, buffer: &[u8]) -> &[u64] {
        if self.ready.is_empty() {
            self.fill(level, buffer);
        }
        &self.values[self.ready.clone()]
    }

    /// Moves past so many of them.
    #[inline(always)]
    pub fn take(&mut self, count: usize) {
        self.ready.start += count;
    }

    /// Why there are none.
    #[cold]
    pub fn fault(&self, buffer: &[u8]) -> Malformed {
        let column = buffer.get(self.bytes.clone()).unwrap_or_default();
        varint::take(column, &mut 0).err().unwrap_or(Malformed("a column ends early"))
    }

    #[inline(never)]
    fn fill(&mut self, level: Level, buffer: &[u8]) {
        let column = buffer.get(self.bytes.clone()).unwrap_or_default();
        let (mut at, mut len) = vectorised!(level, |vectors| decode(vectors, column, &mut self.values));
        // The column's end, and values that are too long for the blocks.
        if len == 0 {
            let mut next = at;
            while len < WIDTH
                && let Ok(value) = varint::take(column, &mut next)
            {
                (self.values[len], len, at) = (value, len + 1, next);
            }
        }
        (self.ready, self.bytes.start) = (0..len, self.bytes.start + at);
    }
}

/// Decodes whole blocks, and returns the bytes taken and the values made.
#[inline(always)]
fn decode(vectors: impl Vectors, column: &[u8], values: &mut [u64; VALUES]) -> (usize, usize) {
    let (mut at, mut len) = (0, 0);
    while let Some(bytes) = column[at..].first_chunk::<{ WIDTH + 8 }>()
        && let Some(out) = values[len..].first_chunk_mut::<WIDTH>()
        && let (Some(block), Some(next)) = (bytes.first_chunk(), bytes[1..].first_chunk())
    {
        let goes_on = vectors.top_bits(block);
        // The values that end within the block.
        let (ends, taken) = (!goes_on, WIDTH - goes_on.leading_ones() as usize);
        if goes_on & goes_on >> 1 == 0 {
            let (starts, mut low, mut high) = (!(goes_on << 1), [0; WIDTH], [0; WIDTH]);
            vectors.compress(block, starts, &mut low);
            vectors.compress(next, starts, &mut high);
            let mut short = [0_u16; WIDTH];
            for ((value, &low), &high) in short.iter_mut().zip(&low).zip(&high) {
                *value = u16::from(low & 0x7f) | u16::from(if low < 0x80 { 0 } else { high }) << 7;
            }
            out.iter_mut().zip(short).for_each(|(value, short)| *value = short.into());
        } else {
            let pairs = goes_on & goes_on >> 1;
            if ends == 0 || pairs & pairs >> 2 & (pairs & pairs >> 2) >> 4 != 0 {
                break;
            }
            let mut starts = ends << 1 | 1;
            for value in &mut out[..ends.count_ones() as usize] {
                let word = bytes[starts.trailing_zeros() as usize % WIDTH..]
                    .first_chunk()
                    .copied()
                    .unwrap_or_default();
                (*value, starts) = (varint::first_of(u64::from_le_bytes(word)), starts & (starts - 1));
            }
        }
        (at, len) = (at + taken, len + ends.count_ones() as usize);
    }
    (at, len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_reads_what_single_reads_do() {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..600 {
            let (mut bytes, rare) = (vec![0xff; 3], random.u32(1..400));
            for _ in 0..random.usize(..1500) {
                let bits = if random.u32(..rare) == 0 { 64 } else { [7, 14, 30, 64][round % 4] };
                varint::put(&mut bytes, random.u64(..) >> (63 - random.u32(..bits)));
            }
            if round % 3 == 0 {
                let at = random.usize(3..=bytes.len());
                bytes.splice(at..at, vec![0x81; random.usize(..80)]);
            }
            let (mut at, mut wanted) = (3, Vec::new());
            let fault = loop {
                match varint::take(&bytes, &mut at) {
                    Ok(value) => wanted.push(value),
                    Err(fault) => break fault,
                }
            };
            for level in Level::available() {
                let (mut window, mut found) = (Window::new(3..bytes.len()), Vec::new());
                while let values @ [_, ..] = window.values(level, &bytes) {
                    let count = random.usize(1..=values.len());
                    found.extend_from_slice(&values[..count]);
                    window.take(count);
                }
                assert_eq!((&found, window.fault(&bytes)), (&wanted, fault), "{level:?}");
            }
        }
    }
}
