//! Kokkos's kernels, regions, fences and deep copies. Kokkos loads this library as its tool.
//!
//! Each is a span on the calling thread. With a device back end, that is the time to launch it.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Mutex;

use trace_core::Category;
use trace_writer::Region;
use trace_writer::adapter::{self, IdTable, ProcessLocal, lock};

use crate::c_api::Text;
use crate::loaded::Scope;
use crate::naming::demangle_type;

/// `Kokkos_Profiling_SpaceHandle`.
#[repr(C)]
struct Space([u8; 64]);

impl Space {
    fn name(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.0).map_or(&self.0, CStr::to_bytes)
    }
}

thread_local! {
    /// The regions and copies that are open. Kokkos names neither at its end.
    static OPEN: RefCell<Vec<Region>> = const { RefCell::new(Vec::new()) };
}

/// From a label's id to the region of a kernel with that label.
static KERNELS: IdTable = IdTable::new();
/// Each section's region, and its handle while it runs. The lock also guards writing to `KERNELS`.
static SECTIONS: ProcessLocal<Mutex<Vec<(Region, u64)>>> = ProcessLocal::new();

fn with_sections<R>(act: impl FnOnce(&mut Vec<(Region, u64)>) -> R) -> Option<R> {
    SECTIONS.get_or_init(Mutex::default).map(|sections| act(&mut lock(sections)))
}

/// A kernel that has no label comes with the mangled name of its functor's type.
fn kernel(label: Text) -> Region {
    let labelled = adapter::region_of(label.bytes(), Category::Kernel);
    if !matches!(label.bytes().first(), Some(b'0'..=b'9' | b'N' | b'Z' | b'*')) {
        return labelled;
    }
    let key = adapter::id_from_region(labelled);
    let define = |_: &_| {
        let region = demangle_type(label.bytes())
            .map_or(labelled, |name| adapter::region_of(name.as_bytes(), Category::Kernel));
        with_sections(|_| KERNELS.set(key, adapter::id_from_region(region)));
        region
    };
    KERNELS
        .get(key)
        .map(adapter::region_from_id)
        .or_else(|| adapter::within_guest(define))
        .unwrap_or(labelled)
}

fn begin(region: Region, id: Option<&mut u64>) {
    id.into_iter().for_each(|id| *id = adapter::id_from_region(region));
    region.start();
}

fn push(region: Region) {
    let _ = OPEN
        .try_with(|open| open.try_borrow_mut().map(|mut open| open.push(region)).map(|()| region.start()));
}

fn pop() {
    let popped = OPEN.try_with(|open| open.try_borrow_mut().ok()?.pop());
    popped.into_iter().flatten().for_each(Region::end);
}

macro_rules! kernels {
    ($($begin:ident $end:ident),*) => {crate::c_api::export! {$(
        fn $begin(label: Text, _device: u32, id: Option<&mut u64>) { begin(kernel(label), id) }
        fn $end(id: u64) { adapter::region_from_id(id).end() }
    )*}};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for,
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce,
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

crate::c_api::export! {
    fn kokkosp_begin_fence(label: Text, _device: u32, id: Option<&mut u64>) {
        begin(adapter::region_of(label.bytes(), Category::DeviceApi), id);
    }
    fn kokkosp_end_fence(id: u64) { adapter::region_from_id(id).end() }

    fn kokkosp_push_profile_region(name: Text) { push(name.region()) }
    fn kokkosp_pop_profile_region() { pop() }
    fn kokkosp_profile_event(name: Text) { name.region().mark() }

    fn kokkosp_begin_deep_copy(to: Space, target: Text, _to_at: usize, from: Space, source: Text, _from_at: usize, bytes: u64) {
        push(adapter::region_of(b"Kokkos::deep_copy", Category::Copy));
        Region::named("bytes").attribute(bytes);
        let texts = [("from", source.bytes()), ("from space", from.name()), ("to", target.bytes()), ("to space", to.name())];
        texts.into_iter().for_each(|(key, text)| adapter::attribute_text(Region::named(key), text));
    }
    fn kokkosp_end_deep_copy() { pop() }

    fn kokkosp_create_profile_section(name: Text, id: Option<&mut u32>) {
        let region = name.region();
        with_sections(|sections| {
            let index = sections.iter().position(|section| section.0 == Region::NONE).unwrap_or(sections.len());
            sections.resize(sections.len().max(index + 1), (Region::NONE, 0));
            sections[index] = (region, 0);
            id.into_iter().for_each(|id| *id = index as u32);
        });
    }
    fn kokkosp_start_profile_section(id: u32) {
        with_sections(|sections| sections.get_mut(id as usize).map(|section| section.1 = adapter::begin_async(section.0)));
    }
    fn kokkosp_stop_profile_section(id: u32) {
        with_sections(|sections| sections.get_mut(id as usize).map(|section| adapter::end_async(std::mem::take(&mut section.1))));
    }
    fn kokkosp_destroy_profile_section(id: u32) {
        with_sections(|sections| sections.get_mut(id as usize).map(|section| section.0 = Region::NONE));
    }

    // Kokkos would otherwise fence around every kernel, which is not what the program does.
    fn kokkosp_request_tool_settings(_count: u32, requires_global_fencing: Option<&mut bool>) {
        requires_global_fencing.into_iter().for_each(|fences| *fences = false);
    }
}

/// Kokkos before 3.7 reads another variable, which later ones complain of. So that is set only here, as
/// the process starts, and only if it has such a Kokkos.
pub fn serve_old_versions() {
    let Some(tool) = adapter::variable("KOKKOS_TOOLS_LIBS").filter(|tool| tool.ends_with(b"librtrace.so"))
    else {
        return;
    };
    let has = |symbol| Scope::Global.find(symbol).is_some();
    if has(c"_ZN6Kokkos10initializeENS_13InitArgumentsE")
        && !has(c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE")
        && let Ok(tool) = std::ffi::CString::new(tool)
    {
        // SAFETY: both are C strings. A preloaded library's constructor runs before the program's threads.
        unsafe { libc::setenv(c"KOKKOS_PROFILE_LIBRARY".as_ptr(), tool.as_ptr(), 0) };
    }
}
