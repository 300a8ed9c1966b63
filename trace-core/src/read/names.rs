//! One process's names, by id.

use crate::meta::Name;
use crate::{Category, NameId};

/// A table in which every id has a name: those whose definition is lost share a placeholder.
pub struct Names {
    names: Vec<Name>,
    categories: Vec<Category>,
}

impl Names {
    pub(crate) fn new(defined: Vec<Name>) -> Self {
        let lost = Name {
            id: NameId::NONE,
            category: Category::User,
            line: 0,
            text: "(name lost)".into(),
            file: String::new(),
        };
        // Ids are dense, so one far beyond the count is damage and must not size the table.
        let limit = 2 * defined.len() + 1024;
        let mut names = vec![lost.clone()];
        for name in defined.into_iter().filter(|name| (1..limit).contains(&(name.id.0 as usize))) {
            let slot = name.id.0 as usize;
            if slot >= names.len() {
                names.resize(slot + 1, lost.clone());
            }
            names[slot] = name;
        }
        Self { categories: names.iter().map(|name| name.category).collect(), names }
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

    pub(crate) fn categories(&self) -> &[Category] {
        &self.categories
    }

    /// The category of `id`.
    #[inline]
    pub fn category(&self, id: NameId) -> Category {
        self.categories.get(id.0 as usize).copied().unwrap_or_default()
    }
}
