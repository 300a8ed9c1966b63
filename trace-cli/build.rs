//! Builds `librtrace` for the command to embed.
//!
//! Cargo cannot hand one package's shared library to another, so this runs a second Cargo, with a
//! target folder of its own. The library is always optimised: it runs inside users' programs.

use std::env;
use std::path::PathBuf;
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
    let library = target_dir.join(target).join("preload/librtrace.so");
    println!("cargo::rustc-env=LIBRTRACE_FILE={}", library.display());
}
