//! Having a program, and each runtime in it, load `librtrace`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use trace_writer::adapter::options::{ADAPTERS, Adapter, Config, Loading, Mode, Probe, Switch};

use super::library::{self, LIBRARY, MPI_LIBRARY};
use super::probes;
use super::tool_variables::{extended_list, other_tool};

/// The loader splits `LD_PRELOAD` at each of these.
const PRELOAD_SEPARATORS: &[u8] = b": ";

/// Sets the variables through which the libraries under `prefix` are loaded. Returns a warning for the user, if a
/// runtime will not be recorded.
pub fn inject(command: &mut Command, config: &Config, prefix: &Path) -> Result<Option<String>> {
    let adapters = enabled_adapters(config);
    preload(command, config, &adapters, prefix)?;
    allow_preloading_before_address_sanitizer(command);

    let librtrace = prefix.join(LIBRARY);
    for adapter in &adapters {
        if other_tool(adapter).is_none() {
            name_as_tool(command, adapter, adapter.switch(config), &librtrace);
        }
    }
    Ok(other_tools_warning(&adapters).or_else(|| missing_runtime_warning(config, &adapters)))
}

/// The adapters that the options leave on.
fn enabled_adapters(config: &Config) -> Vec<&'static Adapter> {
    if config.mode() == Mode::Off {
        return Vec::new();
    }
    ADAPTERS.iter().filter(|adapter| adapter.switch(config) != Switch::Off).collect()
}

/// Sets `LD_PRELOAD`. The order matters: `librtrace` looks for the real MPI after itself, and the OpenMP runtime
/// looks for its tool before itself.
fn preload(command: &mut Command, config: &Config, adapters: &[&Adapter], prefix: &Path) -> Result<()> {
    let mut libraries = Vec::new();
    // The wrappers of GCC's OpenMP, and those of a program's own calls of CUPTI, are put in by way of imports too.
    let redirects_imports = |adapter: &&Adapter| {
        matches!(adapter.loading, Loading::Imports)
            || matches!(adapter.probe, Probe::Libomp | Probe::CudaDriverAndCupti)
    };
    if adapters.iter().any(redirects_imports) {
        libraries.push(prefix.join(MPI_LIBRARY));
    }
    libraries.push(prefix.join(LIBRARY));
    if let Some(given) = &config.libomp {
        libraries.push(resolve_libomp(given)?);
    }
    command.env("LD_PRELOAD", extended_list("LD_PRELOAD", PRELOAD_SEPARATORS, &libraries));
    Ok(())
}

/// The library that the `libomp` option means. An empty path means the installed one.
fn resolve_libomp(given: &Path) -> Result<PathBuf> {
    if given.as_os_str().is_empty() {
        return probes::find_libomp().context(
            "--libomp: LLVM's OpenMP runtime is not installed. On Debian it is in libomp-dev; or name one with \
             --libomp=PATH",
        );
    }
    let path = given.canonicalize().with_context(|| format!("--libomp: {}", given.display()))?;
    ensure!(
        probes::locate_libomp(&path).is_some(),
        "--libomp: {} is not LLVM's OpenMP runtime",
        given.display()
    );
    ensure!(
        library::is_one_word(&path),
        "--libomp: {} cannot be preloaded: it has a space, a colon or a comma",
        path.display()
    );
    Ok(path)
}

/// AddressSanitizer would refuse to start behind a preloaded library, though `librtrace` replaces no allocator.
fn allow_preloading_before_address_sanitizer(command: &mut Command) {
    let mut options = OsString::from("verify_asan_link_order=0");
    if let Some(inherited) = env::var_os("ASAN_OPTIONS") {
        options.push(":");
        options.push(inherited);
    }
    command.env("ASAN_OPTIONS", options);
}

/// Names `librtrace` in the variable from which the adapter's runtime loads its tools.
fn name_as_tool(command: &mut Command, adapter: &Adapter, switch: Switch, librtrace: &Path) {
    match adapter.loading {
        Loading::ToolVariable { variable, legacy } => {
            command.env(variable, librtrace);
            if let Some(legacy) = legacy
                && switch == Switch::On
            {
                command.env(legacy.variable, librtrace);
            }
        }
        Loading::ToolList { variable, separator } => {
            command.env(variable, extended_list(variable, &[separator], &[librtrace.into()]));
        }
        // `preload` has done all that is needed.
        Loading::Imports => {}
    }
}

/// The warning that other tools hold the places of some of these adapters.
fn other_tools_warning(adapters: &[&Adapter]) -> Option<String> {
    // The warning is alphabetical, except that runtimes which have two variables come last.
    let mut taken = Vec::new();
    for adapter in adapters {
        if let Some(tool) = other_tool(adapter) {
            let has_two_variables = matches!(adapter.loading, Loading::ToolVariable { legacy: Some(_), .. });
            taken.push((has_two_variables, tool.variable));
        }
    }
    if taken.is_empty() {
        return None;
    }
    taken.sort_unstable();
    let variables: Vec<&str> = taken.into_iter().map(|(_, variable)| variable).collect();
    Some(format!("another tool is named in {}, so rtrace leaves that to it", variables.join(" and ")))
}

/// The warning that the user has asked for a runtime which cannot work on this host.
fn missing_runtime_warning(config: &Config, adapters: &[&Adapter]) -> Option<String> {
    for adapter in adapters {
        if adapter.switch(config) == Switch::On
            && let Some(lack) = probes::missing_requirement(adapter.probe)
        {
            return Some(format!("{} is not recorded: {lack} here", adapter.name));
        }
    }
    None
}
