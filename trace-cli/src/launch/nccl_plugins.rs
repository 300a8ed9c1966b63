//! The profiler plugin that NCCL would load with none named in the environment. Naming `librtrace` would displace it.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variable that names NCCL's profiler plugin, in the environment or in a file of NCCL's settings.
pub const VARIABLE: &str = "NCCL_PROFILER_PLUGIN";
/// The library that NCCL looks for if nothing names one.
const DEFAULT_LIBRARY: &str = "libnccl-profiler.so";
/// How the symbols of a profiler start. Failing all else, NCCL looks for them in its network plugin.
const SYMBOL_START: &str = "ncclProfiler_v";

/// The name or the path of the user's profiler plugin, if there is one.
pub fn default_profiler() -> Option<PathBuf> {
    named_in_settings().or_else(default_library).or_else(network_plugin_with_profiler)
}

fn named_in_settings() -> Option<PathBuf> {
    let own_file = env::var_os("NCCL_CONF_FILE")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".nccl.conf")));
    own_file.into_iter().chain(["/etc/nccl.conf".into()]).find_map(|file| {
        let settings = fs::read_to_string(file).ok()?;
        let value = settings.lines().find_map(|line| line.strip_prefix(VARIABLE)?.strip_prefix('='))?;
        Some(value.into())
    })
}

fn default_library() -> Option<PathBuf> {
    if let Some(path) = in_library_path(DEFAULT_LIBRARY) {
        return Some(path);
    }
    file_mentions(Path::new("/etc/ld.so.cache"), &format!("/{DEFAULT_LIBRARY}\0"))
        .then(|| DEFAULT_LIBRARY.into())
}

fn network_plugin_with_profiler() -> Option<PathBuf> {
    let name = env::var("NCCL_NET_PLUGIN").unwrap_or_else(|_| "libnccl-net.so".into());
    let path = if name.contains('/') {
        name.into()
    } else {
        in_library_path(&name).or_else(|| in_library_path(&format!("libnccl-net-{name}.so")))?
    };
    file_mentions(&path, SYMBOL_START).then_some(path)
}

fn in_library_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("LD_LIBRARY_PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn file_mentions(path: &Path, text: &str) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
