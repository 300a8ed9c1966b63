//! Building the programs that each make the same events.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Execute, SCRATCH, Sandbox};
use crate::tracers::{self, Tracer};
use crate::{is_installed, source};

pub const FLOOR: &str = "The floor";
pub const OURS: [&str; 3] = ["rtrace, Rust", "rtrace, C", "rtrace, C++"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Floor,
    /// One of [`OURS`].
    Main,
    Peer,
    /// A scope that is paused or filtered out.
    Skipped,
    Other,
}

pub struct Contender<'a> {
    pub label: String,
    pub role: Role,
    pub tracer: Tracer,
    /// Without the loop's arguments.
    pub command: Box<dyn Fn() -> Command + 'a>,
}

/// This program, running one of its own loops.
pub fn own(sandbox: &Sandbox, name: &str, threads: u32) -> Command {
    let mut command = sandbox.command(std::env::current_exe().unwrap());
    command.args([name, &threads.to_string()]);
    command
}

fn build_rust_peers() -> PathBuf {
    let (manifest, target) = (source("../peers/Cargo.toml"), Path::new(SCRATCH).join("peers"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--quiet", "--manifest-path"]).arg(manifest);
    assert!(cargo.arg("--target-dir").arg(&target).status().unwrap().success());
    target.join("release")
}

/// The floor comes first. A peer that is not installed is left out, and named.
pub fn all<'a>(sandbox: &'a Sandbox) -> Vec<Contender<'a>> {
    let compiler = |name: &str| {
        let mut compiler = sandbox.compiler(&source(&format!("{name}.c")), name);
        compiler.arg("-O2");
        compiler
    };
    compiler("hook").arg("-finstrument-functions").succeeds();
    compiler("macro").args(sandbox.flags()).succeeds();
    compiler("by_name").args(sandbox.flags()).succeeds();
    let mut cpp = sandbox.command("c++");
    cpp.args(["-O2", "-xc++", "-o"]).arg(sandbox.path("macro++")).arg(source("macro.c"));
    cpp.args(sandbox.flags()).succeeds();

    let mut all = Vec::new();
    let mut add = |label: &str, role, tracer, options: &'a str, program: &'a str| {
        let command = move || {
            let mut command = match (program, tracer) {
                ("floor" | "scope", _) => own(sandbox, program, 1),
                (_, Tracer::Uftrace) => tracers::uftrace(sandbox, &sandbox.path(program)),
                ("recorded hook", _) => sandbox.record(sandbox.path("hook")),
                ("recorded scope", _) => {
                    let mut command = sandbox.record(std::env::current_exe().unwrap());
                    command.args(["scope", "1"]);
                    command
                }
                _ => sandbox.command(sandbox.path(program)),
            };
            command.env("RTRACE", options);
            command
        };
        all.push(Contender { label: label.into(), role, tracer, command: Box::new(command) });
    };
    add(FLOOR, Role::Floor, Tracer::None, "", "floor");
    let ours = OURS.into_iter().zip(["scope", "macro", "macro++"]);
    ours.clone().for_each(|(label, program)| add(label, Role::Main, Tracer::Ours, "", program));

    let built = build_rust_peers();
    for name in ["tracy", "puffin"] {
        std::fs::copy(built.join(name), sandbox.path(name)).unwrap();
    }
    let builds = |name, flags: &[&str]| {
        compiler(name).arg("-I").arg(source("")).args(flags).outcome().status.success()
    };
    let has_otf2 = builds("otf2", &["-lopen-trace-format2"]) || builds("otf2", &["-lotf2"]);
    let has_lttng = ["lttng", "babeltrace2"].into_iter().all(is_installed)
        && builds("lttng", &["-llttng-ust", "-llttng-ust-common", "-ldl"]);
    for (label, tracer, program, is_there) in [
        ("Tracy", Tracer::Tracy, "tracy", true),
        ("libotf2", Tracer::Counting, "otf2", has_otf2),
        ("puffin", Tracer::Counting, "puffin", true),
        ("uftrace", Tracer::Uftrace, "hook", is_installed("uftrace")),
        ("LTTng-UST", Tracer::Lttng, "lttng", has_lttng),
    ] {
        if is_there {
            add(label, Role::Peer, tracer, "", program)
        } else {
            println!("{label} is not installed")
        }
    }

    for (label, program) in ours {
        add(&format!("{label}, paused"), Role::Skipped, Tracer::None, "paused", program);
        add(&format!("{label}, filtered"), Role::Skipped, Tracer::None, "exclude=region", program);
    }
    for (label, tracer, options, program) in [
        ("Rust under `rtrace record`", Tracer::Ours, "", "recorded scope"),
        ("`-finstrument-functions`", Tracer::Ours, "", "recorded hook"),
        ("The same, filtered", Tracer::None, "exclude=empty", "recorded hook"),
        ("The same, with no tracer", Tracer::None, "", "hook"),
        ("`rtrace_enter` by name", Tracer::Ours, "", "by_name"),
        ("C, time mode", Tracer::None, "time", "macro"),
        ("C, under a depth limit", Tracer::Ours, "depth=9", "macro"),
        ("C, throttled", Tracer::None, "throttle", "macro"),
    ] {
        add(label, Role::Other, tracer, options, program);
    }
    all
}
