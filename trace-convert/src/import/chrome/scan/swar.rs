//! Scanning eight bytes at a time in an integer: SIMD within a register (SWAR).
//!
//! Most tokens are too short for a call of `memchr` to pay. A word holds its first byte lowest.

const WORD_BYTES: usize = 8;
/// A 1 in each byte. Multiplying by it repeats a byte eight times.
const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES << 7;
/// So many decimal digits always fit in a `u64`.
const MAX_DIGITS: usize = 19;

/// Sets the high bit of the first byte in `word` that is `byte`, and of no earlier one.
#[inline(always)]
fn mark_first(word: u64, byte: u8) -> u64 {
    let zero_where_equal = word ^ (ONES * u64::from(byte));
    zero_where_equal.wrapping_sub(ONES) & !zero_where_equal & HIGH_BITS
}

/// The index of the first byte that has a bit set, or 8 if none has.
#[inline(always)]
fn first_marked(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}

/// The offset of the first quote or backslash from `at` on.
#[inline(always)]
pub fn find_quote_or_backslash(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(&word) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(word);
        let marks = mark_first(word, b'"') | mark_first(word, b'\\');
        if marks != 0 {
            return Some(at + first_marked(marks));
        }
        at += WORD_BYTES;
    }
    memchr::memchr2(b'"', b'\\', &bytes[at..]).map(|offset| at + offset)
}

/// The digits that some bytes start with.
pub struct Digits {
    pub len: usize,
    pub value: u64,
}

/// Reads up to [`MAX_DIGITS`] digits.
#[inline(always)]
pub fn leading_digits(bytes: &[u8]) -> Digits {
    let mut len = 0;
    let mut value = 0;
    while len < 2 * WORD_BYTES
        && let Some(&word) = bytes[len..].first_chunk()
    {
        let digits = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
        // A byte above 9 has a bit in its high half, before or after 6 is added.
        let has_other_bytes = (digits.wrapping_add(ONES * 6) | digits) & (ONES * 0xf0) != 0;
        if has_other_bytes {
            break;
        }
        // Neighbours join into pairs, then fours, then all eight.
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0xffff_0000_ffff;
        let eight = (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff;
        value = value * 100_000_000 + eight;
        len += WORD_BYTES;
    }
    while let Some(&digit) = bytes.get(len)
        && digit.is_ascii_digit()
        && len < MAX_DIGITS
    {
        value = value * 10 + u64::from(digit - b'0');
        len += 1;
    }
    Digits { len, value }
}

/// The length of the number or the word that `bytes` starts with. `None` if nothing ends it.
#[inline(always)]
pub fn bare_length(bytes: &[u8]) -> Option<usize> {
    let mut len = 0;
    // Most numbers have only bytes from the hyphen to the nine, and this loop passes over those.
    while let Some(&word) = bytes[len..].first_chunk() {
        let word = u64::from_le_bytes(word);
        let low_bits = word & !HIGH_BITS;
        let from_hyphen = low_bits + ONES * (0x80 - u64::from(b'-'));
        let past_nine = low_bits + ONES * (0x80 - u64::from(b'9' + 1));
        let others = (word | !from_hyphen | past_nine) & HIGH_BITS;
        len += first_marked(others);
        if others != 0 {
            break;
        }
    }
    let is_delimiter = |&byte: &u8| matches!(byte, 0..=b'"' | b',' | b':' | b']' | b'}');
    Some(len + bytes[len..].iter().position(is_delimiter)?)
}
