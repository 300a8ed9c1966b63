//! What a binary's unwind tables say of an address.
//!
//! `framehop` unwinds ordinary frames. Where it cannot, it guesses by the frame pointer and does not say so, and a guess
//! may end in a wrong stack that looks whole. So each address is first looked up here, once.

use std::ops::Range;

use addr2line::gimli::{
    self, BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice,
    EvaluationResult, FrameDescriptionEntry, LittleEndian, Location, ParsedEhFrameHdr, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value, X86_64,
};
use object::{Object, ObjectSection};

use crate::perf::{Registers, StackCopy};

type Bytes = EndianSlice<'static, LittleEndian>;

/// The dynamic loader's entry code has no unwind entry, and is shorter than this.
const ENTRY_CODE_BYTES: u64 = 128;
/// No expression of a real frame takes more steps.
const MAX_EXPRESSION_STEPS: u32 = 64;
const ENCODING: gimli::Encoding =
    gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

/// How to get from a frame to its caller's.
#[derive(Clone)]
pub enum Rule {
    /// The tables give offsets from SP or BP, which `framehop` follows.
    Offsets,
    /// The tables give an expression, as for a signal's frame or a stack that is aligned anew.
    Expression(Box<ExpressionRule>),
    /// The address is in a stub of the procedure linkage table, with the return address on top of the stack.
    Stub,
    /// The code has no tables and is known to keep frame pointers, as Go's does.
    FramePointer,
    /// The frame is a thread's outermost.
    Root,
    /// There is no sure way.
    Unknown,
}

/// A rule whose canonical frame address (CFA), the caller's SP, is an expression.
#[derive(Clone)]
pub struct ExpressionRule {
    section: EhFrame<Bytes>,
    cfa: UnwindExpression<usize>,
    return_address: RegisterRule<usize>,
    bp: Option<RegisterRule<usize>>,
    /// Whether the caller was interrupted by a signal, so that its address is not one after a call.
    pub is_signal_frame: bool,
}

/// A section's addresses, and its contents.
#[derive(Clone)]
pub struct Section {
    pub addresses: Range<u64>,
    pub bytes: &'static [u8],
}

/// How the unwind entry of an address is found.
enum Index {
    Stored(ParsedEhFrameHdr<Bytes>),
    /// The first address and the offset of each entry, sorted. Static executables store no index.
    Made(Vec<(u64, usize)>),
}

/// One binary's unwind tables.
pub struct UnwindTables {
    pub eh_frame: Section,
    pub eh_frame_hdr: Option<Section>,
    bases: BaseAddresses,
    index: Index,
    entry_point: u64,
    stubs: Vec<Range<u64>>,
    is_go: bool,
}

impl UnwindTables {
    pub fn read(file: &'static [u8]) -> Option<Self> {
        let elf = object::File::parse(file).ok()?;
        let section = |name: &str| {
            let section = elf.section_by_name(name)?;
            let addresses = section.address()..section.address().checked_add(section.size())?;
            Some(Section { addresses, bytes: section.data().ok()? })
        };
        let eh_frame = section(".eh_frame").unwrap_or(Section { addresses: 0..0, bytes: &[] });
        let eh_frame_hdr = section(".eh_frame_hdr");
        let mut bases = BaseAddresses::default().set_eh_frame(eh_frame.addresses.start);
        let mut stored_index = None;
        if let Some(header) = &eh_frame_hdr {
            bases = bases.set_eh_frame_hdr(header.addresses.start);
            stored_index = EhFrameHdr::new(header.bytes, LittleEndian).parse(&bases, 8).ok();
        }
        let index = match stored_index {
            Some(stored) if stored.table().is_some() => Index::Stored(stored),
            _ => Index::Made(list_entries(&EhFrame::new(eh_frame.bytes, LittleEndian), &bases)),
        };
        Some(Self {
            eh_frame_hdr: if matches!(index, Index::Stored(_)) { eh_frame_hdr } else { None },
            eh_frame,
            bases,
            index,
            entry_point: elf.entry(),
            stubs: [".plt", ".plt.got", ".plt.sec"]
                .into_iter()
                .filter_map(section)
                .map(|plt| plt.addresses)
                .collect(),
            is_go: elf.section_by_name(".go.buildinfo").is_some(),
        })
    }

