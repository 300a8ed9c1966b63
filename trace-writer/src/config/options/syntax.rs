//! The syntax of `RTRACE`: options between single colons, with backslashes for escapes.

/// Splits at each single colon. A double colon, or one behind a backslash, is part of an option.
pub fn split_options(text: &str) -> Vec<String> {
    let mut options = Vec::new();
    let mut option = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                option.push('\\');
                option.push(chars.next().unwrap_or('\\'));
            }
            ':' if chars.next_if_eq(&':').is_some() => option.push_str("::"),
            ':' => options.push(std::mem::take(&mut option)),
            _ => option.push(c),
        }
    }
    options.push(option);
    options.retain(|option| !option.trim().is_empty());
    options
}

/// The value of `RTRACE` that holds these options.
pub fn join_options(options: &[String]) -> String {
    // The space keeps a colon at the end of a value apart from the separator.
    options.join(" :")
}

/// Escapes a value so that an option takes it literally.
pub fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace(':', r"\:")
}

/// Escapes the single colons in a list of globs, whose other escapes are the user's own.
pub fn escape_globs(list: &str) -> String {
    split_options(list).join(r"\:")
}

/// The reverse of [`escape`].
pub(super) fn unescape(value: &str) -> String {
    let mut plain = String::new();
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        if c == '\\' {
            plain.push(chars.next().unwrap_or('\\'));
        } else {
            plain.push(c);
        }
    }
    plain
}

/// An option's key in lower case, and its value, both trimmed. The value is empty if there is none.
pub(super) fn split_key_and_value(option: &str) -> (String, &str) {
    let (key, value) = option.split_once('=').unwrap_or((option, ""));
    (key.trim().to_ascii_lowercase(), value.trim())
}
