//! Building the programs that each make the same events.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Execute, SCRATCH, Sandbox};
use crate::system::{is_installed, source, this_program};
use crate::tracers::{self, Tracer};

/// rtrace's usual way to record a region, in each language.
const OURS: [(&str, Program); 3] = [
    ("rtrace, Rust", Program::OwnLoop("scope")),
    ("rtrace, C", Program::Built("macro")),
    ("rtrace, C++", Program::Built("macro++")),
];

/// What a contender's figures are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContenderKind {
    /// The least that any tracer must do.
    Floor,
    /// One of [`OURS`].
    Main,
    /// Another tracer.
    Peer,
    /// A scope that is paused or filtered out.
    Skipped,
    /// Another way to record with rtrace.
    Other,
}

/// What a contender runs. A name is that of a loop in `children.rs`, or of a program in the sandbox.
#[derive(Clone, Copy)]
enum Program {
    OwnLoop(&'static str),
    RecordedOwnLoop(&'static str),
    Built(&'static str),
    RecordedBuilt(&'static str),
}

/// One way to make the events.
pub struct Contender {
    pub label: String,
    pub kind: ContenderKind,
    pub tracer: Tracer,
    /// The value of `RTRACE`.
    options: &'static str,
    program: Program,
}

impl Contender {
    /// The contender's command, without the timed loop's arguments.
    pub fn command(&self, sandbox: &Sandbox) -> Command {
        let mut command = match self.program {
            Program::OwnLoop(name) => own_loop(sandbox, name, 1),
            Program::RecordedOwnLoop(name) => {
                let mut command = sandbox.record(this_program());
                command.args([name, "1"]);
                command
            }
            Program::Built(name) if self.tracer == Tracer::Uftrace => {
                tracers::uftrace(sandbox, &sandbox.path(name))
            }
            Program::Built(name) => sandbox.command(sandbox.path(name)),
            Program::RecordedBuilt(name) => sandbox.record(sandbox.path(name)),
        };
        command.env("RTRACE", self.options);
        command
    }
}

/// This program, running one of its own loops.
pub fn own_loop(sandbox: &Sandbox, name: &str, threads: u32) -> Command {
    let mut command = sandbox.command(this_program());
    command.args([name, &threads.to_string()]);
    command
}

/// The command that compiles `NAME.c` into the sandbox.
fn c_compiler(sandbox: &Sandbox, name: &str) -> Command {
    let mut compiler = sandbox.compiler(&source(&format!("{name}.c")), name);
    compiler.arg("-O2");
    compiler
}

fn build_our_programs(sandbox: &Sandbox) {
    c_compiler(sandbox, "hook").arg("-finstrument-functions").succeeds();
    c_compiler(sandbox, "macro").args(sandbox.flags()).succeeds();
    c_compiler(sandbox, "by_name").args(sandbox.flags()).succeeds();
    let mut cpp = sandbox.command("c++");
    cpp.args(["-O2", "-xc++", "-o"]).arg(sandbox.path("macro++")).arg(source("macro.c"));
    cpp.args(sandbox.flags()).succeeds();
}

/// Builds the programs for Tracy and puffin, and returns their folder.
fn build_rust_peers() -> PathBuf {
    let target = Path::new(SCRATCH).join("peers");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--quiet"]);
    cargo.arg("--manifest-path").arg(source("../peers/Cargo.toml")).arg("--target-dir").arg(&target);
    assert!(cargo.status().unwrap().success());
    target.join("release")
}

/// Builds the other tracers' programs. A tracer that is not installed is left out, and named.
fn build_peers(sandbox: &Sandbox) -> Vec<Contender> {
    let built = build_rust_peers();
    for name in ["tracy", "puffin"] {
        std::fs::copy(built.join(name), sandbox.path(name)).unwrap();
    }
    let try_build = |name, libraries: &[&str]| {
        c_compiler(sandbox, name).arg("-I").arg(source("")).args(libraries).outcome().status.success()
    };
    let has_otf2 = try_build("otf2", &["-lopen-trace-format2"]) || try_build("otf2", &["-lotf2"]);
    let has_lttng = is_installed("lttng")
        && is_installed("babeltrace2")
        && try_build("lttng", &["-llttng-ust", "-llttng-ust-common", "-ldl"]);

    let mut peers = Vec::new();
    for (label, tracer, name, is_available) in [
        ("Tracy", Tracer::Tracy, "tracy", true),
        ("libotf2", Tracer::Counting, "otf2", has_otf2),
        ("puffin", Tracer::Counting, "puffin", true),
        ("uftrace", Tracer::Uftrace, "hook", is_installed("uftrace")),
        ("LTTng-UST", Tracer::Lttng, "lttng", has_lttng),
    ] {
        if is_available {
            peers.push(contender(label, ContenderKind::Peer, tracer, "", Program::Built(name)));
        } else {
            println!("{label} is not installed");
        }
    }
    peers
}

fn contender(
    label: &str,
    kind: ContenderKind,
    tracer: Tracer,
    options: &'static str,
    program: Program,
) -> Contender {
    Contender { label: label.into(), kind, tracer, options, program }
}

/// Builds every contender. The floor comes first.
pub fn build_all(sandbox: &Sandbox) -> Vec<Contender> {
    use ContenderKind::{Floor, Main, Other, Skipped};
    build_our_programs(sandbox);
    let mut all = vec![contender("The floor", Floor, Tracer::None, "", Program::OwnLoop("floor"))];
    for (label, program) in OURS {
        all.push(contender(label, Main, Tracer::Ours, "", program));
    }
    all.extend(build_peers(sandbox));
    for (label, program) in OURS {
        all.push(contender(&format!("{label}, paused"), Skipped, Tracer::None, "paused", program));
        all.push(contender(&format!("{label}, filtered"), Skipped, Tracer::None, "exclude=region", program));
    }
    for (label, tracer, options, program) in [
        ("Rust under `rtrace record`", Tracer::Ours, "", Program::RecordedOwnLoop("scope")),
        ("`-finstrument-functions`", Tracer::Ours, "", Program::RecordedBuilt("hook")),
        ("The same, filtered", Tracer::None, "exclude=empty", Program::RecordedBuilt("hook")),
        ("The same, with no tracer", Tracer::None, "", Program::Built("hook")),
        ("`rtrace_enter` by name", Tracer::Ours, "", Program::Built("by_name")),
        ("C, time mode", Tracer::None, "time", Program::Built("macro")),
        ("C, under a depth limit", Tracer::Ours, "depth=9", Program::Built("macro")),
        ("C, throttled", Tracer::None, "throttle", Program::Built("macro")),
    ] {
        all.push(contender(label, Other, tracer, options, program));
    }
    all
}