    /// The rule at an address in the binary's own tables.
    pub fn rule_at(&self, address: u64, context: &mut UnwindContext<usize>) -> Rule {
        let section = EhFrame::new(self.eh_frame.bytes, LittleEndian);
        let Some(entry) = self.entry_at(&section, address) else { return self.rule_without_entry(address) };
        let Ok(row) = entry.unwind_info_for_address(&section, &self.bases, context, address) else {
            return Rule::Unknown;
        };
        let return_address = match row.register(X86_64::RA) {
            None | Some(RegisterRule::Undefined) => return Rule::Root,
            Some(rule) => rule,
        };
        match *row.cfa() {
            CfaRule::Expression(cfa) => Rule::Expression(Box::new(ExpressionRule {
                section,
                cfa,
                return_address,
                bp: row.register(X86_64::RBP),
                is_signal_frame: entry.is_signal_trampoline(),
            })),
            CfaRule::RegisterAndOffset { register: X86_64::RSP | X86_64::RBP, .. }
                if matches!(return_address, RegisterRule::Offset(_)) =>
            {
                Rule::Offsets
            }
            CfaRule::RegisterAndOffset { .. } => Rule::Unknown,
        }
    }

    fn entry_at(&self, section: &EhFrame<Bytes>, address: u64) -> Option<FrameDescriptionEntry<Bytes>> {
        let entry = match &self.index {
            Index::Stored(header) => {
                header.table()?.fde_for_address(section, &self.bases, address, EhFrame::cie_from_offset)
            }
            Index::Made(entries) => {
                let &(_, offset) =
                    entries[..entries.partition_point(|&(start, _)| start <= address)].last()?;
                section.fde_from_offset(&self.bases, EhFrameOffset(offset), EhFrame::cie_from_offset)
            }
        };
        entry.ok().filter(|entry| entry.contains(address))
    }

    fn rule_without_entry(&self, address: u64) -> Rule {
        if self.is_go {
            Rule::FramePointer
        } else if self.stubs.iter().any(|stubs| stubs.contains(&address)) {
            Rule::Stub
        } else if self.entry_point != 0 && address.wrapping_sub(self.entry_point) < ENTRY_CODE_BYTES {
            Rule::Root
        } else {
            Rule::Unknown
        }
    }
}

/// The first address and the offset of each unwind entry, sorted.
fn list_entries(section: &EhFrame<Bytes>, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut list = Vec::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
        {
            list.push((entry.initial_address(), entry.offset()));
        }
    }
    list.sort_unstable();
    list
}

impl StackCopy<'_> {
    /// The word at an address on the thread's stack, if it is in the copy.
    pub(super) fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.registers.sp)? as usize;
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }
}

impl ExpressionRule {
    /// The registers in the caller of a frame that has `registers`.
    pub fn caller(&self, registers: Registers, stack: &StackCopy) -> Option<Registers> {
        let cfa = self.evaluate(self.cfa, None, registers, stack)?;
        let saved = |rule: &RegisterRule<usize>| match *rule {
            RegisterRule::Offset(offset) => stack.word_at(cfa.wrapping_add_signed(offset)),
            RegisterRule::Expression(place) => {
                stack.word_at(self.evaluate(place, Some(cfa), registers, stack)?)
            }
            _ => None,
        };
        let bp = self.bp.as_ref().and_then(saved).unwrap_or(registers.bp);
        Some(Registers { ip: saved(&self.return_address)?, sp: cfa, bp })
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        cfa: Option<u64>,
        registers: Registers,
        stack: &StackCopy,
    ) -> Option<u64> {
        let mut evaluation = expression.get(&self.section).ok()?.evaluation(ENCODING);
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut progress = evaluation.evaluate().ok()?;
        loop {
            let resumed = match progress {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(stack.word_at(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    let value = match register {
                        X86_64::RSP => registers.sp,
                        X86_64::RBP => registers.bp,
                        X86_64::RA => registers.ip,
                        _ => return None,
                    };
                    evaluation.resume_with_register(Value::Generic(value))
                }
                _ => return None,
            };
            progress = resumed.ok()?;
        }
        match evaluation.as_result().last()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
