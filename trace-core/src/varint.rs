//! LEB128 integers: seven bits a byte, low bits first.

use crate::Malformed;
use crate::vector::{Vectors, WIDTH, block_at_mut};

/// How many integers [`put_group`] takes.
pub const GROUP: usize = WIDTH / 2;

#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// A value below 2^14, and whether it takes one byte or two. It has no branch: that cannot be predicted.
#[inline(always)]
pub fn short(value: u64) -> ([u8; 2], usize) {
    let two = (value + 0x3f80) >> 14;
    (((value & 0x7f | two << 7 | value >> 7 << 8) as u16).to_le_bytes(), 1 + two as usize)
}

/// Writes the first `count` of `values` at `at`, and returns where they end. `out` has room for five bytes each.
#[inline(always)]
pub fn put_group(
    vectors: impl Vectors,
    out: &mut [u8],
    mut at: usize,
    values: &[u32; GROUP],
    count: usize,
) -> usize {
    if values.iter().fold(0, |any, value| any | value) < 1 << 14 {
        let mut pairs = [0_u16; GROUP];
        for (pair, &value) in pairs.iter_mut().zip(values) {
            let value = value as u16;
            *pair = (if value < 0x80 { value } else { value & 0x7f | 0x80 | value << 1 & 0x7f00 }).to_le();
        }
        let bytes = zerocopy::transmute!(pairs);
        let kept = (vectors.top_bits(&bytes) << 1 | 0x5555_5555_5555_5555) & u64::MAX >> (WIDTH - 2 * count);
        vectors.compress(&bytes, kept, block_at_mut(out, at));
        return at + kept.count_ones() as usize;
    }
    for &(mut value) in &values[..count] {
        while value >= 1 << 14 {
            out[at] = value as u8 | 0x80;
            (at, value) = (at + 1, value >> 7);
        }
        let (pair, taken) = short(value.into());
        out[at..at + 2].copy_from_slice(&pair);
        at += taken;
    }
    at
}

/// The integer that these eight bytes start with, and that ends within them.
#[inline(always)]
pub fn first_of(bytes: u64) -> u64 {
    let ends = !bytes & 0x8080_8080_8080_8080;
    let sevens = bytes & (ends ^ ends.wrapping_sub(1));
    let fourteens = sevens & 0x007f_007f_007f_007f | sevens >> 1 & 0x3f80_3f80_3f80_3f80;
    let halves = fourteens & 0x0000_3fff_0000_3fff | fourteens >> 2 & 0x0fff_c000_0fff_c000;
    halves & 0x0fff_ffff | halves >> 32 << 28
}

/// Reads the integer at `*at` and moves past it.
#[inline(always)]
pub fn take(bytes: &[u8], at: &mut usize) -> Result<u64, Malformed> {
    // Nearly all have one or two bytes.
    match bytes.get(*at..).and_then(<[u8]>::first_chunk) {
        Some(&[low, _]) if low < 0x80 => {
            *at += 1;
            Ok(low.into())
        }
        Some(&[low, high]) if high < 0x80 => {
            *at += 2;
            Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        _ => {
            let value;
            (value, *at) = take_any(bytes, *at)?;
            Ok(value)
        }
    }
}

/// The integer at `at`, and where it ends.
#[inline(never)]
fn take_any(bytes: &[u8], mut at: usize) -> Result<(u64, usize), Malformed> {
    let mut value = 0;
    let mut shift = 0;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((value, at));
        }
        shift += 7;
        if shift > 63 {
            return Err(Malformed("an integer is longer than ten bytes"));
        }
    }
    Err(Malformed("a column ends early"))
}

#[inline]
pub fn take_u32(bytes: &[u8], at: &mut usize) -> Result<u32, Malformed> {
    u32::try_from(take(bytes, at)?).map_err(|_| Malformed("an id is wider than 32 bits"))
}

pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
