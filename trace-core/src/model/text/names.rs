//! Storing, sorting and matching the names that programs give.

use std::fmt::Write;

use super::hash::stable_hash;

/// Names longer than this many bytes are cut.
pub const MAX_NAME: usize = 65_536;
/// The most bytes that one character takes in UTF-8.
const MAX_CHAR_LEN: usize = 4;

/// The name under which these bytes are stored.
///
/// Bytes that are not UTF-8 become `\xNN`. A name past [`MAX_NAME`] is cut between characters and
/// ends in a hash of the whole, so names that differ stay different.
pub fn name_from_bytes(bytes: &[u8]) -> String {
    let mut name = String::new();
    for piece in bytes[..bytes.len().min(MAX_NAME + MAX_CHAR_LEN)].utf8_chunks() {
        name.push_str(piece.valid());
        for byte in piece.invalid() {
            let _ = write!(name, "\\x{byte:02x}");
        }
    }
    if name.len() > MAX_NAME {
        let tail = format!("…#{:016x}", stable_hash(bytes));
        name.truncate(name.floor_char_boundary(MAX_NAME - tail.len()));
        name.push_str(&tail);
    }
    name
}

/// A sort key by which `rank2` comes before `Rank10`.
pub fn natural_order(name: &[u8]) -> impl Ord + use<> {
    let mut key = Vec::new();
    for piece in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        // A shorter number is a smaller one, and any number goes before letters.
        let digits = if piece[0].is_ascii_digit() { piece.len() } else { usize::MAX };
        key.push((digits, piece.to_ascii_lowercase()));
    }
    key
}

/// A filter's glob for the region with this name, safe to print and to put into an option.
pub fn glob_for(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    let mut glob = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let at_edge = index == 0 || index + 1 == chars.len();
        match c {
            _ if c.is_control() || (c.is_whitespace() && at_edge) => glob.push('?'),
            '*' | '?' | '\\' | ',' | ':' => glob.extend(['\\', c]),
            _ => glob.push(c),
        }
    }
    glob.replace(r"\:\:", "::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_and_stay_apart() {
        let long = "€".repeat(700_000);
        let a = name_from_bytes(format!("{long}a").as_bytes());
        let b = name_from_bytes(format!("{long}b").as_bytes());
        assert!(a.len() <= MAX_NAME && a.starts_with("€€€") && !a.contains('\\'));
        assert_ne!(a, b);
        let longest = "x".repeat(MAX_NAME);
        assert_eq!(name_from_bytes(longest.as_bytes()), longest);
    }

    #[test]
    fn odd_bytes_are_spelled_out() {
        assert_eq!(name_from_bytes(b"a\xff\xfeb"), "a\\xff\\xfeb");
    }
}
