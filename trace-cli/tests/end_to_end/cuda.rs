//! CUDA with no GPU: NVIDIA's headers lay out the records, and the real CUPTI walks them.

use serde_json::json;

use crate::support::cuda::Cuda;
use crate::support::script::Script;
use crate::support::{Calls, Execute, Sandbox, assert_mentions, calls, count, warnings};

fn scenes(major: u32) -> Cuda {
    Cuda::with_program(major, "cuda/scenes.c", &[])
}

/// How often each kernel ran.
fn kernels(sandbox: &Sandbox) -> Calls {
    let mut kernels = Calls::new();
    for interval in sandbox.intervals() {
        *kernels.entry(interval.name).or_default() += 1;
    }
    kernels
}

/// Panics unless the run has the work that the stand-in's `act_out` reports.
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
        let cuda = scenes(major);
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
    let cuda = scenes(13);
    let sandbox = &cuda.sandbox;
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
    assert_eq!(sandbox.info()["complete"], false);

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
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn devices_have_their_identity_polls_cost_nothing_and_graphs_are_whole_by_default() {
    for major in [12, 13] {
        let cuda = scenes(major);
        let sandbox = &cuda.sandbox;
        assert_eq!(cuda.record("poll").succeeds().stdout, "0\n");
        assert_eq!(sandbox.calls(), calls([("main", 1)]));

        cuda.record("graph").succeeds();
        let [graph] = &sandbox.intervals()[..] else { panic!("{:?}", sandbox.intervals()) };
        assert_eq!(
            json!([graph.name, graph.track, graph.ns, graph.attributes, graph.launch.as_ref().unwrap().0]),
            json!(["CUDA graph", "stream 7", 5000, {"graph": 3}, "cudaGraphLaunch"])
        );
        sandbox.assert_clean();
        let uuid = "GPU-00112233-4455-6677-8899-aabbccddeeff";
        let device = &sandbox.json(&["profile", ".", "--device"])["devices"][0];
        assert_eq!(
            json!([device["device"], device["model"], device["uuid"]]),
            json!([1, "NVIDIA Stand-in", uuid])
        );
        assert_mentions(
            &sandbox.rtrace(&["profile", ".", "--device"]).succeeds().stdout,
            &["NVIDIA Stand-in", uuid],
        );

        cuda.record("graph").env("RTRACE", "cuda-graphs=nodes").env("MIG", "1").succeeds();
        assert_eq!(kernels(sandbox), calls([("node", 1)]));
        let device = &sandbox.json(&["profile", ".", "--device"])["devices"][0];
        assert_eq!(device["uuid"], "MIG-abababab-abab-abab-abab-abababababab");
        sandbox.assert_clean();
    }
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn an_immediate_exit_collects_the_last_kernels_and_never_hangs() {
    let cuda = scenes(13);
    let sandbox = &cuda.sandbox;
    for scene in ["worker", "vfork"] {
        cuda.record(scene).succeeds();
        assert_eq!(sandbox.calls()["work"], 3, "{scene}");
        assert_eq!(sandbox.info()["complete"], true, "{scene}");
    }
    cuda.record("jammed").succeeds();
    let info = sandbox.info();
    assert_mentions(&warnings(&info), &["CUPTI did not answer"]);
    let recorded = sandbox.calls().get("work").copied().unwrap_or(0);
    assert!(info["complete"] == false && recorded + count(&info, "launches_without_work") == 3, "{info}");
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn a_hang_shows_its_kernel_and_holds_back_no_finished_one() {
    for major in [12, 13] {
        let cuda = scenes(major);
        let sandbox = &cuda.sandbox;
        let unfinished = || {
            let stuck = sandbox.json(&["stuck", "."]);
            let kernels = stuck["kernels"].as_array().unwrap().iter();
            json!(Vec::from_iter(kernels.map(|kernel| [&kernel["name"], &kernel["later_launches"]])))
        };
        assert!(!cuda.record("hang").outcome().status.success());
        assert_eq!(kernels(sandbox), calls([("before", 500), ("beside", 1)]));
        // Each of six functions has launched a kernel behind the hung one, and each of two a graph.
        assert_eq!(unfinished(), json!([["spin(int*)", 8]]));
        assert_mentions(
            &sandbox.rtrace(&["stuck", "."]).succeeds().stdout,
            &["In rank 0, spin", "8 more kernels behind it"],
        );
        let info = sandbox.info();
        assert_eq!(info["launches_without_work"], 9);
        assert_mentions(&warnings(&info), &["9 launches of kernels or graphs have no work"]);

        assert!(!cuda.record("blocked").outcome().status.success());
        assert_eq!(unfinished(), json!([["spin(int*)", 0]]));
        // The device's own record is in the buffer that the hung kernel holds back.
        assert_eq!(sandbox.json(&["profile", ".", "--device"])["devices"][0]["model"], "NVIDIA Stand-in");
    }
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn a_long_kernel_keeps_its_time_and_only_launches_that_gave_work_are_counted() {
    let cuda = scenes(13);
    let sandbox = &cuda.sandbox;
    cuda.record("long").succeeds();
    assert_eq!(
        kernels(sandbox),
        calls([("before", 500), ("spin(int*)", 1), ("behind", 6), ("CUDA graph", 2), ("beside", 1)])
    );
    assert!(sandbox.intervals().iter().any(|work| work.name == "spin(int*)" && work.ns == 3_000_000));
    sandbox.assert_clean();

    cuda.record("no work").env("RTRACE", "exclude=filtered").succeeds();
    assert_eq!(kernels(sandbox), calls([("work", 1)]));
    sandbox.assert_clean();

    cuda.record("unfinished").succeeds();
    let info = sandbox.info();
    assert!(info["launches_without_work"] == 1 && info["complete"] == false, "{info}");
    assert_mentions(&warnings(&info), &["\"spin(int*)\" on track \"stream 7\""]);
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn the_programs_own_profiler_gets_what_it_would_untraced_and_the_trace_says_what_it_lacks() {
    let cuda = Cuda::with_program(13, "cuda/own_profiler.c", &[]);
    let sandbox = &cuda.sandbox;
    // Only the new Kineto leaves rtrace its callbacks, and with them the count of later launches.
    for (profiler, recorded, counted) in [("old", 2, 0), ("dlsym", 2, 0), ("new", 2, 4), ("first", 0, 0)] {
        let mut plain = sandbox.command(sandbox.path("program"));
        let untraced =
            plain.arg(profiler).env("REAL_CUPTI", &cuda.real_cupti).env("RTRACE", "off").succeeds().stdout;
        assert_eq!(untraced, "3 0 0 0\n");
        let outcome = cuda.record(profiler).succeeds();
        assert_eq!(outcome.stdout, untraced, "{profiler}");
        assert_mentions(&outcome.stderr, &["profiler", "are not recorded"]);

        assert_eq!(sandbox.intervals().len(), recorded, "{profiler}");
        let info = sandbox.info();
        assert!(info["complete"] == false && info["launches_without_work"] == counted, "{profiler}: {info}");
        assert_mentions(&warnings(&info), &["profiler", "are not recorded"]);
    }
    // Launches whose kernels another profiler has got are not taken to hang, and a kill is still a kill.
    cuda.record("new").env("KILLED", "1").outcome();
    assert_eq!(sandbox.json(&["stuck", "."])["kernels"], json!([]));
    assert_mentions(&warnings(&sandbox.info()), &["SIGKILL"]);
}

#[test]
#[ignore = "needs NVIDIA's CUDA headers"]
fn regions_on_streams_are_timed_by_the_device_and_never_wait() {
    for major in [12, 13] {
        let cuda = Cuda::version(major);
        let sandbox = &cuda.sandbox;
        cuda.build_library("fake_driver.cpp", "libcuda.so.1");
        cuda.build_program("fake_driver.cpp", "libcuda.so.1", &["-DMAIN"]);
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
