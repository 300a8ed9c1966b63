//! Translating LAMA's `LAMA_TRACE` variable into rtrace's options.

use super::error::OptionError;
use super::syntax::{escape, split_key_and_value};

pub(super) const LAMA_VARIABLE: &str = "LAMA_TRACE";
/// LAMA's options, as a warning suggests them.
const LAMA_OPTIONS: [&str; 5] = ["time", "vt", "thread", "prefix=NAME", "off"];

/// The options that are equivalent to `text`. Each item that has no equivalent adds to `warnings`.
pub(super) fn translate(text: &str, warnings: &mut Vec<String>) -> Vec<String> {
    // Unlike rtrace, LAMA follows only one thread unless it is told otherwise.
    let mut options = vec!["threads=main".to_owned()];
    for item in text.split(':').map(str::trim) {
        if item.is_empty() {
            continue;
        }
        match translate_item(item) {
            Ok(option) => options.push(option),
            Err(error) => warnings.push(error.warning(item, LAMA_VARIABLE)),
        }
    }
    options
}

fn translate_item(item: &str) -> Result<String, OptionError> {
    let (key, value) = split_key_and_value(item);
    match (key.as_str(), value) {
        ("off" | "time", "") => Ok(key),
        ("vt", "") => Ok("trace".into()),
        ("thread", "") => Ok("threads=all".into()),
        ("prefix", prefix) if !prefix.is_empty() => Ok(format!("prefix={}", escape(prefix))),
        _ => Err(OptionError::unknown_key(&key, LAMA_OPTIONS)),
    }
}
