//! JSON's tokens, from a buffer that may end anywhere.
//!
//! It is written here because no crate both streams at this speed and takes what real traces hold: raw
//! control characters, bytes that are not UTF-8, trailing commas, and decimals too long for a double.

use std::borrow::Cow;

/// Why a value cannot be read.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The buffer ends within it.
    Short,
    /// At this offset, for this reason.
    Bad(usize, Box<str>),
}

pub type Scanned<T> = Result<T, Stop>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    /// A key that is not there, or null.
    #[default]
    Absent,
    Text,
    /// A text with backslashes.
    Escaped,
    /// A number, or a word such as `true`.
    Bare,
    /// An object or an array.
    Nested,
}

/// A value as it is written, without its quotes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a> {
    pub bytes: &'a [u8],
    pub shape: Shape,
}

pub struct Scanner<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

/// Where a walk through one value stands, so that it can go on in the next buffer.
#[derive(Default)]
pub struct Skip {
    depth: usize,
    in_text: bool,
    is_escaped: bool,
}

impl Skip {
    /// How many of `bytes` belong to the text, object or array, if it ends within them.
    pub fn over(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.in_text,
                b'"' => self.in_text = !self.in_text,
                b'[' | b'{' if !self.in_text => self.depth += 1,
                b']' | b'}' if !self.in_text => self.depth = self.depth.saturating_sub(1),
                _ => continue,
            }
            if self.depth == 0 && !self.in_text {
                return Some(index + 1);
            }
        }
        None
    }
}

const ONES: u64 = u64::MAX / 255;

/// The offset of the first quote or backslash. Most texts are too short for a call of `memchr` to pay.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(&word) = bytes.get(at..)?.first_chunk() {
        let zeros = |byte: u8| {
            let rest = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            rest.wrapping_sub(ONES) & !rest & ONES << 7
        };
        match zeros(b'"') | zeros(b'\\') {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    memchr::memchr2(b'"', b'\\', &bytes[at..]).map(|more| at + more)
}

/// How many digits `bytes` starts with, up to 19, and their value.
#[inline(always)]
fn digits(bytes: &[u8]) -> (usize, u64) {
    let (mut len, mut value) = (0, 0);
    while let Some(&word) = bytes[len..].first_chunk().filter(|_| len < 16) {
        let word = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
        if (word.wrapping_add(ONES * 6) | word) & (ONES * 0xf0) != 0 {
            break;
        }
        // Neighbours join into pairs, then fours, then all eight.
        let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0xffff_0000_ffff;
        (len, value) =
            (len + 8, value * 100_000_000 + ((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff));
    }
    while let Some(digit) = bytes.get(len).filter(|byte| byte.is_ascii_digit() && len < 19) {
        (len, value) = (len + 1, value * 10 + u64::from(digit - b'0'));
    }
    (len, value)
}

/// The length of a number or a word.
#[inline(always)]
fn bare_length(bytes: &[u8]) -> Option<usize> {
    let mut len = 0;
    while let Some(&word) = bytes[len..].first_chunk() {
        // The high bit of each byte that is outside the hyphen to the nine.
        let word = u64::from_le_bytes(word);
        let low = word & (ONES * 0x7f);
        let others = (word | !(low + ONES * (0x80 - 0x2d)) | (low + ONES * (0x80 - 0x3a))) & ONES << 7;
        len += others.trailing_zeros() as usize / 8;
        if others != 0 {
            break;
        }
    }
    Some(len + bytes[len..].iter().position(|&byte| matches!(byte, 0..=b'"' | b',' | b':' | b']' | b'}'))?)
}

impl<'a> Scanner<'a> {
    #[cold]
    pub fn bad<T>(&self, wanted: &str) -> Scanned<T> {
        let found = String::from_utf8_lossy(&self.bytes[self.at..self.bytes.len().min(self.at + 24)]);
        Err(Stop::Bad(
            self.at,
            format!("expected {wanted}, and found {:?}", found.lines().next().unwrap_or_default()).into(),
        ))
    }

    /// The next byte that is no white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Scanned<u8> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    fn text(&mut self) -> Scanned<Value<'a>> {
        let (start, mut shape) = (self.at + 1, Shape::Text);
        let mut end = next_special(self.bytes, start).ok_or(Stop::Short)?;
        while self.bytes[end] == b'\\' {
            (shape, end) = (Shape::Escaped, next_special(self.bytes, end + 2).ok_or(Stop::Short)?);
        }
        self.at = end + 1;
        Ok(Value { bytes: &self.bytes[start..end], shape })
    }

    #[inline(always)]
    pub fn value(&mut self) -> Scanned<Value<'a>> {
        let (first, rest) = (self.peek()?, &self.bytes[self.at..]);
        let (len, shape) = match first {
            b'"' => return self.text(),
            b'[' | b'{' => (Skip::default().over(rest), Shape::Nested),
            b'0'..=b'9' | b'-' | b'+' | b'.' | b't' | b'f' | b'n' | b'N' | b'I' | b'i' => {
                (bare_length(rest), Shape::Bare)
            }
            _ => return self.bad("a value"),
        };
        let bytes = &rest[..len.ok_or(Stop::Short)?];
        self.at += bytes.len();
        Ok(if first == b'n' && bytes == b"null" { Value::default() } else { Value { bytes, shape } })
    }

    /// Moves past the next key of an object and its colon. At the object's end, moves past that.
    #[inline(always)]
    pub fn key(&mut self, is_first: bool) -> Scanned<Option<Value<'a>>> {
        match self.bytes[self.at..] {
            [b',', b'"', ..] => self.at += 1,
            [b',', b' ', b'"', ..] => self.at += 2,
            _ if self.reach_key(is_first)? => {}
            _ => return Ok(None),
        }
        let key = self.text()?;
        match self.bytes[self.at..] {
            [b':', b' ', ..] => self.at += 2,
            _ if self.peek()? == b':' => self.at += 1,
            _ => return self.bad("a colon"),
        }
        Ok(Some(key))
    }

    /// Says whether there is one.
    #[inline(always)]
    fn reach_key(&mut self, is_first: bool) -> Scanned<bool> {
        match self.peek()? {
            b',' => self.at += 1,
            b'}' => {}
            _ if is_first => {}
            _ => return self.bad("a comma or a closing brace"),
        }
        match self.peek()? {
            b'"' => Ok(true),
            b'}' => {
                self.at += 1;
                Ok(false)
            }
            _ => self.bad("a key in double quotes"),
        }
    }

    /// Gives each key of the object that starts here to `take`, which must move past its value.
    #[inline(always)]
    pub fn object(&mut self, mut take: impl FnMut(Value<'a>, &mut Self) -> Scanned<()>) -> Scanned<()> {
        if self.peek()? != b'{' {
            return self.bad("an object");
        }
        self.at += 1;
        let mut is_first = true;
        while let Some(key) = self.key(std::mem::take(&mut is_first))? {
            take(key, self)?;
        }
        Ok(())
    }
}

