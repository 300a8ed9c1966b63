//! The fast paths of `import rtrace`, as built-in functions. `python/rtrace/_regions.py` declares them.
//!
//! Each does the usual case, and calls back into the package for the rest.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;
use std::sync::OnceLock;

use trace_core::{Detail, NameId};
use trace_writer::Region;
use trace_writer::adapter;

use super::builtins::arguments;
use super::c_api::{MethodDef, Owned, PyObject, Python};
use super::{calls, forks, greenlets, thread_names};

/// The flags of a generator's, a coroutine's and an asynchronous generator's code.
const SUSPENDABLE_CODE: c_int = 0x20 | 0x80 | 0x200;
/// The package allows a region no more attributes than this.
const MAX_ATTRIBUTES: usize = 32;
/// The package's codes for the types of attributes. Any other is a text.
const INTEGER_ATTRIBUTE: i64 = 0;
const FLOAT_ATTRIBUTE: i64 = 1;

/// `Layout` in `_library.py`: the offsets of fields in objects, and the addresses of objects that are never freed.
#[repr(C)]
#[derive(Clone, Copy)]
struct Layout {
    region_id: usize,
    region_attributes: usize,
    region_blocks: usize,
    code_flags: usize,
    code_name: usize,
    /// The interned names of the functions that enter a region for their callers.
    helper_names: [usize; 2],
}

/// What the first import of the package has told the library. Later imports, as in other interpreters, share the layout.
struct Package {
    layout: Layout,
    /// The address of the module.
    module: usize,
    /// The address of the module's dictionary of regions by name.
    regions_by_name: usize,
}

static PACKAGE: OnceLock<Package> = OnceLock::new();

static METHODS: [MethodDef; 2] =
    [MethodDef::without_arguments(c"__enter__", enter_block), MethodDef::with_array(c"__exit__", exit_block)];

static FUNCTIONS: [MethodDef; 6] = [
    MethodDef::with_array_and_names(c"region", region).documented(
        c"region($module, name_or_function, /, **attributes)\n--\n\n\
          A region: `with region(\"a\")`, `async with region(\"a\")`, `@region(\"a\")`, or `@region` for the \
          function's own name.",
    ),
    MethodDef::with_one_argument(c"start", start),
    MethodDef::with_one_argument(c"end", end),
    MethodDef::with_one_argument(c"begin_async", begin_async),
    MethodDef::without_arguments(c"name_thread", name_thread),
    MethodDef::without_arguments(c"records_calls", records_calls),
];

/// Adds the functions to the module `rtrace._regions`, and the methods to its class of regions. Returns 0 if that fails.
///
/// # Safety
/// The thread holds the GIL, and the arguments are those that `_library.py` passes.
#[unsafe(no_mangle)]
unsafe extern "C" fn rtrace_python_v1(module: &PyObject, class: &PyObject, layout: &Layout) -> c_int {
    let add_all = || {
        // SAFETY: the caller holds the GIL, and the package needs Python 3.9.
        let python = unsafe { Python::bind() }?;
        forks::count();
        forks::wrap_fork_functions(python);
        let regions_by_name = module.attribute(c"regions_by_name")?.leak();
        PACKAGE.get_or_init(|| Package { layout: *layout, module: module.owned().leak(), regions_by_name });
        for function in &FUNCTIONS {
            function.add_to_module(module)?;
        }
        for method in &METHODS {
            // SAFETY: the caller promises the class.
            unsafe { method.add_to_class(class) }?;
        }
        Some(())
    };
    add_all().is_some().into()
}

#[inline(always)]
fn package() -> &'static Package {
    // SAFETY: Python gets the functions of this file only after the package is set.
    unsafe { PACKAGE.get().unwrap_unchecked() }
}

/// # Safety
/// `object` has a `T` at this offset.
#[inline(always)]
unsafe fn field<T: Copy>(object: &PyObject, offset: usize) -> T {
    // SAFETY: the caller promises the field.
    unsafe { *ptr::with_exposed_provenance(object.address() + offset) }
}

/// An instance of the package's class of regions. The package passes no other object where one is expected.
#[derive(Clone, Copy)]
struct RegionObject<'a>(&'a PyObject);

