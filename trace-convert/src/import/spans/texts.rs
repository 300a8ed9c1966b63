//! One number for each distinct text of a file.

use rustc_hash::FxHashMap;
use trace_core::NameId;
use trace_core::text::{NameBudget, name_from_bytes, without_digits};

/// Optional texts get no number once there are this many texts.
const MAX_TEXTS: usize = 400_000;
/// Optional texts get no number once all texts have this many bytes.
const MAX_BYTES: usize = 48 << 20;

/// A file's texts. Their numbers have the type `NameId` so that details can hold them, but are no trace's ids yet.
#[derive(Default)]
pub struct Texts {
    by_number: Vec<String>,
    /// The keys are the bytes as they were given.
    numbers: FxHashMap<Box<[u8]>, NameId>,
    bytes: usize,
    /// How many of the texts have come as names of spans, marks or counters.
    name_count: usize,
}

impl Texts {
    /// The number of a text. Bytes that are not UTF-8 become U+FFFD.
    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> NameId {
        match self.numbers.get(text) {
            Some(&number) => number,
            None => self.add(text),
        }
    }

    /// The number of a name. Names that never repeat lose their digits, and at last become one.
    pub fn intern_name(&mut self, text: &[u8]) -> NameId {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        let budget = NameBudget::after(self.name_count);
        let name = if budget == NameBudget::Whole { text.to_vec() } else { without_digits(text) };
        match self.numbers.get(&name[..]) {
            Some(&number) => number,
            None if budget == NameBudget::Spent => self.intern(NameBudget::OTHER_NAMES.as_bytes()),
            None => {
                self.name_count += 1;
                self.add(&name)
            }
        }
    }

    /// Whether further names would not be kept whole.
    pub fn has_too_many_names(&self) -> bool {
        NameBudget::after(self.name_count) != NameBudget::Whole
    }

    /// Every text, in the order of their numbers.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.by_number.iter().map(String::as_str)
    }

    /// The number of a text that may be left out, such as an argument's value. `None` if there is no room for it.
    pub fn intern_optional(&mut self, text: &[u8]) -> Option<NameId> {
        if let Some(&number) = self.numbers.get(text) {
            return Some(number);
        }
        let has_room = self.by_number.len() < MAX_TEXTS && self.bytes < MAX_BYTES;
        if has_room { Some(self.add(text)) } else { None }
    }

    #[cold]
    fn add(&mut self, text: &[u8]) -> NameId {
        let number = NameId(self.by_number.len() as u32);
        self.bytes += text.len();
        self.by_number.push(name_from_bytes(String::from_utf8_lossy(text).as_bytes()));
        self.numbers.insert(text.into(), number);
        number
    }

    pub fn get(&self, number: NameId) -> &str {
        &self.by_number[number.0 as usize]
    }
}
