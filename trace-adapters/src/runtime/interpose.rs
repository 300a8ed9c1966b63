//! Putting wrappers between each object and the functions that it imports.
//!
//! The wrappers have no names, and come in only once the loader has bound everything as it would untraced. So each import
//! still reaches the same version of the same library's function, and calls before this library's constructor, such as an
//! allocator's first, meet no wrapper at all.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustc_hash::FxHashMap;
use trace_writer::Mode;
use trace_writer::adapter::{self, Config, Guest};

use super::constructor::on_load;
use super::dynamic::{DynamicTables, HashedName, defines};
use super::got::{self, Import, Patcher, SlotUse};
use super::objects::{self, Object};
use super::static_ref::StaticRef;

/// One adapter's wrappers.
pub struct Wrapping {
    /// Gets ready, if the options ask for these wrappers, and returns the names to wrap. The objects are from
    /// [`objects::with_relocated_objects`].
    pub prepare: unsafe fn(&Guest, &Config, &[Object]) -> Vec<&'static str>,
    /// Whether to wrap the imports of an object.
    pub admits: fn(&Object) -> bool,
    /// Makes the stand-in for the function that has the name with this index, or leaves that function alone. Whatever it
    /// gives can take every call of that function.
    pub wrap: fn(usize, &Definition) -> Option<u64>,
}

/// The function that an import is bound to.
pub struct Definition<'a> {
    pub function: u64,
    pub object: &'a Object<'a>,
    /// The version that the import asks for.
    pub version: Option<&'a CStr>,
}

impl Definition<'_> {
    /// Whether the function is the C library's own, and no other tool's wrapper of that.
    pub fn is_in_c_library(&self) -> bool {
        [&b"libc.so"[..], b"libpthread.so", b"librt.so"]
            .iter()
            .any(|name| self.object.file_name().starts_with(name))
    }

    /// Another function of the same library.
    pub fn sibling(&self, name: &CStr) -> Option<u64> {
        DynamicTables::of(self.object)?.function(HashedName::new(name), None)
    }

    /// Like [`Definition::sibling`], in the version that was asked for of this function. Versions may differ in their types.
    pub fn sibling_of_version(&self, name: &CStr) -> Option<u64> {
        DynamicTables::of(self.object)?.function(HashedName::new(name), self.version)
    }
}

/// The writable data of a loaded object, and an address in that object's code.
struct DataSegment {
    addresses: Range<u64>,
    code: u64,
    earlier: Option<&'static DataSegment>,
}

#[derive(Default)]
struct Interposer {
    wrappings: Vec<&'static Wrapping>,
    /// For each name, the indexes of its wrapping and of the name within that.
    names: FxHashMap<&'static [u8], (usize, usize)>,
    /// By a name and its function, so that a function has one address in all objects.
    stand_ins: FxHashMap<(&'static [u8], u64), Option<u64>>,
    /// How many objects the process started with, once that is known. They come first, and are all in the global scope.
    startup_objects: Option<usize>,
}

/// It is held only along with the loader's lock, or by a constructor.
static INTERPOSER: Mutex<Option<Interposer>> = Mutex::new(None);
static HAS_LIBRARY_STARTED: AtomicBool = AtomicBool::new(false);
/// The value of [`objects::load_count`] when imports were last wrapped.
static WRAPPED_LOADS: AtomicU64 = AtomicU64::new(0);
static LAST_DATA_SEGMENT: StaticRef<DataSegment> = StaticRef::new();

on_load!(note_start);

extern "C" fn note_start() {
    HAS_LIBRARY_STARTED.store(true, Relaxed);
}

/// Adds an adapter's wrappers. The adapter's constructor calls this.
pub fn add(wrapping: &'static Wrapping) {
    adapter::as_guest(|_| adapter::lock(&INTERPOSER).get_or_insert_default().wrappings.push(wrapping));
}

/// Wraps the imports of the objects that have been loaded since the last time.
pub fn on_objects_loaded() {
    if !HAS_LIBRARY_STARTED.load(Relaxed) || objects::load_count() == WRAPPED_LOADS.load(Relaxed) {
        return;
    }
    adapter::within_guest(|guest| {
        objects::with_relocated_objects(|all| {
            // A child may have been forked while another thread held the lock.
            let Ok(mut interposer) = INTERPOSER.try_lock() else { return };
            let loads = all.first().map_or(0, Object::load_count);
            let new_loads = loads.saturating_sub(WRAPPED_LOADS.swap(loads, Relaxed));
            if let Some(interposer) = interposer.as_mut() {
                // SAFETY: the objects are from `with_relocated_objects`.
                unsafe { interposer.wrap_from(guest, all, objects::first_new_object(all.len(), new_loads)) };
            }
        });
    });
}

/// An address in the code of the object whose variables include `address`. This takes no lock.
pub fn code_of_data_at(address: u64) -> Option<u64> {
    let mut segments = std::iter::successors(LAST_DATA_SEGMENT.get(), |segment| segment.earlier);
    segments.find(|segment| segment.addresses.contains(&address)).map(|segment| segment.code)
}

impl Interposer {
    /// Wraps the imports of the objects from the index `first_new` on.
    ///
    /// # Safety
    /// The objects are from [`objects::with_relocated_objects`].
    unsafe fn wrap_from(&mut self, guest: &Guest, all: &[Object], first_new: usize) {
        if self.startup_objects.is_none() {
            self.startup_objects = Some(all.len());
            // SAFETY: the caller promises the objects.
            unsafe { self.prepare(guest, all) };
        }
        if self.names.is_empty() {
            return;
        }
        let tables: Vec<Option<DynamicTables>> = all.iter().map(DynamicTables::of).collect();
        for (index, object) in all.iter().enumerate().skip(first_new) {
            note_data_of(object);
            if object.holds(add as *const () as u64) {
                continue;
            }
            let is_admitted: Vec<bool> =
                self.wrappings.iter().map(|wrapping| (wrapping.admits)(object)).collect();
            // SAFETY: the caller promises the object.
            let mut patcher = unsafe { Patcher::new(object) };
            for import in got::imports(object) {
                let Some((&name, &(wrapping, number))) = self.names.get_key_value(import.name.to_bytes())
                else {
                    continue;
                };
                if is_admitted[wrapping]
                    && let Some(definition) = self.definition_of(&import, index, all, &tables)
                    && let Some(stand_in) = *self
                        .stand_ins
                        .entry((name, definition.function))
                        .or_insert_with(|| (self.wrappings[wrapping].wrap)(number, &definition))
                {
                    // SAFETY: the wrapping promises that its stand-in can take the function's calls.
                    unsafe { import.redirect_with(&mut patcher, stand_in) };
                }
            }
        }
    }

