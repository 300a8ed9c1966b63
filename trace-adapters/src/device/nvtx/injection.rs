//! Putting this library's functions into NVTX's tables.

use std::ffi::{c_int, c_uint};

use super::messages::{Attributes, Narrow, Wide};
use super::{ranges, schemas};

/// `NVTX_ETID_CALLBACKS`.
const CALLBACKS_TABLE: u32 = 1;
/// `NVTX_CB_MODULE_CORE`.
const CORE_MODULE: c_int = 1;
/// `NVTX_CB_MODULE_CORE2`, which has the functions of domains.
const DOMAIN_MODULE: c_int = 5;
/// `NVTX_EXT_PAYLOAD_MODULEID`.
const PAYLOAD_EXTENSION: u16 = 2;
/// The high byte of `NVTX_EXT_PAYLOAD_COMPATID`, which changes when the extension's functions do.
const PAYLOAD_MAJOR_VERSION: u16 = 1;

/// A function's index in its module's table, and the function of that type that is to go there.
struct Replacement(usize, *const ());

/// By `NvtxCallbackIdCore`.
const CORE_FUNCTIONS: &[Replacement] = &[
    Replacement(1, ranges::mark::<Attributes> as _),
    Replacement(2, ranges::mark::<Narrow> as _),
    Replacement(3, ranges::mark::<Wide> as _),
    Replacement(4, ranges::start::<Attributes> as _),
    Replacement(5, ranges::start::<Narrow> as _),
    Replacement(6, ranges::start::<Wide> as _),
    Replacement(7, ranges::end as _),
    Replacement(8, ranges::push::<Attributes> as _),
    Replacement(9, ranges::push::<Narrow> as _),
    Replacement(10, ranges::push::<Wide> as _),
    Replacement(11, ranges::pop as _),
    Replacement(14, ranges::name_thread::<Narrow> as _),
    Replacement(15, ranges::name_thread::<Wide> as _),
];

/// By `NvtxCallbackIdCore2`.
const DOMAIN_FUNCTIONS: &[Replacement] = &[
    Replacement(1, ranges::domain_mark as _),
    Replacement(2, ranges::domain_start::<Attributes> as _),
    Replacement(3, ranges::domain_end as _),
    Replacement(4, ranges::domain_push::<Attributes> as _),
    Replacement(5, ranges::domain_pop as _),
    Replacement(10, ranges::register_string::<Narrow> as _),
    Replacement(11, ranges::register_string::<Wide> as _),
    Replacement(12, ranges::create_domain::<Narrow> as _),
    Replacement(13, ranges::create_domain::<Wide> as _),
];

/// By `NVTX3EXT_CBID_`. NCCL pushes some ranges through the core, and pops them through this extension.
const PAYLOAD_FUNCTIONS: &[Replacement] = &[
    Replacement(0, schemas::register as _),
    Replacement(2, ranges::payload_mark as _),
    Replacement(3, ranges::payload_push as _),
    Replacement(4, ranges::payload_pop as _),
    Replacement(5, ranges::payload_start as _),
    Replacement(6, ranges::payload_end as _),
    Replacement(7, ranges::is_domain_enabled as _),
];

/// The address of a variable of NVTX's that holds a function, or null.
type FunctionSlot = *mut *const ();
/// `GetModuleFunctionTable`: gives a module's table and its length, and returns 0 if there is no such module.
type GetModuleTable =
    unsafe extern "C" fn(module: c_int, table: &mut *const FunctionSlot, len: &mut c_uint) -> c_int;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct ExportedCallbacks {
    size: usize,
    get_module_table: Option<GetModuleTable>,
}

/// Each executable or library that uses NVTX has tables of its own, and calls this once. The result is 1 for success.
///
/// # Safety
/// `get_export_table` is NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    get_export_table: unsafe extern "C" fn(u32) -> *const ExportedCallbacks,
) -> c_int {
    // SAFETY: the caller promises the function, and this one of its tables has that layout.
    let callbacks = unsafe { get_export_table(CALLBACKS_TABLE).as_ref() };
    let Some(get_module_table) = callbacks.and_then(|callbacks| callbacks.get_module_table) else { return 0 };
    // SAFETY: the function is NVTX's, and each list has the types of its module.
    unsafe {
        replace_functions(get_module_table, CORE_MODULE, CORE_FUNCTIONS);
        replace_functions(get_module_table, DOMAIN_MODULE, DOMAIN_FUNCTIONS);
    }
    1
}

/// # Safety
/// `get_module_table` is NVTX's, and each replacement has the type of its entry in that module.
unsafe fn replace_functions(get_module_table: GetModuleTable, module: c_int, replacements: &[Replacement]) {
    let mut table = std::ptr::null();
    let mut len = 0;
    // SAFETY: the caller promises the function.
    let has_module = unsafe { get_module_table(module, &mut table, &mut len) } != 0;
    if !has_module || table.is_null() {
        return;
    }
    // SAFETY: NVTX has given a table of that length.
    let slots = unsafe { std::slice::from_raw_parts(table, len as usize) };
    for &Replacement(index, function) in replacements {
        if let Some(&slot) = slots.get(index)
            && !slot.is_null()
        {
            // SAFETY: the slot is NVTX's variable, and the caller promises the function's type.
            unsafe { slot.write(function) };
        }
    }
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut *const (),
}

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
struct Extension<'a> {
    nvtx_version: u16,
    size: u16,
    id: u16,
    version: u16,
    segment_count: usize,
    first_segment: Option<&'a Segment>,
}

/// Each executable or library calls this once for each extension that it uses. The result is 1 for success, after which
/// NVTX turns the functions that are left unset into no-ops.
///
/// # Safety
/// The argument is NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: Option<&Extension>) -> c_int {
    if let Some(extension) = extension
        && extension.id == PAYLOAD_EXTENSION
        && extension.version >> 8 == PAYLOAD_MAJOR_VERSION
        && extension.segment_count > 0
        && let Some(segment) = extension.first_segment
    {
        for &Replacement(index, function) in PAYLOAD_FUNCTIONS {
            if index < segment.slot_count {
                // SAFETY: the segment has this slot, and the function has the slot's type.
                unsafe { segment.slots.add(index).write(function) };
            }
        }
    }
    1
}
