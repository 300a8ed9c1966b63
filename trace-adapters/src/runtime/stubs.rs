//! Stubs: small functions that each stand in for one real function, and hand its calls to a handler.
//!
//! A handler gets the integer arguments as words, so one serves functions of many types, variadic ones included. No wrapped
//! function takes a floating-point argument.
#![allow(unsafe_code)]

use std::arch::{global_asm, naked_asm};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// How many stubs a process can have. Further functions are left alone.
const STUB_COUNT: usize = 4096;
const STUB_BYTES: usize = 16;

/// A call's arguments, as a stub has laid them on the stack.
#[repr(C)]
pub struct Frame {
    /// The first six arguments.
    pub registers: [usize; 6],
    /// `rax`, in which a variadic call has its number of vector arguments.
    vector_count: usize,
    /// Where the call returns to.
    pub return_address: u64,
    /// The next two arguments. If the call has none, these are the caller's own words, and are only to be passed on.
    pub on_stack: [usize; 2],
}

/// What one stub does.
#[repr(C)]
pub struct Stub {
    /// The code that the stub jumps to, with the address of this value in `r11`.
    entry: AtomicU64,
    handler: AtomicU64,
    function: AtomicU64,
    data: AtomicUsize,
}

/// What a stub does with a call.
#[derive(Clone, Copy)]
pub enum Handler {
    /// Makes the call itself, and gives its result.
    Around(unsafe extern "C-unwind" fn(*mut Frame, &'static Stub) -> usize),
    /// Runs first, and may change the arguments. The stub then jumps to the function, and leaves no frame behind.
    Before(unsafe extern "C" fn(*mut Frame, &'static Stub)),
}

static STUBS: [Stub; STUB_COUNT] = [const {
    Stub {
        entry: AtomicU64::new(0),
        handler: AtomicU64::new(0),
        function: AtomicU64::new(0),
        data: AtomicUsize::new(0),
    }
}; STUB_COUNT];
static USED: AtomicUsize = AtomicUsize::new(0);

global_asm!(
    ".pushsection .text.wrapper_stubs, \"ax\", @progbits",
    ".globl wrapper_stubs",
    ".hidden wrapper_stubs",
    ".balign {stub_bytes}",
    "wrapper_stubs:",
    ".cfi_startproc",
    ".set .Lstub_offset, 0",
    ".rept {stub_count}",
    "lea r11, [rip + {stubs} + .Lstub_offset]",
    "jmp qword ptr [r11]",
    ".balign {stub_bytes}",
    ".set .Lstub_offset, .Lstub_offset + {stub_size}",
    ".endr",
    ".cfi_endproc",
    ".popsection",
    stubs = sym STUBS,
    stub_count = const STUB_COUNT,
    stub_bytes = const STUB_BYTES,
    stub_size = const size_of::<Stub>(),
);

unsafe extern "C" {
    /// The first stub's code.
    fn wrapper_stubs();
}

/// Makes a stub, and returns its address. `data` is for the handler.
///
/// # Safety
/// The handler is fit for every call of `function` that will be made through the stub.
pub unsafe fn make_stub(function: u64, handler: Handler, data: usize) -> Option<u64> {
    let number = USED.fetch_update(Relaxed, Relaxed, |used| (used < STUB_COUNT).then_some(used + 1)).ok()?;
    let (entry, handler) = match handler {
        Handler::Around(handler) => (enter_around as *const (), handler as *const ()),
        Handler::Before(handler) => (enter_before as *const (), handler as *const ()),
    };
    let stub = &STUBS[number];
    stub.handler.store(handler as u64, Relaxed);
    stub.function.store(function, Relaxed);
    stub.data.store(data, Relaxed);
    // The stub is whole before any thread can learn its address.
    stub.entry.store(entry as u64, Release);
    Some(wrapper_stubs as *const () as u64 + (number * STUB_BYTES) as u64)
}

impl Stub {
    /// The address of the real function.
    #[inline(always)]
    pub fn function(&self) -> u64 {
        self.function.load(Relaxed)
    }

    /// What [`make_stub`] was given for the handler.
    #[inline(always)]
    pub fn data(&self) -> usize {
        self.data.load(Relaxed)
    }

    /// Calls the real function. An exception, or a thread's cancellation, may come out of it.
    ///
    /// # Safety
    /// The arguments are valid for the function, which takes at most six.
    #[inline(always)]
    pub unsafe fn call(&self, [a, b, c, d, e, f]: [usize; 6]) -> usize {
        // SAFETY: the caller promises the arguments. A call that is made as variadic suits any other function too.
        unsafe {
            std::mem::transmute::<u64, unsafe extern "C-unwind" fn(usize, ...) -> usize>(self.function())(
                a, b, c, d, e, f,
            )
        }
    }

    /// Like [`Stub::call`], for a function that takes up to eight arguments.
    ///
    /// # Safety
    /// The arguments are valid for the function.
    pub unsafe fn call_with_eight(&self, [a, b, c, d, e, f]: [usize; 6], [g, h]: [usize; 2]) -> usize {
        // SAFETY: the caller promises the arguments.
        unsafe {
            std::mem::transmute::<u64, unsafe extern "C-unwind" fn(usize, ...) -> usize>(self.function())(
                a, b, c, d, e, f, g, h,
            )
        }
    }
}

/// # Safety
/// Only a stub jumps here.
#[unsafe(naked)]
unsafe extern "C" fn enter_around() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, rsp",
        "mov rsi, r11",
        "call qword ptr [r11 + 8]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// # Safety
/// Only a stub jumps here.
#[unsafe(naked)]
unsafe extern "C" fn enter_before() {
    naked_asm!(
        ".cfi_startproc",
        // The stub's address is saved twice, which keeps the stack aligned.
        ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi, r11, r11",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "lea rdi, [rsp + 16]",
        "mov rsi, r11",
        "call qword ptr [r11 + 8]",
        ".irp register, r11, r11, rdi, rsi, rdx, rcx, r8, r9, rax",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp qword ptr [r11 + 16]",
        ".cfi_endproc",
    )
}

/// The address of a value that is kept for good, as a stub's data.
pub fn leaked<T>(value: T) -> usize {
    Box::into_raw(Box::new(value)).expose_provenance()
}
