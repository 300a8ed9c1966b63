//! NCCL's profiler plugin, driven by a stand-in for NCCL on the stand-in for CUDA.
//!
//! No package has the plugin's headers, so the stand-in has declarations of its own. To build it against NCCL's instead,
//! set `NCCL_PROFILER_HEADERS` to a folder that has, for each version, a copy of the example plugin's folder `nccl` as
//! `v4`, `v5` and `v6`.

use std::{env, fs};

use serde_json::{Value, json};
use trace_core::{Paradigm, Role};

use crate::support::cuda::Cuda;
use crate::support::{Execute, Outcome, Sandbox, assert_mentions, count};

const VERSIONS: [u32; 3] = [4, 5, 6];
const KERNEL: &str = "ncclDevKernel_Generic_4(void*)";

fn build(version: u32) -> Cuda {
    let mut flags = vec![format!("-DVERSION={version}")];
    if let Ok(folder) = env::var("NCCL_PROFILER_HEADERS") {
        flags.extend(["-DREAL_NCCL_HEADERS".into(), format!("-isystem{folder}/v{version}")]);
    }
    Cuda::with_program(13, "cuda/nccl.c", &Vec::from_iter(flags.iter().map(String::as_str)))
}

/// Records a job whose ranks a shell starts, with the variables that torchrun gives them.
fn run_job(cuda: &Cuda, scene: &str, size: u32, variables: &[(&str, &str)]) -> Outcome {
    let sandbox = &cuda.sandbox;
    let ranks = Vec::from_iter((0..size).map(|rank| rank.to_string())).join(" ");
    let script = format!(
        "for rank in {ranks}; do RANK=$rank LOCAL_RANK=$rank WORLD_SIZE={size} TORCHELASTIC_RUN_ID=job \"$0\" {scene} & done; wait"
    );
    sandbox.clear();
    let mut command = sandbox.rtrace(&["record", "--sample=off", "--io=off", "--", "sh", "-c", &script]);
    command
        .arg(sandbox.path("program"))
        .env("REAL_CUPTI", &cuda.real_cupti)
        .envs(variables.iter().copied())
        .succeeds()
}

