//! Archives of programs on a GPU, written as Score-P writes them. `write_scorep_gpu.py` has their times.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Execute, Sandbox, assert_mentions, count, warnings};

const US: u64 = 1000;

fn with_archives() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.peer("write_scorep_gpu.py", "../theirs");
    sandbox
}

/// Makes an archive the run in the working directory.
fn import(sandbox: &Sandbox, archive: &str) {
    sandbox.clear();
    sandbox.rtrace(&["convert", &format!("../theirs/{archive}"), "run.rtrace"]).succeeds();
}

/// Each interval's name, start and length in µs, its bytes, and the name and start of its launch.
fn work(sandbox: &Sandbox) -> Value {
    let mut rows = Vec::new();
    for interval in sandbox.intervals() {
        let launch = interval.launch.map(|(name, start)| (name, start / US));
        let bytes = interval.attributes.get("bytes");
        rows.push(json!([interval.name, interval.start / US, interval.ns / US, bytes, launch]));
    }
    rows.into()
}

/// The critical path's µs on each track.
fn critical_us(sandbox: &Sandbox, run: &str) -> Value {
    let mut sums = BTreeMap::<String, u64>::new();
    for part in sandbox.analysis(run)["critical_path"].as_array().unwrap() {
        *sums.entry(part["track"].as_str().unwrap().into()).or_default() += count(part, "time_ns") / US;
    }
    json!(sums)
}

#[test]
#[ignore = "needs otf2-print and Python's otf2"]
fn cuda_opencl_and_openacc_have_their_copies_launches_and_a_critical_path_through_the_device() {
    let sandbox = with_archives();
    for (archive, [upload, launch, download]) in [
        ("cuda", ["cuMemcpyHtoD_v2", "cuLaunchKernel", "cudaMemcpy"]),
        ("opencl", ["clEnqueueWriteBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer"]),
        ("openacc", ["acc_upload@Free.c:7", "acc_launch_kernel@Free.c:7", "acc_download@Free.c:7"]),
    ] {
        import(&sandbox, archive);
        let wanted = json!([
            ["memcpy HtoD", 510, 100, 4000, [upload, 500]],
            ["stencil", 640, 300, null, [launch, 620]],
            ["reduce", 940, 100, null, [launch, 630]],
            ["memcpy DtoH", 1260, 130, 3000, [download, 1250]],
        ]);
        assert_eq!(work(&sandbox), wanted, "{archive}");
        assert_eq!(warnings(&sandbox.info()), "", "{archive}");

        // The host works for 800, and takes 10 to return from each of its three waits.
        assert_eq!(critical_us(&sandbox, "."), json!({"Master thread": 830, "stream 0": 670}), "{archive}");

        // Our own archive has no links, and the same copies, waits and length of the path.
        sandbox.write_valid_otf2(&[".", &format!("../{archive}.otf2")]);
        for run in [".", &format!("../{archive}.otf2")] {
            let device = &sandbox.json(&["profile", run, "--device"])["devices"][0];
            let figures = ["copies", "copy_bytes", "copy_ns", "kernel_ns"].map(|key| count(device, key));
            assert_eq!(figures, [2, 7000, 230 * US, 400 * US], "{archive} {run}");
            assert_eq!(sandbox.waits(run)["device_wait"], (110 + 400 + 140) * US, "{archive} {run}");
            assert_eq!(sandbox.analysis(run)["critical_path_ns"], 1500 * US, "{archive} {run}");
        }
    }
}

#[test]
#[ignore = "needs Python's otf2"]
fn kernels_on_several_streams_are_linked_only_where_their_calls_can_be_told() {
    let sandbox = with_archives();
    for (archive, first, second, unlinked) in [
        ("named-streams", json!(["cuLaunchKernel", 100]), json!(["cuLaunchKernel", 110]), "no arrow: 1"),
        ("unnamed-streams", Value::Null, Value::Null, "no arrow: 3"),
    ] {
        import(&sandbox, archive);
        let wanted = json!([
            ["second", 130, 50, null, second],
            ["first", 200, 100, null, first],
            ["COMPUTE IDLE", 300, 220, null, null],
            ["memcpy DtoD", 310, 10, 64, null],
            ["third", 520, 80, null, ["cuLaunchKernel", 500]],
        ]);
        assert_eq!(work(&sandbox), wanted, "{archive}");
        assert_mentions(&warnings(&sandbox.json(&["info", &format!("../theirs/{archive}")])), &[unlinked]);
        assert_eq!(critical_us(&sandbox, "."), json!({"Master thread": 600, "stream 1": 100}), "{archive}");
    }
}
