//! The arguments of a call that is on its way to MPI.
//!
//! Every one is an integer or a pointer, so they are just words. What they point to is read only where
//! MPI says that it is significant, and is then as valid for us as it is for the library.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use super::table::{Call, Role};

/// No call has more, in any language.
pub const MOST_ARGUMENTS: usize = 16;
const IN_REGISTERS: usize = 6;

/// Where every stub jumps to, with its number in `r11`. It puts the arguments that came in registers
/// on the stack, below the return address and the rest.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn rtrace_mpi_enter_() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp + 8], rdi",
        "mov [rsp + 16], rsi",
        "mov [rsp + 24], rdx",
        "mov [rsp + 32], rcx",
        "mov [rsp + 40], r8",
        "mov [rsp + 48], r9",
        "lea rdi, [rsp + 8]",
        "mov esi, r11d",
        "call {}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        sym super::dispatch,
    )
}

/// Those words. Only the function above makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(*mut u64);

/// A function of the program's MPI library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Function(pub ptr::NonNull<c_void>);

// SAFETY: it is the address of code that is never unloaded.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Frame {
    pub fn position(self) -> usize {
        self.0.addr()
    }

    /// The return address.
    #[inline(always)]
    pub fn caller(self) -> u64 {
        // SAFETY: it follows the registers.
        unsafe { self.0.add(IN_REGISTERS).read() }
    }

    #[inline(always)]
    fn place(self, index: usize) -> *mut u64 {
        self.0.wrapping_add(index + usize::from(index >= IN_REGISTERS))
    }

    /// Calls `function`, which is what the caller meant to call, with its first `count` arguments.
    #[inline(always)]
    pub fn pass_to(self, function: Function, count: usize) -> u64 {
        macro_rules! with {
            ($($index:literal)*) => {{
                type Word<const INDEX: usize> = u64;
                type Callee = unsafe extern "C-unwind" fn($(Word<$index>),*) -> u64;
                // SAFETY: a function ignores words past its own. Those are of its caller's frame.
                unsafe { std::mem::transmute::<*mut c_void, Callee>(function.0.as_ptr())($(self.place($index).read_volatile()),*) }
            }};
        }
        match count {
            ..=8 => with!(0 1 2 3 4 5 6 7),
            _ => with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
        }
    }
}

/// A frame, with what its words mean.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub frame: Frame,
    pub call: &'static Call,
    /// Whether counts have 64 bits.
    pub large: bool,
    /// Whether handles do.
    pub wide: bool,
}

impl Arguments {
    #[inline(always)]
    pub fn has(self, role: Role) -> bool {
        self.call.place(role).is_some()
    }

    /// The argument as it is, or 0 if the call has none that plays this part.
    #[inline(always)]
    pub fn word(self, role: Role) -> u64 {
        // SAFETY: the call has this argument.
        self.call.place(role).map_or(0, |index| unsafe { self.frame.place(index).read() })
    }

    /// Points an argument at other memory, which must outlive the call and be as large as MPI needs.
    #[inline(always)]
    pub fn redirect(self, role: Role, to: *mut u64) {
        if let Some(index) = self.call.place(role) {
            // SAFETY: the call has this argument, and a function may change its arguments.
            unsafe { self.frame.place(index).write(to.expose_provenance() as u64) };
        }
    }

    #[inline(always)]
    pub fn int(self, role: Role) -> i32 {
        self.word(role) as i32
    }

    #[inline(always)]
    pub fn count(self, role: Role) -> u64 {
        (if self.large { self.word(role) as i64 } else { self.int(role).into() }).max(0) as u64
    }

    #[inline(always)]
    pub fn handle(self, role: Role) -> u64 {
        if self.wide { self.word(role) } else { u64::from(self.word(role) as u32) }
    }

    /// An element of the array that an argument points to, or zeros if that is null.
    #[inline(always)]
    pub fn element<T: Default>(self, role: Role, index: usize) -> T {
        match ptr::with_exposed_provenance::<T>(self.word(role) as usize) {
            array if array.is_null() => T::default(),
            // SAFETY: callers ask only for elements that MPI reads or has written, as integers.
            array => unsafe { array.add(index).read_unaligned() },
        }
    }

    #[inline(always)]
    pub fn int_at(self, role: Role, index: usize) -> i32 {
        self.element(role, index)
    }

    pub fn count_at(self, role: Role, index: usize) -> u64 {
        (if self.large { self.element::<i64>(role, index) } else { self.int_at(role, index).into() }).max(0)
            as u64
    }

    #[inline(always)]
    pub fn handle_at(self, role: Role, index: usize) -> u64 {
        if self.wide { self.element(role, index) } else { self.element::<u32>(role, index).into() }
    }
}
