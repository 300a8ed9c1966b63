//! One number for each distinct text of a file.

use rustc_hash::FxHashMap;
use trace_core::NameId;
use trace_core::text::name_from_bytes;

/// Values of arguments are given numbers until there are this many texts, or bytes in them.
const MOST: (usize, usize) = (400_000, 48 << 20);

#[derive(Default)]
pub struct Texts {
    all: Vec<String>,
    /// By the bytes as they were given.
    numbers: FxHashMap<Box<[u8]>, u32>,
    bytes: usize,
}

impl Texts {
    /// Bytes that are not UTF-8 become U+FFFD.
    #[inline]
    pub fn number(&mut self, text: &[u8]) -> NameId {
        NameId(self.numbers.get(text).copied().unwrap_or_else(|| self.add(text)))
    }

    /// The same for a text that may be left out.
    pub fn value(&mut self, text: &[u8]) -> Option<NameId> {
        let has_room = self.all.len() < MOST.0 && self.bytes < MOST.1;
        let number = self.numbers.get(text).copied().or_else(|| has_room.then(|| self.add(text)));
        number.map(NameId)
    }

    #[cold]
    fn add(&mut self, text: &[u8]) -> u32 {
        self.bytes += text.len();
        self.all.push(name_from_bytes(String::from_utf8_lossy(text).as_bytes()));
        self.numbers.insert(text.into(), self.all.len() as u32 - 1);
        self.all.len() as u32 - 1
    }

    pub fn get(&self, number: NameId) -> &str {
        &self.all[number.0 as usize]
    }
}
