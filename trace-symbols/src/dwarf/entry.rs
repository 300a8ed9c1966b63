//! What the entries of `.debug_info` say of a function or a scope.

use addr2line::gimli::{AttributeValue, DwTag, UnitOffset, constants};

use super::outline::Reference;
use super::paths;
use super::sections::Slice;
use super::units::{UnitId, Units};

/// A longer chain of references is taken to be a circle.
const MAX_REFERENCES: usize = 8;

/// An entry of `.debug_info`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId {
    pub unit: UnitId,
    /// The entry's offset from the start of its unit.
    pub offset: usize,
}

impl EntryId {
    pub fn reference(self) -> Reference {
        Reference { is_in_supplement: self.unit.is_in_supplement, offset: self.unit.offset + self.offset }
    }
}

/// What an entry says, together with the entries that it is a copy or the definition of.
pub struct Declaration {
    pub tag: DwTag,
    /// The name in the source, with no scope.
    pub name: Option<String>,
    /// The symbol, which compilers leave out where it is the name, and GCC also for functions local to a file.
    pub linkage_name: Option<Vec<u8>>,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// Whether the function is marked as the program's main one.
    pub is_main: bool,
    /// The entries that were read, from the first. The last is the one that stands in its scope.
    pub entries: Vec<EntryId>,
}

impl Declaration {
    pub fn read(units: &mut Units, first: EntryId) -> Self {
        let mut declaration = Self {
            tag: constants::DW_TAG_null,
            name: None,
            linkage_name: None,
            file: None,
            line: None,
            is_main: false,
            entries: Vec::new(),
        };
        let mut next = Some(first);
        while let Some(id) = next
            && declaration.entries.len() < MAX_REFERENCES
        {
            next = declaration.add(units, id).and_then(|reference| follow(units, id.unit, reference));
        }
        declaration
    }

    /// The namespace, class, module or function that the entry is in.
    pub fn scope(&self, units: &mut Units) -> Option<Self> {
        let id = *self.entries.last()?;
        let offset = units.outline(id.unit)?.scope_of(id.offset)?;
        Some(Self::read(units, EntryId { unit: id.unit, offset }))
    }

    /// Takes from one entry what is still unknown, and gives that entry's reference to the next.
    fn add(&mut self, units: &mut Units, id: EntryId) -> Option<AttributeValue<Slice>> {
        let unit = units.unit(id.unit)?;
        let entry = unit.entry(UnitOffset(id.offset)).ok()?;
        self.tag = entry.tag();
        self.entries.push(id);
        let mut reference = None;
        for attribute in entry.attrs() {
            let text = || Some(unit.attr_string(attribute.value()).ok()?.slice());
            match attribute.name() {
                constants::DW_AT_name if self.name.is_none() => {
                    self.name = text().map(|name| String::from_utf8_lossy(name).into_owned());
                }
                constants::DW_AT_linkage_name | constants::DW_AT_MIPS_linkage_name
                    if self.linkage_name.is_none() =>
                {
                    self.linkage_name = text().map(Vec::from);
                }
                constants::DW_AT_decl_file if self.file.is_none() => {
                    self.file = attribute.udata_value().and_then(|index| paths::file_of_index(unit, index));
                }
                constants::DW_AT_decl_line if self.line.is_none() => self.line = attribute.udata_value(),
                constants::DW_AT_main_subprogram => self.is_main = true,
                constants::DW_AT_abstract_origin | constants::DW_AT_specification => {
                    reference = Some(attribute.value());
                }
                _ => {}
            }
        }
        reference
    }
}

/// The entry that a reference in the unit `from` leads to.
fn follow(units: &Units, from: UnitId, reference: AttributeValue<Slice>) -> Option<EntryId> {
    if let AttributeValue::UnitRef(offset) = reference {
        return Some(EntryId { unit: from, offset: offset.0 });
    }
    let start = EntryId { unit: from, offset: 0 }.reference();
    let Reference { is_in_supplement, offset } = Reference::from_attribute(start, reference)?;
    let unit = units.unit_around(is_in_supplement, offset)?;
    Some(EntryId { unit, offset: offset - unit.offset })
}
