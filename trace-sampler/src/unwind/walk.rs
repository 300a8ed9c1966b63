//! Walking one copy of a stack, from its innermost frame out.

use addr2line::gimli::UnwindContext;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use rustc_hash::{FxHashMap, FxHashSet};

use super::address_space::AddressSpace;
use super::binaries::{Binaries, BinaryId, Place};
use super::rules::{Rule, UnwindTables};
use crate::perf::{Registers, StackCopy};

/// `framehop` sees all binaries in one address space, with this much room for each. All processes then share its cache.
const BINARY_ROOM: u64 = 1 << 32;
/// The rules are looked up afresh once this many are kept.
const MAX_KEPT_RULES: usize = 1 << 15;
/// A frame takes at least a word of the copy, unless its tables are wrong.
const MAX_FRAMES: usize = 4096;

/// Unwinds the stacks of all processes.
#[derive(Default)]
pub struct Unwinder {
    pub binaries: Binaries,
    framehop: UnwinderX86_64<&'static [u8]>,
    cache: CacheX86_64,
    /// The binaries that `framehop` has been given.
    added: FxHashSet<BinaryId>,
    rules: FxHashMap<Place, Rule>,
    context: UnwindContext<usize>,
    places: Vec<Place>,
    positions: Vec<Position>,
}

/// What unwinding found.
pub struct Unwound<'a> {
    /// The place of each frame, innermost first. There is at least one.
    pub places: &'a [Place],
    /// Where each of those frames is in the process's memory.
    pub positions: &'a [Position],
    /// Whether the outermost of them is known to be the thread's first.
    pub is_whole: bool,
    /// The binaries that the places are in.
    pub binaries: &'a mut Binaries,
}

/// A frame in its process's memory.
#[derive(Clone, Copy)]
pub struct Position {
    /// The address of the frame's place.
    pub code: u64,
    /// The frame's lowest address.
    pub stack_pointer: u64,
}

/// One frame on the way out.
#[derive(Clone, Copy)]
struct Frame {
    registers: Registers,
    /// Whether `ip` is a return address. That is after the call, and so may be in the next line or function.
    is_in_call: bool,
}

enum Next {
    Caller(Frame),
    Root,
}

impl Unwinder {
    /// Unwinds a stack of the process `pid`, which has the code in `space`.
    pub fn unwind(&mut self, pid: u32, space: &AddressSpace, stack: &StackCopy) -> Unwound<'_> {
        self.places.clear();
        self.positions.clear();
        let mut frame = Frame { registers: stack.registers, is_in_call: false };
        let mut is_whole = false;
        while self.places.len() < MAX_FRAMES {
            let address = frame.registers.ip.wrapping_sub(u64::from(frame.is_in_call));
            let Some(place) = space.locate(pid, address, &mut self.binaries) else { break };
            self.places.push(place);
            self.positions.push(Position { code: address, stack_pointer: frame.registers.sp });
            if stack.bytes.is_empty() {
                break;
            }
            match self.next(place, frame, stack) {
                Some(Next::Caller(caller)) if caller.registers.sp > frame.registers.sp => frame = caller,
                end => {
                    is_whole = matches!(end, Some(Next::Root));
                    break;
                }
            }
        }
        if self.places.is_empty() {
            self.places.push(self.binaries.unknown_place());
            self.positions.push(Position { code: stack.registers.ip, stack_pointer: stack.registers.sp });
        }
        Unwound { places: &self.places, positions: &self.positions, is_whole, binaries: &mut self.binaries }
    }

    /// What is outside a frame at `place`, if that can be told.
    fn next(&mut self, place: Place, frame: Frame, stack: &StackCopy) -> Option<Next> {
        let tables = self.binaries.tables(place.binary)?;
        if self.rules.len() >= MAX_KEPT_RULES {
            self.rules.clear();
        }
        let rule =
            self.rules.entry(place).or_insert_with(|| tables.rule_at(place.address, &mut self.context));
        let Registers { sp, bp, .. } = frame.registers;
        let mut is_in_call = true;
        let registers = match rule {
            Rule::Root => return Some(Next::Root),
            Rule::Unknown => return None,
            Rule::Offsets => self.follow_offsets(place, frame, stack)?,
            Rule::Stub => Registers { ip: stack.word_at(sp)?, sp: sp + 8, bp },
            Rule::FramePointer if bp == 0 => return Some(Next::Root),
            Rule::FramePointer => {
                let saved_bp = stack.word_at(bp)?;
                Registers { ip: stack.word_at(bp + 8)?, sp: bp + 16, bp: saved_bp }
            }
            Rule::Expression(rule) => {
                is_in_call = !rule.is_signal_frame;
                rule.caller(frame.registers, stack)?
            }
        };
        Some(Next::Caller(Frame { registers, is_in_call }))
    }

    /// Has `framehop` find the caller's registers.
    fn follow_offsets(&mut self, place: Place, frame: Frame, stack: &StackCopy) -> Option<Registers> {
        let base = (u64::from(place.binary.0) + 1) * BINARY_ROOM;
        if place.address >= BINARY_ROOM {
            return None;
        }
        if self.added.insert(place.binary) {
            self.framehop.add_module(module_at(base, self.binaries.tables(place.binary)?));
        }
        let address = if frame.is_in_call {
            FrameAddress::from_return_address(base + place.address + 1)?
        } else {
            FrameAddress::from_instruction_pointer(base + place.address)
        };
        let Registers { ip, sp, bp } = frame.registers;
        let mut registers = UnwindRegsX86_64::new(ip, sp, bp);
        let mut read_stack = |address| stack.word_at(address).ok_or(());
        let ip =
            self.framehop.unwind_frame(address, &mut registers, &mut self.cache, &mut read_stack).ok()??;
        Some(Registers { ip, sp: registers.sp(), bp: registers.bp() })
    }
}

fn module_at(base: u64, tables: &UnwindTables) -> Module<&'static [u8]> {
    let sections = ExplicitModuleSectionInfo {
        eh_frame_svma: Some(tables.eh_frame.addresses.clone()),
        eh_frame: Some(tables.eh_frame.bytes),
        eh_frame_hdr_svma: tables.eh_frame_hdr.as_ref().map(|header| header.addresses.clone()),
        eh_frame_hdr: tables.eh_frame_hdr.as_ref().map(|header| header.bytes),
        ..ExplicitModuleSectionInfo::default()
    };
    Module::new(String::new(), base..base + BINARY_ROOM, base, sections)
}
