//! Entropy coding for the bytes of a chunk's time steps, in a form that suits SIMD instructions.
//!
//! Steps are noise around a few common values, which LZ4 is slow at and gains little from. So their bytes are packed
//! in up to three *tiers*. A tier gives each byte a symbol of 1, 2 or 4 bits: the byte's place in the tier's table
//! of common bytes, or 0 if the byte is left to the next tier.
//!
//! ```text
//! | count | bits | table | symbols |   ...   | count | 0 | the bytes that are in no table |
//! ```

use super::simd::{BLOCK_LEN, Level, SimdOps, block_at, block_at_mut, with_simd};
use crate::Malformed;
use crate::format::frame::MAX_UNPACKED;
use crate::format::varint;

const MAX_TIERS: usize = 3;
/// The widths that a tier's symbols may have, in bits.
const SYMBOL_WIDTHS: [u8; 3] = [1, 2, 4];
/// A shorter column is not worth packing.
const MIN_COLUMN_LEN: usize = 1024;
/// A column is packed only if that takes at most this many bits for each byte.
const MAX_BITS_PER_BYTE: u32 = 7;
/// The commonest bytes are found by counting about this many probes, spread over the column.
const PROBES: usize = 32;
/// A probe is this many consecutive bytes, since single bytes at a stride could fall into step with a loop.
const PROBE_LEN: usize = 32;

const CONTRADICTION: Malformed = Malformed("the tiers of a column contradict one another");

/// The number of bytes in the table of a tier whose symbols have so many bits.
fn table_len(bits: u8) -> usize {
    (1 << bits) - 1
}

#[derive(Clone, Copy)]
struct ByteCount {
    byte: u8,
    count: u32,
}

/// The bytes that the probes of `column` find, commonest first.
fn count_bytes(column: &[u8]) -> Vec<ByteCount> {
    let mut counts = [0_u32; 256];
    for part in column.chunks(column.len() / PROBES) {
        for &byte in &part[..part.len().min(PROBE_LEN)] {
            counts[usize::from(byte)] += 1;
        }
    }
    let mut found = Vec::new();
    for (byte, &count) in counts.iter().enumerate() {
        if count > 0 {
            found.push(ByteCount { byte: byte as u8, count });
        }
    }
    found.sort_unstable_by_key(|entry| std::cmp::Reverse((entry.count, entry.byte)));
    found
}

fn total_count(counts: &[ByteCount]) -> u32 {
    counts.iter().map(|entry| entry.count).sum()
}

/// A choice of tiers.
struct TierPlan {
    /// How many bits the counted bytes take in these tiers.
    cost: u32,
    /// The width of each tier's symbols, and 0 after the last tier.
    widths: [u8; MAX_TIERS],
}

/// The cheapest plan with at most `max_tiers` tiers, for `total` bytes with these counts, commonest first.
fn best_plan(counts: &[ByteCount], total: u32, max_tiers: usize) -> TierPlan {
    let mut best = TierPlan { cost: 8 * total, widths: [0; MAX_TIERS] };
    if max_tiers == 0 {
        return best;
    }
    for bits in SYMBOL_WIDTHS {
        let (in_table, others) = counts.split_at(table_len(bits).min(counts.len()));
        let mut plan = best_plan(others, total - total_count(in_table), max_tiers - 1);
        plan.cost += u32::from(bits) * total;
        plan.widths.rotate_right(1);
        plan.widths[0] = bits;
        if plan.cost < best.cost {
            best = plan;
        }
    }
    best
}

/// Working space for packing.
#[derive(Default)]
pub struct Packer {
    /// One tier's symbols, a byte for each.
    symbols: Vec<u8>,
    /// The bytes that one tier leaves to the next.
    leftovers: Vec<u8>,
}

impl Packer {
    /// Appends `column` to `out` in tiers, and spoils `column`. If packing gains little, this does neither and
    /// returns false.
    pub fn pack(&mut self, simd: Level, column: &mut Vec<u8>, out: &mut Vec<u8>) -> bool {
        if column.len() < MIN_COLUMN_LEN {
            return false;
        }
        let counts = count_bytes(column);
        let total = total_count(&counts);
        let plan = best_plan(&counts, total, MAX_TIERS);
        if plan.cost > MAX_BITS_PER_BYTE * total {
            return false;
        }
        // A table that is longer than the list of bytes ends in zeros. A byte takes its first symbol in a table.
        let mut commonest = counts.iter().map(|entry| entry.byte).chain(std::iter::repeat(0));
        for bits in plan.widths.into_iter().take_while(|&bits| bits > 0) {
            varint::put(out, column.len() as u64);
            out.push(bits);
            let table: Vec<u8> = commonest.by_ref().take(table_len(bits)).collect();
            out.extend(&table);
            with_simd!(simd, |ops| match bits {
                1 => self.pack_tier::<1, 1>(ops, &table, column, out),
                2 => self.pack_tier::<2, 3>(ops, &table, column, out),
                _ => self.pack_tier::<4, 15>(ops, &table, column, out),
            });
        }
        varint::put(out, column.len() as u64);
        out.push(0);
        out.extend_from_slice(column);
        true
    }

