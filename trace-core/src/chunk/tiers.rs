//! The time steps' bytes in fewer bits.
//!
//! Steps are noise around a few common values, which LZ4 is slow at and gains little from. A tier gives each byte a
//! symbol of 1, 2 or 4 bits: its place in a table of the commonest, or 0 if it is left to the next tier.
//!
//! ```text
//! | count | bits | table | symbols |   ...   | count | 0 | the bytes that are in no table |
//! ```

use crate::frame::MAX_UNPACKED;
use crate::vector::{Level, Vectors, WIDTH, block_at, block_at_mut, vectorised};
use crate::{Malformed, varint};

const MOST_TIERS: usize = 3;
/// A shorter column is not worth it.
const SHORTEST: usize = 1024;
/// About this many bytes are counted to find the commonest.
const SAMPLE: usize = 1024;

fn table_len(bits: u8) -> usize {
    (1 << bits) - 1
}

/// The bits that the best tiers take for bytes with these counts, the commonest first, and each tier's width.
fn plan(counts: &[(u32, u8)], total: u32, tiers: usize) -> (u32, [u8; MOST_TIERS]) {
    let mut best = (8 * total, [0; MOST_TIERS]);
    for bits in [1, 2, 4].into_iter().filter(|_| tiers > 0) {
        let (table, rest) = counts.split_at(table_len(bits).min(counts.len()));
        let (cost, mut widths) =
            plan(rest, total - table.iter().map(|(count, _)| count).sum::<u32>(), tiers - 1);
        widths.rotate_right(1);
        widths[0] = bits;
        if cost + u32::from(bits) * total < best.0 {
            best = (cost + u32::from(bits) * total, widths);
        }
    }
    best
}

/// Working space for packing.
#[derive(Default)]
pub struct Packer {
    symbols: Vec<u8>,
    rest: Vec<u8>,
}

impl Packer {
    /// Appends `bytes` to `out` in tiers, and spoils them. If that gains little, it does neither and returns false.
    pub fn pack(&mut self, level: Level, bytes: &mut Vec<u8>, out: &mut Vec<u8>) -> bool {
        if bytes.len() < SHORTEST {
            return false;
        }
        let mut counts = [0_u32; 256];
        // In runs, since a stride could fall into step with a loop.
        for run in bytes.chunks(bytes.len() / (SAMPLE / 32)) {
            run.iter().take(32).for_each(|&byte| counts[usize::from(byte)] += 1);
        }
        let total = counts.iter().sum();
        let mut counts: Vec<(u32, u8)> =
            counts.into_iter().zip(0..=255).filter(|&(count, _)| count > 0).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let (cost, widths) = plan(&counts, total, MOST_TIERS);
        if cost > 7 * total {
            return false;
        }
        // A table that is too long for them ends in zeros, which get no symbol if they have one before.
        let mut common = counts.iter().map(|&(_, byte)| byte).chain(std::iter::repeat(0));
        for bits in widths.into_iter().take_while(|&bits| bits > 0) {
            varint::put(out, bytes.len() as u64);
            out.push(bits);
            let table: Vec<u8> = common.by_ref().take(table_len(bits)).collect();
            out.extend(&table);
            vectorised!(level, |vectors| match bits {
                1 => self.tier::<1, 1>(vectors, &table, bytes, out),
                2 => self.tier::<2, 3>(vectors, &table, bytes, out),
                _ => self.tier::<4, 15>(vectors, &table, bytes, out),
            });
        }
        varint::put(out, bytes.len() as u64);
        out.push(0);
        out.extend_from_slice(bytes);
        true
    }

    /// Appends the symbols of `bytes`, and leaves those that are not in the table.
    #[inline(always)]
    fn tier<const BITS: usize, const TABLE: usize>(
        &mut self,
        vectors: impl Vectors,
        table: &[u8],
        bytes: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        let (count, table) = (bytes.len(), *table.first_chunk::<TABLE>().expect("the table is whole"));
        bytes.resize(count.next_multiple_of(WIDTH), table[0]);
        self.symbols.resize(bytes.len(), 0);
        self.rest.resize(bytes.len() + WIDTH, 0);
        let mut left = 0;
        for (block, symbols) in bytes.as_chunks::<WIDTH>().0.iter().zip(self.symbols.as_chunks_mut().0) {
            let mut found = [0; WIDTH];
            for (place, &common) in table.iter().enumerate().rev() {
                for (symbol, &byte) in found.iter_mut().zip(block) {
                    *symbol = if byte == common { place as u8 + 1 } else { *symbol };
                }
            }
            let absent = vectors.zeros(&found);
            vectors.compress(block, absent, block_at_mut(&mut self.rest, left));
            (*symbols, left) = (found, left + absent.count_ones() as usize);
        }
        bytes.clear();
        bytes.extend_from_slice(&self.rest[..left]);
        let (start, stride) = (out.len(), count.div_ceil(8 / BITS));
        out.resize(start + stride, 0);
        for (part, symbols) in self.symbols[..count].chunks(stride.max(1)).enumerate() {
            for (packed, symbol) in out[start..].iter_mut().zip(symbols) {
                *packed |= symbol << (part * BITS);
            }
        }
    }
}

const BAD: Malformed = Malformed("the tiers of a column contradict one another");

/// The bytes that `packed` stands for, with a block of zeros after them.
pub fn unpack(level: Level, packed: &[u8]) -> Result<Vec<u8>, Malformed> {
    unpack_from(level, packed, MOST_TIERS)
}