impl<'a> RegionObject<'a> {
    #[inline(always)]
    fn slot(self, offset: usize) -> Option<&'a PyObject> {
        // SAFETY: the offset is that of a slot, which is null or holds a reference. No caller runs Python's code while
        // it uses the value.
        unsafe { field(self.0, offset) }
    }

    /// The region, whose name is defined at its first use.
    #[inline(always)]
    fn region(self) -> Option<Region> {
        let id = match self.slot(package().layout.region_id).map_or(0, PyObject::to_integer) {
            0 => self.0.call_method(c"_define", &[])?.to_integer(),
            id => id,
        };
        Some(adapter::region_from_id(id as u64))
    }

    /// The attributes, each of which is a tuple of its key, its type's code and its value.
    #[inline(always)]
    fn attributes(self) -> impl Iterator<Item = Detail> {
        let attributes = self.slot(package().layout.region_attributes);
        attributes.into_iter().flat_map(PyObject::tuple_items).filter_map(attribute_from_tuple)
    }

    /// Whether any `with` block that the package has entered by itself is still open.
    #[inline(always)]
    fn has_slow_blocks(self) -> bool {
        let blocks = self.slot(package().layout.region_blocks);
        blocks.is_some_and(|blocks| (blocks.python().PyDict_Size)(blocks) != 0)
    }

    #[inline(always)]
    fn start(self) -> Option<Owned> {
        let python = self.0.python();
        let region = self.region()?;
        thread_names::name_once(python);
        greenlets::follow_thread(python);
        region.start();
        for attribute in self.attributes() {
            adapter::detail(attribute);
        }
        Some(python.none())
    }

    #[inline(always)]
    fn end(self) -> Option<Owned> {
        self.region()?.end();
        Some(self.0.python().none())
    }
}

#[inline(never)]
fn attribute_from_tuple(tuple: &PyObject) -> Option<Detail> {
    let name_of = |text: &PyObject| Some(adapter::name_of(adapter::region(text.as_bytes()?)));
    let mut items = tuple.tuple_items();
    let key = name_of(items.next()?)?;
    let type_code = items.next()?.to_integer();
    let value = items.next()?;
    Some(match type_code {
        INTEGER_ATTRIBUTE => Detail::AttributeInt { key, value: value.to_integer() },
        FLOAT_ATTRIBUTE => Detail::AttributeFloat { key, value: (value.python().PyFloat_AsDouble)(value) },
        _ => Detail::AttributeText { key, value: name_of(value)? },
    })
}

/// Whether the innermost Python function can be suspended, or enters a region for its caller. A block that is entered
/// there may not nest in its thread.
#[inline(always)]
fn may_not_nest(python: Python) -> bool {
    let Some(code) = python.current_code() else { return false };
    let layout = &package().layout;
    // SAFETY: the package has found this offset in a code object.
    let flags: c_int = unsafe { field(&code, layout.code_flags) };
    // SAFETY: the package has found this offset in a code object.
    let name: usize = unsafe { field(&code, layout.code_name) };
    flags & SUSPENDABLE_CODE != 0 || layout.helper_names.contains(&name)
}

extern "C" fn enter_block(region: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    if may_not_nest(region.python()) {
        return region.call_method(c"_enter_slowly", &[]);
    }
    RegionObject(region).start()
}

extern "C" fn exit_block(region: &PyObject, _: *const &PyObject, _: usize) -> Option<Owned> {
    if RegionObject(region).has_slow_blocks() {
        return region.call_method(c"_exit_slowly", &[]);
    }
    RegionObject(region).end()
}

/// `rtrace.region`. A name that has been used before is one lookup.
///
/// # Safety
/// The array has `count` arguments, and then one for each of `keywords`.
unsafe extern "C" fn region(
    module: &PyObject,
    array: *const &PyObject,
    count: usize,
    keywords: Option<&PyObject>,
) -> Option<Owned> {
    let python = module.python();
    let keyword_count = keywords.map_or(0, |names| names.tuple_items().len());
    // SAFETY: the caller promises the array.
    let values = unsafe { arguments(array, count + keyword_count) };
    if let ([name], None) = (values, keywords)
        && module.address() == package().module
    {
        // SAFETY: the package's reference to the dictionary is never given up.
        let regions_by_name: &PyObject = unsafe { &*ptr::with_exposed_provenance(package().regions_by_name) };
        if let Some(known) = regions_by_name.dict_value(name) {
            return Some(known);
        }
        // The argument may have had no hash.
        (python.PyErr_Clear)();
    }
    let values = python.tuple(values.iter().copied())?;
    let none = python.none();
    module.call_method(c"make_region", &[&values, keywords.unwrap_or(&none)])
}

extern "C" fn start(_: &PyObject, region: &PyObject) -> Option<Owned> {
    RegionObject(region).start()
}

extern "C" fn end(_: &PyObject, region: &PyObject) -> Option<Owned> {
    RegionObject(region).end()
}

/// Begins an asynchronous span, and returns the handle for `rtrace_async_end`.
extern "C" fn begin_async(module: &PyObject, region: &PyObject) -> Option<Owned> {
    let object = RegionObject(region);
    let region = object.region()?;
    // Only a guest may allocate.
    let mut attributes = [Detail::Mark { name: NameId::NONE }; MAX_ATTRIBUTES];
    let mut count = 0;
    for attribute in object.attributes().take(MAX_ATTRIBUTES) {
        attributes[count] = attribute;
        count += 1;
    }
    module.python().integer(adapter::begin_async_with(region, &attributes[..count]))
}

extern "C" fn name_thread(module: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    thread_names::name_once(module.python());
    Some(module.python().none())
}

extern "C" fn records_calls(module: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    module.python().integer(calls::has_started().into())
}
