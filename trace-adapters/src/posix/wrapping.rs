//! Which of the C library's functions are wrapped, in which processes and objects.

use std::ffi::{CStr, c_char};

use trace_writer::Mode;
use trace_writer::adapter::options::Adapter;
use trace_writer::adapter::{self, Config, Guest, Switch};

use super::{clock, files, lifecycle, locks};
use crate::runtime::constructor::on_load;
use crate::runtime::dynamic::defines;
use crate::runtime::interpose::{self, Definition, Wrapping, has_sanitizer};
use crate::runtime::objects::Object;

const IO: &Adapter = Adapter::by_key("io");
const LOCKS: &Adapter = Adapter::by_key("locks");

/// How the names of the libraries start whose threads and locks are a runtime's own affair.
const RUNTIMES: [&str; 21] = [
    "libamdhip",
    "libcuda.",
    "libcudart",
    "libcupti",
    "libevent",
    "libfabric",
    "libgcc_s",
    "libgomp",
    "libhsa-",
    "libiomp5",
    "libmpi.",
    "libmpich",
    "libnccl",
    "libomp.",
    "libopen-pal",
    "libopen-rte",
    "libpmix",
    "libpocl",
    "libucp",
    "libucs",
    "mca_",
];

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

static LIFECYCLE: Wrapping = Wrapping { prepare: prepare_lifecycle, admits: |_| true, wrap: lifecycle::wrap };
static FILES: Wrapping = Wrapping { prepare: prepare_files, admits: admits_files, wrap: wrap_file_call };
static WAITS: Wrapping = Wrapping { prepare: prepare_locks, admits: admits_locks, wrap: locks::wrap };

on_load!(add_wrappings);

extern "C" fn add_wrappings() {
    for wrapping in [&LIFECYCLE, &FILES, &WAITS] {
        interpose::add(wrapping);
    }
}

/// Whether the process is to get an adapter's wrappers.
fn is_wanted(adapter: &Adapter, config: &Config, objects: &[Object]) -> bool {
    // SAFETY: the C library sets the name before any constructor runs.
    let is_rtrace = unsafe { CStr::from_ptr(program_invocation_short_name) } == c"rtrace";
    let keeps_trace = matches!(config.mode(), Mode::Trace | Mode::Both);
    adapter.switch(config) != Switch::Off && keeps_trace && !is_rtrace && !has_sanitizer(objects)
}

fn prepare_lifecycle(_: &Guest, config: &Config, objects: &[Object]) -> Vec<&'static str> {
    if !is_wanted(IO, config, objects) && !is_wanted(LOCKS, config, objects) {
        return Vec::new();
    }
    clock::start(adapter::counts_cycles(config));
    lifecycle::prepare(is_wanted(IO, config, objects))
}

/// # Safety
/// The objects are from `with_relocated_objects`.
unsafe fn prepare_files(_: &Guest, config: &Config, objects: &[Object]) -> Vec<&'static str> {
    // SAFETY: the caller promises the objects.
    if is_wanted(IO, config, objects) { unsafe { files::prepare(objects) } } else { Vec::new() }
}

fn prepare_locks(_: &Guest, config: &Config, objects: &[Object]) -> Vec<&'static str> {
    if is_wanted(LOCKS, config, objects) { locks::prepare(objects) } else { Vec::new() }
}

/// The loader and the C library call their own functions directly, and a library that is an allocator is left to itself.
fn admits_files(object: &Object) -> bool {
    let is_executable = object.path().is_empty();
    is_executable || !defines(object, c"malloc")
}

fn admits_locks(object: &Object) -> bool {
    admits_files(object) && !RUNTIMES.iter().any(|start| object.file_name().starts_with(start.as_bytes()))
}

/// Another tool's wrapper is called in its turn. A library's own function that only has the same name is left alone.
fn wrap_file_call(index: usize, definition: &Definition) -> Option<u64> {
    let was_linked_to_c_library =
        definition.version.is_some_and(|version| version.to_bytes().starts_with(b"GLIBC_"));
    if definition.is_in_c_library() || was_linked_to_c_library {
        files::wrap(index, definition)
    } else {
        None
    }
}
