//! NVTX's ranges, and our own asynchronous ones.

use crate::support::devices::wheels_folder;
use crate::support::{Execute, Sandbox, assert_mentions, calls, count, source, warnings};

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
    let include = wheels_folder("cu13").join("nvidia/cu13/include");
    let program = sandbox.compile("nvtx.c", &["-isystem", include.to_str().unwrap(), "-ldl"]);
    assert_eq!(sandbox.record(&program).succeeds().stdout, "0 1 1 0 0 1 -1\n");
    assert_eq!(
        sandbox.call_paths(),
        calls([("outer", 1), ("outer/inner", 1), ("write", 1), ("write/block", 1), ("wide 求", 1)])
    );
    assert_eq!(sandbox.track_names(), ["driver", "driver: io", "wörker", "asynchronous"]);
    assert_eq!(
        [sandbox.details("mark"), sandbox.details("attribute")],
        [["here", "block"], ["payload=-5", "payload=0.5"]]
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
