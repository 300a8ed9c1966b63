//! Finding the CUPTI that goes with a program's CUDA.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::sys::guest::variable;
use crate::sys::library::Library;

/// Names a CUPTI library, in place of the search.
pub const CUPTI_VARIABLE: &str = "RTRACE_CUPTI";

/// The newest CUDA version that the driver supports, as `1000 * major + 10 * minor`.
pub fn driver_version(driver: Library) -> Option<i32> {
    let mut version = 0;
    // SAFETY: the function has this type, and needs no initialisation.
    let status = unsafe {
        driver.function::<unsafe extern "C" fn(&mut i32) -> u32>(c"cuDriverGetVersion")?(&mut version)
    };
    (status == 0).then_some(version)
}

/// Loads the best CUPTI for this process, and says which file or name that was.
pub fn load_cupti() -> Option<(Library, PathBuf)> {
    let path_in = |name| variable(name).map(|value| PathBuf::from(OsStr::from_bytes(&value)));
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mapped = maps
        .split(|&byte| byte == b'\n')
        .filter_map(|line| Some(&line[line.iter().position(|&byte| byte == b'/')?..]));
    let mapped: Vec<&Path> = mapped.map(|path| Path::new(OsStr::from_bytes(path))).collect();
    let toolkits: Vec<PathBuf> = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(path_in)
        .chain(["/usr/local/cuda".into()])
        .collect();
    let driver = Library::if_loaded(super::DRIVER).and_then(driver_version);
    let places =
        path_in(CUPTI_VARIABLE).map_or_else(|| candidates(&mapped, &toolkits, driver), |path| vec![path]);
    places.into_iter().find_map(|path| Some((Library::load(&path)?, path)))
}

/// Where to look, in order, given the files that the process has mapped.
fn candidates(mapped: &[&Path], toolkits: &[PathBuf], driver: Option<i32>) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().and_then(OsStr::to_str).unwrap_or_default().to_owned();
    // Two copies in one process would fight over the driver.
    if let Some(loaded) =
        mapped.iter().find(|path| name(path).starts_with("libcupti") && name(path).contains(".so"))
    {
        return vec![loaded.into()];
    }
    let runtime = mapped.iter().find(|path| {
        ["libcudart", "libnvrtc.", "libcublas."].iter().any(|start| name(path).starts_with(start))
    });
    let own = runtime.and_then(|path| name(path).split_once(".so.")?.1.split('.').next()?.parse().ok());
    let usable = [13, 12].into_iter().filter(|&major| driver.is_none_or(|version| version >= 1000 * major));
    let mut places = Vec::new();
    for major in
        own.into_iter().filter(|&major| major >= 12).chain(usable.filter(|&major| Some(major) != own))
    {
        // Beside the runtime; in a wheel; in a toolkit, from `lib64` or from `targets/x86_64-linux/lib`.
        let near = ["", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];
        let near =
            runtime.and_then(|path| path.parent()).into_iter().flat_map(|dir| near.map(|way| dir.join(way)));
        let installed =
            toolkits.iter().flat_map(|root| ["extras/CUPTI/lib64", "lib64", "lib"].map(|dir| root.join(dir)));
        places.extend(
            near.chain([PathBuf::new()]).chain(installed).map(|dir| dir.join(format!("libcupti.so.{major}"))),
        );
    }
    places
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
        assert_eq!(
            (found[4].as_str(), found.last().unwrap().as_str()),
            ("libcupti.so.12", "/cuda/lib/libcupti.so.13")
        );
    }

    #[test]
    fn none_is_newer_than_the_driver() {
        assert_eq!(places(&[], 13_000)[..2], ["libcupti.so.13", "/cuda/extras/CUPTI/lib64/libcupti.so.13"]);
        assert!(places(&[], 12_080).iter().all(|path| path.ends_with(".so.12")));
    }
}