    /// Appends to `out` a symbol for each of `bytes`, and keeps in `bytes` those that are not in the table.
    #[inline(always)]
    fn pack_tier<const BITS: usize, const TABLE_LEN: usize>(
        &mut self,
        simd: impl SimdOps,
        table: &[u8],
        bytes: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        let table = *table.first_chunk::<TABLE_LEN>().expect("the table is whole");
        let count = bytes.len();
        // The last block is filled up with a byte that is in the table, so that the filling is not left over.
        bytes.resize(count.next_multiple_of(BLOCK_LEN), table[0]);
        self.symbols.resize(bytes.len(), 0);
        self.leftovers.resize(bytes.len() + BLOCK_LEN, 0);
        let (blocks, _) = bytes.as_chunks::<BLOCK_LEN>();
        let (symbol_blocks, _) = self.symbols.as_chunks_mut();
        let mut leftover_count = 0;
        for (block, symbol_block) in blocks.iter().zip(symbol_blocks) {
            let mut symbols = [0; BLOCK_LEN];
            for (place, &common) in table.iter().enumerate().rev() {
                for (symbol, &byte) in symbols.iter_mut().zip(block) {
                    *symbol = if byte == common { place as u8 + 1 } else { *symbol };
                }
            }
            let not_in_table = simd.zeros(&symbols);
            simd.compress(block, not_in_table, block_at_mut(&mut self.leftovers, leftover_count));
            leftover_count += not_in_table.count_ones() as usize;
            *symbol_block = symbols;
        }
        bytes.clear();
        bytes.extend_from_slice(&self.leftovers[..leftover_count]);
        append_symbols::<BITS>(&self.symbols[..count], out);
    }
}

/// Appends symbols of `BITS` bits. The first of them fill the lowest bits of every byte, the next the bits above.
#[inline(always)]
fn append_symbols<const BITS: usize>(symbols: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let stride = symbols.len().div_ceil(8 / BITS);
    out.resize(start + stride, 0);
    for (layer, layer_symbols) in symbols.chunks(stride.max(1)).enumerate() {
        for (packed, symbol) in out[start..].iter_mut().zip(layer_symbols) {
            *packed |= symbol << (layer * BITS);
        }
    }
}

/// The bytes that `packed` stands for, with a block of zeros after them.
pub fn unpack(simd: Level, packed: &[u8]) -> Result<Vec<u8>, Malformed> {
    unpack_tiers(simd, packed, MAX_TIERS)
}

/// Like [`unpack`], for at most `max_tiers` tiers. The last tier is unpacked first.
fn unpack_tiers(simd: Level, packed: &[u8], max_tiers: usize) -> Result<Vec<u8>, Malformed> {
    let mut at = 0;
    let count = varint::take_u32(packed, &mut at)? as usize;
    let (&bits, after_bits) = packed[at..].split_first().ok_or(CONTRADICTION)?;
    if bits == 0 {
        let plain_bytes = after_bits.get(..count).ok_or(CONTRADICTION)?;
        return Ok([plain_bytes, &[0; BLOCK_LEN]].concat());
    }
    if max_tiers == 0 || !SYMBOL_WIDTHS.contains(&bits) || count > MAX_UNPACKED {
        return Err(CONTRADICTION);
    }
    let stride = count.div_ceil(8 / usize::from(bits));
    let (table, after_table) = after_bits.split_at_checked(table_len(bits)).ok_or(CONTRADICTION)?;
    let (symbols, later_tiers) = after_table.split_at_checked(stride).ok_or(CONTRADICTION)?;
    let leftovers = unpack_tiers(simd, later_tiers, max_tiers - 1)?;
    with_simd!(simd, |ops| match bits {
        1 => unpack_tier::<1, 1>(ops, count, table, symbols, &leftovers),
        2 => unpack_tier::<2, 3>(ops, count, table, symbols, &leftovers),
        _ => unpack_tier::<4, 15>(ops, count, table, symbols, &leftovers),
    })
}

