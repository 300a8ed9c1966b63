//! Finds the secrets inside one argument, which may be an option, a URL, a header, JSON or a shell script.
//!
//! The scan goes from left to right. Whatever looks ahead either masks what it has passed, or stops where the next
//! look of its kind would start, so each byte is read a bounded number of times.

use std::ops::Range;

use super::names::{self, Secrecy};
use super::shapes;

/// What a secret is replaced with, whatever its length.
pub const MASK: &str = "***";

/// `text` with each secret in it masked. In a script, a value ends where the shell would end it.
pub fn masked(text: &str, is_script: bool) -> String {
    let argument = Argument { text, is_script };
    let mut shown = String::new();
    let mut copied = 0;
    let mut at = 0;
    while at < text.len() {
        match argument.secret_from(at) {
            Some(secret) if !secret.is_empty() => {
                shown.push_str(argument.slice(copied..secret.start));
                shown.push_str(MASK);
                copied = secret.end;
                at = secret.end;
            }
            _ => at += 1,
        }
    }
    shown + argument.slice(copied..text.len())
}

fn is_quote(byte: u8) -> bool {
    byte == b'"' || byte == b'\''
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// One argument of a command line. Positions in it count bytes.
struct Argument<'a> {
    text: &'a str,
    is_script: bool,
}

