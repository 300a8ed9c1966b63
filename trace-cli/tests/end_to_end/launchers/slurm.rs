//! Real Slurm. The programs use no MPI, so their ranks can come only from the launcher.

use super::{assert_indexed, runs, write_script};
use crate::support::slurm::Cluster;
use crate::support::{Execute, Sandbox};

#[test]
#[ignore = "needs root and Slurm"]
fn each_step_is_a_run() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let cluster = Cluster::start(&sandbox);
    for mpi in ["none", "pmi2", "pmix"] {
        cluster.run(&format!("for job in 1 2; do srun --mpi={mpi} -N2 -n3 $RT record ../steps $job; done"));
        assert_eq!(runs(&sandbox), ["1:0 1:1 1:2", "2:0 2:1 2:2"], "{mpi}");
        assert_indexed(&sandbox);
    }

    // Two steps at once and a heterogeneous one, without `record`.
    write_script(&sandbox, "batch", "srun --overlap -n2 ../steps 1 & srun --overlap -n2 ../steps 2; wait");
    cluster.run("sbatch --wait -N2 ../batch; srun -n1 ../steps 3 : -n2 ../steps 3");
    assert_eq!(runs(&sandbox), ["1:0 1:1", "2:0 2:1", "3:0 3:1 3:2"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn programs_in_a_shell_a_batch_script_or_a_lone_task_are_separate_runs() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let cluster = Cluster::start(&sandbox);
    write_script(&sandbox, "two", "$RT record ../steps 1; ../steps 2");
    for script in [
        "srun -n1 ../two",
        "srun -n1 --mpi=pmix ../two",
        "sbatch --wait -n2 ../two",
        // This batch script inherits the variables of the step that submits it.
        "srun -N1 -n2 sh -c '[ $SLURM_PROCID = 1 ] || sbatch --wait ../two'",
    ] {
        cluster.run(script);
        assert_eq!(runs(&sandbox), ["1:0", "2:0"], "{script}");
    }

    let typed = "../two; srun --overlap ../steps 3; $RT record srun --overlap ../steps 4; exit";
    for (tasks, steps) in [(1, ["3:0", "4:0"]), (2, ["3:0 3:1", "4:0 4:1"])] {
        // `script` gives srun a terminal. Its input stays open until the shell has left.
        cluster.run(&format!(
            "mkfifo keys; exec 3<> keys; echo '{typed}' >&3; script -qec 'srun -n{tasks} --pty bash --norc' /dev/null < keys"
        ));
        assert_eq!(runs(&sandbox), ["1:0", "2:0", steps[0], steps[1]]);
    }

    // A terminal alone does not make a shell.
    cluster.run("mkfifo keys; exec 3<> keys; script -qec 'srun -n2 --pty sh -c \"../steps 5; true\"' /dev/null < keys");
    assert_eq!(runs(&sandbox), ["5:0 5:1"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_requeued_job_is_another_run() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let cluster = Cluster::start(&sandbox);
    let batch = r#"srun --mpi=pmix $RT record ../steps 1${SLURM_RESTART_COUNT:-0}
        if [ -n "$SLURM_RESTART_COUNT" ]; then touch finished; else scontrol requeue $SLURM_JOB_ID; sleep 100; fi"#;
    write_script(&sandbox, "batch", batch);
    // Slurm holds a requeued job back for two minutes, unless it is given another time.
    cluster.run(
        "job=$(sbatch --parsable -N2 --requeue ../batch)
        until [ -e finished ]; do sleep 1; scontrol update job $job StartTime=now 2> /dev/null || true; done",
    );
    assert_eq!(runs(&sandbox), ["10:0 10:1", "11:0 11:1"]);
}

#[test]
#[ignore = "needs root and Slurm"]
fn record_around_srun_reaches_every_task() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("hooked.c"), "int main(void) { return 0; }\n").unwrap();
    sandbox.compiler(&sandbox.path("hooked.c"), "hooked").arg("-finstrument-functions").succeeds();
    let cluster = Cluster::start(&sandbox);
    write_script(&sandbox, "batch", "$RT record srun ../hooked 2");
    cluster.run(
        "$RT record srun -N2 ../hooked 1
        sbatch --wait -N2 ../batch
        SLURM_EXPORT_ENV=NONE $RT record srun -N2 ../hooked 3
        $RT record srun -N 2 --export=HOME ../hooked 4",
    );
    assert_eq!(runs(&sandbox), ["1:0 1:1", "2:0 2:1", "3:0 3:1", "4:0 4:1"]);
    assert_indexed(&sandbox);
}
