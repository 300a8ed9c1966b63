//! From a value as it is written to the text that it stands for.

use super::skipper::Skipper;

/// Undoes JSON's escapes. A backslash that starts none stays, as in a Windows path that its writer left alone.
pub fn unescape(mut bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    while let Some((&first, rest)) = bytes.split_first() {
        // Neighbouring `\u` escapes are decoded together, since two may be a surrogate pair.
        let mut units = Vec::new();
        while let Some((unit, after)) = split_utf16_escape(bytes) {
            units.push(unit);
            bytes = after;
        }
        if !units.is_empty() {
            text.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
        } else if first == b'\\'
            && let Some((&letter, after)) = rest.split_first()
            && let Some(byte) = escaped_byte(letter)
        {
            text.push(byte);
            bytes = after;
        } else {
            text.push(first);
            bytes = rest;
        }
    }
    text
}

/// The unit of the `\uXXXX` that `bytes` starts with, and the bytes after it.
fn split_utf16_escape(bytes: &[u8]) -> Option<(u16, &[u8])> {
    let (digits, after) = bytes.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
    if !digits.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    let unit = u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((unit, after))
}

/// The byte that a backslash and `letter` stand for.
fn escaped_byte(letter: u8) -> Option<u8> {
    match letter {
        b'"' | b'\\' | b'/' => Some(letter),
        b'b' => Some(b'\x08'),
        b'f' => Some(b'\x0c'),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        _ => None,
    }
}

/// An object or an array, without the white space outside its texts.
pub fn compact(bytes: &[u8]) -> Vec<u8> {
    let mut skipper = Skipper::default();
    let mut kept = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        skipper.skip(&[byte]);
        if skipper.is_in_text() || !byte.is_ascii_whitespace() {
            kept.push(byte);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone_and_stray_backslashes_stay() {
        let text = unescape(br#"\u00b5\ud83d\ude00 \"\\n\n C:\users\x \ud83d"#);
        assert_eq!(String::from_utf8(text).unwrap(), "µ😀 \"\\n\n C:\\users\\x \u{fffd}");
    }
}
