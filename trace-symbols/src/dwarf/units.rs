//! The compilation units that have been parsed, within a budget of memory.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use addr2line::Context;
use addr2line::gimli::{self, DebugInfoOffset, DwForm, Section, UnitRef, constants};

use super::outline::Outline;
use super::sections::{Dwarf, Sections, Slice};

/// The forms by which an entry refers to one in another unit, as link-time optimisation and `dwz` make them do.
const FORMS_ACROSS_UNITS: [DwForm; 4] = [
    constants::DW_FORM_ref_addr,
    constants::DW_FORM_GNU_ref_alt,
    constants::DW_FORM_ref_sup4,
    constants::DW_FORM_ref_sup8,
];
/// About how much memory a byte of a line program takes once it is parsed.
const MEMORY_PER_LINE_BYTE: usize = 8;
/// About how much memory a unit's abbreviations and list of files take.
const MEMORY_PER_UNIT: usize = 128 << 10;
/// How much memory the parsed units may keep at first.
const BUDGET_STEP: usize = 4 << 20;

/// A unit, in the debug file itself or in its supplement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnitId {
    pub is_in_supplement: bool,
    /// The unit's offset in `.debug_info`.
    pub offset: usize,
}

/// A unit whose head has been parsed.
struct OpenUnit {
    unit: gimli::Unit<Slice>,
    /// Looks up the addresses of this unit alone, if the unit refers to no other.
    own_context: OnceCell<Option<Context<Slice>>>,
    outline: OnceCell<Outline>,
    last_use: u64,
}

impl OpenUnit {
    fn line_program_len(&self) -> usize {
        self.unit.line_program.as_ref().map_or(0, |program| program.header().unit_length())
    }

    /// About how much memory the unit takes once addresses have been looked up in it.
    fn memory(&self) -> usize {
        MEMORY_PER_UNIT + self.unit.header.unit_length() / 4 + self.line_program_len() * MEMORY_PER_LINE_BYTE
    }

    fn refers_to_other_units(&self) -> bool {
        // `dwz` numbers the abbreviations from 1 with no gaps, as compilers do.
        let abbreviations = (1..).map_while(|code| self.unit.abbreviations.get(code));
        abbreviations.flat_map(|it| it.attributes()).any(|it| FORMS_ACROSS_UNITS.contains(&it.form()))
    }
}

/// The units of one debug file and of its supplement. Nothing that its methods give may outlive it.
pub struct Units {
    open: HashMap<UnitId, OpenUnit>,
    /// Looks up the addresses of the units that refer to others.
    whole_context: OnceCell<Option<Context<Slice>>>,
    /// The offsets of all units: those of the debug file, and those of its supplement.
    offsets: [OnceCell<Vec<usize>>; 2],
    dwarf: Arc<Dwarf>,
    uses: u64,
    budget: usize,
    may_allocate: fn(usize) -> bool,
    /// What the fields above borrow from. Fields are dropped in order, so these come last.
    sections: Sections,
    supplement: Option<Sections>,
}

impl Units {
    #[allow(unsafe_code)]
    pub fn new(sections: Sections, supplement: Option<Sections>, may_allocate: fn(usize) -> bool) -> Self {
        // SAFETY: the sections are kept beside all that is read from them. This folder copies what it gives out.
        let mut dwarf = unsafe { sections.dwarf() };
        if let Some(supplement) = &supplement {
            // SAFETY: the supplement is kept in the same way.
            dwarf.set_sup(unsafe { supplement.dwarf() });
        }
        Self {
            open: HashMap::new(),
            whole_context: OnceCell::new(),
            offsets: Default::default(),
            dwarf: Arc::new(dwarf),
            uses: 0,
            budget: BUDGET_STEP,
            may_allocate,
            sections,
            supplement,
        }
    }

    pub fn is_intact(&self) -> bool {
        self.sections.is_intact() && self.supplement.as_ref().is_none_or(Sections::is_intact)
    }

    pub fn dwarf(&self) -> &Dwarf {
        &self.dwarf
    }

    /// Lets more units stay parsed.
    pub fn raise_budget(&mut self) {
        self.budget = self.budget.saturating_add(BUDGET_STEP);
    }

    /// Forgets the units that were used longest ago, until the rest fit the budget or only one is left.
    fn keep_to_budget(&mut self) {
        let mut memory: usize = self.open.values().map(OpenUnit::memory).sum();
        while memory > self.budget && self.open.len() > 1 {
            let Some((&oldest, unit)) = self.open.iter().min_by_key(|(_, unit)| unit.last_use) else { break };
            memory -= unit.memory();
            self.open.remove(&oldest);
        }
    }

