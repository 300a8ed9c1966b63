//! The public traces of other tools, which lie outside the repository in `../shared/traces`.
//!
//! No other test needs that folder. Without it, run the tests with `--skip public_traces`.

mod devices;
#[cfg(feature = "viewer")]
mod first_screens;

use std::path::Path;

use serde_json::{Map, Value};

use crate::support::{Execute, RTRACE, Sandbox, count};

#[test]
#[ignore = "needs Python, and the public traces in ../shared"]
fn the_public_traces_have_the_figures_of_independent_readers() {
    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/traces/check.py");
    assert!(
        check.is_file(),
        "there is no {}; leave this test out with --skip public_traces",
        check.display()
    );
    Sandbox::new().command("python3").arg(check).arg(RTRACE).succeeds();
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn the_accounting_of_each_public_trace_sums_exactly_and_the_stencil_has_its_late_rank() {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/traces");
    let sandbox = Sandbox::new();
    for folder in [traces.clone(), traces.join("cases")] {
        let listed: Map<String, Value> =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        assert!(!listed.is_empty());
        for name in listed.keys() {
            sandbox.analysis(folder.join(name).to_str().unwrap());
        }
    }
    let stencil = sandbox.analysis(traces.join("otf2/stencil4d-32").to_str().unwrap());
    assert!(
        stencil["findings"].as_array().unwrap().iter().any(|finding| finding["cause_rank"] == 26),
        "{stencil:#}"
    );
}

fn public_trace(name: &str) -> String {
    format!("{}/../../shared/traces/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn eight_gpus_wait_for_rank_7_and_have_the_times_that_holistic_trace_analysis_gives() {
    let analysis = Sandbox::new().analysis(&public_trace("chrome/dlrm-8"));
    let us = |row: &Value, key: &str| count(row, key) / 1000;
    // These two sums are of the kernels' starts in the files.
    let straggler = &analysis["training"]["stragglers"][0];
    assert_eq!((us(straggler, "all_wait_ns"), us(straggler, "caused_wait_ns")), (46_843, 35_552));
    assert_eq!(straggler["rank"], 7);
    let is_collective = |row: &&Value| row["kind"] == "collective_wait";
    let waits = analysis["waits"].as_array().unwrap().iter().filter(is_collective);
    assert_eq!(waits.map(|row| count(row, "lost_ns")).sum::<u64>(), 46_843_000);
    assert_eq!(analysis["findings"].as_array().unwrap().iter().find(is_collective).unwrap()["cause_rank"], 7);

    // Version 0.5.0 of that library: idle, compute and all time in microseconds, and the overlap in hundredths of a percent.
    let of_peer = [
        [6419, 1034, 13_009, 450],
        [6428, 1246, 18_749, 247],
        [7046, 1068, 11_350, 788],
        [8145, 1240, 18_853, 331],
        [8887, 1126, 16_589, 56],
        [9121, 1041, 16_392, 64],
        [7051, 1051, 11_410, 756],
        [8308, 1059, 10_967, 951],
    ];
    let figures = |row: &Value| {
        let overlap = 10_000.0 * count(row, "overlap_ns") as f64 / count(row, "communication_ns") as f64;
        [us(row, "idle_ns"), us(row, "compute_ns"), us(row, "elapsed_ns"), overlap.round() as u64]
    };
    assert_eq!(
        Vec::from_iter(analysis["training"]["ranks"].as_array().unwrap().iter().map(figures)),
        of_peer
    );
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn nsights_backtraces_are_no_calls_and_its_nccl_kernels_are_collectives() {
    let sandbox = Sandbox::new();
    let profile = sandbox.json(&["profile", &public_trace("nsys/saxpy-mpi.sqlite")]);
    let region =
        |name| profile["regions"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    assert_eq!(region("cudaMemcpy")["calls"], 15);
    assert_eq!((count(region("MPI_Send"), "calls"), &region("MPI_Send")["category"]), (10, &"mpi".into()));
    // Each GPU has 33 kernels of NCCL's, of which the first was launched before the excerpt.
    let analysis = sandbox.analysis(&public_trace("nsys/mfu_2gpu_before.sqlite"));
    let collectives = &analysis["training"]["collectives"][0];
    assert_eq!((count(collectives, "calls"), &collectives["operation"]), (32, &"all_to_all".into()));
}
