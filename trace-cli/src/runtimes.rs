//! The device runtimes: having them load `librtrace`, and `rtrace doctor`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use trace_core::text::printable;
use trace_writer::adapter::{self, CUDA_DRIVER, CUPTI_VARIABLE, Config, Library, Switch};

use crate::library;

const CUDA: &str = "CUDA_INJECTION64_PATH";
const NVTX: &str = "NVTX_INJECTION64_PATH";
const OPENCL: &str = "OPENCL_LAYERS";

fn is_ours(path: &[u8]) -> bool {
    path.ends_with(library::LIBRARY.as_bytes())
}

/// The other tool that `variable` names, if it names one.
fn other_tool(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|path| !path.is_empty() && !is_ours(path.as_bytes()))
}

/// Sets the variables through which each runtime loads `ours`, and returns what users should be told.
pub fn inject(command: &mut Command, ours: &Path, config: &Config) -> Option<String> {
    let mut taken = Vec::new();
    for (variable, switch) in [(CUDA, config.cuda), (NVTX, config.nvtx)] {
        match (switch, other_tool(variable)) {
            (Switch::Off, _) => {}
            (_, Some(_)) => taken.push(variable),
            (_, None) => _ = command.env(variable, ours),
        }
    }
    let mut layers = std::env::var_os(OPENCL).unwrap_or_default();
    if config.opencl != Switch::Off && !layers.as_bytes().split(|&byte| byte == b':').any(is_ours) {
        layers.push(if layers.is_empty() { "" } else { ":" });
        layers.push(ours);
        command.env(OPENCL, layers);
    }
    if !taken.is_empty() {
        return Some(format!(
            "another tool is named in {}, so rtrace leaves that to it",
            taken.join(" and ")
        ));
    }
    let lacks_driver = config.cuda == Switch::On && Library::load(CUDA_DRIVER).is_none();
    lacks_driver.then(|| format!("CUDA is not recorded: there is no NVIDIA driver ({CUDA_DRIVER}) here"))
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

pub fn doctor() -> Result<()> {
    let nvtx = other_tool(NVTX)
        .map_or("yes: ranges, marks and thread names. It needs no GPU".into(), |tool| {
            format!("no: {NVTX} names {}", tool.display())
        });
    let clock = if adapter::cycle_counter_is_trusted() {
        "the cycle counter"
    } else {
        "the monotonic clock, which is slower: the kernel does not trust the cycle counter"
    };
    let lines = [
        ("Library", library::prefix()?.join(library::LIBRARY).display().to_string()),
        ("Clock", clock.into()),
        ("Host", "yes: annotations and -finstrument-functions".into()),
        ("CUDA", cuda()),
        ("NVTX", nvtx),
        ("OpenCL", opencl()),
    ];
    Ok(lines.iter().try_for_each(|(what, state)| writeln!(io::stdout(), "{what:<8} {}", printable(state)))?)
}
