//! The words of a call that is on its way to MPI. Every argument is an integer or a pointer, and so is one word.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::runtime::scope::Scope;

/// No call has more arguments than this, in any language.
pub const MOST_ARGUMENTS: usize = 16;
/// So many arguments come in registers.
const REGISTER_ARGUMENTS: usize = 6;

/// A function of the program's MPI library.
#[derive(Clone, Copy)]
pub struct LibraryFunction(NonNull<c_void>);

// SAFETY: it is only the address of code.
unsafe impl Send for LibraryFunction {}
// SAFETY: it is only the address of code.
unsafe impl Sync for LibraryFunction {}

impl LibraryFunction {
    pub fn find(scope: Scope, symbol: &CStr) -> Option<Self> {
        scope.find(symbol).map(Self)
    }
}

/// The stack of a call that lasts for `'call`: the arguments from registers, the return address, and then the rest.
/// The word before them all is the caller's frame pointer.
///
/// Rust code cannot make one. It comes from `rtrace_mpi_enter_`, which lays the stack out in this way.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CallFrame<'call>(*mut u64, PhantomData<&'call ()>);

impl CallFrame<'_> {
    /// The frame's address, which is lower for a call that is nested deeper.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub fn return_address(self) -> u64 {
        // SAFETY: the return address follows the arguments from registers.
        unsafe { self.0.add(REGISTER_ARGUMENTS).read() }
    }

    /// The address at which the caller's frame pointer, `rbp`, is saved.
    #[inline(always)]
    pub fn saved_frame_pointer(self) -> u64 {
        self.0.wrapping_sub(1).addr() as u64
    }

    /// The address at which the return address is.
    #[inline(always)]
    pub fn return_slot(self) -> u64 {
        self.0.wrapping_add(REGISTER_ARGUMENTS).addr() as u64
    }

    /// Where an argument is. The pointer is valid if the call has that many arguments.
    #[inline(always)]
    pub fn argument(self, index: usize) -> *mut u64 {
        let return_addresses_before = usize::from(index >= REGISTER_ARGUMENTS);
        self.0.wrapping_add(index + return_addresses_before)
    }

    /// Calls `function` with the frame's first `count` arguments, or a few more.
    ///
    /// # Safety
    /// `function` is what the program meant to call, and takes at most `count` arguments.
    #[inline(always)]
    pub unsafe fn pass_to(self, function: LibraryFunction, count: usize) -> u64 {
        macro_rules! call_with {
            ($($index:literal)*) => {{
                type Word<const INDEX: usize> = u64;
                type Callee = unsafe extern "C-unwind" fn($(Word<$index>),*) -> u64;
                // SAFETY: the caller promises the function, which ignores any words past its own.
                // Those are read from the stack of the program's calling function.
                unsafe {
                    let callee = std::mem::transmute::<*mut c_void, Callee>(function.0.as_ptr());
                    callee($(self.argument($index).read_volatile()),*)
                }
            }};
        }
        match count {
            ..=8 => call_with!(0 1 2 3 4 5 6 7),
            _ => call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
        }
    }
}
