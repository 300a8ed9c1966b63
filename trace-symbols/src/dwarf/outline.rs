//! What takes a pass over a whole unit to learn: the scope of an entry, and where a function's own code is.

use std::collections::HashMap;

use addr2line::gimli::{self, AttributeValue, DwTag, UnitRef, constants};

use super::sections::Slice;

/// The entries that a function's full name may go through.
const SCOPE_TAGS: [DwTag; 6] = [
    constants::DW_TAG_namespace,
    constants::DW_TAG_module,
    constants::DW_TAG_class_type,
    constants::DW_TAG_structure_type,
    constants::DW_TAG_union_type,
    constants::DW_TAG_subprogram,
];

/// An entry of any unit, by its offset in `.debug_info`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reference {
    pub is_in_supplement: bool,
    pub offset: usize,
}

impl Reference {
    /// The entry that an attribute refers to, from the unit that starts at `unit`.
    pub fn from_attribute(unit: Self, value: AttributeValue<Slice>) -> Option<Self> {
        match value {
            AttributeValue::UnitRef(offset) => {
                Some(Self { offset: unit.offset.checked_add(offset.0)?, ..unit })
            }
            AttributeValue::DebugInfoRef(offset) => Some(Self { offset: offset.0, ..unit }),
            AttributeValue::DebugInfoRefSup(offset) => {
                Some(Self { is_in_supplement: true, offset: offset.0 })
            }
            _ => None,
        }
    }
}

/// The outline of one unit. Plain offsets are from the start of that unit.
#[derive(Default)]
pub struct Outline {
    /// Each function or scope that is within another, in rising order, with that other.
    scopes: Vec<(usize, usize)>,
    /// From the entry that a function's inlined copies refer to, to an address in a copy that is not inlined.
    own_code: HashMap<Reference, u64>,
}

impl Outline {
    /// Reads as much of a unit as is sound.
    pub fn read(unit: UnitRef<Slice>) -> Self {
        let mut outline = Self::default();
        let _ = outline.add_entries(unit);
        outline
    }

    fn add_entries(&mut self, unit: UnitRef<Slice>) -> gimli::Result<()> {
        let mut open_scopes: Vec<(isize, usize)> = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            while open_scopes.last().is_some_and(|&(open_depth, _)| open_depth >= depth) {
                open_scopes.pop();
            }
            if !SCOPE_TAGS.contains(&abbreviation.tag()) {
                continue;
            }
            if let Some(&(_, scope)) = open_scopes.last() {
                self.scopes.push((offset.0, scope));
            }
            open_scopes.push((depth, offset.0));
            let has_origin =
                abbreviation.attributes().iter().any(|it| it.name() == constants::DW_AT_abstract_origin);
            if has_origin && abbreviation.tag() == constants::DW_TAG_subprogram {
                let entry = unit.entry(offset)?;
                // A supplement describes no code.
                let start = Reference { is_in_supplement: false, offset: unit.header.offset().0 };
                if let Some(origin) = entry.attr_value(constants::DW_AT_abstract_origin)
                    && let Some(origin) = Reference::from_attribute(start, origin)
                    && let Some(range) = unit.die_ranges(&entry)?.next()?
                    && range.begin != 0
                {
                    self.own_code.entry(origin).or_insert(range.begin);
                }
            }
        }
        Ok(())
    }

    /// The namespace, class, module or function that an entry is in.
    pub fn scope_of(&self, entry: usize) -> Option<usize> {
        let index = self.scopes.binary_search_by_key(&entry, |&(inner, _)| inner).ok()?;
        Some(self.scopes[index].1)
    }

    /// An address in a copy of a function that is not inlined.
    pub fn own_code_of(&self, entry: Reference) -> Option<u64> {
        self.own_code.get(&entry).copied()
    }
}
