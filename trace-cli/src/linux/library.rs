//! Where `librtrace` and the files for building against it are: installed beside the command, or unpacked from inside it.

use std::fs::{DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use trace_core::read::user_cache_dir;
use trace_core::text::stable_hash;

/// The library's place under [`prefix`].
pub const LIBRARY: &str = "lib/librtrace.so";
/// That of the library of MPI's names, which is only ever preloaded.
pub const MPI_LIBRARY: &str = "lib/librtrace-mpi.so";

macro_rules! files {
    ($($kind:ident $($name:literal),* in $folder:literal;)*) => {
        [$($((concat!($folder, "/", $name), files!($kind $name))),*),*]
    };
    (built $name:literal) => { include_bytes!(concat!(env!("OUT_DIR"), "/", $name)) };
    (header $name:literal) => { include_bytes!(concat!("../../../trace-adapters/include/", $name)) };
    (package $name:literal) => { include_bytes!(concat!("../../../trace-adapters/package/", $name)) };
}

pub static FILES: [(&str, &[u8]); 13] = files! {
    built "librtrace.so", "librtrace-mpi.so", "librtrace.a" in "lib";
    header "rtrace.h", "rtrace.f90", "rtrace/disabled.h", "rtrace/lama.hpp", "rtrace/axom.hpp", "rtrace/tulip.h" in "include";
    package "rtrace.pc", "rtrace-static.pc" in "lib/pkgconfig";
    package "rtrace-config.cmake", "rtrace-config-version.cmake" in "lib/cmake/rtrace";
};

/// A directory that holds the libraries, the headers and the packages.
pub fn prefix() -> Result<PathBuf> {
    let installed = std::env::current_exe().ok().and_then(|exe| Some(exe.parent()?.parent()?.to_owned()));
    if let Some(prefix) = installed.filter(|prefix| is_one_word(prefix) && prefix.join(LIBRARY).is_file()) {
        return Ok(prefix);
    }
    unpacked(env!("RTRACE_FILES_HASH"), &FILES)
        .context("cannot unpack librtrace; set XDG_CACHE_HOME to a directory that you can write")
}

/// A file with these contents, in the user's cache.
pub fn cached(name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    Ok(unpacked(&format!("{:016x}", stable_hash(contents)), &[(name, contents)])?.join(name))
}

/// A folder with these files, whose name changes with their contents.
fn unpacked(name: &str, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    let in_cache =
        user_cache_dir().filter(|dir| is_one_word(dir)).and_then(|dir| unpack(dir.join(name), files).ok());
    in_cache.map_or_else(|| unpack(private_temp_dir()?.join(name), files), Ok)
}

/// `LD_PRELOAD`, `-Wl,` and `$(rtrace flags)` each split a path at one of these.
pub fn is_one_word(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" \t\n:,".contains(byte))
}

/// A directory that no other user can write: its library is going to be run.
fn private_temp_dir() -> io::Result<PathBuf> {
    let temp = Some(std::env::temp_dir())
        .filter(|dir| is_one_word(dir) && dir.is_absolute())
        .unwrap_or("/tmp".into());
    let user = tempfile::tempfile_in(&temp)?.metadata()?.uid();
    let dir = temp.join(format!("rtrace-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    let found = dir.symlink_metadata()?;
    let private = found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0;
    if private { Ok(dir) } else { Err(io::Error::other(format!("{} is not yours alone", dir.display()))) }
}

/// Many ranks may do this at once, so each file appears whole or not at all.
pub fn unpack(prefix: PathBuf, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    for &(name, bytes) in files {
        let filled = (name.ends_with(".pc") || name.ends_with(".cmake"))
            .then(|| String::from_utf8_lossy(bytes).replace("@VERSION@", env!("CARGO_PKG_VERSION")));
        let (path, bytes) = (prefix.join(name), filled.as_ref().map_or(bytes, String::as_bytes));
        let is_there = || path.metadata().is_ok_and(|found| found.len() == bytes.len() as u64);
        if is_there() {
            continue;
        }
        let dir = path.parent().unwrap_or(&prefix);
        std::fs::create_dir_all(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        // On NFS, replacing a library would pull it from under the ranks that have loaded it.
        if let Err(lost) = file.persist_noclobber(&path)
            && !is_there()
        {
            lost.file.persist(&path)?;
        }
    }
    Ok(prefix)
}

pub fn compiler_flags(prefix: &Path) -> String {
    format!("-I{}/include", prefix.display())
}

/// Those for the shared library.
pub fn linker_flags(prefix: &Path) -> String {
    format!("-L{0}/lib -Wl,-rpath,{0}/lib -lrtrace", prefix.display())
}

#[derive(clap::Args)]
pub struct Flags {
    /// Link the static library
    #[arg(long)]
    pub r#static: bool,
    /// Only the compiler's flags
    #[arg(long)]
    pub cflags: bool,
    /// Only the linker's flags
    #[arg(long)]
    pub libs: bool,
    /// The Fortran module's source and the linker's flags, to go before the program's sources
    #[arg(long, conflicts_with_all = ["cflags", "libs"])]
    pub fortran: bool,
    /// The folder with the libraries, the headers, and the pkg-config and CMake packages
    #[arg(long, exclusive = true)]
    pub prefix: bool,
}

impl Flags {
    pub const EXAMPLES: &str = "\
Examples:
  cc app.c $(rtrace flags)
  gfortran $(rtrace flags --fortran) app.f90
  cmake -B build -DCMAKE_PREFIX_PATH=$(rtrace flags --prefix)";
}

/// `rtrace flags`.
pub fn print_flags(args: &Flags) -> Result<()> {
    let folder = prefix()?;
    let (prefix, compile) = (folder.display(), compiler_flags(&folder));
    let link = if args.r#static {
        format!("{prefix}/lib/librtrace.a -lpthread -ldl -lm")
    } else {
        linker_flags(&folder)
    };
    let line = match args {
        Flags { prefix: true, .. } => prefix.to_string(),
        Flags { cflags: true, libs: false, .. } => compile,
        Flags { libs: true, cflags: false, .. } => link,
        // The module must come before the program, and it is the module that needs the library.
        Flags { fortran: true, .. } => format!("{prefix}/include/rtrace.f90 {link}"),
        _ => format!("{compile} {link}"),
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}
