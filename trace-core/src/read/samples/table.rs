//! A table by id, from which the entries of lost frames are missing. A gap takes no memory, however wide.

use crate::Malformed;
use crate::format::stacks::Entries;

pub(super) struct Table<T> {
    /// The stretches of consecutive ids, in rising order. An undamaged table has one.
    stretches: Vec<Stretch>,
    items: Vec<T>,
    /// The lowest id that a new entry may have.
    next_id: u32,
}

/// Where some entries with consecutive ids begin.
struct Stretch {
    first_id: u32,
    first_index: usize,
}

impl<T> Table<T> {
    /// An empty table, whose ids will be `first_id` or higher.
    pub fn starting_at(first_id: u32) -> Self {
        Self { stretches: Vec::new(), items: Vec::new(), next_id: first_id }
    }

    /// The entries, in the order of their ids.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Where the entry with this id is in [`Table::items`].
    pub fn index_of(&self, id: u32) -> Option<usize> {
        let number = self.stretches.partition_point(|stretch| stretch.first_id <= id).checked_sub(1)?;
        let stretch = &self.stretches[number];
        let index = stretch.first_index + (id - stretch.first_id) as usize;
        (index < self.end_of_stretch(number)).then_some(index)
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        Some(&self.items[self.index_of(id)?])
    }

    /// The id of each of [`Table::items`].
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.stretches.iter().enumerate().flat_map(|(number, stretch)| {
            let len = self.end_of_stretch(number) - stretch.first_index;
            stretch.first_id..stretch.first_id + len as u32
        })
    }

    /// Fails unless `entries` can be added.
    pub fn check_next(&self, entries: &Entries<T>) -> Result<(), Malformed> {
        let follows = entries.items.is_empty() || self.next_id <= entries.first;
        if follows { Ok(()) } else { Err(Malformed("its ids do not follow those before")) }
    }

    /// Adds entries that [`Table::check_next`] has passed.
    pub fn extend(&mut self, entries: Entries<T>) {
        if entries.items.is_empty() {
            return;
        }
        if self.stretches.is_empty() || entries.first != self.next_id {
            self.stretches.push(Stretch { first_id: entries.first, first_index: self.items.len() });
        }
        self.next_id = entries.first + entries.items.len() as u32;
        self.items.extend(entries.items);
    }

    /// How many stretches of consecutive ids the table has.
    pub fn stretch_count(&self) -> usize {
        self.stretches.len()
    }

    /// A copy of the entries of one stretch. Past the last stretch there are no entries.
    pub fn stretch(&self, number: usize) -> Entries<T>
    where
        T: Clone,
    {
        let Some(stretch) = self.stretches.get(number) else { return Entries::starting_at(self.next_id) };
        let items = self.items[stretch.first_index..self.end_of_stretch(number)].to_vec();
        Entries { first: stretch.first_id, items }
    }

    fn end_of_stretch(&self, number: usize) -> usize {
        self.stretches.get(number + 1).map_or(self.items.len(), |next| next.first_index)
    }
}