/// The collectives that follow each of a rank's NCCL kernels, in the order of those kernels.
fn collectives_by_kernel(dump: &[Value], rank: u64) -> Vec<Vec<&Value>> {
    let mut kernels = Vec::<Vec<&Value>>::new();
    for line in dump.iter().filter(|line| line["rank"] == rank) {
        if line["event"] == "interval" && line["name"] == KERNEL {
            kernels.push(Vec::new());
        } else if line["event"] == "collective" {
            kernels.last_mut().unwrap().push(line);
        }
    }
    kernels
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn each_collective_is_joined_to_its_kernel_and_agrees_in_all_members() {
    for version in VERSIONS {
        let cuda = build(version);
        run_job(&cuda, "train", 3, &[]);
        cuda.sandbox.assert_clean();
        let dump = cuda.sandbox.dump();
        let mut sequences_by_rank = Vec::new();
        for rank in 0..3 {
            let kernels = collectives_by_kernel(&dump, rank);
            let describe = |part: &&Value| {
                json!([part["operation"], part["root"], part["sent_bytes"], part["received_bytes"]])
            };
            let found =
                Vec::from_iter(kernels.iter().map(|parts| Vec::from_iter(parts.iter().map(describe))));
            // The job's rank 0 is the communicator's rank 1, and so on.
            let wanted = json!([
                [["all_reduce", -1, 400, 400]],
                [["all_gather", -1, 10, 30]],
                [["reduce_scatter", -1, 60, 20]],
                [["broadcast", 1, if rank == 0 { 7 } else { 0 }, 7]],
                [["reduce", 2, 40, if rank == 1 { 40 } else { 0 }]],
                [["all_reduce", -1, 1, 1], ["all_reduce", -1, 2, 2]],
                [["all_reduce", -1, 3, 3]],
            ]);
            assert_eq!(json!(found), wanted, "version {version}, rank {rank}");

            let sequences = Vec::from_iter(kernels.concat().iter().map(|part| count(part, "sequence")));
            let enqueued =
                dump.iter().filter(|line| line["rank"] == rank && line["event"] == "collective_enqueued");
            assert_eq!(Vec::from_iter(enqueued.map(|line| count(line, "sequence"))), sequences);
            sequences_by_rank.push(sequences);
        }
        let mut distinct = sequences_by_rank[0].clone();
        assert!(sequences_by_rank.iter().all(|sequences| *sequences == distinct), "{sequences_by_rank:?}");
        distinct.sort_unstable();
        distinct.dedup();
        assert_eq!(distinct.len(), 8);

        let analysis = cuda.sandbox.analysis(".");
        let devices = analysis["training"]["ranks"].as_array().unwrap();
        assert_eq!((devices.len(), count(&analysis, "workers")), (3, 3));
        assert!(devices.iter().all(|device| count(device, "communication_ns") > 0), "{analysis:#}");

        let run = cuda.sandbox.open();
        assert_eq!(run.processes().len(), 3);
        for process in run.processes() {
            let [world] = &process.communicators[..] else { panic!("{:?}", process.communicators) };
            assert_eq!(
                (world.key, &world.members.to_vec()[..], world.paradigm),
                (0xabc, &[2, 0, 1][..], Paradigm::Nccl)
            );
            let kernel = process.names().all().iter().find(|name| name.text == KERNEL).unwrap();
            assert_eq!((kernel.meaning.paradigm, kernel.meaning.role), (Paradigm::Nccl, Role::Kernel));
        }
    }
}

/// The callers, the absent members and those astray of each collective in `rtrace stuck`, and the command's text.
fn stuck(sandbox: &Sandbox) -> (Value, String) {
    let stuck = sandbox.json(&["stuck", "."]);
    let waits = stuck["collectives"].as_array().unwrap().iter();
    let mut members =
        Vec::from_iter(waits.map(|wait| json!([wait["callers"], wait["absent"], wait["astray"]])));
    members.sort_by_key(Value::to_string);
    (json!(members), sandbox.rtrace(&["stuck", "."]).succeeds().stdout)
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn a_hang_names_the_rank_that_has_not_come_or_has_called_another() {
    for version in VERSIONS {
        let cuda = build(version);
        let sandbox = &cuda.sandbox;
        // The second run has no kernels, since another profiler holds CUPTI.
        for variables in [&[][..], &[("TAKEN", "1")]] {
            run_job(&cuda, "late", 3, variables);
            let (members, text) = stuck(sandbox);
            assert_eq!(members, json!([[[0, 2], [1], []]]), "{text}");
            assert_mentions(
                &text,
                &[
                    "Ranks 0,2 called all_reduce",
                    "on NCCL 0xabc, but rank 1 has not come",
                    "main > load_batch",
                ],
            );
            assert_eq!(
                text.contains("In ranks 0,2, ncclDevKernel_Generic_4"),
                variables.is_empty(),
                "{text}"
            );
            assert_eq!(sandbox.json(&["stuck", "."])["missing_ranks"], json!([1]));
        }

        run_job(&cuda, "other", 3, &[]);
        assert_eq!(sandbox.analysis(".")["findings"][0]["kind"], "hang");
        let (members, text) = stuck(sandbox);
        assert_eq!(members, json!([[[0, 2], [], [1]]]), "{text}");
        assert_mentions(&text, &["rank 1 called all_gather in its place"]);

        run_job(&cuda, "crossed", 3, &[]);
        let (members, text) = stuck(sandbox);
        assert_eq!(members, json!([[[0, 2], [1], []], [[1], [0, 2], []]]), "{text}");
        assert_mentions(&text, &["rank 1 has not come, and waits in all_reduce on pipeline"]);

        run_job(&cuda, "all", 3, &[]);
        let (members, text) = stuck(sandbox);
        assert_eq!(members, json!([[[0, 1, 2], [], []]]), "{text}");
        assert_mentions(&text, &["No member is missing"]);

        run_job(&cuda, "all", 2, &[]);
        assert_mentions(&stuck(sandbox).1, &["Members 1-2 called all_reduce", "member 0 has no trace"]);
    }
}

#[test]
#[ignore = "needs NVIDIA's CUPTI wheels"]
fn a_process_is_a_member_for_each_of_its_devices() {
    for version in VERSIONS {
        let cuda = build(version);
        run_job(&cuda, "devices", 2, &[]);
        let run = cuda.sandbox.open();
        let dump = cuda.sandbox.dump();
        for (rank, process) in (0..).zip(run.processes()) {
            let [first, second] = &process.communicators[..] else { panic!("{:?}", process.communicators) };
            assert_eq!([&first.members, &second.members], [&[0, 0, 1, 1]; 2]);
            // The dump has stream 1 before stream 2. Only the root, the first process's second device, receives.
            let parts = collectives_by_kernel(&dump, rank).concat();
            let found =
                Vec::from_iter(parts.iter().map(|part| [&part["communicator"], &part["received_bytes"]]));
            assert_eq!(json!(found), json!([[first.id, 0], [second.id, if rank == 0 { 8 } else { 0 }]]));
        }
        let (members, text) = stuck(&cuda.sandbox);
        assert_eq!(members, json!([[[0, 1, 2], [3], []]]), "{text}");
        assert_mentions(&text, &["Members 0-2 called all_reduce", "member 3 has not come"]);
    }
}

#[test]
fn a_plugin_that_nccl_would_find_by_itself_stays() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("site");
    let named_plugin = |file: &str, contents: &str| {
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(file), contents).unwrap();
        let mut command = sandbox.record("env");
        let outcome = command.env("LD_LIBRARY_PATH", &folder).env("HOME", &folder).succeeds();
        fs::remove_dir_all(&folder).unwrap();
        let is_named = outcome.stdout.contains("NCCL_PROFILER_PLUGIN=");
        assert_eq!(outcome.stderr.contains("NCCL_PROFILER_PLUGIN"), !is_named, "{}", outcome.stderr);
        is_named
    };
    assert!(!named_plugin("libnccl-profiler.so", ""));
    assert!(!named_plugin(".nccl.conf", "NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=inspector\n"));
    assert!(!named_plugin("libnccl-net.so", "ncclNet_v10 ncclProfiler_v4"));
    assert!(named_plugin("libnccl-net.so", "ncclNet_v10"));
    assert!(named_plugin(".nccl.conf", "#NCCL_PROFILER_PLUGIN=inspector\n"));
}
