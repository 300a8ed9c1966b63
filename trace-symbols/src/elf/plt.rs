//! The stubs of the procedure linkage table (PLT), through which a file calls other files' functions.

use object::elf::Rela64;
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex,
};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const BND_PREFIX: [u8; 1] = [0xf2];
/// `jmp *OFFSET(%rip)`, before its four bytes of offset.
const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];

/// Where a stub leads.
pub enum StubTarget<'a> {
    Symbol(&'a [u8]),
    /// The function that the IFUNC resolver at this address chooses.
    ChosenBy(u64),
    /// The loader, or a function that cannot be told.
    Unknown,
}

/// Where the stub at `address` leads, if the address is in a PLT.
pub fn stub_at<'a>(elf: &object::File<'a>, address: u64) -> Option<StubTarget<'a>> {
    let section = elf.sections().find(|section| {
        address.wrapping_sub(section.address()) < section.size()
            && section.name().is_ok_and(|name| SECTIONS.contains(&name))
    })?;
    let target = slot_of_stub(elf, &section, address).and_then(|slot| target_of_slot(elf, slot));
    Some(target.unwrap_or(StubTarget::Unknown))
}

/// The address of the slot in the global offset table through which a stub jumps.
fn slot_of_stub(elf: &object::File, section: &object::Section, address: u64) -> Option<u64> {
    if elf.architecture() != Architecture::X86_64 {
        return None;
    }
    let code = section.data().ok()?;
    // Stubs are short where they neither bind lazily nor mark themselves as targets of jumps.
    let is_short = code.starts_with(&INDIRECT_JUMP) && code.get(6..8) == Some(&[0x66, 0x90]);
    let stub_len = if is_short { 8 } else { 16 };
    let offset = usize::try_from(address - section.address()).ok()?;
    let stub = code.get(offset - offset % stub_len..)?;
    let stub = stub.strip_prefix(&ENDBR64).unwrap_or(stub);
    let stub = stub.strip_prefix(&BND_PREFIX).unwrap_or(stub);
    let (distance, after_jump) = stub.strip_prefix(&INDIRECT_JUMP)?.split_first_chunk()?;
    let next_instruction = section.address().checked_add((code.len() - after_jump.len()) as u64)?;
    next_instruction.checked_add_signed(i32::from_le_bytes(*distance).into())
}

fn target_of_slot<'a>(elf: &object::File<'a>, slot: u64) -> Option<StubTarget<'a>> {
    let sections = [".rela.plt", ".rela.dyn"].into_iter().filter_map(|name| elf.section_by_name(name));
    let tables = sections.filter_map(|section| object::pod::slice_from_all_bytes(section.data().ok()?).ok());
    let relocation: &Rela64<LittleEndian> =
        tables.flatten().find(|entry: &&Rela64<_>| entry.r_offset.get(LittleEndian) == slot)?;
    match relocation.r_sym(LittleEndian, false) {
        0 => Some(StubTarget::ChosenBy(relocation.r_addend.get(LittleEndian) as u64)),
        index => {
            let symbol = elf.dynamic_symbol_table()?.symbol_by_index(SymbolIndex(index as usize)).ok()?;
            symbol.name_bytes().ok().map(StubTarget::Symbol)
        }
    }
}
