//! Where `librtrace` and the files for building against it are: installed beside the command, or unpacked from
//! inside it. Either way they lie under a *prefix*, in `lib` and `include`.

use std::borrow::Cow;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Result, anyhow};
use trace_core::read::user_cache_dir;
use trace_core::text::stable_hash;

use super::noexec::{check_loadable, check_not_noexec};

/// The path of `librtrace` under a prefix.
pub const LIBRARY: &str = "lib/librtrace.so";
/// The path under a prefix of the library of MPI's stubs, which is only ever preloaded.
pub const MPI_LIBRARY: &str = "lib/librtrace-mpi.so";

/// Bits of a file's mode.
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// A library that `build.rs` has made.
macro_rules! built {
    ($name:literal) => {
        (concat!("lib/", $name), include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

/// A header, or the Fortran module.
macro_rules! header {
    ($name:literal) => {
        (concat!("include/", $name), include_bytes!(concat!("../../../trace-adapters/include/", $name)))
    };
}

/// A file for pkg-config or CMake, which goes into `$folder`.
macro_rules! package {
    ($folder:literal, $name:literal) => {
        (concat!($folder, "/", $name), include_bytes!(concat!("../../../trace-adapters/package/", $name)))
    };
}

/// Each file that the command embeds: its path under a prefix, and its contents.
pub static FILES: [(&str, &[u8]); 13] = [
    built!("librtrace.so"),
    built!("librtrace-mpi.so"),
    built!("librtrace.a"),
    header!("rtrace.h"),
    header!("rtrace.f90"),
    header!("rtrace/disabled.h"),
    header!("rtrace/lama.hpp"),
    header!("rtrace/axom.hpp"),
    header!("rtrace/tulip.h"),
    package!("lib/pkgconfig", "rtrace.pc"),
    package!("lib/pkgconfig", "rtrace-static.pc"),
    package!("lib/cmake/rtrace", "rtrace-config.cmake"),
    package!("lib/cmake/rtrace", "rtrace-config-version.cmake"),
];

/// A directory that holds the libraries, the headers and the packages, and from which the libraries can be loaded.
pub fn prefix() -> Result<PathBuf> {
    find_prefix(None)
}

/// A [`prefix`] that other hosts are likely to see. They cannot see this host's temporary folders, so the run's
/// `output` folder is tried before those.
pub fn prefix_for_other_hosts(output: &Path) -> Result<PathBuf> {
    find_prefix(Some(output))
}

fn find_prefix(shared_folder: Option<&Path>) -> Result<PathBuf> {
    if let Some(prefix) = installed_prefix() {
        return Ok(prefix);
    }
    in_first_usable_folder(shared_folder, unpack_loadable).map_err(|failures| {
        anyhow!(
            "cannot unpack librtrace where it can be loaded ({failures}); set XDG_CACHE_HOME to a directory that you \
             can write and run programs from"
        )
    })
}

/// The prefix in whose `bin` this command is, if that holds a usable `librtrace`.
fn installed_prefix() -> Option<PathBuf> {
    let command = env::current_exe().ok()?;
    let prefix = command.parent()?.parent()?;
    let is_usable = is_one_word(prefix) && check_loadable(&prefix.join(LIBRARY)).is_ok();
    is_usable.then(|| prefix.to_owned())
}

/// Unpacks [`FILES`] into a subfolder that is named by their hash, and returns that if the library can be loaded there.
fn unpack_loadable(folder: &Path) -> io::Result<PathBuf> {
    check_not_noexec(folder)?;
    let prefix = unpack(folder.join(env!("RTRACE_FILES_HASH")), &FILES)?;
    check_loadable(&prefix.join(LIBRARY))?;
    Ok(prefix)
}

/// The path of a file with this name and these contents, in the user's cache or a temporary folder.
pub fn cached_file(name: &str, contents: &[u8]) -> Option<PathBuf> {
    let hash = format!("{:016x}", stable_hash(contents));
    let unpack_file = |folder: &Path| unpack(folder.join(&hash), &[(name, contents)]);
    let folder = in_first_usable_folder(None, unpack_file).ok()?;
    Some(folder.join(name))
}

/// Each folder that was tried in vain, with the cause.
struct UnusableFolders(Vec<(PathBuf, io::Error)>);

impl fmt::Display for UnusableFolders {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut separator = "";
        for (folder, cause) in &self.0 {
            write!(out, "{separator}{}: {cause}", folder.display())?;
            separator = "; ";
        }
        Ok(())
    }
}

/// Tries `work` on the user's cache, on a private folder in `shared_folder`, and on private temporary folders, until
/// it succeeds.
fn in_first_usable_folder(
    shared_folder: Option<&Path>,
    work: impl Fn(&Path) -> io::Result<PathBuf>,
) -> Result<PathBuf, UnusableFolders> {
    let cache = user_cache_dir();
    let mut candidates = Vec::new();
    candidates.extend(cache.clone());
    candidates.extend(shared_folder.map(Path::to_owned));
    candidates.extend([env::temp_dir(), "/tmp".into(), "/var/tmp".into()]);
    candidates.dedup();

    let try_candidate = |candidate: &Path| {
        if !candidate.is_absolute() || !is_one_word(candidate) {
            return Err(io::Error::other("its path is relative, or has a space, a colon or a comma"));
        }
        if Some(candidate) == cache.as_deref() {
            return work(candidate);
        }
        // Among the user's traces, the folder is hidden.
        let name = if Some(candidate) == shared_folder { ".rtrace" } else { "rtrace" };
        work(&private_dir_in(candidate, name)?)
    };
    let mut failures = Vec::new();
    for candidate in candidates {
        match try_candidate(&candidate) {
            Ok(found) => return Ok(found),
            Err(cause) => failures.push((candidate, cause)),
        }
    }
    Err(UnusableFolders(failures))
}

/// Whether `path` survives `LD_PRELOAD`, `-Wl,` and `$(rtrace flags)`, which split at spaces, colons or commas.
pub fn is_one_word(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" \t\n:,".contains(byte))
}

/// Makes or finds a directory that no other user can write, since its library is going to be run.
fn private_dir_in(parent: &Path, name: &str) -> io::Result<PathBuf> {
    let user = tempfile::tempfile_in(parent)?.metadata()?.uid();
    let dir = parent.join(format!("{name}-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    let found = dir.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & WRITABLE_BY_OTHERS == 0;
    if !is_private {
        return Err(io::Error::other(format!("{} is not yours alone", dir.display())));
    }
    Ok(dir)
}

/// Writes each file, given by its path and its contents, under `prefix` unless it is there. Returns `prefix`.
pub fn unpack(prefix: PathBuf, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    for &(name, contents) in files {
        write_if_missing(&prefix.join(name), &with_version(name, contents))?;
    }
    Ok(prefix)
}

/// The contents of the file `name`, with rtrace's version filled in if it is for pkg-config or CMake.
fn with_version<'a>(name: &str, contents: &'a [u8]) -> Cow<'a, [u8]> {
    if !name.ends_with(".pc") && !name.ends_with(".cmake") {
        return contents.into();
    }
    let text = String::from_utf8_lossy(contents).replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    text.into_bytes().into()
}

/// Writes a file unless one of the right length is there. Many ranks may do this at once, so the file appears whole
/// or not at all.
fn write_if_missing(path: &Path, contents: &[u8]) -> io::Result<()> {
    let is_there = || path.metadata().is_ok_and(|found| found.len() == contents.len() as u64);
    if is_there() {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    // On NFS, replacing a library would pull it from under the ranks that have loaded it.
    if let Err(refused) = file.persist_noclobber(path)
        && !is_there()
    {
        refused.file.persist(path)?;
    }
    Ok(())
}
