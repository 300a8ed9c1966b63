//! One thread's cache of a file's texts, which spares it the lock on all of them.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use trace_core::NameId;

use super::scan::{Shape, Value};
use crate::import::spans::Texts;

/// A cache is emptied when its texts come to this many bytes.
const MAX_BYTES: usize = 4 << 20;
/// An entry counts as at least this many bytes.
const MIN_ENTRY_BYTES: usize = 32;

/// Up to 16 bytes, in a form that is quick to hash and to compare: their two ends, which may overlap, and their number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortText {
    first: u64,
    last: u64,
    len: u8,
}

impl ShortText {
    /// `None` if there are too many bytes.
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let len = bytes.len() as u8;
        match bytes.len() {
            17.. => None,
            8.. => {
                let first = u64::from_le_bytes(*bytes.first_chunk()?);
                let last = u64::from_le_bytes(*bytes.last_chunk()?);
                Some(Self { first, last, len })
            }
            4.. => {
                let first = u32::from_le_bytes(*bytes.first_chunk()?).into();
                let last = u32::from_le_bytes(*bytes.last_chunk()?).into();
                Some(Self { first, last, len })
            }
            _ => {
                let first = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
                Some(Self { first, last: 0, len })
            }
        }
    }
}

/// The numbers of texts, by their bytes.
#[derive(Default)]
struct Numbers {
    short: FxHashMap<ShortText, NameId>,
    long: FxHashMap<Box<[u8]>, NameId>,
}

/// Which table has a value. An object or an array loses its white space, so a text with the same bytes is another.
#[derive(Clone, Copy)]
enum Table {
    Plain,
    Nested,
}

pub struct TextCache<'a> {
    shared: &'a Mutex<Texts>,
    /// Indexed by [`Table`].
    tables: [Numbers; 2],
    bytes: usize,
}

impl<'a> TextCache<'a> {
    pub fn new(shared: &'a Mutex<Texts>) -> Self {
        Self { shared, tables: Default::default(), bytes: 0 }
    }

    /// The number of a name.
    #[inline(always)]
    pub fn name(&mut self, text: &[u8]) -> NameId {
        self.look_up(Table::Plain, text, |texts| Some(texts.intern_name(text))).unwrap_or(NameId::NONE)
    }

    /// The number of an argument's key or value. `None` if the file has too many texts.
    #[inline(always)]
    pub fn value(&mut self, value: Value) -> Option<NameId> {
        let intern = |texts: &mut Texts| texts.intern_optional(&value.text());
        if value.shape == Shape::Escaped {
            return self.look_up(Table::Plain, &value.text(), intern);
        }
        let table = if value.shape == Shape::Nested { Table::Nested } else { Table::Plain };
        self.look_up(table, value.bytes, intern)
    }

    #[inline(always)]
    fn look_up(
        &mut self,
        table: Table,
        bytes: &[u8],
        intern: impl FnOnce(&mut Texts) -> Option<NameId>,
    ) -> Option<NameId> {
        let numbers = &self.tables[table as usize];
        let cached = match ShortText::of(bytes) {
            Some(short) => numbers.short.get(&short),
            None => numbers.long.get(bytes),
        };
        match cached {
            Some(&number) => Some(number),
            None => self.fetch(table, bytes, intern),
        }
    }

    #[cold]
    fn fetch(
        &mut self,
        table: Table,
        bytes: &[u8],
        intern: impl FnOnce(&mut Texts) -> Option<NameId>,
    ) -> Option<NameId> {
        let number = intern(&mut self.shared.lock().unwrap_or_else(PoisonError::into_inner))?;
        self.bytes += bytes.len().max(MIN_ENTRY_BYTES);
        if self.bytes > MAX_BYTES {
            *self = Self::new(self.shared);
        }
        let numbers = &mut self.tables[table as usize];
        match ShortText::of(bytes) {
            Some(short) => numbers.short.insert(short, number),
            None => numbers.long.insert(bytes.into(), number),
        };
        Some(number)
    }
}
