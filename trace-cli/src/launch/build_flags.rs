//! `rtrace flags`, which prints the flags for building against `librtrace`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::library;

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

/// Prints the flags on one line.
pub fn run(args: &Flags) -> Result<()> {
    let prefix = library::prefix()?;
    let compile = compiler_flags(&prefix);
    let link = if args.r#static { static_linker_flags(&prefix) } else { shared_linker_flags(&prefix) };
    let line = match args {
        Flags { prefix: true, .. } => prefix.display().to_string(),
        Flags { cflags: true, libs: false, .. } => compile,
        Flags { libs: true, cflags: false, .. } => link,
        // The module must come before the program, and it is the module that needs the library.
        Flags { fortran: true, .. } => format!("{}/include/rtrace.f90 {link}", prefix.display()),
        _ => format!("{compile} {link}"),
    };
    writeln!(io::stdout(), "{line}")?;
    Ok(())
}

/// The flags that find the headers under `prefix`.
pub fn compiler_flags(prefix: &Path) -> String {
    format!("-I{}/include", prefix.display())
}

/// The flags that link the shared library under `prefix`, and find it at run time.
pub fn shared_linker_flags(prefix: &Path) -> String {
    format!("-L{0}/lib -Wl,-rpath,{0}/lib -lrtrace", prefix.display())
}

fn static_linker_flags(prefix: &Path) -> String {
    format!("{}/lib/librtrace.a -lpthread -ldl -lm", prefix.display())
}
