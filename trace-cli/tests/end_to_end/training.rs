//! Real PyTorch jobs on two ranks with gloo, from their profiler's files.

use std::collections::BTreeMap;

use crate::support::slurm::launcher_folder;
use crate::support::{Execute, Sandbox, count};

const MS: u64 = 1_000_000;

/// Leaves the job's files in the folder `job`.
fn train(sandbox: &Sandbox, port: &str, mode: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/train.py");
    let mut command = sandbox.command(launcher_folder("torch").join("bin/torchrun"));
    command.env("GLOO_SOCKET_IFNAME", "lo").args(["--master-addr", "127.0.0.1", "--master-port", port]);
    command.args(["--nproc-per-node", "2", script, "job", mode]).succeeds();
}

#[test]
#[ignore = "needs PyTorch"]
fn the_first_finding_names_the_rank_and_the_region_that_hold_up_the_all_reduce() {
    let sandbox = Sandbox::new();
    train(&sandbox, "29611", "plain");
    let analysis = sandbox.analysis("job");
    let finding = &analysis["findings"][0];
    assert_eq!(finding["kind"], "collective_wait", "{analysis:#}");
    assert_eq!((count(finding, "cause_rank"), &finding["region"]), (1, &"slow_aug".into()), "{finding:#}");
    assert!(count(finding, "lost_ns") > 200 * MS, "{finding:#}");
    let collectives = &analysis["training"]["collectives"][0];
    assert_eq!((count(collectives, "calls"), count(collectives, "bytes")), (3, 3 * 250 * 40 * 4));
    assert_eq!(analysis["training"]["steps"].as_array().unwrap().len(), 2 * 3);
}

#[test]
#[ignore = "needs PyTorch"]
fn self_times_are_pytorchs_own_among_python_frames() {
    let sandbox = Sandbox::new();
    train(&sandbox, "29612", "stack");
    let sums: BTreeMap<String, (u64, f64)> =
        serde_json::from_slice(&std::fs::read(sandbox.cwd().join("job.1.sums")).unwrap()).unwrap();
    let profile = sandbox.json(&["profile", "job", "--ranks", "1"]);
    let mut compared = Vec::new();
    for region in profile["regions"].as_array().unwrap().iter().filter(|region| region["kind"] == "host") {
        let name = region["name"].as_str().unwrap();
        // PyTorch joins an operator with its only child of the same name, and so has fewer calls of it.
        if let Some(&(calls, self_us)) = sums.get(name)
            && calls == count(region, "calls")
        {
            let error_ns = count(region, "exclusive_ns") as f64 - 1000.0 * self_us;
            assert!(error_ns.abs() <= 10.0 * calls as f64, "{name} is off by {error_ns} ns");
            compared.push(name);
        }
    }
    for name in ["forward", "slow_aug", "DistributedDataParallel.forward", "aten::mm"] {
        assert!(compared.contains(&name), "{name} is not among {compared:?}");
    }
    assert_eq!(sandbox.json(&["info", "job"])["warnings"], serde_json::json!([]));
}
