//! Finding out whether a process's interpreter can be read.

use std::io;
use std::ops::Range;

use object::{Object, ObjectSegment, ObjectSymbol};
use trace_symbols::ElfFile;
use trace_symbols::python::Layout;

use super::memory::{ProcessMemory, read_pieces};

/// The interpreter in one process, from an `exec` or a fork to the next `exec`.
#[derive(Clone, Debug)]
pub struct Interpreter {
    /// Tells this from every other interpreter that the sampler has met.
    pub number: u64,
    pub layout: &'static Layout,
    /// The addresses of `_PyRuntime` and `PyCode_Type`.
    pub runtime: u64,
    pub code_type: u64,
    /// The addresses of the interpreter's machine code.
    pub code: Range<u64>,
}

/// Why an interpreter's frames cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// rtrace does not know the structures of this version or build.
    UnknownVersion,
    /// The kernel does not let the sampler read the process's memory.
    Forbidden,
}

impl Obstacle {
    /// The line that tells the user what to do about it.
    pub fn advice(self) -> String {
        let cause = match self {
            Self::UnknownVersion => format!("that needs CPython {} with the GIL", Layout::VERSIONS),
            Self::Forbidden => {
                "the kernel forbids reading the program's memory, as when kernel.yama.ptrace_scope is not 0"
                    .into()
            }
        };
        format!("the samples have no Python functions: {cause}. Use `rtrace record --python` instead")
    }
}

/// The address in `file` of a symbol that it exports.
fn exported(file: &object::File, name: &str) -> Option<u64> {
    let symbol = file.dynamic_symbols().find(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name))?;
    Some(symbol.address())
}

/// Whether a file holds an interpreter, and does not only start one that is in a library.
pub fn holds_interpreter(file: &ElfFile) -> bool {
    file.is_intact() && file.object().is_some_and(|elf| exported(&elf, "PyEval_EvalCode").is_some())
}

impl Interpreter {
    /// Examines the interpreter in `file`, which the process of the thread `tid` has loaded at `bias`. Gives nothing if
    /// the thread is gone.
    pub fn examine(file: &ElfFile, bias: u64, tid: u32, number: u64) -> Option<Result<Self, Obstacle>> {
        let elf = file.object()?;
        let address_of = |name| Some(exported(&elf, name)?.wrapping_add(bias));
        let [Some(version), Some(runtime), Some(code_type)] =
            ["Py_Version", "_PyRuntime", "PyCode_Type"].map(address_of)
        else {
            return Some(Err(Obstacle::UnknownVersion));
        };
        let layout = Layout::of(&mut ProcessMemory::of(tid), version, code_type);
        // This comes second, so that a thread which has just ended does not pass for an unknown version.
        if let Err(cause) = read_pieces(tid, &[version], &mut [0]) {
            return (cause.kind() == io::ErrorKind::PermissionDenied).then_some(Err(Obstacle::Forbidden));
        }
        let Some(layout) = layout else { return Some(Err(Obstacle::UnknownVersion)) };
        let segments = || elf.segments().filter(|segment| segment.permissions().executable());
        let start = segments().map(|segment| segment.address()).min()?;
        let end = segments().map(|segment| segment.address() + segment.size()).max()?;
        Some(Ok(Self {
            number,
            layout,
            runtime,
            code_type,
            code: start.wrapping_add(bias)..end.wrapping_add(bias),
        }))
    }
}
