//! From the text of a range to its region. Names that never repeat must not fill the memory or the trace.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::text::{NameBudget, NumberedName, STEP_KEY, without_digits};
use trace_core::{Detail, Meaning};
use trace_writer::Region;
use trace_writer::adapter;

/// A range has at most three running numbers, and a payload.
const MAX_ATTRIBUTES: usize = 4;

/// The handle of a registered string has its region in the low 32 bits. Above those it may have one running number:
/// first the index in [`KEYS_IN_HANDLES`] plus one, and then the number.
const KEY_SHIFT: u32 = 32;
const NUMBER_SHIFT: u32 = 35;
const KEYS_IN_HANDLES: [&str; 4] = [STEP_KEY, "epoch", "seq", "op_id"];

/// How many names NVTX's messages have added to the trace.
static NAME_COUNT: AtomicUsize = AtomicUsize::new(0);

/// A range's region, and the attributes that come with it.
pub struct Label {
    pub region: Region,
    attributes: [Detail; MAX_ATTRIBUTES],
    attribute_count: usize,
}

impl Label {
    #[inline]
    fn new(region: Region) -> Self {
        // No attribute past the count is ever read.
        Self { region, attributes: [Detail::PoolThread {}; MAX_ATTRIBUTES], attribute_count: 0 }
    }

    /// The label of a range with this text, whose running numbers become attributes.
    #[inline]
    pub fn of_text(text: &[u8]) -> Self {
        let numbered = NumberedName::of(text);
        let mut label = Self::new(region_within_budget(&numbered.name, numbered.meaning()));
        for (key, value) in numbered.numbers() {
            label.attach_number(key, value);
        }
        label
    }

    /// The label of a registered string, if the handle is one that [`register`] gave.
    #[inline]
    pub fn of_handle(handle: u64) -> Option<Self> {
        let region = adapter::region_from_id(handle);
        adapter::text_of(region)?;
        let mut label = Self::new(region);
        if let Some((key, value)) = number_in_handle(handle) {
            label.attach_number(key, value);
        }
        Some(label)
    }

    #[inline]
    pub fn attributes(&self) -> &[Detail] {
        &self.attributes[..self.attribute_count]
    }

    pub fn attach(&mut self, attribute: Detail) {
        if let Some(free) = self.attributes.get_mut(self.attribute_count) {
            *free = attribute;
            self.attribute_count += 1;
        }
    }

    fn attach_number(&mut self, key: &str, value: i64) {
        self.attach(Detail::AttributeInt { key: adapter::name_of(Region::named(key)), value });
    }
}

/// The handle for a string. It holds all that is known of the string, and so needs no table.
pub fn register(text: &[u8]) -> u64 {
    let numbered = NumberedName::of(text);
    let mut numbers = numbered.numbers();
    let number_bits = match (numbers.next(), numbers.next()) {
        (None, _) => Some(0),
        (Some((key, value)), None) => bits_of_number(key, value),
        _ => None,
    };
    match number_bits {
        Some(bits) => {
            bits | adapter::id_from_region(region_within_budget(&numbered.name, numbered.meaning()))
        }
        None => adapter::id_from_region(region_within_budget(text, Meaning::USER)),
    }
}

/// The name of a mark with this text. A mark can have no attributes, so its numbers stay in its name.
pub fn mark_of_text(text: &[u8]) -> Region {
    region_within_budget(text, Meaning::USER)
}

/// The name of a mark with a registered string, if the handle is one that [`register`] gave.
pub fn mark_of_handle(handle: u64) -> Option<Region> {
    let region = adapter::region_from_id(handle);
    let name = adapter::text_of(region)?;
    match number_in_handle(handle) {
        Some((_, value)) => adapter::within_guest(|_| mark_of_text(format!("{name} {value}").as_bytes())),
        None => Some(region),
    }
}

fn bits_of_number(key: &str, value: i64) -> Option<u64> {
    let key_code = KEYS_IN_HANDLES.iter().position(|known| *known == key)? as u64 + 1;
    let number = u64::try_from(value).ok()?;
    (number <= u64::MAX >> NUMBER_SHIFT).then_some(number << NUMBER_SHIFT | key_code << KEY_SHIFT)
}

#[inline]
fn number_in_handle(handle: u64) -> Option<(&'static str, i64)> {
    let key_code = (handle % (1 << NUMBER_SHIFT)) >> KEY_SHIFT;
    let key = KEYS_IN_HANDLES.get(key_code.checked_sub(1)? as usize)?;
    Some((key, (handle >> NUMBER_SHIFT) as i64))
}

#[inline]
fn region_within_budget(name: &[u8], meaning: Meaning) -> Region {
    if let Some(region) = adapter::find_region(name, meaning) {
        return region;
    }
    adapter::look_for_coroutine();
    adapter::within_guest(|_| region_of_new_name(name, meaning)).unwrap_or(Region::NONE)
}

#[cold]
fn region_of_new_name(name: &[u8], meaning: Meaning) -> Region {
    let budget = NameBudget::after(NAME_COUNT.load(Relaxed));
    if budget == NameBudget::Whole {
        return add_name(name, meaning);
    }
    note_once(budget);
    let name = without_digits(name);
    match adapter::find_region(&name, meaning) {
        Some(region) => region,
        None if budget == NameBudget::WithoutDigits => add_name(&name, meaning),
        None => Region::named(NameBudget::OTHER_NAMES),
    }
}

fn add_name(name: &[u8], meaning: Meaning) -> Region {
    NAME_COUNT.fetch_add(1, Relaxed);
    adapter::region_of(name, meaning)
}

/// Says in the trace that names are being changed, the first time that this part of the budget is reached.
fn note_once(budget: NameBudget) {
    static NOTED: AtomicUsize = AtomicUsize::new(NameBudget::Whole as usize);
    if NOTED.fetch_max(budget as usize, Relaxed) >= budget as usize {
        return;
    }
    let (count, change) = match budget {
        NameBudget::Spent => {
            (2 * NameBudget::WHOLE_NAMES, format!("are all called {}", NameBudget::OTHER_NAMES))
        }
        _ => (NameBudget::WHOLE_NAMES, "have # in place of each number".into()),
    };
    adapter::note(&format!(
        "NVTX's ranges and marks have had {count} different names, so those with new names {change}"
    ));
}
