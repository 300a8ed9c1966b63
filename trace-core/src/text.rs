//! Users' text on its way into a trace and out to a screen.

use std::borrow::Cow;
use std::fmt::Write;

/// Names longer than this many bytes are cut.
pub const MAX_NAME: usize = 65_536;

/// A 64-bit hash (FNV-1a, then a final mix) that is the same in every build.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    mix(bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

/// The SplitMix64 finaliser: every bit of the input affects every bit of the output.
pub fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The name under which these bytes are stored.
///
/// Bytes that are not UTF-8 become `\xNN`. A name past [`MAX_NAME`] is cut between characters and
/// ends in a hash of the whole, so names that differ stay different.
pub fn name_from_bytes(bytes: &[u8]) -> String {
    let mut name = String::new();
    for piece in bytes[..bytes.len().min(MAX_NAME + 4)].utf8_chunks() {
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

/// Whether a character can act on a terminal, or on the text around it.
fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn spelled_out(text: &str, picks: impl Fn(char) -> bool, spell: impl Fn(&mut String, char)) -> Cow<'_, str> {
    if !text.contains(&picks) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if picks(c) {
            spell(&mut shown, c);
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// The text on one line, with control characters spelled out so that they cannot act on a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    spelled_out(text, acts, |shown, c| shown.extend(c.escape_default()))
}

/// JSON of the same value that is as safe to print. JSON itself escapes only what is below a space.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    spelled_out(json, |c| c > ' ' && acts(c), |shown, c| shown.push_str(&format!("\\u{:04x}", u32::from(c))))
}

/// Starts a run id of the form `…JOB/HOST`, in which only `JOB` is the same on every host.
pub const HOST_PART_RUN: &str = "hydra-";

/// The short form of a run id that appears in file names and selects a run.
pub fn run_tag(run: &str) -> String {
    format!("{:08x}", stable_hash(run.as_bytes()) >> 32)
}

/// A word as it would be typed in a shell.
pub fn quoted(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+./=:,@%".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Users' text on one line, cut after so many characters.
pub fn brief(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into(),
    }
}

/// A key by which `rank2` comes before `Rank10`.
pub fn natural_order(name: &[u8]) -> impl Ord + use<> {
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key =
        |run: &[u8]| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_ascii_lowercase());
    Vec::from_iter(runs.map(key))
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
        assert_eq!(printable("a\x1b[2J\n'é'"), "a\\u{1b}[2J\\n'é'");
        assert_eq!(printable_json("[\n\"é\u{9b}\u{202e}\"]"), "[\n\"é\\u009b\\u202e\"]");
    }
}
