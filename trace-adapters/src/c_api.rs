//! The functions that `rtrace.h` declares, and the entry for other copies of the writer.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_longlong};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicU8, AtomicU32};

use trace_writer::adapter::{self, Entrance, Table};
use trace_writer::{Region, Timer};

use crate::{kokkos, naming, opencl, unwound};

/// A C string or null, as `rtrace.h` and Kokkos ask of their callers. Only they make one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the caller's string outlives the call that it was passed to.
        if self.0.is_null() { c"(null)" } else { unsafe { CStr::from_ptr(self.0) } }.to_bytes()
    }

    pub fn region(self) -> Region {
        adapter::region(self.bytes())
    }
}

/// `struct rtrace_site_`: a use of a macro, which remembers the first literal that it was given.
#[repr(C)]
struct Site {
    name: AtomicPtr<c_char>,
    region: AtomicU32,
    /// These two are a scope's alone: see [`Entrance`].
    skip: AtomicPtr<AtomicU8>,
    word_offset: AtomicIsize,
}

impl Site {
    fn remember(&self, name: Text, region: Region) {
        let id = adapter::id_from_region(region) as u32;
        if id != 0 && self.region.compare_exchange(0, id, Relaxed, Relaxed).is_ok() {
            // Pairs with the load in `rtrace.h`.
            self.name.store(name.0.cast_mut(), Release);
        }
    }

    /// Says whether the site now stands for this entrance. It does not if another came first.
    fn remember_scope(&self, name: Text, entrance: Entrance) -> bool {
        let skip = ptr::from_ref(entrance.skip).cast_mut();
        let is_first =
            entrance.lasts() && self.skip.compare_exchange(ptr::null_mut(), skip, Relaxed, Relaxed).is_ok();
        if is_first {
            self.region.store(entrance.name.0, Relaxed);
            self.word_offset.store(entrance.word_offset, Relaxed);
            // As above.
            self.name.store(name.0.cast_mut(), Release);
        }
        is_first
    }
}

fn timer(clock: c_int, index: c_int) -> Option<Timer> {
    let index = usize::try_from(index).ok()?;
    match clock {
        0 => Timer::wall(index).ok(),
        1 => Timer::cpu(index).ok(),
        _ => None,
    }
}

fn status(done: Option<()>) -> c_int {
    done.map_or(-1, |()| 0)
}

macro_rules! export {
    ($(fn $function:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($($argument: $type),*) $(-> $result)? $body
    )*};
}
pub(crate) use export;

/// Exports a function that enters a region, after ending any calls that its caller shows to be gone.
macro_rules! export_enter {
    ($function:ident($argument:ident: $type:ty) => $region:expr) => {
        #[cfg(target_arch = "x86_64")]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $function($argument: $type) {
            extern "C" fn plain($argument: $type) {
                $region.start();
            }
            extern "C" fn careful($argument: $type, stack: u64, call_site: u64) {
                unwound::end_calls_above(stack, call_site);
                $region.start();
            }
            std::arch::naked_asm!(
                "cmp byte ptr [rip + {}], 0", "je {}", "mov rsi, rsp", "mov rdx, [rsp]", "jmp {}",
                sym unwound::SKIPS_EXITS, sym plain, sym careful
            )
        }

        #[cfg(not(target_arch = "x86_64"))]
        export! { fn $function($argument: $type) { $region.start() } }
    };
}

export_enter!(rtrace_enter(name: Text) => name.region());
export_enter!(rtrace_enter_id_(region: Region) => region);