impl Argument<'_> {
    /// The byte at this position, or 0 past the end. No argument holds a 0.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn byte_before(&self, at: usize) -> u8 {
        at.checked_sub(1).map_or(0, |before| self.byte(before))
    }

    fn bytes_from(&self, at: usize) -> &[u8] {
        self.text.as_bytes().get(at..).unwrap_or_default()
    }

    fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// The first position from `at` on whose byte fails `test`, or the end.
    fn skip(&self, at: usize, test: impl Fn(u8) -> bool) -> usize {
        at + self.bytes_from(at).iter().take_while(|&&byte| test(byte)).count()
    }

    /// The secret that starts at `at`, or that is introduced by what starts there.
    fn secret_from(&self, at: usize) -> Option<Range<usize>> {
        if self.bytes_from(at).starts_with(b"://") {
            return self.url_credentials(at);
        }
        let before = self.byte_before(at);
        if !before.is_ascii_alphanumeric()
            && let Some(length) = shapes::token_length(self.bytes_from(at))
        {
            return Some(at..at + length);
        }
        if names::is_name_byte(before) || !names::is_name_byte(self.byte(at)) {
            return None;
        }
        let name = at..self.skip(at, names::is_name_byte);
        // A name may itself hold a token, which the scan must reach before it skips to the value.
        let holds_token = |inner: usize| {
            !self.byte_before(inner).is_ascii_alphanumeric()
                && shapes::token_length(self.bytes_from(inner)).is_some()
        };
        let value = self
            .assigned_value(name.clone())
            .or_else(|| self.following_value(name.clone()))
            .or_else(|| self.password_before_host(name.clone()))?;
        let start = name.clone().find(|&inner| holds_token(inner)).unwrap_or(value.start);
        Some(start..value.end)
    }

    /// The `user:password` of a URL, given the position of its `://`.
    fn url_credentials(&self, separator: usize) -> Option<Range<usize>> {
        let start = separator + "://".len();
        let is_in_url = |at: &usize| {
            let byte = self.byte(*at);
            !byte.is_ascii_whitespace() && byte != b'"' && !self.bytes_from(*at).starts_with(b"://")
        };
        let length = (start..self.text.len()).take_while(is_in_url).count();
        let url = self.bytes_from(start).get(..length)?;
        let authority = url.split(|byte| b"/?#".contains(byte)).next()?;
        if let Some(end) = authority.iter().rposition(|&byte| byte == b'@') {
            // On the web, a user with no password is a token. In `ssh://git@host` it is not.
            let scheme = self.text.as_bytes().get(..separator)?;
            let is_web = scheme.ends_with(b"http") || scheme.ends_with(b"https");
            let has_password = authority.get(..end)?.contains(&b':');
            return (is_web || has_password).then_some(start..start + end);
        }
        // People leave a `/` or a `#` in a password unescaped. What follows the colon is then no port.
        let port = authority.splitn(2, |&byte| byte == b':').nth(1)?;
        if authority.starts_with(b"[") || (!port.is_empty() && port.iter().all(u8::is_ascii_digit)) {
            return None;
        }
        let end = url.iter().rposition(|&byte| byte == b'@')?;
        Some(start..start + end)
    }

    /// The password in `user:password@host`, where there is no scheme.
    fn password_before_host(&self, user: Range<usize>) -> Option<Range<usize>> {
        if self.byte(user.end) != b':' {
            return None;
        }
        let start = user.end + 1;
        let end = self.skip(start, |byte| !byte.is_ascii_whitespace() && !b":/@\"'".contains(&byte));
        // A container image is `name:tag@sha256:digest`.
        let is_host =
            self.byte(end + 1).is_ascii_alphanumeric() && !self.bytes_from(end).starts_with(b"@sha256:");
        (self.byte(end) == b'@' && is_host).then_some(start..end)
    }

    /// The secret in `name=value`, `name: value` or `"name": "value"`.
    fn assigned_value(&self, name: Range<usize>) -> Option<Range<usize>> {
        let after_quote = self.skip(name.end, |byte| is_quote(byte) || byte == b'\\' || byte == b']');
        let sign = self.skip(after_quote, is_blank);
        let is_colon = self.byte(sign) == b':';
        let is_path = is_colon && b":/".contains(&self.byte(sign + 1));
        if (!is_colon && self.byte(sign) != b'=') || is_path {
            return None;
        }
        let text = self.slice(name.clone());
        let before = self.byte_before(name.start);
        let is_in_query = b"?&".contains(&before) && self.byte_before(name.start.saturating_sub(1)) != b'&';
        let secrecy = if is_in_query { Secrecy::of_query_parameter(text) } else { Secrecy::of(text) };
        if names::takes_login(text) {
            return self.login(text, sign + 1);
        }
        // The shell's `PWD`, a folder such as `data/key=7`, and a host such as `//auth:8080`.
        let is_place = before == b'/' || text == "PWD" && self.byte(sign + 1) == b'/';
        if secrecy == Secrecy::Ordinary || (secrecy == Secrecy::Likely && is_place) {
            return None;
        }
        let is_spaced = is_colon || sign > name.end;
        let start = if is_spaced { self.skip(sign + 1, is_blank) } else { sign + 1 };
        let value = if name.start == 0 && !self.is_script {
            start..self.text.len()
        } else if is_in_query && !is_quote(self.byte(start)) {
            start..self.skip(start, |byte| !byte.is_ascii_whitespace() && !b"&#\"'".contains(&byte))
        } else if after_quote > name.end {
            self.json_value(start)
        } else if is_quote(before) && !is_quote(self.byte(start)) {
            start..self.closing_quote(start, before)
        } else if is_colon {
            self.quoted(start)
                .unwrap_or_else(|| start..self.skip(start, |byte| byte != b'\n' && !is_quote(byte)))
        } else {
            self.shell_word(start)
        };
        secrecy.covers(self.slice(value.clone())).then_some(value)
    }

    /// The secret in `--name value`, `"--name", "value"` or `Bearer value`.
    fn following_value(&self, name: Range<usize>) -> Option<Range<usize>> {
        let text = self.slice(name.clone());
        if !text.starts_with('-') && !text.eq_ignore_ascii_case("bearer") {
            return None;
        }
        let after_quote = self.skip(name.end, is_quote);
        let is_in_list = after_quote > name.end && self.byte(after_quote) == b',';
        let gap = after_quote + usize::from(is_in_list);
        let start = self.skip(gap, |byte| byte.is_ascii_whitespace() || byte == b'\\');
        if start == gap && !is_in_list {
            return None;
        }
        if names::takes_login(text) {
            return self.login(text, start);
        }
        let secrecy = Secrecy::of(text);
        let first_word = start..self.skip(start, names::is_name_byte);
        if secrecy == Secrecy::Ordinary || names::is_option(self.slice(first_word)) {
            return None;
        }
        let value = if is_in_list { self.json_value(start) } else { self.shell_word(start) };
        secrecy.covers(self.slice(value.clone())).then_some(value)
    }

    /// The `name:password` that an option such as curl's `--user` has at `start`.
    fn login(&self, option: &str, start: usize) -> Option<Range<usize>> {
        let user = self.skip(start, is_quote);
        let colon = self.skip(user, |byte| names::is_name_byte(byte) || byte == b'@');
        let is_numeric = colon > user && self.slice(user..colon).bytes().all(|byte| byte.is_ascii_digit());
        if self.byte(colon) != b':' || is_numeric {
            return None;
        }
        let value = self.shell_word(start);
        names::is_login(option, self.slice(value.clone())).then_some(value)
    }

    /// A value in JSON. An object is left to the scan, which looks at each of its fields.
    fn json_value(&self, start: usize) -> Range<usize> {
        self.quoted(start).unwrap_or_else(|| match self.byte(start) {
            b'{' => start..start,
            b'[' => start + 1..self.skip(start, |byte| byte != b']'),
            _ => start..self.skip(start, |byte| !byte.is_ascii_whitespace() && !b",}]".contains(&byte)),
        })
    }

    /// What is inside the quotes that open at `start`. They may be escaped, as those of JSON in a script are.
    fn quoted(&self, start: usize) -> Option<Range<usize>> {
        let opening = self.skip(start, |byte| byte == b'\\');
        let quote = self.byte(opening);
        if !is_quote(quote) {
            return None;
        }
        let inside = opening + 1;
        if opening == start {
            return Some(inside..self.closing_quote(inside, quote));
        }
        // The string ends at a quote that is escaped just as its first is.
        let delimiter = self.text.as_bytes().get(start..inside)?;
        let is_end = |&at: &usize| {
            (at == inside || self.byte_before(at) != b'\\') && self.bytes_from(at).starts_with(delimiter)
        };
        let end = (inside..self.text.len()).find(is_end).unwrap_or(self.text.len());
        Some(inside..end)
    }

    /// The position of the next `quote` that is not escaped, or the end.
    fn closing_quote(&self, mut at: usize, quote: u8) -> usize {
        while at < self.text.len() && self.byte(at) != quote {
            at += if self.byte(at) == b'\\' { 2 } else { 1 };
        }
        at.min(self.text.len())
    }

    /// The word that a shell would read at `start`, without its quotes if it is all in one pair.
    fn shell_word(&self, start: usize) -> Range<usize> {
        let ends_word = |byte: u8| byte == 0 || byte.is_ascii_whitespace() || b";&|".contains(&byte);
        let mut at = start;
        while !ends_word(self.byte(at)) {
            at = match self.quoted(at) {
                Some(inside) => inside.end + (inside.start - at),
                None if self.byte(at) == b'\\' => self.skip(at, |byte| byte == b'\\') + 1,
                None => at + 1,
            };
        }
        match self.quoted(start) {
            Some(inside) if inside.end + (inside.start - start) == at => inside,
            _ => start..at.min(self.text.len()),
        }
    }
}
