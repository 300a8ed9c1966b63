//! The questions that one binary's debugging information answers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use addr2line::Location;

use super::entry::{Declaration, EntryId};
use super::function_names;
use super::paths::normalize;
use super::sections::Sections;
use super::unit_index::{UnitIndex, ranges_of};
use super::units::{UnitId, Units};
use crate::elf::ElfFile;

/// A line of a source file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceLine {
    /// The file's path, with no `.` or `..` within it, or nothing.
    pub file: Arc<str>,
    /// The line, or 0.
    pub number: u32,
}

/// A function that an address is in, and the line there.
pub struct DwarfFrame {
    /// The function's entry, unless only its lines are described, as those of assembly code are.
    function: Option<EntryId>,
    pub line: SourceLine,
}

/// One binary's debugging information. It is parsed a unit at a time, as addresses are asked for.
pub struct DebugInfo {
    units: Units,
    index: UnitIndex,
    /// The file with the binary's best symbol table.
    symbols: Arc<ElfFile>,
    /// For each unit that has been asked about, where its functions start, in rising order.
    first_lines: HashMap<UnitId, Vec<(u64, SourceLine)>>,
    function_names: HashMap<EntryId, Option<Arc<str>>>,
    function_files: HashMap<EntryId, Option<Arc<str>>>,
    texts: Texts,
}

impl DebugInfo {
    pub fn new(
        sections: Sections,
        supplement: Option<Sections>,
        symbols: Arc<ElfFile>,
        may_allocate: fn(usize) -> bool,
    ) -> Self {
        let units = Units::new(sections, supplement, may_allocate);
        Self {
            index: UnitIndex::read(units.dwarf()),
            units,
            symbols,
            first_lines: HashMap::new(),
            function_names: HashMap::new(),
            function_files: HashMap::new(),
            texts: Texts::default(),
        }
    }

    /// Whether the files are as they were when they were mapped.
    pub fn is_intact(&self) -> bool {
        self.units.is_intact()
    }

    /// Lets more of what has been parsed be kept.
    pub fn raise_budget(&mut self) {
        self.units.raise_budget();
    }

    fn unit_at(&self, address: u64) -> Option<UnitId> {
        Some(UnitId { is_in_supplement: false, offset: self.index.unit_at(address)? })
    }

    /// The functions that an address is in, outermost first. An address that is not described has none.
    pub fn frames(&mut self, address: u64) -> Vec<DwarfFrame> {
        self.find_frames(address).unwrap_or_default()
    }

    fn find_frames(&mut self, address: u64) -> Option<Vec<DwarfFrame>> {
        let (context, base) = self.units.context_for_functions(self.unit_at(address)?)?;
        let offset = base + context.find_dwarf_and_unit(address).skip_all_loads()?.header.offset().0;
        let unit = UnitId { is_in_supplement: false, offset };
        let mut found = context.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            frames.push(DwarfFrame {
                function: frame.dw_die_offset.map(|offset| EntryId { unit, offset: offset.0 }),
                line: frame.location.map(|location| self.texts.line_of(&location)).unwrap_or_default(),
            });
        }
        frames.reverse();
        Some(frames)
    }

    /// What users call a frame's function.
    pub fn function_name(&mut self, frame: &DwarfFrame) -> Option<Arc<str>> {
        let id = frame.function?;
        let name = self.function_names.entry(id).or_insert_with(|| {
            let declaration = Declaration::read(&mut self.units, id);
            let name = function_names::name_of(&mut self.units, &self.symbols, &declaration)?;
            Some(self.texts.share(&name))
        });
        name.clone()
    }

    /// The source file in which a frame's function is defined.
    pub fn function_file(&mut self, frame: &DwarfFrame) -> Option<Arc<str>> {
        let id = frame.function?;
        let file = self.function_files.entry(id).or_insert_with(|| {
            let declaration = Declaration::read(&mut self.units, id);
            // GCC gives the place of a lambda to its class.
            let file = declaration.file.clone().or_else(|| declaration.scope(&mut self.units)?.file)?;
            Some(self.texts.share(&file))
        });
        file.clone()
    }

    /// Whether [`DebugInfo::first_line`] has nothing to read for this function.
    pub fn knows_first_line(&self, start: u64) -> bool {
        self.unit_at(start).is_none_or(|unit| self.first_lines.contains_key(&unit))
    }

    /// The line of the function whose symbol starts at `start`.
    ///
    /// A unit's table of lines is read once for all its functions, and only their first lines are kept.
    pub fn first_line(&mut self, start: u64) -> Option<SourceLine> {
        let unit = self.unit_at(start)?;
        if !self.first_lines.contains_key(&unit) {
            let lines = self.read_first_lines(unit).unwrap_or_default();
            self.first_lines.insert(unit, lines);
        }
        let lines = self.first_lines.get(&unit)?;
        let index = lines.binary_search_by_key(&start, |(address, _)| *address).ok()?;
        Some(lines[index].1.clone())
    }

    fn read_first_lines(&mut self, id: UnitId) -> Option<Vec<(u64, SourceLine)>> {
        let unit = self.units.unit(id)?;
        let mut starts = Vec::new();
        for range in ranges_of(unit.dwarf, unit.unit) {
            starts.extend(self.symbols.function_starts_in(range.begin..range.end));
        }
        starts.sort_unstable();
        starts.dedup();
        starts.retain(|&start| self.unit_at(start) == Some(id));
        let context = self.units.context_for_lines(id)?;
        let mut lines = Vec::with_capacity(starts.len());
        for start in starts {
            if let Some(location) = context.find_location(start).ok()?
                && location.file.is_some()
                && location.line.is_some()
            {
                lines.push((start, self.texts.line_of(&location)));
            }
        }
        Some(lines)
    }
}

/// One copy of each name and path.
#[derive(Default)]
struct Texts(HashSet<Arc<str>>);

impl Texts {
    fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(shared) = self.0.get(text) {
            return shared.clone();
        }
        let shared: Arc<str> = text.into();
        self.0.insert(shared.clone());
        shared
    }

    fn line_of(&mut self, location: &Location) -> SourceLine {
        let file = self.share(&normalize(location.file.unwrap_or_default()));
        SourceLine { file, number: location.line.unwrap_or(0) }
    }
}
