//! LEB128 integers: seven bits a byte, low bits first.

use crate::Malformed;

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

/// Appends many integers, faster than one at a time.
#[inline]
pub fn put_all(out: &mut Vec<u8>, values: &[u64]) {
    if values.iter().fold(0, |any, value| any | value) < 0x80 {
        return out.extend(values.iter().map(|&value| value as u8));
    }
    let mut len = out.len();
    out.resize(len + 10 * values.len(), 0);
    let bytes = out.as_mut_slice();
    for &(mut value) in values {
        while value >= 1 << 14 {
            bytes[len] = value as u8 | 0x80;
            (len, value) = (len + 1, value >> 7);
        }
        let (pair, taken) = short(value);
        bytes[len..len + 2].copy_from_slice(&pair);
        len += taken;
    }
    out.truncate(len);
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
