//! Users' text, made short and printable. The template escapes it afterwards.

use minijinja::{Value, context};
use trace_core::text::printable;

/// The most bytes that a name or a cell takes in the page.
const LABEL_BYTES: usize = 300;
/// The most bytes that a sentence or a command takes in the page.
const SENTENCE_BYTES: usize = 1200;
/// The most bytes that one character takes once it is escaped, as in `&quot;`.
const ESCAPE_BYTES: usize = 6;
/// No more code than this is set apart in one sentence, since the markup of each piece takes room too.
const MOST_CODE_PIECES: usize = 3;

/// A name, or the text of a cell.
pub fn label(text: &str) -> String {
    shortened(text, LABEL_BYTES)
}

/// A command line.
pub fn command(text: &str) -> String {
    shortened(text, SENTENCE_BYTES)
}

/// A sentence as a list of pieces. Commands are set apart as code. Other backticks may be a name's, and stay.
pub fn sentence(text: &str) -> Value {
    pieces(text, "`rtrace ")
}

/// A sentence of advice as a list of pieces. All that is between backticks is set apart as code.
pub fn advice(text: &str) -> Value {
    pieces(text, "`")
}

/// The pieces of `text`, in which code begins with `code_start` and ends at the next backtick.
fn pieces(text: &str, code_start: &str) -> Value {
    let text = shortened(text, SENTENCE_BYTES);
    let mut rest = text.as_str();
    let mut pieces = Vec::new();
    for _ in 0..MOST_CODE_PIECES {
        let Some(start) = rest.find(code_start) else { break };
        let Some((code, after)) = rest[start + 1..].split_once('`') else { break };
        pieces.push(context! { text => &rest[..start], is_code => false });
        pieces.push(context! { text => code, is_code => true });
        rest = after;
    }
    pieces.push(context! { text => rest, is_code => false });
    Value::from_iter(pieces)
}

/// A list with a [`sentence`] for each of `texts`.
pub fn sentences(texts: &[String]) -> Value {
    texts.iter().map(|text| sentence(text)).collect()
}

/// `text` with its control characters spelled out. If it would take over `most_bytes` when escaped, it loses its
/// middle, since a path's end matters as much as its start.
fn shortened(text: &str, most_bytes: usize) -> String {
    let text = printable(text);
    if length_that_fits(text.chars(), most_bytes) == text.len() {
        return text.into_owned();
    }
    let head = length_that_fits(text.chars(), most_bytes / 2);
    let tail = length_that_fits(text.chars().rev(), most_bytes / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// The length of the first of `characters` that take at most `most_bytes` when they are escaped.
fn length_that_fits(characters: impl Iterator<Item = char>, most_bytes: usize) -> usize {
    let mut length = 0;
    let mut escaped_length = 0;
    for character in characters {
        escaped_length += if "<>&\"'/".contains(character) { ESCAPE_BYTES } else { character.len_utf8() };
        if escaped_length > most_bytes {
            break;
        }
        length += character.len_utf8();
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_ends_within_its_bytes() {
        assert_eq!(shortened("abcdefgh", 8), "abcdefgh");
        assert_eq!(shortened("abcdefghi", 8), "abcd…fghi");
        assert_eq!(shortened("ééééé", 7), "é…é");
        assert_eq!(shortened("\"\"\"", 12), "\"…\"");
        assert_eq!(shortened("a\u{202e}b", 20), "a\\u{202e}b");
    }
}
