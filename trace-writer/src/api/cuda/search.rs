//! Finding the CUPTI that goes with a program's CUDA.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::driver;
use crate::sys::environment::path_variable;
use crate::sys::library::Library;

/// Names a CUPTI library, in place of the search.
pub const CUPTI_VARIABLE: &str = "RTRACE_CUPTI";

/// The major versions of CUDA that are supported, the newest first.
const MAJOR_VERSIONS: [i32; 2] = [13, 12];
const OLDEST_MAJOR_VERSION: i32 = 12;
/// How the names of the libraries start that tell which CUDA a program uses.
const RUNTIME_PREFIXES: [&str; 3] = ["libcudart", "libnvrtc.", "libcublas."];
/// The ways from a runtime's folder to CUPTI's: beside it; in a wheel; in a toolkit, from `lib64` or from
/// `targets/x86_64-linux/lib`.
const FOLDERS_NEAR_RUNTIME: [&str; 4] =
    ["", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];
const FOLDERS_IN_TOOLKIT: [&str; 3] = ["extras/CUPTI/lib64", "lib64", "lib"];

/// The newest CUDA version that the driver supports, as `1000 * major + 10 * minor`.
pub fn driver_version(driver: Library) -> Option<i32> {
    type GetVersion = unsafe extern "C" fn(&mut i32) -> u32;
    // SAFETY: the function has this type.
    let get_version = unsafe { driver.function::<GetVersion>(c"cuDriverGetVersion") }?;
    let mut version = 0;
    // SAFETY: the function needs no initialisation.
    let status = unsafe { get_version(&mut version) };
    (status == 0).then_some(version)
}

/// Loads the best CUPTI for this process, and says which file or name that was.
pub fn load_cupti() -> Option<(Library, PathBuf)> {
    let paths = match path_variable(CUPTI_VARIABLE) {
        Some(path) => vec![path],
        None => candidates_for_this_process(),
    };
    paths.into_iter().find_map(|path| Some((Library::load(&path)?, path)))
}

fn candidates_for_this_process() -> Vec<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mapped: Vec<&Path> = maps.split(|&byte| byte == b'\n').filter_map(path_of_mapping).collect();
    let mut toolkits: Vec<PathBuf> =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path_variable).collect();
    toolkits.push("/usr/local/cuda".into());
    let driver_version = Library::if_loaded(driver::LIBRARY).and_then(driver_version);
    candidates(&mapped, &toolkits, driver_version)
}

/// The file with which a line of a `maps` file ends, if it has one.
fn path_of_mapping(line: &[u8]) -> Option<&Path> {
    let start = line.iter().position(|&byte| byte == b'/')?;
    Some(Path::new(OsStr::from_bytes(&line[start..])))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Where to look for CUPTI, in order, given the files that the process has mapped.
fn candidates(mapped: &[&Path], toolkits: &[PathBuf], driver_version: Option<i32>) -> Vec<PathBuf> {
    let is_cupti = |path: &&Path| file_name(path).starts_with("libcupti") && file_name(path).contains(".so");
    // Two copies in one process would fight over the driver.
    if let Some(loaded) = mapped.iter().copied().find(is_cupti) {
        return vec![loaded.into()];
    }
    let is_runtime = |path: &&Path| RUNTIME_PREFIXES.iter().any(|prefix| file_name(path).starts_with(prefix));
    let runtime = mapped.iter().copied().find(is_runtime);
    let folders = folders_to_search(runtime, toolkits);
    let mut paths = Vec::new();
    for major in versions_to_try(runtime.and_then(major_version_of), driver_version) {
        paths.extend(folders.iter().map(|folder| folder.join(format!("libcupti.so.{major}"))));
    }
    paths
}

/// The number after `.so.` in a library's name.
fn major_version_of(library: &Path) -> Option<i32> {
    let (_, version) = file_name(library).split_once(".so.")?;
    version.split('.').next()?.parse().ok()
}

/// The program's own major version, if it is supported, and then the others that the driver can serve.
fn versions_to_try(own: Option<i32>, driver_version: Option<i32>) -> Vec<i32> {
    let mut versions = Vec::new();
    if let Some(own) = own
        && own >= OLDEST_MAJOR_VERSION
    {
        versions.push(own);
    }
    for major in MAJOR_VERSIONS {
        if Some(major) != own && driver_version.is_none_or(|version| version >= 1000 * major) {
            versions.push(major);
        }
    }
    versions
}

fn folders_to_search(runtime: Option<&Path>, toolkits: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Some(runtime_folder) = runtime.and_then(Path::parent) {
        folders.extend(FOLDERS_NEAR_RUNTIME.map(|way| runtime_folder.join(way)));
    }
    // With no folder, the loader uses its own search path.
    folders.push(PathBuf::new());
    for toolkit in toolkits {
        folders.extend(FOLDERS_IN_TOOLKIT.map(|folder| toolkit.join(folder)));
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(mapped: &[&str], driver: i32) -> Vec<String> {
        let mapped: Vec<&Path> = mapped.iter().map(Path::new).collect();
        candidates(&mapped, &["/cuda".into()], Some(driver))
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    }

    #[test]
    fn the_programs_own_comes_first() {
        let runtime = "/py/nvidia/cuda_runtime/lib/libcudart.so.12";
        assert_eq!(places(&[runtime, "/torch/libcupti-ab12.so.12"], 13_000), ["/torch/libcupti-ab12.so.12"]);
        let found = places(&["/lib/libc.so.6", runtime], 13_000);
        assert_eq!(found[1], "/py/nvidia/cuda_runtime/lib/../../cuda_cupti/lib/libcupti.so.12");
        assert_eq!(found[4], "libcupti.so.12");
        assert_eq!(found.last().unwrap(), "/cuda/lib/libcupti.so.13");
    }

    #[test]
    fn none_is_newer_than_the_driver() {
        assert_eq!(places(&[], 13_000)[..2], ["libcupti.so.13", "/cuda/extras/CUPTI/lib64/libcupti.so.13"]);
        assert!(places(&[], 12_080).iter().all(|path| path.ends_with(".so.12")));
    }
}
