//! One number for each distinct name, whatever ids the processes gave it.

use std::collections::HashMap;

use trace_core::read::Names;
use trace_core::{Category, NameId};

/// The distinct texts of the processes added so far.
#[derive(Default)]
pub struct Regions<'a> {
    pub texts: Vec<&'a str>,
    numbers: HashMap<&'a str, u32>,
}

impl<'a> Regions<'a> {
    /// Adds one process's names.
    pub fn add(&mut self, names: &'a Names) -> RegionTable {
        let regions = names.all().iter().map(|name| {
            let number = *self.numbers.entry(&name.text).or_insert_with(|| {
                self.texts.push(&name.text);
                self.texts.len() as u32 - 1
            });
            Region { number, category: name.category }
        });
        RegionTable(regions.collect())
    }
}

/// What one name id stands for.
#[derive(Clone, Copy)]
pub struct Region {
    /// The index in [`Regions::texts`].
    pub number: u32,
    pub category: Category,
}

/// One process's regions, each at its [`Names::slot`].
pub struct RegionTable(Vec<Region>);

impl RegionTable {
    #[inline]
    pub fn get(&self, id: NameId) -> Region {
        *self.0.get(id.0 as usize).unwrap_or_else(|| &self.0[0])
    }
}
