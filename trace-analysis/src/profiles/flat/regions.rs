//! One number for each distinct name, whatever ids the processes gave it.

use std::collections::HashMap;

use trace_core::files::BYTES_KEY;
use trace_core::read::Names;
use trace_core::{Category, NameId};

use super::thread_time::TimeKind;

/// A name's text, and whether it is a system call's. A program may have a region of its own that is called `write`.
pub type RegionKey<'a> = (&'a str, bool);

/// The distinct names of the processes added so far.
#[derive(Default)]
pub struct RegionNumbers<'a> {
    /// By number.
    pub keys: Vec<RegionKey<'a>>,
    numbers: HashMap<RegionKey<'a>, u32>,
}

impl<'a> RegionNumbers<'a> {
    /// Numbers one process's names.
    pub fn add(&mut self, names: &'a Names) -> RegionTable {
        let mut regions = Vec::with_capacity(names.all().len());
        for name in names.all() {
            let key = (name.text.as_str(), name.meaning.is_system_call());
            let number = *self.numbers.entry(key).or_insert_with(|| {
                self.keys.push(key);
                self.keys.len() as u32 - 1
            });
            regions.push(Region {
                number,
                category: name.category,
                time_kind: TimeKind::of_region(name.meaning),
                is_bytes_key: name.text == BYTES_KEY,
            });
        }
        RegionTable { regions }
    }
}

/// What one name id stands for.
#[derive(Clone, Copy)]
pub struct Region {
    /// An index in [`RegionNumbers::keys`].
    pub number: u32,
    pub category: Category,
    pub time_kind: TimeKind,
    /// Whether the name is the key of the attribute that has a call's size.
    pub is_bytes_key: bool,
}

/// One process's regions.
pub struct RegionTable {
    /// By [`Names::slot`]. The first stands for every name whose definition is lost.
    regions: Vec<Region>,
}

impl RegionTable {
    #[inline]
    pub fn get(&self, id: NameId) -> Region {
        *self.regions.get(id.0 as usize).unwrap_or_else(|| &self.regions[0])
    }
}
