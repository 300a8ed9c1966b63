//! Where functions start, by `.eh_frame`. Stripping leaves that section in, since exceptions need it.

use std::ops::Range;
use std::sync::OnceLock;

use addr2line::gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, LittleEndian, UnwindSection,
};
use object::{Object, ObjectSection};

type Entries<'a> = EhFrame<EndianSlice<'a, LittleEndian>>;

/// Finds the unwind entries of one file, which its method takes.
#[derive(Default)]
pub struct UnwindEntries {
    /// The addresses of each entry in rising order, for a file that has no index of them, as static programs do not.
    listed: OnceLock<Vec<Range<u64>>>,
}

impl UnwindEntries {
    /// The first address of the entry that holds `address`.
    pub fn start_around(&self, elf: &object::File, address: u64) -> Option<u64> {
        let section = elf.section_by_name(".eh_frame")?;
        let entries = EhFrame::new(section.data().ok()?, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        if let Some(header) = elf.section_by_name(".eh_frame_hdr") {
            let bases = bases.clone().set_eh_frame_hdr(header.address());
            let address_size = if elf.is_64() { 8 } else { 4 };
            let header =
                EhFrameHdr::new(header.data().ok()?, LittleEndian).parse(&bases, address_size).ok()?;
            if let Some(index) = header.table() {
                let pointer = index.lookup(address, &bases).ok()?.direct().ok()?;
                let offset = usize::try_from(pointer.checked_sub(section.address())?).ok()?;
                let entry = entries.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset).ok()?;
                return entry.contains(address).then(|| entry.initial_address());
            }
        }
        let listed = self.listed.get_or_init(|| list(&entries, &bases));
        let entry = listed[..listed.partition_point(|entry| entry.start <= address)].last()?;
        entry.contains(&address).then_some(entry.start)
    }
}

fn list(entries: &Entries, bases: &BaseAddresses) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    let mut entries = entries.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
        {
            ranges.push(entry.initial_address()..entry.end_address());
        }
    }
    ranges.sort_unstable_by_key(|range| range.start);
    ranges
}
