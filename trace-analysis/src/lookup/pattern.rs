//! Which names a search means.

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::NameId;
use trace_core::read::{Names, Run};

/// A set of names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pattern {
    /// Exactly this name.
    Exact(String),
    /// As users type it: the names that hold a text, in any case, or that match a `/regular expression/`.
    Typed(String),
}

/// A regular expression with a mistake.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a regular expression: {0}")]
pub struct PatternError(regex_lite::Error);

impl Pattern {
    /// What users would type to find exactly `name`.
    pub fn typed_for(name: &str) -> String {
        format!("/^{}$/", regex_lite::escape(name))
    }

    /// Makes the pattern ready for use.
    pub fn compile(&self) -> Result<Matcher, PatternError> {
        let rule = match self {
            Self::Exact(name) => Rule::Equals(name.clone()),
            Self::Typed(text) => match text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(regex) => Rule::Regex(Regex::new(regex).map_err(PatternError)?),
                None => Rule::ContainsLowercase(text.to_lowercase()),
            },
        };
        Ok(Matcher { rule })
    }
}

enum Rule {
    Equals(String),
    ContainsLowercase(String),
    Regex(Regex),
}

/// A pattern that is ready for use.
pub struct Matcher {
    rule: Rule,
}

impl Matcher {
    /// The matcher for what is typed into a search field. A field that is empty, or has a mistake, has none.
    pub fn of_field(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        Pattern::Typed(text.into()).compile().ok()
    }

    /// Whether `name` matches.
    pub fn takes(&self, name: &str) -> bool {
        match &self.rule {
            Rule::Equals(text) => name == text,
            Rule::ContainsLowercase(text) => name.to_lowercase().contains(text),
            Rule::Regex(regex) => regex.is_match(name),
        }
    }

    /// The matching names of each process. A text that many processes have is matched once.
    pub(super) fn names_by_process<'a>(&self, run: &'a Run) -> Vec<MatchingNames<'a>> {
        let mut known = FxHashMap::default();
        let mut by_process = Vec::new();
        for process in run.processes() {
            let names = process.names();
            let texts = names.all().iter().map(|name| name.text.as_str());
            let is_match = texts.map(|text| *known.entry(text).or_insert_with(|| self.takes(text))).collect();
            by_process.push(MatchingNames { names, is_match });
        }
        by_process
    }
}

/// Those of one process's names that match a pattern.
pub(super) struct MatchingNames<'a> {
    names: &'a Names,
    /// By [`Names::slot`].
    is_match: Vec<bool>,
}

impl MatchingNames<'_> {
    #[inline]
    pub fn contains(&self, name: NameId) -> bool {
        self.is_match[self.names.slot(name)]
    }

    pub fn is_empty(&self) -> bool {
        !self.is_match.contains(&true)
    }
}
