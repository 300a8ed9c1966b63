//! Reading the options from the environment.

use super::lama::{self, LAMA_VARIABLE};
use super::syntax::split_options;
use crate::sys::environment::text_variable;

/// The variable that holds the options.
pub const OPTIONS_VARIABLE: &str = "RTRACE";
/// Every variable that options are read from.
pub const OPTION_VARIABLES: [&str; 2] = [OPTIONS_VARIABLE, LAMA_VARIABLE];

/// The options that a process finds in its environment, split but not yet checked.
#[derive(Debug, Default)]
pub struct InheritedOptions {
    /// The options, in the syntax of `RTRACE`.
    pub options: Vec<String>,
    /// A warning for each item of `LAMA_TRACE` that has no equivalent.
    pub warnings: Vec<String>,
}

impl InheritedOptions {
    /// Reads `RTRACE`, or `LAMA_TRACE` if that is unset.
    pub fn read() -> Self {
        if let Some(text) = text_variable(OPTIONS_VARIABLE) {
            return Self { options: split_options(&text), warnings: Vec::new() };
        }
        let mut inherited = Self::default();
        if let Some(text) = text_variable(LAMA_VARIABLE) {
            inherited.options = lama::translate(&text, &mut inherited.warnings);
        }
        inherited
    }
}
