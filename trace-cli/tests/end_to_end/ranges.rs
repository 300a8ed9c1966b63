//! NVTX's ranges, and our own asynchronous ones.

use std::path::PathBuf;

use trace_core::Role;

use crate::support::devices::wheels_folder;
use crate::support::{Execute, Sandbox, assert_mentions, calls, count, source, warnings};

fn compile_with_nvtx(sandbox: &Sandbox, name: &str) -> PathBuf {
    let include = wheels_folder("cu13").join("nvidia/cu13/include");
    sandbox.compile(name, &["-isystem", include.to_str().unwrap(), "-ldl"])
}

#[test]
fn asynchronous_regions_overlap_end_anywhere_and_survive_a_kill() {
    let sandbox = Sandbox::new();
    let program = sandbox.link("asynchronous.c");
    for options in ["time", "trace"] {
        sandbox.clear();
        sandbox.command(&program).env("RTRACE", options).succeeds();
        assert_eq!(sandbox.calls(), calls([("request", 3), ("many", 30_000), ("forgotten", 0)]));
        assert!(sandbox.regions().iter().all(|region| region["kind"] == "async"));
        assert_mentions(&warnings(&sandbox.info()), &["1 region is unfinished", "forgotten"]);
    }
    sandbox.clear();
    sandbox.command(&program).arg("kill").env("RTRACE", "exclude=forgotten").outcome();
    let intervals = sandbox.intervals();
    assert_eq!(intervals.len(), 30_003);
    assert!(
        intervals[..3]
            .iter()
            .zip(0..)
            .all(|(request, lane)| request.lane == lane && request.ns >= 20_000_000)
    );
    assert!(count(&sandbox.info(), "duration_ns") < 60_000_000_000);
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers"]
fn nvtx_from_c() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx.c");
    assert_eq!(sandbox.record(&program).succeeds().stdout, "0 1 1 0 0 1 -1\n");
    assert_eq!(
        sandbox.call_paths(),
        calls([("outer", 1), ("outer/inner", 1), ("write", 1), ("write/block", 1), ("wide 求", 1)])
    );
    assert_eq!(sandbox.track_names(), ["driver", "driver: io", "wörker", "asynchronous"]);
    assert_eq!(
        [sandbox.details("mark"), sandbox.details("attribute")],
        [vec!["here", "block"], vec!["payload=-5", "payload=0.5", "payload=0.5"]]
    );
    let [crossing, write] = &sandbox.intervals()[..] else { panic!() };
    assert_eq!(
        [(crossing.name.as_str(), crossing.lane), (&write.name, write.lane)],
        [("crossing", 0), ("write", 1)]
    );
    sandbox.assert_clean();

    sandbox.clear();
    sandbox.rtrace(&["record", "--sample=off", "--nvtx=off", "--locks=off"]).arg(&program).succeeds();
    let mut unsampled = sandbox.rtrace(&["record", "--sample=off", "--locks=off"]);
    let warning = unsampled.arg(&program).env("NVTX_INJECTION64_PATH", "other.so").succeeds().stderr;
    assert_mentions(&warning, &["another tool", "NVTX_INJECTION64_PATH"]);
    assert!(sandbox.files("rtrace").is_empty());
}

