//! Launchers that are played by a shell, which sets their variables.

use super::{runs, write_script};
use crate::support::{Execute, RTRACE, Sandbox};

/// The runs that a script leaves.
fn runs_of(sandbox: &Sandbox, script: &str) -> Vec<String> {
    sandbox.clear();
    sandbox.command("sh").args(["-ec", script]).env("RT", RTRACE).succeeds();
    runs(sandbox)
}

/// The variables are those that flux-core's job shell sets, and that flux-environment(7) describes.
#[test]
fn flux_jobs_are_told_apart_within_and_between_instances() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let job = "for rank in 0 1; do
        FLUX_JOB_ID=$1 FLUX_JOB_SIZE=2 FLUX_TASK_RANK=$rank FLUX_TASK_LOCAL_ID=0 PMI_RANK=$rank PMI_SIZE=2 \
            FLUX_URI=local:///tmp/flux-$2/local-$rank $RT record ../steps $3
    done";
    write_script(&sandbox, "flux-run", job);
    for script in [
        "../flux-run ƒ2e73NP a 1; ../flux-run ƒ3CB6RV a 2",
        "../flux-run ƒ2e73NP a 1; ../flux-run ƒ2e73NP b 2",
        "FLUX_ENCLOSING_ID=ƒA ../flux-run ƒ2e73NP a 1; FLUX_ENCLOSING_ID=ƒB ../flux-run ƒ2e73NP b 2",
        "export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4
        ../flux-run ƒ2e73NP a 1; ../flux-run ƒ3CB6RV a 2",
    ] {
        assert_eq!(runs_of(&sandbox, script), ["1:0 1:1", "2:0 2:1"], "{script}");
    }
    let lone_task =
        "export FLUX_JOB_ID=ƒA FLUX_JOB_SIZE=1 FLUX_TASK_RANK=0 PMI_RANK=0; ../steps 1; ../steps 2";
    assert_eq!(runs_of(&sandbox, lone_task), ["1:0", "2:0"]);
}

#[test]
fn a_rank_variable_counts_only_under_torchrun() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let stray = "export RANK=5 WORLD_SIZE=8 MASTER_ADDR=localhost MASTER_PORT=29500; ../steps 1; ../steps 2";
    assert_eq!(runs_of(&sandbox, stray), ["1:0", "2:0"]);

    // Only the agent's process tells these two jobs apart.
    let agent = "for rank in 0 1; do TORCHELASTIC_RUN_ID=none RANK=$rank WORLD_SIZE=2 ../steps $1; done";
    write_script(&sandbox, "agent", agent);
    assert_eq!(runs_of(&sandbox, "../agent 1; ../agent 2"), ["1:0 1:1", "2:0 2:1"]);
}

#[test]
fn the_launcher_whose_variables_were_set_last_wins() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let launchers = [
        "TORCHELASTIC_RUN_ID=none TORCHELASTIC_ERROR_FILE=/$1/attempt_0/$rank/error.json RANK=$rank WORLD_SIZE=2",
        "PMIX_NAMESPACE=job$1 PMIX_RANK=$rank OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=2",
        "I_MPI_HYDRA_UUID=$1 MPI_LOCALRANKID=0 PMI_RANK=$rank PMI_SIZE=2",
        "FLUX_JOB_ID=$1 FLUX_TASK_RANK=$rank FLUX_JOB_SIZE=2",
        "SLURM_JOB_ID=$1 SLURM_STEP_ID=0 SLURM_PROCID=$rank SLURM_STEP_NUM_TASKS=2",
    ];
    for outer in launchers {
        for inner in launchers.into_iter().filter(|&inner| inner != outer) {
            write_script(&sandbox, "inner", &format!("for rank in 0 1; do {inner} ../steps $1; done"));
            write_script(
                &sandbox,
                "outer",
                &format!("for rank in 0 1; do {outer} $2 $3 ../inner 1$rank; done"),
            );
            for script in ["../outer 9", "../outer 9 $RT record"] {
                assert_eq!(
                    runs_of(&sandbox, script),
                    ["10:0 10:1", "11:0 11:1"],
                    "{inner} in {outer}: {script}"
                );
            }
        }
    }
    // Each `record` has indexed the job under it, whose ranks are not its own.
    super::assert_indexed(&sandbox);
    // A run that the user names holds every job in it.
    assert_eq!(runs_of(&sandbox, "RTRACE_RUN=mine ../outer 9 $RT record"), ["10:0 10:1 11:0 11:1"]);
}

/// A container that is run again gives its launcher the same host name and process id.
#[test]
fn open_mpi_5_jobs_with_one_namespace_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let script = "export PRTE_LAUNCHED=1 PMIX_NAMESPACE=prterun-pod-1@1 OMPI_COMM_WORLD_SIZE=2
        for job in 1 2; do for rank in 0 1; do
            OMPI_COMM_WORLD_RANK=$rank PMIX_SERVER_URI4=\"prterun-pod-1@0.$rank;tcp4://127.0.0.1:5000$job\" ../steps $job
        done; done";
    assert_eq!(runs_of(&sandbox, script), ["1:0 1:1", "2:0 2:1"]);
}

#[test]
fn a_program_that_a_recording_one_starts_joins_its_run() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let code = "#include <rtrace.h>\n#include <stdlib.h>\n\
        int main(void) { RTRACE_REGION(\"main\"); return system(\"../steps 2\") != 0; }\n";
    std::fs::write(sandbox.path("parent.c"), code).unwrap();
    sandbox.compiler(&sandbox.path("parent.c"), "parent").args(sandbox.flags()).succeeds();
    assert_eq!(runs_of(&sandbox, "../parent 1; RTRACE=write=plain ../parent 3"), ["1:0 2:0", "2:0 3:0"]);
}