    /// # Safety
    /// The objects are from [`objects::with_relocated_objects`].
    unsafe fn prepare(&mut self, guest: &Guest, all: &[Object]) {
        let config = adapter::present_options(guest);
        if config.mode() == Mode::Off || !adapter::is_under_recorder(guest) || !adapter::is_recorder() {
            return;
        }
        for (index, wrapping) in self.wrappings.iter().enumerate() {
            // SAFETY: the caller promises the objects.
            let names = unsafe { (wrapping.prepare)(guest, &config, all) };
            self.names.extend(
                names.into_iter().enumerate().map(|(number, name)| (name.as_bytes(), (index, number))),
            );
        }
    }

    /// The function that an import of the object with the index `importer` reaches, if that is certain, and if the
    /// function is neither the importer's own nor the executable's.
    fn definition_of<'a>(
        &self,
        import: &'a Import,
        importer: usize,
        all: &'a [Object<'a>],
        tables: &[Option<DynamicTables>],
    ) -> Option<Definition<'a>> {
        let name = HashedName::new(import.name);
        let version = import.version();
        let has_name = |index: &usize| tables[*index].and_then(|table| table.definition(name)).is_some();
        // An import that is bound lazily points into its own object until the first call.
        let is_unbound = import.used_for == SlotUse::Call && all[importer].holds(import.target());
        let definer = if is_unbound {
            let mut definers = (0..all.len()).filter(has_name);
            let first = definers.next()?;
            let is_global = Some(first) < self.startup_objects;
            (is_global || definers.next().is_none()).then_some(first)?
        } else {
            all.iter().position(|object| object.holds(import.target()))?
        };
        let function = tables[definer]?.function(name, version)?;
        let is_certain = is_unbound || function == import.target();
        let is_foreign = definer != 0 && !has_name(&importer);
        (is_certain && is_foreign).then_some(Definition { function, object: &all[definer], version })
    }
}

fn note_data_of(object: &Object) {
    let segments = || object.segments(libc::PT_LOAD);
    let Some(code) = segments().find(|segment| segment.flags & libc::PF_X != 0) else { return };
    let code = code.addresses.start.midpoint(code.addresses.end);
    for data in segments().filter(|segment| segment.flags & libc::PF_W != 0) {
        let segment = DataSegment { addresses: data.addresses, code, earlier: LAST_DATA_SEGMENT.get() };
        LAST_DATA_SEGMENT.set(Box::leak(Box::new(segment)));
    }
}

/// Whether a sanitizer has its own wrappers of the C library in the process, whose reports must stay as they are.
pub fn has_sanitizer(all: &[Object]) -> bool {
    let runtimes = [c"__asan_init", c"__tsan_init", c"__msan_init"];
    all.iter().any(|object| runtimes.iter().any(|name| defines(object, name)))
}