    /// Parses a unit's head unless that has been done, and gives the unit with the sections that it is in.
    fn open(&mut self, id: UnitId) -> Option<(&Dwarf, &OpenUnit)> {
        if !self.open.contains_key(&id) {
            self.keep_to_budget();
            let dwarf = file_of(&self.dwarf, id.is_in_supplement)?;
            let unit = dwarf.unit(dwarf.unit_header(DebugInfoOffset(id.offset)).ok()?).ok()?;
            let unit = OpenUnit { unit, own_context: OnceCell::new(), outline: OnceCell::new(), last_use: 0 };
            // Tables grow by doubling.
            if !(self.may_allocate)(unit.memory() * 3) {
                return None;
            }
            self.open.insert(id, unit);
        }
        self.uses += 1;
        let unit = self.open.get_mut(&id)?;
        unit.last_use = self.uses;
        Some((file_of(&self.dwarf, id.is_in_supplement)?, unit))
    }

    pub fn unit(&mut self, id: UnitId) -> Option<UnitRef<'_, Slice>> {
        let (dwarf, open) = self.open(id)?;
        Some(open.unit.unit_ref(dwarf))
    }

    pub fn outline(&mut self, id: UnitId) -> Option<&Outline> {
        let (dwarf, open) = self.open(id)?;
        Some(open.outline.get_or_init(|| Outline::read(open.unit.unit_ref(dwarf))))
    }

    /// The unit that holds the entry at this offset in `.debug_info`.
    pub fn unit_around(&self, is_in_supplement: bool, offset: usize) -> Option<UnitId> {
        let dwarf = file_of(&self.dwarf, is_in_supplement)?;
        let offsets = self.offsets[usize::from(is_in_supplement)].get_or_init(|| unit_offsets(dwarf));
        let offset = *offsets[..offsets.partition_point(|&unit| unit <= offset)].last()?;
        Some(UnitId { is_in_supplement, offset })
    }

    /// A context that finds the functions of a unit's addresses, with what to add to the offsets of its units.
    pub fn context_for_functions(&mut self, id: UnitId) -> Option<(&Context<Slice>, usize)> {
        self.open(id)?;
        let open = self.open.get(&id)?;
        let own = open.own_context.get_or_init(|| {
            if open.refers_to_other_units() {
                return None;
            }
            self.context_for_lines(id)
        });
        if let Some(context) = own {
            return Some((context, id.offset));
        }
        let whole = self.whole_context.get_or_init(|| {
            // Most of the units that `dwz` makes are small.
            let memory = (unit_offsets(&self.dwarf).len() * MEMORY_PER_UNIT).min(self.info().len() * 4);
            if !(self.may_allocate)(memory) {
                return None;
            }
            Context::from_arc_dwarf(self.dwarf.clone()).ok()
        });
        Some((whole.as_ref()?, 0))
    }

    /// A new context that sees only one unit, and so can find lines but cannot follow references to other units.
    pub fn context_for_lines(&self, id: UnitId) -> Option<Context<Slice>> {
        let len = self.dwarf.unit_header(DebugInfoOffset(id.offset)).ok()?.length_including_self();
        let mut dwarf = with_only(&self.dwarf, self.info().get(id.offset..)?.get(..len)?);
        if let Some(supplement) = self.dwarf.sup() {
            dwarf.set_sup(with_only(supplement, &[]));
        }
        Context::from_dwarf(dwarf).ok()
    }

    fn info(&self) -> &'static [u8] {
        self.dwarf.debug_info.reader().slice()
    }
}

fn file_of(dwarf: &Dwarf, is_supplement: bool) -> Option<&Dwarf> {
    if is_supplement { dwarf.sup() } else { Some(dwarf) }
}

fn unit_offsets(dwarf: &Dwarf) -> Vec<usize> {
    let mut offsets = Vec::new();
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        offsets.push(header.offset().0);
    }
    offsets
}

/// The sections of `dwarf`, with only these units.
fn with_only(dwarf: &Dwarf, units: &'static [u8]) -> Dwarf {
    Dwarf {
        debug_info: gimli::DebugInfo::new(units, gimli::LittleEndian),
        debug_abbrev: dwarf.debug_abbrev,
        debug_addr: dwarf.debug_addr,
        debug_line: dwarf.debug_line,
        debug_line_str: dwarf.debug_line_str,
        debug_str: dwarf.debug_str,
        debug_str_offsets: dwarf.debug_str_offsets,
        ranges: dwarf.ranges,
        ..Dwarf::default()
    }
}
