//! What can be wrong with an option.

use std::fmt;

/// Only this many characters of an unknown key are compared with the known ones.
const MAX_COMPARED_CHARS: usize = 32;
/// A shorter key is part of too many others for that to mean anything.
const MIN_SUBSTRING_BYTES: usize = 3;

/// Why an option cannot be applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionError {
    /// The key holds a comma, a semicolon or a space, so it is probably several options.
    WrongSeparator,
    /// No option has this key.
    UnknownKey {
        /// The key that the user most likely meant.
        nearest: &'static str,
    },
    /// The option does not take this value.
    BadValue {
        /// What the option takes, with an example.
        expected: String,
    },
}

impl OptionError {
    /// The error for `key`, which is none of `known_keys`. A key that contains it, or that it contains, is the
    /// nearest. Otherwise the edit distance decides.
    pub(super) fn unknown_key(key: &str, known_keys: impl IntoIterator<Item = &'static str>) -> Self {
        let key: String = key.chars().take(MAX_COMPARED_CHARS).collect();
        let distance = |known: &&str| {
            let overlaps = key.len() >= MIN_SUBSTRING_BYTES && (known.contains(&key) || key.contains(known));
            (!overlaps, strsim::osa_distance(&key, known))
        };
        let nearest = known_keys.into_iter().min_by_key(distance).unwrap_or_default();
        Self::UnknownKey { nearest }
    }

    /// The error as it is worded for the flag `--KEY`, whose examples are flags too.
    pub fn for_flag(self, key: &str) -> Self {
        match self {
            Self::BadValue { expected } => {
                Self::BadValue { expected: expected.replace(&format!("{key}="), &format!("--{key}=")) }
            }
            other => other,
        }
    }

    /// The warning that `option` in `variable` is left out for this reason.
    pub(super) fn warning(&self, option: &str, variable: &str) -> String {
        format!("ignoring \"{option}\" in {variable}: {self}")
    }
}

impl fmt::Display for OptionError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::WrongSeparator => write!(out, "options are separated by a colon"),
            Self::UnknownKey { nearest } => {
                write!(out, "there is no such option; the nearest is \"{nearest}\"")
            }
            Self::BadValue { expected } => write!(out, "expected {expected}"),
        }
    }
}

impl std::error::Error for OptionError {}