impl<'a> Value<'a> {
    pub fn is_absent(self) -> bool {
        self.shape == Shape::Absent
    }

    /// A text's own bytes, or anything else as it is written, less white space.
    #[inline]
    pub fn text(self) -> Cow<'a, [u8]> {
        match self.shape {
            Shape::Escaped => unescape(self.bytes).into(),
            Shape::Nested => compact(self.bytes).into(),
            _ => self.bytes.into(),
        }
    }

    /// The value of a key, if this is an object that has it.
    pub fn get(self, wanted: &str) -> Option<Self> {
        let (mut scanner, mut found) = (Scanner { bytes: self.bytes, at: 0 }, None);
        let take = |key: Self, scanner: &mut Scanner<'a>| {
            let value = scanner.value()?;
            found = found.or(Some(value).filter(|_| key.bytes == wanted.as_bytes()));
            Ok(())
        };
        (self.shape == Shape::Nested).then(|| scanner.object(take))?.ok().and(found)
    }

    #[inline]
    pub fn parse<T: std::str::FromStr>(self) -> Option<T> {
        str::from_utf8(self.bytes.trim_ascii()).ok()?.parse().ok()
    }

    /// A decimal number of microseconds, quoted or not, as the nearest nanosecond. A tie goes to the even one.
    #[inline]
    pub fn nanoseconds(self) -> Option<i64> {
        let (len, whole) = digits(self.bytes);
        let digit = |byte: u8| u64::from(byte - b'0');
        let fraction = match self.bytes[len..] {
            _ if !(1..=16).contains(&len) => return any_nanoseconds(self.bytes.trim_ascii()),
            [] => 0,
            [b'.', a @ b'0'..=b'9'] => 100 * digit(a),
            [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9'] => 100 * digit(a) + 10 * digit(b),
            [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9'] => {
                100 * digit(a) + 10 * digit(b) + digit(c)
            }
            _ => return any_nanoseconds(self.bytes.trim_ascii()),
        };
        (whole * 1000 + fraction).try_into().ok()
    }

    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        let sign = usize::from(self.bytes.first() == Some(&b'-'));
        let (len, value) = digits(&self.bytes[sign..]);
        let value = if sign == 0 { i128::from(value) } else { -i128::from(value) };
        value.try_into().ok().filter(|_| len > 0 && sign + len == self.bytes.len())
    }
}

