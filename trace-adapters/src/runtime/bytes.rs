//! Paths and symbols as byte strings, since they need not be UTF-8.

/// The last component of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// Whether `part`, which is not empty, occurs in `text`.
pub fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len()).any(|window| window == part)
}

/// The start of `text` up to the first `separator`, or all of `text` if it has none.
pub fn before_first(text: &[u8], separator: u8) -> &[u8] {
    text.split(|&byte| byte == separator).next().unwrap_or_default()
}
