//! Varints (LEB128): seven bits a byte, low bits first. The top bit of a byte says that another byte follows.

use crate::Malformed;

/// Appends the varint of `value` to `out`.
#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Reads the varint at `*at` and moves past it.
#[inline(always)]
pub fn take(bytes: &[u8], at: &mut usize) -> Result<u64, Malformed> {
    // Nearly all varints have one or two bytes.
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
            let (value, end) = take_any(bytes, *at)?;
            *at = end;
            Ok(value)
        }
    }
}

/// The value of the varint at `at`, of any length, and where the varint ends.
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

/// Reads a varint that must fit in 32 bits, and moves past it.
#[inline]
pub fn take_u32(bytes: &[u8], at: &mut usize) -> Result<u32, Malformed> {
    u32::try_from(take(bytes, at)?).map_err(|_| Malformed("an id is wider than 32 bits"))
}
