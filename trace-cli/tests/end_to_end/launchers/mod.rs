//! Under every launcher, one job is one run with the right ranks, and two jobs never mix.

mod mpi;
mod slurm;
mod torchrun;
mod variables;

use std::collections::BTreeSet;
use std::fs;

use trace_core::read::{Options, Pick, Run};
use trace_core::rewrite::seal;

use crate::support::Sandbox;

/// The runs in the working directory, each opened by the tag in a file's name.
fn open_runs(sandbox: &Sandbox) -> Vec<Run> {
    let mut opened = BTreeSet::new();
    let mut runs = Vec::new();
    for file in sandbox.files("rtrace") {
        if opened.contains(&file) {
            continue;
        }
        let tag = file.to_str().unwrap().rsplit('.').nth(3).unwrap();
        let run = Run::read_native(&[sandbox.cwd()], &Options { pick: Pick::Run(tag.into()), cache: None })
            .unwrap();
        opened.extend(run.processes().iter().map(|process| process.path().to_owned()));
        runs.push(run);
    }
    runs
}

/// Each run as its processes' last arguments and ranks, such as `10:0 10:1`, sorted. Each job has its own argument.
fn runs(sandbox: &Sandbox) -> Vec<String> {
    let describe = |run: &Run| {
        let metas = run.processes().iter().map(|process| &process.meta);
        let mut members: Vec<String> =
            metas.map(|meta| format!("{}:{}", meta.command.last().unwrap(), meta.rank)).collect();
        members.sort();
        members.join(" ")
    };
    let mut runs: Vec<String> = open_runs(sandbox).iter().map(describe).collect();
    runs.sort();
    runs
}

/// Panics unless `rtrace record` has indexed every trace, so that indexing it again changes nothing.
#[track_caller]
fn assert_indexed(sandbox: &Sandbox) {
    for trace in sandbox.files("rtrace") {
        let before = fs::read(&trace).unwrap();
        seal(&trace).unwrap();
        assert!(fs::read(&trace).unwrap() == before, "{} had no index", trace.display());
    }
}

/// Writes an executable shell script beside the working directory.
fn write_script(sandbox: &Sandbox, name: &str, text: &str) {
    fs::write(sandbox.path(name), format!("#!/bin/sh -e\n{text}\n")).unwrap();
    fs::set_permissions(sandbox.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}
