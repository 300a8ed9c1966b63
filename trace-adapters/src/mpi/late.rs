//! Catching the calls that an MPI library may lack.
//!
//! Programs such as mpi4py refer to those weakly, and call them if they exist. Defining them in the
//! preloaded library would make them seem to. So once MPI is in use, each object's own table of imports
//! is pointed at our stubs, for just the functions that the loader finds.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use object::elf::{DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_STRTAB, DT_SYMTAB, DynamicTag};

use super::symbols::{FORMS, STUB_BYTES, rows};
use crate::loaded::{Object, Scope, for_each_object};

const PAGE: u64 = 4096;
/// The two kinds of relocation that fill in a table of imports.
const GLOB_DAT: u32 = 6;
const JUMP_SLOT: u32 = 7;

/// Where the preloaded library's stubs start, and how many bytes they take.
fn stubs() -> Option<(usize, usize)> {
    static START: AtomicUsize = AtomicUsize::new(0);
    static LEN: OnceLock<usize> = OnceLock::new();
    if START.load(Relaxed) == 0 {
        START.store(Scope::Global.find(c"rtrace_mpi_stubs_")?.addr().get(), Relaxed);
    }
    Some((START.load(Relaxed), *LEN.get_or_init(|| rows().count() * FORMS.len() * STUB_BYTES)))
}

pub fn is_stub(address: NonNull<c_void>) -> bool {
    stubs().is_some_and(|(start, len)| address.addr().get().wrapping_sub(start) < len)
}

/// The number of each name that the preloaded library does not define.
fn numbers() -> &'static HashMap<CString, usize> {
    static NUMBERS: OnceLock<HashMap<CString, usize>> = OnceLock::new();
    NUMBERS.get_or_init(|| {
        let names = rows().flat_map(|row| FORMS.map(|form| (row, form))).enumerate();
        let hidden = names.filter(|&(_, (row, form))| !row.is_exported(form));
        hidden
            .filter_map(|(number, (row, form))| Some((CString::new(row.symbol(form)).ok()?, number)))
            .collect()
    })
}

/// Does that for every object, if any has been loaded since the last time.
pub fn redirect_new_objects() {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let Some((stubs, _)) = stubs() else { return };
    let mut is_new = None;
    for_each_object(|object| {
        if *is_new.get_or_insert_with(|| LOADS.swap(object.loads(), Relaxed) != object.loads()) {
            for_each_import(&object, |name, slot| {
                if let Some(number) = numbers().get(name) {
                    // SAFETY: it is a slot of the object, and the stub leads to the same function.
                    unsafe { replace(&object, slot, (stubs + number * STUB_BYTES) as u64) };
                }
            });
        }
    });
}

/// Calls `visit` with the name and the slot of each MPI function that the object imports.
fn for_each_import(object: &Object, mut visit: impl FnMut(&CStr, u64)) {
    let Some((dynamic, _)) = object.segments(libc::PT_DYNAMIC).next() else { return };
    fn at<T>(address: u64) -> *const T {
        ptr::with_exposed_provenance(address as usize)
    }
    // SAFETY: these are the tables that the loader has just used, and it keeps the object loaded meanwhile.
    unsafe {
        let entries = std::slice::from_raw_parts(
            at::<[u64; 2]>(dynamic.start),
            (dynamic.end - dynamic.start) as usize / 16,
        );
        let value = |tag: DynamicTag| {
            let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
            entries.find(|entry| entry[0] == tag.0 as u64).map(|entry| entry[1])
        };
        // The loader has added the bias, unless the table is read-only.
        let address =
            |tag| value(tag).map(|value| if object.holds(value) { value } else { value + object.bias() });
        let (Some(symbols), Some(names)) = (address(DT_SYMTAB), address(DT_STRTAB)) else { return };
        for (table, len) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
            let Some((table, len)) = address(table).zip(value(len)) else { continue };
            for &[offset, info, _] in std::slice::from_raw_parts(at::<[u64; 3]>(table), len as usize / 24) {
                if !matches!(info as u32, GLOB_DAT | JUMP_SLOT) {
                    continue;
                }
                let symbol = at::<libc::Elf64_Sym>(symbols).add((info >> 32) as usize).read();
                let name = at::<c_char>(names + u64::from(symbol.st_name));
                if symbol.st_shndx == 0 && matches!(name.read() as u8, b'M' | b'P') {
                    visit(CStr::from_ptr(name), object.bias() + offset);
                }
            }
        }
    }
}

/// Changes a slot, unless it is null: then the function does not exist, and the program can tell.
///
/// # Safety
/// The slot is an import of the object.
unsafe fn replace(object: &Object, slot: u64, value: u64) {
    let page = slot / PAGE * PAGE;
    let is_writable = |(addresses, flags): (std::ops::Range<u64>, u32)| {
        addresses.contains(&slot) && flags & libc::PF_W != 0
    };
    // The loader protects only the whole pages of this segment.
    let is_sealed = object
        .segments(libc::PT_GNU_RELRO)
        .any(|(sealed, _)| (sealed.start / PAGE..sealed.end / PAGE).contains(&(slot / PAGE)));
    // SAFETY: the caller promises the slot. Its page gets back the rights that it had.
    unsafe {
        let cell = AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(slot as usize));
        let allow = |rights| !is_sealed || libc::mprotect(page as *mut c_void, PAGE as usize, rights) == 0;
        if ![0, value].contains(&cell.load(Relaxed))
            && object.segments(libc::PT_LOAD).any(is_writable)
            && allow(libc::PROT_READ | libc::PROT_WRITE)
        {
            cell.store(value, Relaxed);
            allow(libc::PROT_READ);
        }
    }
}
