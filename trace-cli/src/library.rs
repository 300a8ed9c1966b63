//! Where `librtrace` and the files for building against it are: installed beside the command, or unpacked from inside it.

use std::fs::{DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use trace_core::read::user_cache_dir;

use crate::args::Flags;

/// The library's place under [`prefix`].
pub const LIBRARY: &str = "lib/librtrace.so";

macro_rules! files {
    ($($kind:ident $($name:literal),* in $folder:literal;)*) => {
        [$($((concat!($folder, "/", $name), files!($kind $name))),*),*]
    };
    (built $name:literal) => { include_bytes!(concat!(env!("OUT_DIR"), "/", $name)) };
    (header $name:literal) => { include_bytes!(concat!("../../trace-adapters/include/", $name)) };
    (package $name:literal) => { include_bytes!(concat!("../../trace-adapters/package/", $name)) };
}

static FILES: [(&str, &[u8]); 12] = files! {
    built "librtrace.so", "librtrace.a" in "lib";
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
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), FILES).hash(&mut hasher);
    let version = format!("{:016x}", hasher.finish());
    let in_cache =
        user_cache_dir().filter(|dir| is_one_word(dir)).and_then(|dir| unpack(dir.join(&version)).ok());
    let in_temp = || private_temp_dir().and_then(|dir| unpack(dir.join(&version)));
    in_cache
        .map_or_else(in_temp, Ok)
        .context("cannot unpack librtrace; set XDG_CACHE_HOME to a directory that you can write")
}

/// `LD_PRELOAD`, `-Wl,` and `$(rtrace flags)` each split a path at one of these.
fn is_one_word(path: &Path) -> bool {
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
fn unpack(prefix: PathBuf) -> io::Result<PathBuf> {
    for (name, bytes) in FILES {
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

/// `rtrace flags`.
pub fn print_flags(args: &Flags) -> Result<()> {
    let prefix = prefix()?;
    let prefix = prefix.display();
    let compile = format!("-I{prefix}/include");
    let link = if args.r#static {
        format!("{prefix}/lib/librtrace.a -lpthread -ldl -lm")
    } else {
        format!("-L{prefix}/lib -Wl,-rpath,{prefix}/lib -lrtrace")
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
