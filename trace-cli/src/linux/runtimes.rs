//! Having a program, and each runtime in it, load `librtrace`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use trace_writer::Mode;
use trace_writer::adapter::{CUDA_DRIVER, Config, Library, Switch};

use super::library::{self, LIBRARY, MPI_LIBRARY};

pub const CUDA: &str = "CUDA_INJECTION64_PATH";
pub const NVTX: &str = "NVTX_INJECTION64_PATH";
pub const OPENCL: &str = "OPENCL_LAYERS";
pub const OPENMP: &str = "OMP_TOOL_LIBRARIES";
pub const KOKKOS: &str = "KOKKOS_TOOLS_LIBS";
pub const OLD_KOKKOS: &str = "KOKKOS_PROFILE_LIBRARY";
/// Names files of options for Open MPI's launcher.
const OPEN_MPI_OPTIONS: &str = "OMPI_MCA_mca_base_envar_file_prefix";

fn is_ours(path: &[u8]) -> bool {
    [LIBRARY, MPI_LIBRARY].iter().any(|ours| path.ends_with(ours.as_bytes()))
}

/// The other tool that `variable` names, if it names one.
pub fn other_tool(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|path| !path.is_empty() && !is_ours(path.as_bytes()))
}

/// The list in `variable`, less what an outer `rtrace record` has put there, and then `more`.
fn extended(variable: &str, separators: &[u8], more: &[PathBuf]) -> OsString {
    let inherited = std::env::var_os(variable).unwrap_or_default();
    let items = inherited.as_bytes().split(|byte| separators.contains(byte));
    let kept = items.filter(|item| !item.is_empty() && !is_ours(item));
    let all: Vec<&[u8]> = kept.chain(more.iter().map(|path| path.as_os_str().as_bytes())).collect();
    OsStr::from_bytes(&all.join(&separators[0])).into()
}

/// LLVM's OpenMP runtime, or Intel's build of it.
pub fn find_libomp() -> Option<PathBuf> {
    let load = |name: &str| Library::load(name)?.path_of(c"__kmpc_fork_call");
    ["libomp.so.5", "libomp.so", "libiomp5.so"].into_iter().find_map(load)
}

fn libomp(given: &Path) -> Result<PathBuf> {
    if given.as_os_str().is_empty() {
        return find_libomp().context(
            "--libomp: LLVM's OpenMP runtime is not installed. On Debian it is in libomp-dev; or name one with --libomp=PATH",
        );
    }
    let path = given.canonicalize().with_context(|| format!("--libomp: {}", given.display()))?;
    let is_runtime =
        Library::load(&path).is_some_and(|library| library.path_of(c"__kmpc_fork_call").is_some());
    ensure!(is_runtime, "--libomp: {} is not LLVM's OpenMP runtime", given.display());
    ensure!(
        library::is_one_word(&path),
        "--libomp: {} cannot be preloaded: it has a space, a colon or a comma",
        path.display()
    );
    Ok(path)
}

/// Sets the variables through which the libraries are loaded, and returns what users should be told.
pub fn inject(command: &mut Command, config: &Config) -> Result<Option<String>> {
    let (prefix, is_on) = (library::prefix()?, config.mode() != Mode::Off);
    let ours = prefix.join(LIBRARY);
    // In this order: `librtrace` looks for the real MPI after itself, and the runtime for its tool before.
    let mut preloaded =
        Vec::from_iter((is_on && config.mpi != Switch::Off).then(|| prefix.join(MPI_LIBRARY)));
    preloaded.push(ours.clone());
    preloaded.extend(config.libomp.as_deref().map(libomp).transpose()?);
    command.env("LD_PRELOAD", extended("LD_PRELOAD", b": ", &preloaded));
    if !is_on {
        return Ok(None);
    }
    let mut taken = Vec::new();
    let kokkos = if config.kokkos == Switch::On { &[KOKKOS, OLD_KOKKOS][..] } else { &[KOKKOS] };
    for (variables, rival, switch) in [
        (&[CUDA][..], CUDA, config.cuda),
        (&[NVTX], NVTX, config.nvtx),
        (&[OPENMP], OPENMP, config.openmp),
        (kokkos, OLD_KOKKOS, config.kokkos),
    ] {
        match (switch, [variables[0], rival].into_iter().find(|variable| other_tool(variable).is_some())) {
            (Switch::Off, _) => {}
            (_, Some(variable)) => taken.push(variable),
            (_, None) => _ = command.envs(variables.iter().map(|variable| (variable, &ours))),
        }
    }
    if config.opencl != Switch::Off {
        command.env(OPENCL, extended(OPENCL, b":", &[ours]));
    }
    if !taken.is_empty() {
        return Ok(Some(format!(
            "another tool is named in {}, so rtrace leaves that to it",
            taken.join(" and ")
        )));
    }
    let lacks_driver = config.cuda == Switch::On && Library::load(CUDA_DRIVER).is_none();
    Ok(lacks_driver.then(|| format!("CUDA is not recorded: there is no NVIDIA driver ({CUDA_DRIVER}) here")))
}

/// Has Open MPI's launcher pass the command's variables to other hosts, as other launchers do unasked.
pub fn pass_to_other_hosts(command: &mut Command) {
    let inherited =
        ["RTRACE", "LAMA_TRACE"].map(OsStr::new).into_iter().filter(|name| std::env::var_os(name).is_some());
    let names: std::collections::BTreeSet<&OsStr> =
        command.get_envs().map(|(name, _)| name).chain(inherited).collect();
    let options: String = names.iter().map(|name| format!("-x {}\n", name.display())).collect();
    // Without a place for the file, the ranks on this host are still recorded.
    if let Ok(file) = library::cached("mpirun.conf", options.as_bytes()) {
        command.env(OPEN_MPI_OPTIONS, extended(OPEN_MPI_OPTIONS, b",", &[file]));
    }
}
