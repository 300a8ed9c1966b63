//! The cost of one event. Each round runs every contender once, so that all meet the same noise.

use std::path::Path;
use std::process::Command;

use crate::support::{Execute, Sandbox, count};
use crate::{Samples, Scale};

/// Events before the clock starts: enough for a ring to reach its full size and wrap.
const WARM_UP: u64 = 4_000_000;

struct Contender {
    label: &'static str,
    /// Nothing if its library is not installed.
    command: Option<Command>,
    /// Whether it leaves a trace of ours, to be read back and counted.
    traced: bool,
    ns: Samples,
    stalled_ns: Samples,
    writer_ns: Samples,
}

impl Contender {
    fn new(label: &'static str, mut command: Option<Command>, traced: bool, scale: &Scale) -> Self {
        if let Some(command) = &mut command {
            command.args([WARM_UP, scale.events].map(|count| count.to_string()));
        }
        let [ns, stalled_ns, writer_ns] = Default::default();
        Self { label, command, traced, ns, stalled_ns, writer_ns }
    }

    fn run(&mut self, sandbox: &Sandbox, scale: &Scale) {
        let Some(command) = &mut self.command else { return };
        let printed: Vec<f64> = command.succeeds().numbers();
        self.ns.0.push(printed[0]);
        self.writer_ns.0.extend(printed.get(1));
        if self.traced {
            let (info, events) = (sandbox.info(), WARM_UP + scale.events);
            assert!(count(&info, "events") == events && info["complete"] == true, "{info}");
            self.stalled_ns.0.push(count(&info, "stall_ns") as f64 / events as f64);
        }
        sandbox.clear();
    }
}

fn contenders(sandbox: &Sandbox, scale: &Scale) -> Vec<Contender> {
    let own = |name: &str| {
        let mut command = sandbox.command(std::env::current_exe().unwrap());
        command.arg(name);
        command
    };
    let compiler = |name: &str| {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/main_path/{name}.c"));
        let mut compiler = sandbox.compiler(&source, name);
        compiler.arg("-O2");
        compiler
    };
    compiler("hook").arg("-finstrument-functions").succeeds();
    compiler("macro").args(sandbox.flags()).succeeds();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/main_path/macro.c");
    let mut cpp = sandbox.command("c++");
    cpp.args(["-O2", "-xc++", "-o"])
        .arg(sandbox.path("macro++"))
        .arg(source)
        .args(sandbox.flags())
        .succeeds();
    let with_options = |options: &str| {
        let mut command = sandbox.command(sandbox.path("macro"));
        command.env("RTRACE", options);
        Some(command)
    };
    compiler("by_name").args(sandbox.flags()).succeeds();
    let builds_with = |library| compiler("otf2").arg(library).outcome().status.success();
    let otf2 = builds_with("-lopen-trace-format2") || builds_with("-lotf2");

    let mut excluded_hook = sandbox.record(sandbox.path("hook"));
    excluded_hook.env("RTRACE", "exclude=empty");
    let mut one_core = own("scope");
    pin(&mut one_core);
    [
        ("floor: counter and one store", Some(own("floor")), false),
        ("scope!", Some(own("scope")), true),
        ("scope!, one core shared with writer", Some(one_core), true),
        ("RTRACE_REGION in C", with_options(""), true),
        ("RTRACE_REGION in C++", Some(sandbox.command(sandbox.path("macro++"))), true),
        ("in C, in time mode", with_options("time"), false),
        ("in C, under a depth limit", with_options("depth=9"), true),
        ("in C, excluded", with_options("exclude=region"), false),
        ("in C, throttled", with_options("throttle"), false),
        ("in C, paused", with_options("paused"), false),
        ("in C, off", with_options("off"), false),
        ("-finstrument-functions hook", Some(sandbox.record(sandbox.path("hook"))), true),
        ("the hook, excluded", Some(excluded_hook), false),
        ("rtrace_enter, rtrace_leave", Some(sandbox.command(sandbox.path("by_name"))), true),
        ("libotf2", otf2.then(|| sandbox.command(sandbox.path("otf2"))), false),
    ]
    .into_iter()
    .map(|(label, command, traced)| Contender::new(label, command, traced, scale))
    .collect()
}

/// Confines the command to the core on which it starts, as a launcher binds a rank.
#[allow(unsafe_code)]
fn pin(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    let confine = || {
        // SAFETY: all zeros is an empty set, and the set outlives the call that reads it.
        let status = unsafe {
            let mut cores: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            libc::sched_setaffinity(0, size_of_val(&cores), &cores)
        };
        if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    };
    // SAFETY: the closure neither allocates nor locks, so it may run between fork and exec.
    unsafe { command.pre_exec(confine) };
}

/// Prints the table, and returns the cost of `scope!` as a multiple of the floor.
pub fn measure(scale: &Scale) -> f64 {
    let sandbox = Sandbox::new();
    let mut contenders = contenders(&sandbox, scale);
    for _ in 0..scale.rounds {
        contenders.iter_mut().for_each(|contender| contender.run(&sandbox, scale));
    }

    let [floor, scope, .., otf2] = &contenders[..] else { unreachable!() };
    println!(
        "Cost of an event: {} rounds of {} million, median (range)",
        scale.rounds,
        scale.events / 1_000_000
    );
    println!("  {:<36} {:<22} {:>7} {:>9} {:>11}", "", "ns per event", "x floor", "x libotf2", "stalled, ns");
    let cell = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2}"));
    for Contender { label, ns, stalled_ns, .. } in &contenders {
        if ns.0.is_empty() {
            println!("  {label:<36} not measured: the library is not installed");
            continue;
        }
        let [floor, otf2] = [floor, otf2].map(|other| cell(ns.over(&other.ns).median()));
        println!("  {label:<36} {ns:<22} {floor:>7} {otf2:>9} {:>11}", cell(stalled_ns.median()));
    }
    let throughput = Samples(scope.writer_ns.0.iter().map(|ns| 1e3 / ns).collect());
    println!("  writer thread: {throughput} million events per processor second");
    scope.ns.over(&floor.ns).median().unwrap()
}