#[test]
#[ignore = "needs Python and its nvtx package"]
fn nvtx_from_python() {
    let sandbox = Sandbox::new();
    sandbox
        .rtrace(&["record", "--io=off"])
        .arg(wheels_folder("python").join("bin/python"))
        .arg(source("ranges.py"))
        .succeeds();
    assert_eq!(
        sandbox.call_paths(),
        calls([("step", 3), ("step/résidu", 3), ("save", 3), ("save/compress", 3)])
    );
    assert_eq!(
        [sandbox.details("mark"), sandbox.details("attribute")],
        [["tick"; 3], ["payload=0", "payload=1", "payload=2"]]
    );
    assert_eq!(sandbox.calls()["whole"], 1);
    sandbox.assert_clean();
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers"]
fn nvtx_payloads_end_ranges_and_name_them() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx_payloads.c");
    assert_eq!(sandbox.record(&program).succeeds().stdout, "0 0 0 1 1 0 1\n");
    assert_eq!(
        sandbox.call_paths(),
        calls([("ncclCommInitRankConfig", 1), ("pointed to", 2), ("pointed to/counted", 1)])
    );
    assert_eq!(sandbox.details("mark"), ["full"]);
    assert_eq!(sandbox.details("interval"), ["registered"]);
    sandbox.assert_clean();
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers"]
fn nvtx_running_numbers_are_attributes() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx_many.c");
    sandbox.record(&program).args(["operators", "1000000"]).succeeds();
    assert_eq!(sandbox.calls(), calls([("aten::mm", 500_000), ("aten::add", 500_000)]));
    sandbox.assert_clean();

    sandbox.clear();
    sandbox.record(&program).args(["operators", "3"]).succeeds();
    assert_eq!(sandbox.details("attribute"), ["seq=0", "op_id=0", "seq=0", "op_id=1", "seq=1", "op_id=2"]);

    sandbox.clear();
    sandbox.record(&program).args(["steps", "2"]).succeeds();
    assert_eq!(sandbox.calls(), calls([("step", 2), ("epoch", 2)]));
    assert_eq!(sandbox.details("attribute"), ["step=0", "step=1", "epoch=10", "epoch=11"]);
    let run = sandbox.open();
    let steps = run.processes()[0].names().all().iter().filter(|name| name.meaning.role == Role::Step);
    assert_eq!(Vec::from_iter(steps.map(|name| &name.text)), ["step"]);
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers"]
fn nvtx_names_that_never_repeat_are_bounded_with_a_note() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx_many.c");
    for (kind, names, last_name, last_calls) in
        [("digits", 50_001, "request # of #", 60_000), ("letters", 100_001, "(other names)", 10_000)]
    {
        sandbox.clear();
        sandbox.record(&program).args([kind, "110000"]).succeeds();
        let calls = sandbox.calls();
        assert_eq!((calls.len(), calls[last_name]), (names, last_calls));
        assert_mentions(&warnings(&sandbox.info()), &[&format!("{} different names", names - 1)]);
    }
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers"]
fn nvtx_domains_survive_a_threads_end_a_fork_and_a_kill() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx_many.c");
    let wanted = calls([("outer", 1), ("in thread", 100_000), ("in parent", 100_000), ("in child", 100_000)]);
    sandbox.record(&program).args(["threads", "100000"]).outcome();
    assert_eq!(sandbox.calls(), wanted);
    let info = sandbox.info();
    assert!(info["dropped"] == 0 && !warnings(&info).contains("stray"), "{info}");

    sandbox.clear();
    sandbox.record(&program).args(["threads", "10"]).env("RTRACE", "exclude=in*").outcome();
    assert_eq!(sandbox.calls(), calls([("outer", 1)]));

    sandbox.clear();
    sandbox.record(&program).args(["domain", "100000"]).env("RTRACE", "time").succeeds();
    assert_eq!(sandbox.calls(), calls([("call", 100_000)]));
}

#[test]
#[ignore = "needs NVIDIA's NVTX headers, and strace"]
fn nvtx_ranges_in_a_domain_make_no_system_call() {
    let sandbox = Sandbox::new();
    let program = compile_with_nvtx(&sandbox, "nvtx_many.c");
    let library = format!("{}/lib/librtrace.so", sandbox.flags_with(&["--prefix"], "")[0]);
    // Without -f, strace follows only the thread that makes the ranges. Both counts fit in a first ring.
    let system_calls = |ranges: u64| {
        sandbox.clear();
        let mut strace = sandbox.command("strace");
        strace.arg(&program).args(["domain", &ranges.to_string()]).env("NVTX_INJECTION64_PATH", &library);
        let lines = strace.succeeds().stderr.lines().count();
        assert_eq!(sandbox.calls()["call"], ranges);
        lines
    };
    let few = system_calls(1);
    let many = system_calls(2000);
    assert!(many < few + 50, "{many} system calls for 2,000 ranges, and {few} for one");
}