fn any_nanoseconds(mut bytes: &[u8]) -> Option<i64> {
    let sign = match bytes.first()? {
        b'-' | b'+' => 44 - i64::from(*bytes.split_off_first()?),
        _ => 1,
    };
    let mut parts = bytes.splitn(2, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let (mut number, exponent) = (parts.next()?.splitn(2, |&byte| byte == b'.'), parts.next());
    let exponent: i16 = exponent.map_or(Some(0), |text| str::from_utf8(text).ok()?.parse().ok())?;
    let (whole, fraction) = (number.next()?, number.next().unwrap_or_default());
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return None;
    }
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + 3) else { return Some(0) };
    let mut digits = whole.iter().chain(fraction).map(|digit| i64::from(digit - b'0'));
    let ns =
        (0..kept).try_fold(0_i64, |ns, _| ns.checked_mul(10)?.checked_add(digits.next().unwrap_or(0)))?;
    let rounds_up = digits
        .next()
        .is_some_and(|next| next > 5 || (next == 5 && (ns % 2 == 1 || digits.any(|digit| digit > 0))));
    Some(sign * ns.checked_add(rounds_up.into())?)
}

/// A backslash that starts no escape stays, as in a Windows path that its writer left alone.
fn unescape(mut bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    let unit = |bytes: &[u8]| {
        let digits =
            bytes.strip_prefix(b"\\u")?.get(..4).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    while let Some(&byte) = bytes.first() {
        let units = Vec::from_iter(std::iter::from_fn(|| unit(bytes).inspect(|_| bytes = &bytes[6..])));
        text.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
        if units.is_empty() {
            let escape =
                bytes.get(1).filter(|_| byte == b'\\').and_then(|&next| memchr::memchr(next, b"\"\\/bfnrt"));
            text.push(escape.map_or(byte, |index| b"\"\\/\x08\x0c\n\r\t"[index]));
            bytes = &bytes[1 + usize::from(escape.is_some())..];
        }
    }
    text
}

fn compact(bytes: &[u8]) -> Vec<u8> {
    let mut skip = Skip::default();
    let is_kept = |byte: &u8| {
        skip.over(&[*byte]);
        skip.in_text || !byte.is_ascii_whitespace()
    };
    bytes.iter().copied().filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn microseconds_become_exact_nanoseconds() {
        let ns = |text: &str| Value { bytes: text.as_bytes(), shape: Shape::Bare }.nanoseconds();
        let cases = [
            ("1750000000000010.101", 1_750_000_000_000_010_101),
            ("68.0", 68_000),
            ("7.", 7000),
            (" 12 ", 12_000),
            ("-1.5", -1500),
            ("+.25", 250),
            ("0.0005", 0),
            ("0.0015", 2),
            ("0.00050001", 1),
            ("1.75E+15", 1_750_000_000_000_000_000),
            ("25e-4", 2),
            ("1e-300", 0),
        ];
        cases.into_iter().for_each(|(text, wanted)| assert_eq!(ns(text), Some(wanted), "{text}"));
        for text in ["", ".", "-", "1,5", "1.2.3", "12us", "0x10", "NaN", "1e", "1e16", "99999999999999999"] {
            assert_eq!(ns(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_of_every_length_are_read_as_the_standard_library_reads_them() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let len = rng.usize(1..22);
            let byte =
                |_| if rng.u8(..30) == 0 { *rng.choice(b"-./;e").unwrap() } else { rng.u8(b'0'..=b'9') };
            let mut bytes = Vec::from_iter((0..len).map(byte));
            // JSON has no leading zeros, so those past 19 digits need not be read.
            bytes[0] = if len > 19 { b'1' } else { bytes[0] };
            let value = Value { bytes: &bytes, shape: Shape::Bare };
            assert_eq!(
                (value.integer(), value.nanoseconds()),
                (value.parse(), any_nanoseconds(&bytes)),
                "{bytes:?}"
            );
            assert_eq!(bare_length(&[&bytes[..], b", 12345678"].concat()), Some(bytes.len()));
        }
    }

    #[test]
    fn escapes_are_undone_and_stray_backslashes_stay() {
        let text = unescape(br#"\u00b5\ud83d\ude00 \"\\n\n C:\users\x \ud83d"#);
        assert_eq!(String::from_utf8(text).unwrap(), "µ😀 \"\\n\n C:\\users\\x \u{fffd}");
    }
}
