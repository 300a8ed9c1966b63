//! PyTorch's real `torchrun`. With a fixed port, every job has the same run id, "none", and the same address.

use super::{assert_indexed, runs, write_script};
use crate::support::slurm::{Cluster, launcher_folder};
use crate::support::{Execute, Sandbox};

/// Writes `../torchrun`, which starts two workers on each of `$NODES` nodes as node `$NODE`, or Slurm's.
fn prepare(sandbox: &Sandbox) -> Cluster<'_> {
    sandbox.link("steps.c");
    let options = "--master-addr 127.0.0.1 --master-port ${PORT:-29500} --nproc-per-node 2 --no-python \
        --nnodes ${NODES:-1} --node-rank ${NODE:-${SLURM_NODEID:-0}}";
    write_script(
        sandbox,
        "torchrun",
        &format!("exec {}/bin/torchrun {options} \"$@\"", launcher_folder("torch").display()),
    );
    Cluster::start(sandbox)
}

#[test]
#[ignore = "needs root, Slurm and PyTorch"]
fn torchrun_alone_gives_a_run_for_each_job_and_attempt() {
    let sandbox = Sandbox::new();
    let cluster = prepare(&sandbox);
    cluster.run("../torchrun $RT record ../steps 1; ../torchrun $RT record ../steps 2; $RT record ../torchrun ../steps 3");
    assert_eq!(runs(&sandbox), ["1:0 1:1", "2:0 2:1", "3:0 3:1"]);
    assert_indexed(&sandbox);

    // Both workers record, and then the first attempt fails.
    let worker = "../steps 1$TORCHELASTIC_RESTART_COUNT; touch done.$RANK
        until [ -e done.0 ] && [ -e done.1 ]; do sleep 0.1; done; [ $TORCHELASTIC_RESTART_COUNT = 1 ]";
    write_script(&sandbox, "worker", worker);
    cluster.run("../torchrun --max-restarts 1 ../worker");
    assert_eq!(runs(&sandbox), ["10:0 10:1", "11:0 11:1"]);

    // Each node has a `record` of its own, which knows nothing of the other.
    let said = cluster.run("export NODES=2; NODE=1 $RT record ../torchrun ../steps 1 & $RT record ../torchrun ../steps 1; wait $!");
    assert_eq!(runs(&sandbox), ["1:0 1:1 1:2 1:3"]);
    assert_indexed(&sandbox);
    let tags: Vec<&str> = said.stderr.lines().filter_map(|line| line.split(" --run ").nth(1)).collect();
    assert_eq!(tags.len(), 2, "{said:?}");
    for tag in tags {
        assert_eq!(sandbox.json(&["info", ".", "--run", tag])["processes"], 4);
    }
}

#[test]
#[ignore = "needs root, Slurm and PyTorch"]
fn torchrun_under_srun_has_its_own_ranks_and_runs() {
    let sandbox = Sandbox::new();
    let cluster = prepare(&sandbox);
    write_script(&sandbox, "task", "for job in 1 2; do ../torchrun $RT record ../steps $job; done");
    cluster.run("NODES=2 srun -N2 ../task");
    assert_eq!(runs(&sandbox), ["1:0 1:1 1:2 1:3", "2:0 2:1 2:2 2:3"]);
    assert_indexed(&sandbox);

    cluster.run("NODES=2 $RT record srun -N2 ../torchrun ../steps 1");
    assert_indexed(&sandbox);
    cluster.shell("NODES=2 srun -N2 $RT record ../torchrun ../steps 2").succeeds();
    assert_indexed(&sandbox);
    assert_eq!(runs(&sandbox), ["1:0 1:1 1:2 1:3", "2:0 2:1 2:2 2:3"]);

    // Each task runs a job of its own.
    write_script(&sandbox, "task", "NODE=0 PORT=2950$SLURM_PROCID ../torchrun ../steps 1$SLURM_PROCID");
    cluster.run("srun -N2 $RT record ../task");
    assert_eq!(runs(&sandbox), ["10:0 10:1", "11:0 11:1"]);
}
