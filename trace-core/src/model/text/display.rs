//! Text that is safe to print.

use std::borrow::Cow;

/// Linux's signals from number 1 on, without `SIG`.
const SIGNAL_NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// Whether a character can act on a terminal, or on the direction or layout of the text around it.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The text, with `escape` applied to each character for which `needs_escape` holds.
fn escaped(
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    escape: impl Fn(&mut String, char),
) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escape(&mut shown, c);
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// The text on one line, with control characters escaped so that they cannot act on a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, is_unsafe_to_print, |shown, c| shown.extend(c.escape_default()))
}

/// JSON of the same value that is as safe to print as [`printable`] text. JSON itself escapes only what is below
/// a space.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c| c > ' ' && is_unsafe_to_print(c);
    escaped(json, needs_escape, |shown, c| shown.push_str(&format!("\\u{:04x}", u32::from(c))))
}

/// What Linux calls a signal, such as `SIGKILL`.
pub fn signal_name(signal: u32) -> String {
    match SIGNAL_NAMES.get((signal as usize).wrapping_sub(1)) {
        Some(name) => format!("SIG{name}"),
        None => format!("signal {signal}"),
    }
}

/// A word as it would be typed in a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+./=:,@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Users' text on one line, cut after so many characters.
pub fn brief(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\x1b[2J\n'é'"), "a\\u{1b}[2J\\n'é'");
        assert_eq!(printable_json("[\n\"é\u{9b}\u{202e}\"]"), "[\n\"é\\u009b\\u202e\"]");
    }

    #[test]
    fn signals_have_their_linux_names() {
        assert_eq!([1, 9, 11, 31].map(signal_name), ["SIGHUP", "SIGKILL", "SIGSEGV", "SIGSYS"]);
        assert_eq!([0, 32].map(signal_name), ["signal 0", "signal 32"]);
    }
}
