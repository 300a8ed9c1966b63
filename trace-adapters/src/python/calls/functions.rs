//! What kind of function a code object is, and its region. Each is worked out once, while the function is the innermost.

use trace_writer::Region;
use trace_writer::adapter;

use super::{code_slots, qualified_names};
use crate::python::c_api::{Owned, PyObject, Python};
use crate::python::forks;

/// Parts of the paths of the standard library's files, and of installed packages'.
const LIBRARY_FOLDERS: [&str; 4] = ["/lib/python3", "/lib64/python3", "/site-packages/", "/dist-packages/"];

/// How a function's calls are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The user's own code, which is always recorded.
    Own,
    /// Code that is installed or generated. It is not recorded where calls are folded.
    Library,
    /// The import system's and rtrace's own code, which is never recorded.
    Hidden,
    /// Like `Hidden`, and the library calls inside it are folded.
    Folding,
    /// The function that loads a module. It is shown as `import NAME`, and the library calls inside it are folded.
    Import,
    /// The method with which a `threading.Thread` starts.
    ThreadStart,
    /// The method with which a pool's worker sends a result, after which it may be killed.
    SendResult,
}

/// Every kind, in the order of its declaration.
const KINDS: [Kind; 7] = [
    Kind::Own,
    Kind::Library,
    Kind::Hidden,
    Kind::Folding,
    Kind::Import,
    Kind::ThreadStart,
    Kind::SendResult,
];

/// What is known of a code object.
#[derive(Clone, Copy)]
pub struct Function {
    pub kind: Kind,
    /// The region, once a call was to be recorded. It is [`Region::NONE`] if the filter leaves the function out.
    region: Option<Region>,
}

/// The layout of a [`Function`] in a word, whose lowest byte is its kind.
const IS_KNOWN: usize = 1 << 8;
const HAS_REGION: usize = 1 << 9;
const REGION_SHIFT: u32 = 32;

impl Function {
    /// The function whose code this is. Gives nothing if `code` is no code object.
    #[inline(always)]
    pub fn of(code: &PyObject) -> Option<Self> {
        let word = code_slots::word(code)?;
        if word & IS_KNOWN == 0 {
            return Some(Self::meet(code));
        }
        let region = adapter::region_from_id((word >> REGION_SHIFT) as u64);
        let kind = *KINDS.get(usize::from(word as u8))?;
        Some(Self { kind, region: if word & HAS_REGION != 0 { Some(region) } else { None } })
    }

    #[cold]
    fn meet(code: &PyObject) -> Self {
        let python = code.python();
        // The module with `fork` does not exist yet as recording starts, and does before any of the program's code runs.
        forks::wrap_fork_functions(python);
        python.ignoring_errors(|| qualified_names::hand_down(code));
        let kind = python.ignoring_errors(|| kind_of(code)).unwrap_or(Kind::Library);
        let function = Self { kind, region: None };
        function.store_in(code);
        function
    }

    fn store_in(self, code: &PyObject) {
        let mut word = IS_KNOWN | self.kind as usize;
        if let Some(region) = self.region {
            word |= HAS_REGION | (adapter::id_from_region(region) as usize) << REGION_SHIFT;
        }
        code_slots::set_word(code, word);
    }

    /// The function's region, whose name is defined now if need be.
    #[inline(always)]
    pub fn region(self, code: &PyObject) -> Region {
        self.region.unwrap_or_else(|| self.define(code))
    }

    #[cold]
    fn define(self, code: &PyObject) -> Region {
        let defined = code.python().ignoring_errors(|| {
            let region = define_function(code)?;
            Self { region: Some(region), ..self }.store_in(code);
            Some(region)
        });
        defined.unwrap_or(Region::NONE)
    }
}

fn kind_of(code: &PyObject) -> Option<Kind> {
    let file = code.attribute(c"co_filename")?.encoded()?;
    let file = str::from_utf8(file.as_bytes()?).ok()?;
    let qualified_name = qualified_names::of(code)?.encoded()?;
    let qualified_name = qualified_name.as_bytes()?;
    if file.starts_with("<frozen importlib._bootstrap") {
        return Some(if qualified_name == b"_find_and_load" { Kind::Import } else { Kind::Hidden });
    }
    let module = module_name(code);
    let module = module.as_deref().and_then(PyObject::as_bytes).unwrap_or_default();
    Some(match (module, qualified_name) {
        (b"threading", b"Thread._bootstrap_inner") => Kind::ThreadStart,
        (b"multiprocessing.queues", b"SimpleQueue.put") => Kind::SendResult,
        (b"rtrace._blocks", _) => Kind::Folding,
        _ if module.starts_with(b"rtrace._") => Kind::Hidden,
        _ if file.starts_with('<') || LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder)) => {
            Kind::Library
        }
        _ => Kind::Own,
    })
}

/// The `__name__` among the function's globals, as `bytes`. Compiled code that reports its calls may have no frame.
fn module_name(code: &PyObject) -> Option<Owned> {
    let python = code.python();
    python.ignoring_errors(|| {
        if python.current_code()?.address() != code.address() {
            return None;
        }
        let key = python.string(c"__name__")?;
        python.current_frame()?.attribute(c"f_globals")?.dict_value(&key)?.encoded()
    })
}

/// Defines `module.qualname`, at the function's file and line. The filter also knows it without its module.
fn define_function(code: &PyObject) -> Option<Region> {
    let module = module_name(code);
    let module: Option<&[u8]> = match module.as_deref().and_then(PyObject::as_bytes) {
        // A spawned worker runs the script under another name, and its calls are to add up with its parent's.
        Some(b"__mp_main__") => Some(b"__main__"),
        other => other,
    };
    let qualified_name = qualified_names::of(code)?.encoded()?;
    let qualified_name = qualified_name.as_bytes()?;
    let file = code.attribute(c"co_filename")?.encoded()?;
    let file = file.as_bytes()?;
    let line = code.attribute(c"co_firstlineno")?.to_integer().max(1) as u32;
    adapter::as_guest(|guest| {
        let name = match module {
            Some(module) => [module, b".", qualified_name].concat(),
            None => qualified_name.to_vec(),
        };
        if !adapter::admits_function(guest, &name, &[qualified_name]) {
            return Region::NONE;
        }
        adapter::function_region(guest, &name, file, Some((file, line)))
    })
}

/// The region `import NAME`, for a call of the [`Kind::Import`] function that is the innermost now.
#[cold]
pub fn import_region(python: Python) -> Region {
    let region = python.ignoring_errors(|| {
        let module = python.local_variable(c"name")?.encoded()?;
        let module = module.as_bytes()?;
        adapter::as_guest(|guest| {
            let name = [b"import ", module].concat();
            if !adapter::admits_function(guest, &name, &[]) {
                return Region::NONE;
            }
            adapter::function_region(guest, &name, b"", None)
        })
    });
    region.unwrap_or(Region::NONE)
}
