//! Why a run recorded nothing, as far as the programs in its command line tell.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

const NOTHING_USED: &str = "it used no MPI, OpenMP, Kokkos, CUDA, NVTX or OpenCL that rtrace could follow. Build it with -finstrument-functions, or annotate it with rtrace.h, and link it dynamically";
/// An argument may name a file of data, however executable, which is not worth reading.
const LARGEST: u64 = 2 << 30;

/// One sentence. After a launcher, any word may be the program.
pub fn explain(words: &[OsString]) -> String {
    let found = words.iter().rev().find_map(|word| Some((word, obstacle(&executable(word)?)?)));
    let (program, reason) = found.unwrap_or((&words[0], NOTHING_USED));
    format!("{} recorded nothing: {reason}", program.display())
}

/// The file that running this word would start.
fn executable(word: &OsStr) -> Option<PathBuf> {
    let folders =
        std::env::var_os("PATH").filter(|_| !word.as_encoded_bytes().contains(&b'/')).unwrap_or_default();
    let can_run = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0 && file.len() < LARGEST)
    };
    std::env::split_paths(&folders).map(|folder| folder.join(word)).chain([word.into()]).find(can_run)
}

fn obstacle(path: &Path) -> Option<&'static str> {
    let bytes = std::fs::read(path).ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    let is_init = |name: &str| {
        ["MPI_Init", "MPI_Init_thread", "PMPI_Init", "PMPI_Init_thread", "mpi_init_"].contains(&name)
    };
    let inits: Vec<_> = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|symbol| symbol.name().is_ok_and(is_init))
        .collect();
    // A stripped program still has its MPI's messages.
    let has_mpi = inits.iter().any(ObjectSymbol::is_definition)
        || (inits.is_empty()
            && ["MPIR_Init_thread", "MPII_Init_thread", "ompi_mpi_init: "].into_iter().any(holds));
    if has_mpi {
        Some(
            "its MPI library is linked statically, so rtrace cannot come between them. Link it with the shared MPI library",
        )
    } else if elf.section_by_name(".interp").is_none()
        && elf.section_by_name(".text").is_some()
        && elf.dynamic_symbols().count() < 2
    {
        Some(
            "it is linked statically, so rtrace cannot be loaded into it. Link it dynamically, or annotate it and link it with `rtrace flags --static`",
        )
    } else if path.metadata().ok()?.mode() & 0o6000 != 0 {
        Some("it is set-user-id or set-group-id, so the system does not load rtrace into it")
    } else if holds("KOKKOS_PROFILE_LIBRARY") && !holds("KOKKOS_TOOLS_LIBS") {
        Some("it holds a Kokkos from before 3.7, which needs --kokkos")
    } else {
        None
    }
}
