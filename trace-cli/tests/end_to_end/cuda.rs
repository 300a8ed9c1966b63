//! CUDA with no GPU: NVIDIA's headers lay out the records, and the real CUPTI walks them.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::devices::wheels_folder;
use crate::support::script::Script;
use crate::support::{Execute, Sandbox, assert_mentions, calls, count, source, warnings};

/// A sandbox, with the headers and the CUPTI of one CUDA version.
struct Cuda {
    sandbox: Sandbox,
    includes: Vec<String>,
    real_cupti: PathBuf,
}

impl Cuda {
    fn version(major: u32) -> Self {
        let root = wheels_folder(&format!("cu{major}")).join("nvidia");
        let parts: &[&str] =
            if major == 12 { &["cuda_cupti", "cuda_runtime", "cuda_nvcc"] } else { &["cu13"] };
        let includes = parts
            .iter()
            .map(|part| format!("-isystem{}", root.join(part).join("include").display()))
            .collect();
        Self {
            sandbox: Sandbox::new(),
            includes,
            real_cupti: root.join(parts[0]).join(format!("lib/libcupti.so.{major}")),
        }
    }

    /// Builds a stand-in as `library`, and the program in the same file, linked to it.
    fn build(&self, name: &str, library: &str) {
        let sandbox = &self.sandbox;
        let soname = format!("-Wl,-soname,{library}");
        sandbox
            .compiler(&source(name), library)
            .args(&self.includes)
            .args(["-shared", "-fPIC", &soname])
            .succeeds();
        let mut program = sandbox.compiler(&source(name), "program");
        program
            .args(&self.includes)
            .args(["-DMAIN", "-Wl,-rpath,$ORIGIN"])
            .arg(sandbox.path(library))
            .args(sandbox.flags())
            .succeeds();
    }

    /// The command that records the program, with `how` as its argument, in an emptied working directory.
    fn record(&self, how: &str) -> Command {
        self.sandbox.clear();
        let mut command = self.sandbox.record(self.sandbox.path("program"));
        command.arg(how).env("REAL_CUPTI", &self.real_cupti);
        command
    }
}

