//! The sections that hold DWARF, inflated where they are compressed.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use addr2line::gimli::{self, EndianSlice, LittleEndian, SectionId};
use object::{CompressedData, CompressionFormat, Object, ObjectSection};

use crate::elf::ElfFile;

/// A piece of a section. It is only valid while its [`Sections`] live, whatever its lifetime says.
pub type Slice = EndianSlice<'static, LittleEndian>;
pub type Dwarf = gimli::Dwarf<Slice>;

/// The sections that names and lines take. The large ones that locate variables are not among them.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

fn section<'a>(elf: &object::File<'a>, id: SectionId) -> Option<CompressedData<'a>> {
    // Older tools renamed a section when they compressed it.
    let found = elf.section_by_name(id.name());
    let found = found.or_else(|| elf.section_by_name(&id.name().replacen('.', ".z", 1)))?;
    found.compressed_data().ok().filter(|section| !section.data.is_empty())
}

/// Whether a file has debugging information with source lines.
pub fn has_dwarf(file: &ElfFile) -> bool {
    let Some(elf) = file.object() else { return false };
    section(&elf, SectionId::DebugInfo).is_some() && section(&elf, SectionId::DebugLine).is_some()
}

/// The memory that a file's compressed sections will take.
pub fn inflated_len(file: &ElfFile) -> u64 {
    let Some(elf) = file.object() else { return 0 };
    let sections = NEEDED.iter().filter_map(|&id| section(&elf, id));
    let compressed = sections.filter(|section| section.format != CompressionFormat::None);
    compressed.fold(0, |sum, section| sum.saturating_add(section.uncompressed_size))
}

/// One file's sections.
pub struct Sections {
    /// Each borrows from `file`, or is inflated.
    data: Vec<(SectionId, Cow<'static, [u8]>)>,
    file: Arc<ElfFile>,
}

impl Sections {
    /// Reads the sections, unless one of them cannot be inflated.
    #[allow(unsafe_code)]
    pub fn read(file: Arc<ElfFile>) -> Option<Self> {
        // SAFETY: the file's bytes never move, and `file` is kept for as long as the slices are.
        let bytes: &'static [u8] = unsafe { &*std::ptr::from_ref(file.bytes()) };
        let elf = object::File::parse(bytes).ok()?;
        let mut data = Vec::new();
        for id in NEEDED {
            if let Some(section) = section(&elf, id) {
                data.push((id, section.decompress().ok()?));
            }
        }
        Some(Self { data, file })
    }

    pub(super) fn is_intact(&self) -> bool {
        self.file.is_intact()
    }

    /// The sections as gimli takes them.
    ///
    /// # Safety
    /// The result, and all that is read from it by reference, must not be used once `self` is dropped.
    #[allow(unsafe_code)]
    pub(super) unsafe fn dwarf(&self) -> Dwarf {
        let load = |wanted: SectionId| {
            let found = self.data.iter().find(|(id, _)| *id == wanted);
            let bytes: &[u8] = found.map_or(&[], |(_, bytes)| bytes);
            // SAFETY: the bytes are mapped or on the heap, so they stay in place until `self` is dropped.
            let bytes: &'static [u8] = unsafe { &*std::ptr::from_ref(bytes) };
            Ok::<_, Infallible>(EndianSlice::new(bytes, LittleEndian))
        };
        let Ok(dwarf) = Dwarf::load(load);
        dwarf
    }
}
