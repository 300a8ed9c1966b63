//! A file's bytes, and whether they are still there.

use std::fs::File;
use std::io;

use memmap2::Mmap;

/// The start of a file that holds its headers, and as a rule its build id.
const HEAD_BYTES: usize = 4096;

/// The bytes of a file. They stay at one address for as long as this lives.
pub enum Contents {
    Mapped { map: Mmap, head_checksum: u32 },
    Owned(Vec<u8>),
}

impl Contents {
    #[allow(unsafe_code)]
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: a binary must not change while it is in use, and linkers and package managers replace the file
        // instead. Whoever keeps the mapping for longer than a program runs from it asks `is_intact` first.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self::Mapped { head_checksum: checksum_of_head(&map), map })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped { map, .. } => map,
            Self::Owned(bytes) => bytes,
        }
    }

    /// Whether the file has been neither cut short nor overwritten with another.
    pub fn is_intact(&self) -> bool {
        match self {
            Self::Mapped { map, head_checksum } => {
                has_last_page(map) && checksum_of_head(map) == *head_checksum
            }
            Self::Owned(_) => true,
        }
    }
}

fn checksum_of_head(bytes: &[u8]) -> u32 {
    crc32fast::hash(&bytes[..bytes.len().min(HEAD_BYTES)])
}

/// Has the kernel touch the last page, since it returns an error where this process would get a `SIGBUS`. Unlike
/// `stat`, that needs no descriptor, and puts no load on a cluster's file servers.
#[cfg(target_os = "linux")]
fn has_last_page(map: &Mmap) -> bool {
    match map.advise_range(memmap2::Advice::PopulateRead, map.len().saturating_sub(1), map.len().min(1)) {
        Ok(()) => true,
        // Linux before 5.14 has no such request.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => is_last_byte_readable(map),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

#[cfg(not(target_os = "linux"))]
fn has_last_page(_: &Mmap) -> bool {
    true
}

/// Reads the last byte through `/proc`. Where that cannot be opened, the byte is taken to be there.
#[cfg(target_os = "linux")]
fn is_last_byte_readable(map: &Mmap) -> bool {
    use std::os::unix::fs::FileExt;

    let Ok(memory) = File::open("/proc/self/mem") else { return true };
    let address = map.as_ptr().addr() + map.len().saturating_sub(1);
    memory.read_exact_at(&mut [0], address as u64).is_ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn both_probes_see_a_file_shrink() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(1 << 20).unwrap();
        let Contents::Mapped { map, .. } = Contents::map(&file).unwrap() else { panic!("not mapped") };
        assert!(has_last_page(&map) && is_last_byte_readable(&map));
        file.set_len(1 << 19).unwrap();
        assert!(!has_last_page(&map) && !is_last_byte_readable(&map));
    }
}
