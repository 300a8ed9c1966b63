//! Why a run recorded nothing, as far as the programs in its command line tell.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use object::{Object, ObjectSymbol};
use trace_writer::adapter::options::{ADAPTERS, Adapter, LegacyVariable, Loading};

/// An argument may name a file of data, however executable, which is not worth reading.
const MAX_PROGRAM_BYTES: u64 = 2 << 30;
/// Bits of a file's mode.
const ANY_EXECUTE: u32 = 0o111;
const SET_USER_OR_GROUP_ID: u32 = 0o6000;

const MPI_INIT_SYMBOLS: [&str; 5] =
    ["MPI_Init", "MPI_Init_thread", "PMPI_Init", "PMPI_Init_thread", "mpi_init_"];
/// Parts of MPICH's and Open MPI's messages, which even a stripped program holds if it links them statically.
const MPI_MESSAGES: [&str; 3] = ["MPIR_Init_thread", "MPII_Init_thread", "ompi_mpi_init: "];

/// Why a program recorded nothing.
enum Reason {
    StaticMpi,
    StaticProgram,
    SetId,
    /// The program holds a version of a runtime that reads only the legacy variable.
    OldRuntime(&'static Adapter, LegacyVariable),
    /// Nothing stands in the way, so the program did nothing that is recorded.
    NothingUsed,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::StaticMpi => out.write_str(
                "its MPI library is linked statically, so rtrace cannot come between them. Link it with the shared \
                 MPI library",
            ),
            Self::StaticProgram => out.write_str(
                "it is linked statically, so rtrace cannot be loaded into it. Link it dynamically, or annotate it \
                 and link it with `rtrace flags --static`",
            ),
            Self::SetId => {
                out.write_str("it is set-user-id or set-group-id, so the system does not load rtrace into it")
            }
            Self::OldRuntime(Adapter { name, key, .. }, legacy) => {
                write!(out, "it holds a {name} from before {}, which needs --{key}", legacy.replaced_in)
            }
            Self::NothingUsed => write!(
                out,
                "it used no {} that rtrace could follow. Build it with -finstrument-functions, or annotate it with \
                 rtrace.h, and link it dynamically",
                runtime_names()
            ),
        }
    }
}

/// One sentence on why the command in `words` recorded nothing. After a launcher, any word may be the program.
pub fn explain(words: &[OsString]) -> String {
    let (program, reason) = first_obstacle(words).unwrap_or((&words[0], Reason::NothingUsed));
    format!("{} recorded nothing: {reason}", program.display())
}

/// One sentence on why the command in `words` has samples and no calls, unless it simply made none that rtrace follows.
pub fn explain_only_samples(words: &[OsString]) -> Option<String> {
    let (program, reason) = first_obstacle(words)?;
    Some(format!("{} recorded no calls: {reason}", program.display()))
}

fn first_obstacle(words: &[OsString]) -> Option<(&OsStr, Reason)> {
    words.iter().rev().find_map(|word| Some((word.as_os_str(), find_obstacle(&find_executable(word)?)?)))
}

/// The names of all the runtimes, as in "MPI, OpenMP or CUDA".
fn runtime_names() -> String {
    let mut names: Vec<&str> = ADAPTERS.iter().map(|adapter| adapter.name).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

/// The file that running this word would start.
fn find_executable(word: &OsStr) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    let is_path = word.as_encoded_bytes().contains(&b'/');
    if !is_path && let Some(search_path) = env::var_os("PATH") {
        candidates.extend(env::split_paths(&search_path).map(|folder| folder.join(word)));
    }
    candidates.push(word.into());
    candidates.into_iter().find(|path| may_be_program(path))
}

fn may_be_program(path: &Path) -> bool {
    let Ok(file) = path.metadata() else { return false };
    file.is_file() && file.mode() & ANY_EXECUTE != 0 && file.len() < MAX_PROGRAM_BYTES
}

/// What keeps rtrace out of the program at `path`, if that is an ELF file and anything does.
fn find_obstacle(path: &Path) -> Option<Reason> {
    let bytes = fs::read(path).ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    if has_static_mpi(&elf, &bytes) {
        Some(Reason::StaticMpi)
    } else if is_static(&elf) {
        Some(Reason::StaticProgram)
    } else if path.metadata().ok()?.mode() & SET_USER_OR_GROUP_ID != 0 {
        Some(Reason::SetId)
    } else {
        find_old_runtime(&bytes)
    }
}

fn has_static_mpi(elf: &object::File, bytes: &[u8]) -> bool {
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    let inits: Vec<_> =
        symbols.filter(|symbol| symbol.name().is_ok_and(|name| MPI_INIT_SYMBOLS.contains(&name))).collect();
    if inits.is_empty() {
        MPI_MESSAGES.into_iter().any(|message| holds_text(bytes, message))
    } else {
        inits.iter().any(ObjectSymbol::is_definition)
    }
}

/// Whether the file has code, but names no loader and has no dynamic symbol beyond the null one.
fn is_static(elf: &object::File) -> bool {
    elf.section_by_name(".interp").is_none()
        && elf.section_by_name(".text").is_some()
        && elf.dynamic_symbols().count() < 2
}

/// Finds a runtime whose legacy variable the program knows, and whose present one it does not.
fn find_old_runtime(bytes: &[u8]) -> Option<Reason> {
    for adapter in ADAPTERS {
        if let Loading::ToolVariable { variable, legacy: Some(legacy) } = adapter.loading
            && holds_text(bytes, legacy.variable)
            && !holds_text(bytes, variable)
        {
            return Some(Reason::OldRuntime(adapter, legacy));
        }
    }
    None
}

fn holds_text(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
