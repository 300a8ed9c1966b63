//! Which names a search means.

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::read::Run;

/// Some names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pattern {
    /// This one.
    Exact(String),
    /// As users type it: those that hold a text, in any case, or that match a `/regular expression/`.
    Typed(String),
}

/// A pattern that is ready for use.
pub struct Matcher(Rule);

enum Rule {
    Is(String),
    HoldsLowercase(String),
    Regex(Regex),
}

impl Pattern {
    /// Fails if it is a regular expression with a mistake.
    pub fn matcher(&self) -> Result<Matcher, String> {
        Ok(Matcher(match self {
            Self::Exact(name) => Rule::Is(name.clone()),
            Self::Typed(text) => match text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(regex) => Rule::Regex(
                    Regex::new(regex).map_err(|cause| format!("not a regular expression: {cause}"))?,
                ),
                None => Rule::HoldsLowercase(text.to_lowercase()),
            },
        }))
    }
}

impl Matcher {
    /// That of what is typed into a field. One that is empty, or has a mistake, has no effect.
    pub fn of_field(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Pattern::Typed(text.into()).matcher().ok())?
    }

    /// Whether it means this name.
    pub fn takes(&self, name: &str) -> bool {
        match &self.0 {
            Rule::Is(text) => name == text,
            Rule::HoldsLowercase(text) => name.to_lowercase().contains(text),
            Rule::Regex(regex) => regex.is_match(name),
        }
    }

    /// For each process, and each slot of its names, whether it is meant.
    pub(super) fn names_in(&self, run: &Run) -> Vec<Vec<bool>> {
        let mut known = FxHashMap::default();
        let mut lit = Vec::new();
        for process in run.processes() {
            let names = process.names().all().iter().map(|name| name.text.as_str());
            lit.push(names.map(|text| *known.entry(text).or_insert_with(|| self.takes(text))).collect());
        }
        lit
    }
}
