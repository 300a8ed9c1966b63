//! Keys and values, as slices of the buffer.

use std::borrow::Cow;
use std::str::FromStr;

use super::numbers::{parse_integer, parse_microseconds};
use super::skipper::Skipper;
use super::swar::{bare_length, find_quote_or_backslash};
use super::texts::{compact, unescape};

/// Why a value cannot be read.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The buffer ends within the value.
    Short,
    /// The text is at fault, at this offset of the buffer.
    Bad { at: usize, cause: Box<str> },
}

pub type Scanned<T> = Result<T, Stop>;

/// The kind of a [`Value`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    /// Null, or the value of a key that is not there.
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

/// A position in a buffer.
pub struct Scanner<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    /// Fails, and says that `wanted` should have come here.
    #[cold]
    pub fn expected<T>(&self, wanted: &str) -> Scanned<T> {
        const QUOTED_BYTES: usize = 24;
        let end = self.bytes.len().min(self.at + QUOTED_BYTES);
        let ahead = String::from_utf8_lossy(&self.bytes[self.at..end]);
        let found = ahead.lines().next().unwrap_or_default();
        Err(Stop::Bad { at: self.at, cause: format!("expected {wanted}, and found {found:?}").into() })
    }

    /// Moves past white space, and returns the byte after it.
    #[inline(always)]
    pub fn peek(&mut self) -> Scanned<u8> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Reads the text whose opening quote is the next byte.
    #[inline(always)]
    fn text(&mut self) -> Scanned<Value<'a>> {
        let start = self.at + 1;
        let mut shape = Shape::Text;
        let mut end = find_quote_or_backslash(self.bytes, start).ok_or(Stop::Short)?;
        while self.bytes[end] == b'\\' {
            shape = Shape::Escaped;
            end = find_quote_or_backslash(self.bytes, end + 2).ok_or(Stop::Short)?;
        }
        self.at = end + 1;
        Ok(Value { bytes: &self.bytes[start..end], shape })
    }

    /// Reads any value. Python's `NaN` and `Infinity` are words like `true`.
    #[inline(always)]
    pub fn value(&mut self) -> Scanned<Value<'a>> {
        let first = self.peek()?;
        let rest = &self.bytes[self.at..];
        let (len, shape) = match first {
            b'"' => return self.text(),
            b'[' | b'{' => (Skipper::default().skip(rest), Shape::Nested),
            b'0'..=b'9' | b'-' | b'+' | b'.' | b't' | b'f' | b'n' | b'N' | b'I' | b'i' => {
                (bare_length(rest), Shape::Bare)
            }
            _ => return self.expected("a value"),
        };
        let bytes = &rest[..len.ok_or(Stop::Short)?];
        self.at += bytes.len();
        let is_null = first == b'n' && bytes == b"null";
        Ok(if is_null { Value::default() } else { Value { bytes, shape } })
    }

    /// Reads the next key of an object, and its colon. At the object's end, moves past the brace and gives `None`.
    #[inline(always)]
    pub fn key(&mut self, is_first: bool) -> Scanned<Option<Value<'a>>> {
        // The first two arms are the usual spellings.
        match self.bytes[self.at..] {
            [b',', b'"', ..] => self.at += 1,
            [b',', b' ', b'"', ..] => self.at += 2,
            _ => {
                if !self.move_to_key(is_first)? {
                    return Ok(None);
                }
            }
        }
        let key = self.text()?;
        if let [b':', b' ', ..] = self.bytes[self.at..] {
            self.at += 2;
        } else if self.peek()? == b':' {
            self.at += 1;
        } else {
            return self.expected("a colon");
        }
        Ok(Some(key))
    }

    /// Moves to the next key's quote, or else past the object's closing brace. Returns whether there is a key.
    #[inline(always)]
    fn move_to_key(&mut self, is_first: bool) -> Scanned<bool> {
        match self.peek()? {
            b',' => self.at += 1,
            b'}' => {}
            _ if is_first => {}
            _ => return self.expected("a comma or a closing brace"),
        }
        match self.peek()? {
            b'"' => Ok(true),
            b'}' => {
                self.at += 1;
                Ok(false)
            }
            _ => self.expected("a key in double quotes"),
        }
    }

    /// Gives each key of the object that starts here to `take`, which must move past the key's value.
    #[inline(always)]
    pub fn object(&mut self, mut take: impl FnMut(Value<'a>, &mut Self) -> Scanned<()>) -> Scanned<()> {
        if self.peek()? != b'{' {
            return self.expected("an object");
        }
        self.at += 1;
        let mut is_first = true;
        while let Some(key) = self.key(is_first)? {
            is_first = false;
            take(key, self)?;
        }
        Ok(())
    }
}

impl<'a> Value<'a> {
    pub fn is_absent(self) -> bool {
        self.shape == Shape::Absent
    }

    /// A text's own bytes, or any other value as it is written, less white space.
    #[inline]
    pub fn text(self) -> Cow<'a, [u8]> {
        match self.shape {
            Shape::Escaped => unescape(self.bytes).into(),
            Shape::Nested => compact(self.bytes).into(),
            _ => self.bytes.into(),
        }
    }

    /// The first value of a key, if this is a sound object that has that key.
    pub fn get(self, wanted: &str) -> Option<Self> {
        if self.shape != Shape::Nested {
            return None;
        }
        let mut found = None;
        let outcome = Scanner { bytes: self.bytes, at: 0 }.object(|key, scanner| {
            let value = scanner.value()?;
            if found.is_none() && key.bytes == wanted.as_bytes() {
                found = Some(value);
            }
            Ok(())
        });
        if outcome.is_ok() { found } else { None }
    }

    /// The value as the standard library parses it, quoted or not.
    #[inline]
    pub fn parse<T: FromStr>(self) -> Option<T> {
        str::from_utf8(self.bytes.trim_ascii()).ok()?.parse().ok()
    }

    /// A decimal number of microseconds, quoted or not, as the nearest nanosecond.
    #[inline]
    pub fn nanoseconds(self) -> Option<i64> {
        parse_microseconds(self.bytes)
    }

    /// The value as an integer, more quickly than [`Value::parse`] gives it.
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        parse_integer(self.bytes)
    }
}
