//! Kokkos's kernels, regions, fences and deep copies. Kokkos loads this library as its tool.
//!
//! Each is a span on the calling thread. With a device back end, that is the time to launch it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::Mutex;

use trace_core::{Meaning, Paradigm, Role};
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, PerThread, ProcessLocal, lock};

use crate::runtime::c_text::CText;
use crate::runtime::constructor::on_load;
use crate::runtime::scope::Scope;
use crate::symbols::demangle::demangle_type;

const KERNEL: Meaning = Meaning::new(Paradigm::Kokkos, Role::Kernel);
const FENCE: Meaning = Meaning::new(Paradigm::Kokkos, Role::Fence);
const COPY: Meaning = Meaning::new(Paradigm::Kokkos, Role::Copy);

// Kernels and fences. Kokkos keeps a number for each, and hands that back at its end.

/// From the region of a label that looks mangled to the region of its kernel.
static DEMANGLED_KERNELS: IdTable = IdTable::new();
/// Held while writing to [`DEMANGLED_KERNELS`].
static ADDING_KERNEL: ProcessLocal<Mutex<()>> = ProcessLocal::new();

/// The region of a kernel. One that has no label comes with the mangled name of its functor's type.
fn kernel_region(label: &[u8]) -> Region {
    let labelled = adapter::region_of(label, KERNEL);
    let looks_mangled = matches!(label.first(), Some(b'0'..=b'9' | b'N' | b'Z' | b'*'));
    if !looks_mangled {
        return labelled;
    }
    let key = adapter::id_from_region(labelled);
    if let Some(known) = DEMANGLED_KERNELS.get(key) {
        return adapter::region_from_id(known);
    }
    let demangled = adapter::within_guest(|_| {
        let region = match demangle_type(label) {
            Some(name) => adapter::region_of(name.as_bytes(), KERNEL),
            None => labelled,
        };
        if let Some(_adding) = ADDING_KERNEL.get_or_init(Mutex::default).map(lock) {
            DEMANGLED_KERNELS.set(key, adapter::id_from_region(region));
        }
        region
    });
    demangled.unwrap_or(labelled)
}

/// Enters a region, and leaves its id where Kokkos keeps it for the end.
fn begin_with_id(region: Region, id: Option<&mut u64>) {
    if let Some(id) = id {
        *id = adapter::id_from_region(region);
    }
    region.start();
}

/// Exports the two callbacks of one kind of kernel.
macro_rules! kernel_callbacks {
    ($begin:ident, $end:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $begin(label: CText, _device: u32, id: Option<&mut u64>) {
            begin_with_id(kernel_region(label.bytes()), id);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(id: u64) {
            adapter::region_from_id(id).end();
        }
    };
}

kernel_callbacks!(kokkosp_begin_parallel_for, kokkosp_end_parallel_for);
kernel_callbacks!(kokkosp_begin_parallel_reduce, kokkosp_end_parallel_reduce);
kernel_callbacks!(kokkosp_begin_parallel_scan, kokkosp_end_parallel_scan);

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_fence(label: CText, _device: u32, id: Option<&mut u64>) {
    begin_with_id(adapter::region_of(label.bytes(), FENCE), id);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(id: u64) {
    adapter::region_from_id(id).end();
}

// Regions, copies and events. Kokkos names neither a region nor a copy at its end.

/// The regions and copies that are open on the thread, outermost first.
static OPEN_REGIONS: PerThread<Vec<Region>> = PerThread::new();

fn push_region(region: Region) {
    if OPEN_REGIONS.with(|open| open.push(region)).is_some() {
        region.start();
    }
}

fn pop_region() {
    if let Some(region) = OPEN_REGIONS.with(Vec::pop).flatten() {
        region.end();
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_push_profile_region(name: CText) {
    push_region(name.region());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    pop_region();
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_profile_event(name: CText) {
    name.region().mark();
}

/// `Kokkos_Profiling_SpaceHandle`: the name of a memory space.
#[repr(C)]
struct MemorySpace([u8; 64]);

impl MemorySpace {
    fn name(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.0).map_or(&self.0, CStr::to_bytes)
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    target_space: MemorySpace,
    target_label: CText,
    _target_address: usize,
    source_space: MemorySpace,
    source_label: CText,
    _source_address: usize,
    bytes: u64,
) {
    push_region(adapter::region_of(b"Kokkos::deep_copy", COPY));
    Region::named("bytes").attribute(bytes);
    adapter::attribute_text(Region::named("from"), source_label.bytes());
    adapter::attribute_text(Region::named("from space"), source_space.name());
    adapter::attribute_text(Region::named("to"), target_label.bytes());
    adapter::attribute_text(Region::named("to space"), target_space.name());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    pop_region();
}

// Sections, which need not nest. Each run of one is an asynchronous span.

struct Section {
    /// [`Region::NONE`] once the section has been destroyed, after which its number is used again.
    region: Region,
    /// The handle of the section's span while it runs, and otherwise 0.
    running: u64,
}

/// The sections, by the numbers that Kokkos has been given for them.
static SECTIONS: ProcessLocal<Mutex<Vec<Section>>> = ProcessLocal::new();

fn with_section(id: u32, act: impl FnOnce(&mut Section)) {
    let Some(mut sections) = SECTIONS.get_or_init(Mutex::default).map(lock) else { return };
    if let Some(section) = sections.get_mut(id as usize) {
        act(section);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_create_profile_section(name: CText, id: Option<&mut u32>) {
    let section = Section { region: name.region(), running: 0 };
    let Some(mut sections) = SECTIONS.get_or_init(Mutex::default).map(lock) else { return };
    let index = match sections.iter().position(|old| old.region == Region::NONE) {
        Some(free) => {
            sections[free] = section;
            free
        }
        None => {
            sections.push(section);
            sections.len() - 1
        }
    };
    if let Some(id) = id {
        *id = index as u32;
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    with_section(id, |section| section.running = adapter::begin_async(section.region));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    with_section(id, |section| adapter::end_async(std::mem::take(&mut section.running)));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_destroy_profile_section(id: u32) {
    with_section(id, |section| section.region = Region::NONE);
}

// Being loaded as the tool.

/// Kokkos would otherwise fence around every kernel, which is not what the program does.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_global_fencing: Option<&mut bool>) {
    if let Some(requires_global_fencing) = requires_global_fencing {
        *requires_global_fencing = false;
    }
}

on_load!(serve_old_versions);

/// Kokkos before 3.7 finds its tool in another variable, which later ones complain of. So that variable is set only
/// here, as the process starts, and only if the process has such a Kokkos.
extern "C" fn serve_old_versions() {
    adapter::as_guest(|_| {
        let Some(tool) = adapter::variable("KOKKOS_TOOLS_LIBS") else { return };
        if tool.ends_with(b"librtrace.so")
            && has_old_kokkos()
            && let Ok(tool) = CString::new(tool)
        {
            // SAFETY: both are C strings. A preloaded library's constructor runs before the program's threads.
            unsafe { libc::setenv(c"KOKKOS_PROFILE_LIBRARY".as_ptr(), tool.as_ptr(), 0) };
        }
    });
}

fn has_old_kokkos() -> bool {
    const OLD_INITIALIZE: &CStr = c"_ZN6Kokkos10initializeENS_13InitArgumentsE";
    const NEW_INITIALIZE: &CStr = c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE";
    Scope::GLOBAL.find(OLD_INITIALIZE).is_some() && Scope::GLOBAL.find(NEW_INITIALIZE).is_none()
}