export! {
    fn rtrace_leave(name: Text) { name.region().end() }
    fn rtrace_mark(name: Text) { name.region().mark() }
    fn rtrace_counter(name: Text, value: f64) { name.region().counter(value) }
    fn rtrace_attribute_int(key: Text, value: c_longlong) { key.region().attribute(value) }
    fn rtrace_attribute_double(key: Text, value: f64) { key.region().attribute(value) }
    fn rtrace_attribute_text(key: Text, value: Text) { adapter::attribute_text(key.region(), value.bytes()) }
    fn rtrace_last_time(name: Text) -> f64 { adapter::last_time(name.bytes()) }
    fn rtrace_thread_name(name: Text) { adapter::thread_name(name.bytes()) }
    fn rtrace_flush() { trace_writer::flush() }

    fn rtrace_pause() -> c_int { trace_writer::pause().into() }
    fn rtrace_resume() -> c_int { trace_writer::resume().into() }
    fn rtrace_is_recording() -> c_int { trace_writer::is_recording().into() }
    fn rtrace_mode() -> c_int { trace_writer::mode() as c_int }
    fn rtrace_prefix() -> Text { Text(adapter::prefix().as_ptr()) }

    fn rtrace_timer_clear(clock: c_int, index: c_int) -> c_int { status(timer(clock, index).map(Timer::clear)) }
    fn rtrace_timer_start(clock: c_int, index: c_int) -> c_int { status(timer(clock, index).map(Timer::start)) }
    fn rtrace_timer_stop(clock: c_int, index: c_int) -> c_int { status(timer(clock, index).map(Timer::stop)) }
    fn rtrace_timer_elapsed(clock: c_int, index: c_int) -> f64 { timer(clock, index).map_or(-1.0, Timer::elapsed) }
    fn rtrace_wall_time() -> f64 { trace_writer::wall_time() }
    fn rtrace_cpu_time() -> f64 { trace_writer::cpu_time() }

    fn rtrace_define_(site: Option<&Site>, name: Text, file: Text, line: c_int) -> Region {
        let region = adapter::region_at(name.bytes(), || file.bytes(), line.max(0) as u32);
        site.into_iter().for_each(|site| site.remember(name, region));
        region
    }

    fn rtrace_define_scope_(site: &Site, name: Text, pretty: Text, file: Text, line: c_int) -> c_longlong {
        let define = |text: &[u8]| {
            let (file, line) = (file.bytes(), line.max(0) as u32);
            if site.skip.load(Relaxed).is_null() && site.remember_scope(name, Entrance::for_c(text, file, line)) {
                return -1;
            }
            adapter::id_from_region(adapter::region_at(text, || file, line)) as c_longlong
        };
        if pretty.0.is_null() {
            return define(name.bytes());
        }
        adapter::as_guest(|_| define(&naming::qualified(name.bytes(), pretty.bytes(), line))).unwrap_or(0)
    }

    fn rtrace_end_hidden_(before: u64) { adapter::end_hidden(before) }
    fn rtrace_numbered_(region: Region, number: c_longlong) -> Region { region.numbered(number) }
    fn rtrace_leave_id_(region: Region) { region.end() }
    fn rtrace_mark_id_(region: Region) { region.mark() }
    fn rtrace_counter_id_(region: Region, value: f64) { region.counter(value) }

    fn rtrace_async_begin(name: Text) -> u64 { adapter::begin_async(name.region()) }
    fn rtrace_async_end(handle: u64) { adapter::end_async(handle) }

    fn rtrace_device_end(region: Option<Box<DeviceRegion>>) {
        match region.map(|region| *region) {
            Some(DeviceRegion::Cuda(begun)) => adapter::cuda_regions::end(begun),
            Some(DeviceRegion::OpenCl(begun)) => begun.end(),
            None => {}
        }
    }

    fn rtrace_writer_v1() -> &'static Table { &adapter::TABLE }
    // The same under a name that the static library hides, for the preloaded library to point at.
    fn rtrace_shared_writer_() -> &'static Table { &adapter::TABLE }
}

/// `rtrace_device_region`.
enum DeviceRegion {
    Cuda(adapter::cuda_regions::Begun),
    OpenCl(opencl::regions::Begun),
}

/// # Safety
/// As `rtrace.h` says. So for the next two.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_cuda_begin(name: Text, stream: usize) -> Option<Box<DeviceRegion>> {
    // SAFETY: the caller promises the stream.
    unsafe { adapter::cuda_regions::begin(name.region(), stream) }
        .map(|begun| Box::new(DeviceRegion::Cuda(begun)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_opencl_begin(name: Text, queue: usize) -> Option<Box<DeviceRegion>> {
    // SAFETY: the caller promises the queue.
    unsafe { opencl::regions::begin(name.region(), queue) }.map(|begun| Box::new(DeviceRegion::OpenCl(begun)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_opencl_event(name: Text, event: usize) {
    // SAFETY: the caller promises the event.
    unsafe { opencl::regions::of_event(name.region(), event) };
}

/// For Fortran, whose strings have a length and no terminator.
///
/// # Safety
/// Each pointer is to that many bytes, unless that is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_define_counted_(
    name: *const u8,
    name_len: usize,
    file: *const u8,
    file_len: usize,
    line: c_int,
) -> Region {
    let bytes = |start, len| match len {
        0 => &[][..],
        // SAFETY: the caller promises it.
        _ => unsafe { std::slice::from_raw_parts(start, len) },
    };
    adapter::region_at(bytes(name, name_len), || bytes(file, file_len), line.max(0) as u32)
}

/// Python's worker processes, among others, end this way, which runs no exit handler.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    adapter::before_sudden_exit();
    loop {
        // SAFETY: it takes only a number. It is all that the C library's function does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

/// Whether `calloc` is the program's own, and so may be annotated.
fn executable_has_allocator() -> bool {
    // SAFETY: zeros are a valid `Dl_info`, and the calls only look addresses up.
    unsafe {
        let module_of = |address: *const std::ffi::c_void| {
            let mut module: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut module) != 0).then_some(module.dli_fbase)
        };
        let executable = module_of(ptr::without_provenance(libc::getauxval(libc::AT_PHDR) as usize));
        executable.is_some() && executable == module_of(libc::dlsym(libc::RTLD_DEFAULT, c"calloc".as_ptr()))
    }
}

/// In a static link, its priority puts it before the program's own constructors.
#[used]
#[unsafe(link_section = ".init_array.00090")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        adapter::as_guest(|_| {
            adapter::choose_recorder();
            kokkos::serve_old_versions();
            if executable_has_allocator() {
                adapter::allocator_records();
            }
        });
    }
    on_load
};
