//! The little that the flight recorder needs to know of each name.

use std::collections::BTreeMap;

use crate::model::files::BYTES_KEY;
use crate::model::meta::Name;
use crate::model::samples::{PAUSE_MARK, RESUME_MARK};
use crate::model::text::stable_hash;
use crate::model::{Category, NameId};

#[derive(Clone, Copy, Default)]
pub struct NameFacts {
    /// The first id that stands for the same region.
    pub region: NameId,
    /// A call that lasts longer than this is slow.
    pub limit_ns: Option<u64>,
    pub is_users: bool,
    pub is_bytes_key: bool,
    /// Whether the name is that of the mark of a pause, or of its end.
    pub is_about_pauses: bool,
}

#[derive(Default)]
pub struct Names {
    /// By id.
    facts: Vec<NameFacts>,
    /// By the hash of a text, and by whether it is a system call's.
    first_ids: BTreeMap<(u64, bool), NameId>,
}

impl Names {
    pub fn add(&mut self, name: &Name, limit_ns: Option<u64>) {
        let key = (stable_hash(name.text.as_bytes()), name.meaning.is_system_call());
        let is_tracers = name.category == Category::Tracer;
        let index = name.id.0 as usize;
        self.facts.resize(self.facts.len().max(index + 1), NameFacts::default());
        self.facts[index] = NameFacts {
            region: *self.first_ids.entry(key).or_insert(name.id),
            limit_ns: limit_ns.filter(|_| !is_tracers),
            is_users: name.category == Category::User,
            is_bytes_key: name.text == BYTES_KEY,
            is_about_pauses: is_tracers && [PAUSE_MARK, RESUME_MARK].contains(&name.text.as_str()),
        };
    }

    #[inline]
    pub fn get(&self, id: NameId) -> NameFacts {
        self.facts.get(id.0 as usize).copied().unwrap_or_default()
    }

    /// One more than the highest id.
    pub fn id_limit(&self) -> usize {
        self.facts.len().max(1)
    }
}