/// Panics unless the run has the work that `fake_cupti.c` reports.
fn check_records(sandbox: &Sandbox) {
    let intervals = sandbox.intervals();
    let first = intervals[0].start;
    let mut found = Vec::new();
    for work in &intervals {
        let (launch, _) = work.launch.as_ref().unwrap();
        found.push(json!([work.name, work.track, work.start - first, work.ns, launch, work.attributes]));
    }
    let shape = |sizes: [u32; 8]| {
        let keys =
            ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "registers", "shared_bytes"];
        serde_json::Map::from_iter(keys.map(String::from).into_iter().zip(sizes.map(Into::into)))
    };
    let mut node = shape([0; 8]);
    node.insert("graph".into(), 3.into());
    let wanted = [
        json!([
            "saxpy<float>(float*)",
            "stream 7",
            0,
            3000,
            "cudaLaunchKernel",
            shape([11, 12, 13, 14, 15, 16, 17, 1024])
        ]),
        json!(["memcpy HtoD", "stream 8", 2000, 2000, "cuMemcpyHtoDAsync", {"bytes": 5000, "GB/s": 2.5}]),
        json!(["memset", "stream 7", 10_000, 500, "cuGraphLaunch", {"bytes": 250, "GB/s": 0.5, "graph": 3}]),
        json!(["memcpy PtoP", "stream 7", 11_000, 1000, "cuGraphLaunch", {"bytes": 4000, "GB/s": 4.0, "graph": 3}]),
        json!(["node", "stream 7", 12_000, 100, "cuGraphLaunch", node]),
        json!(["memcpy DtoH", "stream 8", 22_000, 2000, "cuGraphLaunch", {"bytes": 5000, "GB/s": 2.5, "graph": 3}]),
    ];
    assert_eq!(found, wanted);
    // The first kernel starts a millisecond after a moment inside its launch.
    let launch = sandbox.regions().into_iter().find(|region| region["name"] == "cudaLaunchKernel").unwrap();
    let (_, launched) = intervals[0].launch.as_ref().unwrap();
    let into_launch = (first - launched) as i64 - 1_000_000;
    assert!((-20_000..count(&launch, "total_ns") as i64 + 20_000).contains(&into_launch), "{into_launch}");
    let device = &sandbox.json(&["profile", ".", "--device"])["devices"][0];
    for (key, wanted) in [("device", 1), ("busy_ns", 7600), ("idle_ns", 16_400), ("overlap_ns", 1000)] {
        assert_eq!(count(device, key), wanted, "{key}");
    }
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn records_of_cuda_12_and_13_are_decoded_on_either_clock() {
    for major in [12, 13] {
        let cuda = Cuda::version(major);
        cuda.build("fake_cupti.c", &format!("libcupti-fake.so.{major}"));
        for (how, clock) in [("", "OURS"), ("", "REAL_TIME"), ("pause", "OURS")] {
            cuda.record(how).env(clock, "1").succeeds();
            check_records(&cuda.sandbox);
            let wanted = calls([
                ("main", 1),
                ("main/cudaLaunchKernel", 1),
                ("main/cuMemcpyHtoDAsync", 1),
                ("main/cuGraphLaunch", 1),
            ]);
            assert_eq!(cuda.sandbox.call_paths(), wanted);
            cuda.sandbox.assert_clean();
        }
    }
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn losses_are_counted_a_kill_keeps_kernels_and_another_profiler_wins() {
    let cuda = Cuda::version(13);
    let sandbox = &cuda.sandbox;
    cuda.build("fake_cupti.c", "libcupti-fake.so.13");
    cuda.record("lose").succeeds();
    let info = sandbox.info();
    assert!(info["dropped"] == 43 && info["complete"] == false, "{info}");

    assert!(!cuda.record("kill").outcome().status.success());
    check_records(sandbox);

    let stderr = cuda.record("").env("TAKEN", "1").succeeds().stderr;
    assert_eq!(
        stderr.lines().filter(|line| line.contains("another profiler holds CUPTI")).count(),
        1,
        "{stderr}"
    );
    assert_eq!(sandbox.calls(), calls([("main", 1)]));

    // The real library, which cannot start with no driver, and then none at all.
    for (cupti, cause) in
        [(cuda.real_cupti.clone(), "gave error"), (sandbox.path("missing.so"), "was not found")]
    {
        let stderr = cuda.record("").env("RTRACE_CUPTI", cupti).succeeds().stderr;
        assert!(!stderr.contains("CUDA") && sandbox.calls() == calls([("main", 1)]), "{stderr}");
        assert_mentions(&warnings(&sandbox.info()), &["are not recorded", cause]);
    }
}

#[test]
#[ignore = "needs NVIDIA's CUDA headers"]
fn regions_on_streams_are_timed_by_the_device_and_never_wait() {
    for major in [12, 13] {
        let cuda = Cuda::version(major);
        let sandbox = &cuda.sandbox;
        cuda.build("fake_driver.cpp", "libcuda.so.1");
        sandbox.command(sandbox.path("program")).succeeds();
        let [_first, late] = &sandbox.intervals()[..] else { panic!("{:?}", sandbox.intervals()) };
        let edges: Vec<u64> = sandbox
            .dump()
            .iter()
            .filter(|line| line["name"] == "enqueue")
            .map(|line| count(line, "time_ns"))
            .collect();
        assert!(
            late.name == "late" && late.track == "regions on stream 7" && late.ns.abs_diff(100_000_000) < 100,
            "{late:?}"
        );
        assert!(
            (edges[0] + 295_000_000..edges[1] + 305_000_000).contains(&late.start) && edges[1] < late.start,
            "{late:?} {edges:?}"
        );
        assert_eq!(sandbox.info()["dropped"], 1);

        sandbox.clear();
        assert!(!sandbox.command(sandbox.path("program")).arg("abort").outcome().status.success());
        assert_eq!(sandbox.calls()["late"], 1);

        let mut doctor = sandbox.rtrace(&["doctor"]);
        doctor.env("LD_LIBRARY_PATH", sandbox.path("")).env("RTRACE_CUPTI", &cuda.real_cupti);
        assert_mentions(&doctor.succeeds().stdout, &["CUDA     yes", &format!("CUDA {major}.")]);
    }
}

#[test]
#[ignore = "needs a machine with no NVIDIA driver"]
fn asking_for_cuda_with_no_driver_gets_one_line() {
    let script = Script::new();
    let quiet = script.record_with(&[], "+a -a").succeeds().stderr;
    let asked = script.record_with(&["--cuda"], "+a -a").succeeds().stderr;
    assert_eq!((quiet.lines().count(), asked.lines().count(), script.calls()), (1, 2, calls([("a", 1)])));
    assert_mentions(&asked, &["no NVIDIA driver", "libcuda.so.1"]);
    assert_mentions(&script.rtrace(&["doctor"]).succeeds().stdout, &["CUDA     no", "NVTX     yes"]);
}
