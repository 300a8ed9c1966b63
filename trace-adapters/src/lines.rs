//! Source lines, from the debugging information in a file.

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use memmap2::Mmap;
use object::{CompressionFormat, Object, ObjectSection};

/// A file's tables. They are parsed a unit at a time, as addresses are asked for.
pub struct Lines(Context<EndianSlice<'static, LittleEndian>>);

/// A line, and the symbol of the innermost function that it is in, inlined or not.
pub struct Line {
    pub function: Option<Vec<u8>>,
    pub file: Vec<u8>,
    pub number: u32,
}

impl Lines {
    /// The tables in `contents`, which then stays mapped. Compressed ones are not read.
    pub fn read(contents: Mmap) -> Option<Self> {
        let elf = object::File::parse(&**Box::leak(Box::new(contents))).ok()?;
        let section = |id: SectionId| {
            let data = elf.section_by_name(id.name()).and_then(|section| section.compressed_data().ok());
            let plain = data.filter(|data| data.format == CompressionFormat::None);
            Ok::<_, ()>(EndianSlice::new(plain.map_or(&[][..], |data| data.data), LittleEndian))
        };
        Context::from_dwarf(Dwarf::load(section).ok()?).ok().map(Self)
    }

    pub fn at(&self, address: u64) -> Option<Line> {
        let frame = self.0.find_frames(address).skip_all_loads().ok()?.next().ok()??;
        let location = frame.location?;
        let function = frame.function.map(|function| function.name.slice().to_vec());
        Some(Line { function, file: location.file?.into(), number: location.line? })
    }
}
