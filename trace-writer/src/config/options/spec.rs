//! The description of one option: how it is written, and what it sets.

use super::settings::Config;

/// One option of `RTRACE`, which is also a flag of `rtrace record`.
#[derive(Debug)]
pub struct OptionSpec {
    pub(super) key: &'static str,
    pub(super) arity: Arity,
    /// What follows "expected" in the error for a bad value.
    pub(super) expected: &'static str,
    /// The option's line in `rtrace record --help`.
    pub(super) help: &'static str,
    /// Stores a value that suits `arity`. The value is trimmed, and still has its case and its escapes.
    pub(super) apply: fn(&mut Config, &str) -> Result<(), BadValue>,
}

/// Whether an option takes a value. The text is what `--help` calls the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// The option stands alone.
    NoValue,
    /// The option needs a value.
    Value(&'static str),
    /// The option may have a value, after `=`.
    OptionalValue(&'static str),
    /// The option needs a list of globs, and each repetition adds to that list.
    Globs(&'static str),
}

impl Arity {
    /// Whether the option may be given like this. An empty `value` means none.
    pub(super) fn accepts(self, value: &str) -> bool {
        match self {
            Self::NoValue => value.is_empty(),
            Self::Value(_) | Self::Globs(_) => !value.is_empty(),
            Self::OptionalValue(_) => true,
        }
    }
}

/// An option was given a value that it does not take.
#[derive(Debug)]
pub(super) struct BadValue;
