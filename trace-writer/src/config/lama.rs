//! LAMA's `LAMA_TRACE` variable, in our options.

use super::{escape, nearest};

/// The equal options, and a complaint about each key that has none.
pub fn translate(text: &str) -> (Vec<String>, Vec<String>) {
    // Unlike rtrace, LAMA follows only one thread unless it is told otherwise.
    let (mut options, mut complaints) = (vec!["threads=main".to_owned()], Vec::new());
    for item in text.split(':').map(str::trim).filter(|item| !item.is_empty()) {
        let (key, value) = item.split_once('=').unwrap_or((item, ""));
        let key = key.trim().to_ascii_lowercase();
        match (key.as_str(), value.trim()) {
            ("off" | "time", "") => options.push(key),
            ("vt", "") => options.push("trace".into()),
            ("thread", "") => options.push("threads=all".into()),
            ("prefix", prefix) if !prefix.is_empty() => options.push(format!("prefix={}", escape(prefix))),
            _ => {
                let nearest = nearest(&key, ["time", "vt", "thread", "prefix=NAME", "off"]);
                complaints.push(format!(
                    "ignoring \"{item}\" in LAMA_TRACE: there is no such option; the nearest is \"{nearest}\""
                ));
            }
        }
    }
    (options, complaints)
}
