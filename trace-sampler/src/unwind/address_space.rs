//! Which code one process has at which addresses.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::binaries::{Binaries, BinaryId, MappedFile, Place};
use crate::perf::CodeMapping;
use crate::procfs;

/// One mapping of code, as it was made. Later mappings may cover parts of it.
struct Mapping {
    file: MappedFile,
    start: u64,
    len: u64,
    offset: u64,
    /// The binary, and what to add to an address in memory to get the one in its tables. That is unknown for a binary
    /// that cannot be read.
    resolved: OnceCell<(BinaryId, Option<u64>)>,
}

/// A process's code. A forked child starts with a clone.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// The end and the mapping of each stretch of addresses, by its start.
    stretches: BTreeMap<u64, (u64, Rc<Mapping>)>,
}

impl AddressSpace {
    /// Notes a new mapping. The kernel reports no unmapping, so old code is forgotten when new code takes its place.
    pub fn add(&mut self, new: &CodeMapping) {
        let (start, end) = (new.addresses.start, new.addresses.end);
        let overlapping = self.stretches.range(..end).rev().take_while(|(_, (old_end, _))| *old_end > start);
        let covered: Vec<u64> = overlapping.map(|(&old_start, _)| old_start).collect();
        for old_start in covered {
            let Some((old_end, old)) = self.stretches.remove(&old_start) else { continue };
            if old_start < start {
                self.stretches.insert(old_start, (start, old.clone()));
            }
            if old_end > end {
                self.stretches.insert(end, (old_end, old));
            }
        }
        let file = MappedFile { path: new.path.into(), inode: new.inode };
        let mapping =
            Mapping { file, start, len: end - start, offset: new.offset, resolved: OnceCell::new() };
        self.stretches.insert(start, (end, Rc::new(mapping)));
    }

    /// Adds all code that the process has now, for when the kernel's records do not tell.
    pub fn add_current(&mut self, pid: u32, tid: u32) {
        for line in procfs::thread_file(pid, tid, "maps").split(|&byte| byte == b'\n') {
            if let Some(mapping) = parse_maps_line(line) {
                self.add(&mapping);
            }
        }
    }

    /// Where an address of process `pid` is, if it is in code. All code of a binary that cannot be read is one place.
    pub fn locate(&self, pid: u32, address: u64, binaries: &mut Binaries) -> Option<Place> {
        let (_, (end, mapping)) = self.stretches.range(..=address).next_back()?;
        if address >= *end {
            return None;
        }
        let &(binary, bias) = mapping.resolved.get_or_init(|| {
            let binary = binaries.open(pid, &mapping.file);
            let shift = binaries.address_shift(binary, mapping.offset, mapping.len);
            (binary, shift.map(|shift| shift.wrapping_add(mapping.offset).wrapping_sub(mapping.start)))
        });
        Some(Place { binary, address: bias.map_or(0, |bias| address.wrapping_add(bias)) })
    }
}

/// Reads a line of a `maps` file, if it is of code.
fn parse_maps_line(line: &[u8]) -> Option<CodeMapping<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next_text = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = next_text()?.split_once('-')?;
    let is_code = next_text()?.contains('x');
    let offset = hex(next_text()?)?;
    let _device = next_text()?;
    let inode = next_text()?.parse().ok()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    is_code.then_some(CodeMapping { addresses: hex(start)?..hex(end)?, offset, inode, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The model is an array with the owner of each address.
    #[test]
    fn the_latest_mapping_of_each_address_holds() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut space = AddressSpace::default();
        let mut owners = [None; 64];
        for inode in 1..200 {
            let start = random.u64(0..63);
            let end = random.u64(start + 1..=(start + 12).min(64));
            space.add(&CodeMapping { addresses: start..end, offset: 0, inode, path: b"" });
            owners[start as usize..end as usize].fill(Some(inode));

            let mut found = [None; 64];
            for (&start, (end, mapping)) in &space.stretches {
                assert!(found[start as usize..*end as usize].iter().all(Option::is_none));
                found[start as usize..*end as usize].fill(Some(mapping.file.inode));
            }
            assert_eq!(found, owners);
        }
    }
}
