//! SQLite built with `-finstrument-functions`: a real program that makes a great many calls.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use trace_core::text::stable_hash;

use super::{Execute, SCRATCH, Sandbox, source};

/// The workload's argument that gives a little over 100 million events.
pub const ROWS: &str = "100000";

const FLAGS: [&str; 4] =
    ["-O2", "-finstrument-functions", "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"];

/// The folder in which the libsqlite3-sys crate keeps the amalgamation.
fn amalgamation() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: Value = serde_json::from_str(&cargo.succeeds().stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "libsqlite3-sys").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("sqlite3")
}

/// Builds the workload. SQLite itself takes minutes to compile, so its object file is kept.
pub fn build(sandbox: &Sandbox) -> PathBuf {
    let folder = amalgamation();
    let key = stable_hash(format!("{} {}", folder.display(), FLAGS.join(" ")).as_bytes());
    let object = Path::new(SCRATCH).join(format!("sqlite3-{key:016x}.o"));
    if !object.exists() {
        eprintln!("compiling SQLite into {}", object.display());
        let partial = sandbox.path("sqlite3.o");
        let mut cc = Command::new("cc");
        cc.args(FLAGS).arg("-c").arg(folder.join("sqlite3.c")).arg("-o").arg(&partial);
        assert!(cc.status().unwrap().success());
        std::fs::rename(partial, &object).unwrap();
    }
    let mut cc = sandbox.compiler(&source("sqlite_workload.c"), "sqlite");
    cc.args(FLAGS).arg("-isystem").arg(folder).arg(object).arg("-lm").succeeds();
    sandbox.path("sqlite")
}
