//! `rtrace doctor`.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::Result;
use trace_core::text::printable;
use trace_writer::adapter::{self, CUDA_DRIVER, CUPTI_VARIABLE, Library};

use super::library;
use super::runtimes::{CUDA, KOKKOS, NVTX, OLD_KOKKOS, OPENCL, OPENMP, find_libomp, other_tool};

/// What the launcher in the search path says of itself.
pub fn launcher_version() -> Option<String> {
    let output = Command::new("mpiexec").arg("--version").stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}

fn mpi() -> String {
    let launcher = match launcher_version() {
        _ if !cfg!(target_arch = "x86_64") => return "no: only on x86-64".into(),
        Some(version) => {
            format!("mpiexec is: {}", version.lines().next().unwrap_or_default().trim_end_matches(':'))
        }
        None => "There is no mpiexec in the search path".into(),
    };
    format!("yes: programs that link Open MPI or one of the MPICH family dynamically. {launcher}")
}

fn openmp() -> String {
    match find_libomp() {
        Some(path) => format!(
            "yes: with LLVM's or Intel's runtime. For programs from GCC, --libomp uses {}",
            path.display()
        ),
        None => {
            "only programs that bring LLVM's or Intel's runtime. For those from GCC, install libomp".into()
        }
    }
}

/// `state`, unless one of these variables names another tool.
fn unless_taken(variables: &[&str], state: &str) -> String {
    let taken = |variable: &&str| Some(format!("no: {variable} names {}", other_tool(variable)?.display()));
    variables.iter().find_map(taken).unwrap_or(state.into())
}

fn cuda() -> String {
    let Some(version) = Library::load(CUDA_DRIVER).map(adapter::driver_version) else {
        return format!("no: there is no NVIDIA driver ({CUDA_DRIVER})");
    };
    let driver = version.map_or("a driver".into(), |version| {
        format!("a driver for CUDA {}.{}", version / 1000, version % 1000 / 10)
    });
    match (other_tool(CUDA), adapter::load_cupti()) {
        (Some(tool), _) => format!("no: {CUDA} names {}", tool.display()),
        (_, Some((_, path))) => format!(
            "yes: kernels, copies and calls, with {driver} and {}, or the program's own CUPTI",
            path.display()
        ),
        (_, None) => format!(
            "only programs that bring their own CUPTI, as PyTorch does: there is {driver}, and no libcupti. Name one in {CUPTI_VARIABLE}"
        ),
    }
}

fn opencl() -> String {
    let Some(loader) = Library::load("libOpenCL.so.1") else {
        return "only programs that bring their own loader: there is no libOpenCL.so.1".into();
    };
    let folder = std::env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut drivers: Vec<String> =
        files.filter_map(|file| Some(file.path().file_stem()?.to_string_lossy().into())).collect();
    drivers.sort();
    // A loader that takes layers has the variable's name in it.
    let takes_layers = loader.path_of(c"clGetPlatformIDs").and_then(|path| std::fs::read(path).ok());
    match takes_layers.map(|bytes| bytes.windows(OPENCL.len()).any(|part| part == OPENCL.as_bytes())) {
        Some(false) => {
            "only annotated regions: this libOpenCL.so.1 takes no layers. ocl-icd 2.3 and later do".into()
        }
        _ if drivers.is_empty() => "no: there is a loader, and no driver is registered with it".into(),
        _ => format!("yes: kernels, transfers and calls, with the drivers {}", drivers.join(", ")),
    }
}

pub fn run() -> Result<()> {
    let clock = if adapter::cycle_counter_is_trusted() {
        "the cycle counter"
    } else {
        "the monotonic clock, which is slower: the kernel does not trust the cycle counter"
    };
    let lines = [
        ("Library", library::prefix()?.join(library::LIBRARY).display().to_string()),
        ("Clock", clock.into()),
        ("Host", "yes: annotations and -finstrument-functions".into()),
        ("MPI", mpi()),
        ("OpenMP", unless_taken(&[OPENMP], &openmp())),
        ("Kokkos", unless_taken(&[KOKKOS, OLD_KOKKOS], "yes: kernels, regions, fences and deep copies")),
        ("CUDA", cuda()),
        ("NVTX", unless_taken(&[NVTX], "yes: ranges, marks and thread names. It needs no GPU")),
        ("OpenCL", opencl()),
    ];
    Ok(lines.iter().try_for_each(|(what, state)| writeln!(io::stdout(), "{what:<8} {}", printable(state)))?)
}
