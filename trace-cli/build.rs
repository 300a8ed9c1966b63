//! Builds `librtrace` for the command to embed.
//!
//! Cargo cannot hand one package's shared library to another, so this runs a second Cargo, with a
//! target folder of its own. The library is always optimised: it runs inside users' programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    for package in ["trace-core", "trace-writer", "trace-adapters"] {
        for part in ["src", "Cargo.toml"] {
            println!("cargo::rerun-if-changed=../{package}/{part}");
        }
    }
    for file in ["trace-adapters/build.rs", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{file}");
    }
    let (target, target_dir) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("librtrace"));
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
    let out = PathBuf::from(variable("OUT_DIR"));
    std::fs::copy(built.join("librtrace.so"), out.join("librtrace.so")).expect("librtrace.so is copied");
    seal_archive(&built.join("librtrace.a"), &out);
}

/// Makes the static library one object that shows only what the shared one does.
///
/// As Rust leaves it, it would clash with any other Rust library in the program, and call the
/// program's `malloc`: see `trace-adapters/src/system_heap.rs`.
fn seal_archive(archive: &Path, out: &Path) {
    let run = |variable: &str, default: &str, arguments: &[&str], file: Option<&Path>| {
        println!("cargo::rerun-if-env-changed={variable}");
        let tool = env::var_os(variable).unwrap_or(default.into());
        let status = Command::new(tool).current_dir(out).args(arguments).args(file).status();
        assert!(status.is_ok_and(|status| status.success()), "{default} failed; it comes with binutils");
    };
    let wraps = ["--wrap=malloc", "--wrap=calloc", "--wrap=realloc", "--wrap=free", "--wrap=realpath"];
    let link = ["-r", "--force-group-allocation", "-u", "rtrace_enter", "-o", "rtrace.o"];
    run("RTRACE_LD", "ld", &[&link[..], &wraps].concat(), Some(archive));
    let shown = [
        "-G",
        "!rtrace_local",
        "-G",
        "rtrace_*",
        "-G",
        "__cyg_profile_func_*",
        "-G",
        "dlclose",
        "-W",
        "dlclose",
    ];
    let trim =
        ["--wildcard", "--strip-debug", "-R", ".llvmbc", "-R", ".llvmcmd", "-R", ".llvm_addrsig", "rtrace.o"];
    run("OBJCOPY", "objcopy", &[&shown[..], &trim].concat(), None);
    run("AR", "ar", &["rcsD", "librtrace.a", "rtrace.o"], None);
}
