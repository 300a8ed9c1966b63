//! Builds `librtrace`, and the library of MPI's names, for the command to embed.
//!
//! Cargo cannot hand one package's shared library to another, so this runs a second Cargo, with a
//! target folder of its own. The library is always optimised: it runs inside users' programs.

#[path = "../trace-adapters/src/mpi/symbols.rs"]
mod symbols;

use std::collections::BTreeSet;
use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    for package in ["trace-core", "trace-writer", "trace-adapters"] {
        for part in ["src", "Cargo.toml"] {
            println!("cargo::rerun-if-changed=../{package}/{part}");
        }
    }
    for file in ["trace-adapters/build.rs", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{file}");
    }
    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    let target_dir = env::var_os("RTRACE_LIBRARY_BUILD_DIR").map_or(out.join("librtrace"), PathBuf::from);
    let status = Command::new(variable("CARGO"))
        .current_dir(root)
        .args(["build", "--package", "trace-adapters", "--profile", "preload", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&target_dir)
        // Sharing the outer build's folder would wait for its lock, and Clippy links nothing.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo starts");
    assert!(status.success(), "librtrace did not build");
    let built = target_dir.join(target).join("preload");
    std::fs::copy(built.join("librtrace.so"), out.join("librtrace.so")).expect("librtrace.so is copied");
    seal_archive(&built.join("librtrace.a"), &out);
    make_preloaded(&out);

    // Every rank of a job needs this as it starts, and hashing the libraries takes milliseconds.
    let mut hasher = DefaultHasher::new();
    variable("CARGO_PKG_VERSION").hash(&mut hasher);
    ["librtrace.so", "librtrace-mpi.so", "librtrace.a"]
        .iter()
        .for_each(|name| hash_files(&out.join(name), &mut hasher));
    for folder in ["../trace-adapters/include", "../trace-adapters/package"] {
        println!("cargo::rerun-if-changed={folder}");
        hash_files(Path::new(folder), &mut hasher);
    }
    println!("cargo::rustc-env=RTRACE_FILES_HASH={:016x}", hasher.finish());
}

/// Hashes a file, or all in a folder.
fn hash_files(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = path.read_dir() else { return std::fs::read(path).expect("it is read").hash(hasher) };
    let paths: BTreeSet<PathBuf> = entries.map(|entry| entry.expect("it is listed").path()).collect();
    paths.iter().for_each(|path| hash_files(path, hasher));
}

/// Runs one of binutils' programs in `out`, or the one that `variable` names.
fn run(out: &Path, variable: &str, default: &str, arguments: &[&str]) {
    println!("cargo::rerun-if-env-changed={variable}");
    let tool = env::var_os(variable).unwrap_or(default.into());
    let status = Command::new(tool).current_dir(out).args(arguments).status();
    assert!(status.is_ok_and(|status| status.success()), "{default} failed; it comes with binutils");
}

/// Makes `librtrace-mpi.so`: a stub for each name of each MPI call, which jumps into `librtrace`.
///
/// Programs link `librtrace`, and a linker that found those names there would drop the real library.
fn make_preloaded(out: &Path) {
    let export = |name: &str| format!(".globl {name}\n.type {name}, @function\n{name}:\n");
    let mut text = String::from(".section .note.GNU-stack, \"\", @progbits\n.text\n");
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "x86_64") {
        let align = format!(".balign {}\n", symbols::STUB_BYTES);
        text += &format!("{align}.cfi_startproc\n{}", export("rtrace_mpi_stubs_"));
        let names = symbols::rows().flat_map(|row| symbols::FORMS.map(|form| (row, form)));
        for (number, (row, form)) in names.enumerate() {
            let label = if row.is_exported(form) { export(&row.symbol(form)) } else { String::new() };
            text += &format!("{label}mov ${number}, %r11d\njmp *rtrace_mpi_enter_@GOTPCREL(%rip)\n{align}");
        }
        text += &export("rtrace_preloaded_writer_v1");
        text += "jmp *rtrace_shared_writer_@GOTPCREL(%rip)\n.cfi_endproc\n";
    }
    std::fs::write(out.join("mpi.s"), text).expect("mpi.s is written");
    run(out, "AS", "as", &["-o", "mpi.o", "mpi.s"]);
    let link = ["-shared", "-s", "--eh-frame-hdr", "-z", "relro", "-z", "nodelete", "-rpath", "$ORIGIN"];
    run(out, "RTRACE_LD", "ld", &[&link[..], &["-o", "librtrace-mpi.so", "mpi.o", "librtrace.so"]].concat());
}

/// Makes the static library one object that shows only what the shared one does.
///
/// As Rust leaves it, it would clash with any other Rust library in the program, and call the
/// program's `malloc`: see `trace-adapters/src/system_heap.rs`.
fn seal_archive(archive: &Path, out: &Path) {
    let archive = archive.to_str().expect("the build folder's name is UTF-8");
    let wraps = ["--wrap=malloc", "--wrap=calloc", "--wrap=realloc", "--wrap=free", "--wrap=realpath"];
    let link = ["-r", "--force-group-allocation", "-u", "rtrace_enter", "-o", "rtrace.o"];
    run(out, "RTRACE_LD", "ld", &[&link[..], &wraps, &[archive]].concat());
    let kept =
        ["!rtrace_local", "!rtrace_mpi_*", "!rtrace_shared_*", "rtrace_*", "__cyg_profile_func_*", "dlclose"];
    let shown = [&kept.map(|pattern| ["-G", pattern]).concat()[..], &["-W", "dlclose"]].concat();
    let trim =
        ["--wildcard", "--strip-debug", "-R", ".llvmbc", "-R", ".llvmcmd", "-R", ".llvm_addrsig", "rtrace.o"];
    run(out, "OBJCOPY", "objcopy", &[&shown[..], &trim].concat());
    run(out, "AR", "ar", &["rcsD", "librtrace.a", "rtrace.o"]);
}
