//! What one thread knows of a file's texts, which spares it the lock on all of them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use trace_core::NameId;

use super::scan::{Shape, Value};
use crate::spans::Texts;

/// A thread forgets its texts when they come to this many bytes.
const MOST: usize = 4 << 20;

/// Up to 16 bytes, in a form that is quick to hash and to compare: their two ends, and their number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Short(u64, u64, u8);

impl Short {
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let (first, last) = match bytes.len() {
            17.. => return None,
            8.. => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?)),
            4.. => (
                u32::from_le_bytes(*bytes.first_chunk()?).into(),
                u32::from_le_bytes(*bytes.last_chunk()?).into(),
            ),
            _ => (bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0),
        };
        Some(Self(first, last, bytes.len() as u8))
    }
}

pub struct Known<'a> {
    all: &'a Mutex<Texts>,
    /// By their bytes as they are written: texts, and then objects and arrays.
    short: [FxHashMap<Short, NameId>; 2],
    long: [FxHashMap<Box<[u8]>, NameId>; 2],
    bytes: usize,
}

impl<'a> Known<'a> {
    pub fn new(all: &'a Mutex<Texts>) -> Self {
        Self { all, short: Default::default(), long: Default::default(), bytes: 0 }
    }

    #[inline(always)]
    fn get(
        &mut self,
        table: usize,
        bytes: &[u8],
        ask: impl FnOnce(MutexGuard<Texts>) -> Option<NameId>,
    ) -> Option<NameId> {
        let known = match Short::of(bytes) {
            Some(short) => self.short[table].get(&short),
            None => self.long[table].get(bytes),
        };
        known.copied().or_else(|| {
            ask(self.all.lock().unwrap_or_else(PoisonError::into_inner))
                .inspect(|&number| self.learn(table, bytes, number))
        })
    }

    #[cold]
    fn learn(&mut self, table: usize, bytes: &[u8], number: NameId) {
        self.bytes += bytes.len().max(32);
        if self.bytes > MOST {
            *self = Self::new(self.all);
        }
        match Short::of(bytes) {
            Some(short) => self.short[table].insert(short, number),
            None => self.long[table].insert(bytes.into(), number),
        };
    }

    #[inline(always)]
    pub fn name(&mut self, text: &[u8]) -> NameId {
        self.get(0, text, |mut all| Some(all.number(text))).unwrap_or(NameId::NONE)
    }

    /// Nothing if the file has too many.
    #[inline(always)]
    pub fn value(&mut self, value: Value) -> Option<NameId> {
        let ask = |mut all: MutexGuard<Texts>| all.value(&value.text());
        match value.shape {
            Shape::Escaped => self.get(0, &value.text(), ask),
            shape => self.get((shape == Shape::Nested).into(), value.bytes, ask),
        }
    }
}