fn unpack_from(level: Level, packed: &[u8], tiers: usize) -> Result<Vec<u8>, Malformed> {
    let mut at = 0;
    let count = varint::take_u32(packed, &mut at)? as usize;
    let (&bits, packed) = packed[at..].split_first().ok_or(BAD)?;
    if bits == 0 {
        return Ok([packed.get(..count).ok_or(BAD)?, &[0; WIDTH]].concat());
    }
    if tiers == 0 || !matches!(bits, 1 | 2 | 4) || count > MAX_UNPACKED {
        return Err(BAD);
    }
    let (table, packed) = packed.split_at_checked(table_len(bits)).ok_or(BAD)?;
    let (symbols, packed) = packed.split_at_checked(count.div_ceil(8 / usize::from(bits))).ok_or(BAD)?;
    let rest = unpack_from(level, packed, tiers - 1)?;
    vectorised!(level, |vectors| match bits {
        1 => spread::<1, 1>(vectors, count, table, symbols, &rest),
        2 => spread::<2, 3>(vectors, count, table, symbols, &rest),
        _ => spread::<4, 15>(vectors, count, table, symbols, &rest),
    })
}

#[inline(always)]
fn spread<const BITS: usize, const TABLE: usize>(
    vectors: impl Vectors,
    count: usize,
    table: &[u8],
    symbols: &[u8],
    rest: &[u8],
) -> Result<Vec<u8>, Malformed> {
    let table = *table.first_chunk::<TABLE>().ok_or(BAD)?;
    let mut bytes = vec![1; count + WIDTH];
    for (part, bytes) in bytes[..count].chunks_mut(symbols.len().max(1)).enumerate() {
        for (symbol, packed) in bytes.iter_mut().zip(symbols) {
            *symbol = packed >> (part * BITS) & TABLE as u8;
        }
    }
    let (mut taken, most) = (0, rest.len() - WIDTH);
    for block in bytes[..count.next_multiple_of(WIDTH)].as_chunks_mut::<WIDTH>().0 {
        let (symbols, mut found) = (*block, [0; WIDTH]);
        for (place, &common) in table.iter().enumerate() {
            for (byte, &symbol) in found.iter_mut().zip(&symbols) {
                *byte = if symbol == place as u8 + 1 { common } else { *byte };
            }
        }
        let absent = vectors.zeros(&symbols);
        vectors.expand(&mut found, absent, block_at(rest, taken));
        (*block, taken) = (found, taken + absent.count_ones() as usize);
        if taken > most {
            return Err(BAD);
        }
    }
    bytes[count..].fill(0);
    if taken == most { Ok(bytes) } else { Err(BAD) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `docs/format.md` has it.
    fn unpack_slowly(packed: &[u8]) -> Vec<u8> {
        let mut at = 0;
        let count = varint::take(packed, &mut at).unwrap() as usize;
        let (bits, packed) = (usize::from(packed[at]), &packed[at + 1..]);
        if bits == 0 {
            return packed[..count].to_vec();
        }
        let ((table, packed), stride) = (packed.split_at((1 << bits) - 1), (count * bits).div_ceil(8));
        let mut rest = unpack_slowly(&packed[stride..]).into_iter();
        let symbol =
            |index: usize| usize::from(packed[index % stride] >> (index / stride * bits)) % (1 << bits);
        (0..count)
            .map(|index| {
                symbol(index).checked_sub(1).map_or_else(|| rest.next().unwrap(), |place| table[place])
            })
            .collect()
    }

    fn skewed(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mean, factor) = (random.f64().powi(3) * 20.0, random.u8(..) | 1);
        (0..random.usize(1000..5000))
            .map(|_| ((-random.f64().ln() * mean) as u8).wrapping_mul(factor))
            .collect()
    }

    #[test]
    fn every_level_packs_alike_and_gets_the_bytes_back() {
        let (mut random, mut first_widths) = (fastrand::Rng::with_seed(2), std::collections::BTreeSet::new());
        let mut packer = Packer::default();
        for _ in 0..300 {
            let bytes = skewed(&mut random);
            let mut pack = |level| {
                let mut packed = Vec::new();
                packer.pack(level, &mut bytes.clone(), &mut packed).then_some(packed)
            };
            let Some(packed) = pack(Level::Portable) else { continue };
            first_widths.insert(packed[2]);
            assert!(packed.len() < bytes.len() && unpack_slowly(&packed) == bytes);
            for level in Level::available() {
                assert_eq!(pack(level).as_ref(), Some(&packed), "{level:?}");
                assert_eq!(unpack(level, &packed).unwrap(), [&bytes[..], &[0; WIDTH]].concat(), "{level:?}");
            }
        }
        assert_eq!(Vec::from_iter(first_widths), [1, 2, 4]);
    }

    #[test]
    fn noise_is_left_as_it_is() {
        let mut random = fastrand::Rng::with_seed(3);
        let noise: Vec<u8> = (0..9000).map(|_| random.u8(..)).collect();
        let (mut bytes, mut out) = (noise.clone(), Vec::new());
        assert!(!Packer::default().pack(Level::default(), &mut bytes, &mut out));
        assert_eq!((bytes, out), (noise, Vec::new()));
    }

    #[test]
    fn damaged_tiers_give_the_same_at_every_level() {
        let (mut random, mut refused) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..1000 {
            let mut packed = Vec::new();
            if Packer::default().pack(Level::default(), &mut skewed(&mut random), &mut packed) {
                let at = random.usize(..packed.len()) >> random.u32(..10);
                packed[at] = random.u8(..);
                let portable = unpack(Level::Portable, &packed);
                assert!(Level::available().all(|level| unpack(level, &packed) == portable));
                refused += usize::from(portable.is_err());
            }
        }
        assert!(refused > 100);
    }
}
