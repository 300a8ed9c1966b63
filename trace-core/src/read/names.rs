//! One process's names, by id.

use crate::model::meta::Name;
use crate::{Category, NameId, Paradigm};

/// How far an id may lie beyond twice the number of names before it counts as damage.
const ID_SLACK: usize = 1024;

/// A table in which every id has a name: those whose definition is lost share a placeholder.
pub struct Names {
    names: Vec<Name>,
    /// Each name's category again, densely, for loops that need nothing else.
    categories: Vec<Category>,
    /// A bit for each paradigm that any name has.
    paradigms: u32,
}

impl Names {
    pub(crate) fn new(defined: Vec<Name>) -> Self {
        let lost = Name::classified(NameId::NONE, "(name lost)".into(), Category::User);
        // Ids are dense, so one far beyond the count is damage and must not size the table.
        let plausible_ids = 1..2 * defined.len() + ID_SLACK;
        let mut names = vec![lost.clone()];
        for name in defined {
            let slot = name.id.0 as usize;
            if !plausible_ids.contains(&slot) {
                continue;
            }
            if slot >= names.len() {
                names.resize(slot + 1, lost.clone());
            }
            names[slot] = name;
        }
        let categories = names.iter().map(|name| name.category).collect();
        let paradigms = names.iter().fold(0, |bits, name| bits | 1 << name.meaning.paradigm as u32);
        Self { names, categories, paradigms }
    }

    /// Whether any name belongs to this paradigm.
    pub fn has_paradigm(&self, paradigm: Paradigm) -> bool {
        self.paradigms & 1 << paradigm as u32 != 0
    }

    /// Every name, each at its [`Names::slot`].
    pub fn all(&self) -> &[Name] {
        &self.names
    }

    /// Where `id` is in [`Names::all`].
    #[inline]
    pub fn slot(&self, id: NameId) -> usize {
        if (id.0 as usize) < self.names.len() { id.0 as usize } else { 0 }
    }

    /// The definition of `id`.
    pub fn get(&self, id: NameId) -> &Name {
        &self.names[self.slot(id)]
    }

    /// The call site `site`, and then the sites of its callers as far as they are known, innermost first.
    pub fn call_path(&self, site: NameId) -> impl Iterator<Item = &Name> {
        // A caller is defined before its callee, so a damaged file cannot make a circle.
        let caller_of = |name: &&Name| {
            let is_defined = name.caller != NameId::NONE && name.caller < name.id;
            is_defined.then(|| self.get(name.caller))
        };
        std::iter::successors(Some(self.get(site)), caller_of)
    }

    /// The category of every name, each at its [`Names::slot`].
    pub(crate) fn categories(&self) -> &[Category] {
        &self.categories
    }

    /// The category of `id`.
    #[inline]
    pub fn category(&self, id: NameId) -> Category {
        self.categories.get(id.0 as usize).copied().unwrap_or_default()
    }
}
