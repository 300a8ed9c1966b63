//! The cost of an NVTX range under `rtrace record`.

use crate::figures::{Measurements, Scale, Targets};
use crate::support::{Execute, Sandbox};
use crate::system::source;
use crate::tracers::Tracer;

/// Events before the clock starts: enough for a ring to reach its full size and wrap.
const WARM_UP: u64 = 2_000_000;
/// Where `.ci/run` puts NVIDIA's headers.
const HEADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/nvidia/cu13/nvidia/cu13/include");

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.compiler(&source("nvtx.c"), "nvtx");
    if !compiler.args(["-O2", "-isystem", HEADERS, "-ldl"]).outcome().status.success() {
        println!("NVTX's headers are not installed");
        return;
    }
    let mean_ns = |domain: Option<&str>| {
        let mut command = sandbox.rtrace(&["record", "--io=off", "--"]);
        command.arg(sandbox.path("nvtx")).args(["all", &WARM_UP.to_string(), &scale.events.to_string()]);
        command.envs(domain.map(|name| ("DOMAIN", name)));
        Tracer::Ours.run(&sandbox, &mut command, WARM_UP + scale.events).printed[0]
    };
    let mut default = Measurements::default();
    let mut named = Measurements::default();
    for _ in 0..scale.rounds {
        default.push(mean_ns(None));
        named.push(mean_ns(Some("NCCL")));
    }
    println!("\n| An NVTX push or pop | ns |");
    println!("| In the default domain | {default:.1} |");
    println!("| In a named domain | {named:.1} |");
    targets.at_most("NVTX in a named domain, ns", named.median(), 150.0);
}