/// The `count` bytes of one tier. Both `leftovers` and the result end with a spare block.
#[inline(always)]
fn unpack_tier<const BITS: usize, const TABLE_LEN: usize>(
    simd: impl SimdOps,
    count: usize,
    table: &[u8],
    packed_symbols: &[u8],
    leftovers: &[u8],
) -> Result<Vec<u8>, Malformed> {
    let table = *table.first_chunk::<TABLE_LEN>().ok_or(CONTRADICTION)?;
    let symbol_mask = TABLE_LEN as u8;
    // Each byte first gets its symbol. The spare bytes have symbol 1, so that they take no leftovers.
    let mut bytes = vec![1; count + BLOCK_LEN];
    for (layer, layer_symbols) in bytes[..count].chunks_mut(packed_symbols.len().max(1)).enumerate() {
        for (symbol, packed) in layer_symbols.iter_mut().zip(packed_symbols) {
            *symbol = packed >> (layer * BITS) & symbol_mask;
        }
    }
    let leftover_count = leftovers.len() - BLOCK_LEN;
    let mut leftovers_taken = 0;
    let (blocks, _) = bytes[..count.next_multiple_of(BLOCK_LEN)].as_chunks_mut::<BLOCK_LEN>();
    for block in blocks {
        let symbols = *block;
        let mut unpacked = [0; BLOCK_LEN];
        for (place, &common) in table.iter().enumerate() {
            for (byte, &symbol) in unpacked.iter_mut().zip(&symbols) {
                *byte = if symbol == place as u8 + 1 { common } else { *byte };
            }
        }
        let not_in_table = simd.zeros(&symbols);
        simd.expand(&mut unpacked, not_in_table, block_at(leftovers, leftovers_taken));
        *block = unpacked;
        leftovers_taken += not_in_table.count_ones() as usize;
        if leftovers_taken > leftover_count {
            return Err(CONTRADICTION);
        }
    }
    bytes[count..].fill(0);
    if leftovers_taken == leftover_count { Ok(bytes) } else { Err(CONTRADICTION) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unpacks tiers just as `docs/format.md` describes them.
    fn unpack_slowly(packed: &[u8]) -> Vec<u8> {
        let mut at = 0;
        let count = varint::take(packed, &mut at).unwrap() as usize;
        let bits = usize::from(packed[at]);
        let after_bits = &packed[at + 1..];
        if bits == 0 {
            return after_bits[..count].to_vec();
        }
        let (table, symbols) = after_bits.split_at((1 << bits) - 1);
        let stride = (count * bits).div_ceil(8);
        let mut leftovers = unpack_slowly(&symbols[stride..]).into_iter();
        let mut bytes = Vec::new();
        for index in 0..count {
            let symbol = usize::from(symbols[index % stride] >> (index / stride * bits)) % (1 << bits);
            bytes.push(if symbol == 0 { leftovers.next().unwrap() } else { table[symbol - 1] });
        }
        bytes
    }

    /// Bytes of which a few are far commoner than the others.
    fn skewed(random: &mut fastrand::Rng) -> Vec<u8> {
        let mean = random.f64().powi(3) * 20.0;
        let factor = random.u8(..) | 1;
        (0..random.usize(1000..5000))
            .map(|_| ((-random.f64().ln() * mean) as u8).wrapping_mul(factor))
            .collect()
    }

    #[test]
    fn every_level_packs_alike_and_gets_the_bytes_back() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut first_widths = std::collections::BTreeSet::new();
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
                assert_eq!(
                    unpack(level, &packed).unwrap(),
                    [&bytes[..], &[0; BLOCK_LEN]].concat(),
                    "{level:?}"
                );
            }
        }
        assert_eq!(Vec::from_iter(first_widths), [1, 2, 4]);
    }

    #[test]
    fn noise_is_left_as_it_is() {
        let mut random = fastrand::Rng::with_seed(3);
        let noise: Vec<u8> = (0..9000).map(|_| random.u8(..)).collect();
        let mut bytes = noise.clone();
        let mut out = Vec::new();
        assert!(!Packer::default().pack(Level::default(), &mut bytes, &mut out));
        assert_eq!((bytes, out), (noise, Vec::new()));
    }

    #[test]
    fn damaged_tiers_give_the_same_at_every_level() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut refused = 0;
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
