//! Which compilation unit an address is in.

use std::collections::HashSet;
use std::ops::Range;

use addr2line::gimli::{self, UnitType};

use super::sections::{Dwarf, Slice};

struct UnitRange {
    addresses: Range<u64>,
    /// The highest end of this range and of all before it.
    max_end: u64,
    /// The unit's offset in `.debug_info`.
    unit: usize,
}

/// The units' ranges of addresses, in the order of their starts.
pub struct UnitIndex(Vec<UnitRange>);

impl UnitIndex {
    /// Reads `.debug_aranges`, and the head of each unit that it leaves out, as it does all of clang's.
    pub fn read(dwarf: &Dwarf) -> Self {
        let mut index = Self(Vec::new());
        let mut listed = HashSet::new();
        let mut lists = dwarf.debug_aranges.headers();
        while let Ok(Some(list)) = lists.next() {
            let unit = list.debug_info_offset().0;
            listed.insert(unit);
            let mut entries = list.entries();
            while let Ok(Some(entry)) = entries.next() {
                index.add(entry.range(), unit);
            }
        }
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let unit = header.offset().0;
            let has_code = matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_));
            if has_code
                && !listed.contains(&unit)
                && let Ok(parsed) = dwarf.unit(header)
            {
                for range in ranges_of(dwarf, &parsed) {
                    index.add(range, unit);
                }
            }
        }
        index.0.sort_unstable_by_key(|range| range.addresses.start);
        let mut max_end = 0;
        for range in &mut index.0 {
            max_end = max_end.max(range.addresses.end);
            range.max_end = max_end;
        }
        index
    }

    fn add(&mut self, range: gimli::Range, unit: usize) {
        // The linker moves the code that it discards to address 0.
        if range.begin != 0 && range.begin < range.end {
            self.0.push(UnitRange { addresses: range.begin..range.end, max_end: 0, unit });
        }
    }

    /// The offset of the unit that holds an address. Several units may claim a C++ inline function, of which the
    /// linker keeps the first copy.
    pub fn unit_at(&self, address: u64) -> Option<usize> {
        let before = &self.0[..self.0.partition_point(|range| range.addresses.start <= address)];
        let reaching = before.iter().rev().take_while(|range| address < range.max_end);
        reaching.filter(|range| range.addresses.contains(&address)).map(|range| range.unit).min()
    }
}

/// The ranges of addresses that a unit's own entry claims.
pub fn ranges_of(dwarf: &Dwarf, unit: &gimli::Unit<Slice>) -> Vec<gimli::Range> {
    let mut found = Vec::new();
    if let Ok(mut ranges) = dwarf.unit_ranges(unit) {
        while let Ok(Some(range)) = ranges.next() {
            found.push(range);
        }
    }
    found
}
