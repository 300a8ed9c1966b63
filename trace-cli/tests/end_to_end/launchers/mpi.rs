//! MPI's launchers, on several hosts and inside Slurm's allocations.

use std::fs;
use std::path::Path;

use super::{assert_indexed, open_runs, runs, write_script};
use crate::support::mpi::{Family, checked_messages};
use crate::support::slurm::{Cluster, launcher_folder};
use crate::support::{Execute, Sandbox, assert_mentions, source};

/// Builds `scenes.c` against the MPI that is installed in `prefix`.
fn compile_scenes(sandbox: &Sandbox, prefix: &Path) {
    let mut compiler = sandbox.compiler(&source("mpi/scenes.c"), "scenes");
    compiler.arg("-isystem").arg(prefix.join("include")).arg("-L").arg(prefix.join("lib"));
    compiler
        .arg(format!("-Wl,--allow-shlib-undefined,-rpath,{}/lib", prefix.display()))
        .arg("-lmpi")
        .succeeds();
}

/// Panics unless there are so many runs of the `ring` scene on two ranks, each with its 20 messages.
#[track_caller]
fn assert_rings(sandbox: &Sandbox, jobs: usize) {
    assert_eq!(runs(sandbox), vec!["ring:0 ring:1"; jobs]);
    for run in open_runs(sandbox) {
        let paths: Vec<_> = run.processes().iter().map(|process| process.path()).collect();
        let with_fitted_clocks =
            trace_source::open(&paths, &Default::default(), &Default::default()).unwrap();
        assert_eq!(checked_messages(&with_fitted_clocks).len(), 20);
    }
}

/// Records a job on two other hosts, with each way in which users pass variables of their own.
fn check_open_mpi(sandbox: &Sandbox, mpirun: &str) {
    let cluster = Cluster::start(sandbox);
    let mpirun = format!("{mpirun} --host 127.0.0.2,127.0.0.3");
    cluster.run(&format!("for job in 1 2; do {mpirun} $RT record ../scenes ring; done"));
    assert_rings(sandbox, 2);
    assert_indexed(sandbox);

    write_script(sandbox, "rank", "[ \"$MINE\" = kept ]; exec ../scenes ring");
    write_script(sandbox, "launch", &format!("{mpirun} -x MINE ../rank"));
    fs::write(sandbox.path("tune"), "-x MINE\n").unwrap();
    for script in [
        format!("$RT record {mpirun} ../scenes ring"),
        format!("$RT record {mpirun} -x MINE ../rank"),
        "$RT record ../launch".into(),
        format!("$RT record {mpirun} --tune ../tune ../rank"),
        format!("$RT record {mpirun} --mca mca_base_env_list MINE ../rank"),
        format!("OMPI_MCA_mca_base_env_list=MINE $RT record {mpirun} ../rank"),
        format!(
            "mkdir ~/.openmpi; echo 'mca_base_env_list = MINE' > ~/.openmpi/mca-params.conf
            $RT record {mpirun} ../rank; rm -r ~/.openmpi"
        ),
    ] {
        println!("{script}");
        cluster.run(&format!("export MINE=kept; {script}"));
        assert_rings(sandbox, 1);
        assert_indexed(sandbox);
    }

    // A list inside a script cannot be added to. The job runs all the same.
    write_script(sandbox, "launch", &format!("{mpirun} --mca mca_base_env_list MINE ../rank"));
    assert_mentions(&cluster.run("MINE=kept $RT record ../launch").stderr, &["sets mca_base_env_list"]);
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn open_mpi_4_records_other_hosts_and_keeps_the_users_variables() {
    let sandbox = Sandbox::new();
    sandbox.build_scenes(Family::OpenMpi);
    check_open_mpi(&sandbox, "mpirun.openmpi --bind-to none --mca plm_rsh_agent $SSH");
}

#[test]
#[ignore = "needs root, Slurm and Open MPI 5"]
fn open_mpi_5_records_other_hosts_and_keeps_the_users_variables() {
    let sandbox = Sandbox::new();
    let prefix = launcher_folder("openmpi5");
    compile_scenes(&sandbox, &prefix);
    // The cluster asks for a one-sided component that only Open MPI 4 has.
    let options = "--bind-to none --mca osc ^ucx --prtemca plm_ssh_agent $SSH";
    check_open_mpi(&sandbox, &format!("{}/bin/mpirun {options}", prefix.display()));
    // Not even that last list keeps Open MPI 5 from recording.
    assert_rings(&sandbox, 1);
}

#[test]
#[ignore = "needs root, Slurm and Intel MPI"]
fn intel_mpi_on_two_hosts_is_one_run() {
    let sandbox = Sandbox::new();
    let prefix = launcher_folder("intel");
    compile_scenes(&sandbox, &prefix);
    let cluster = Cluster::start(&sandbox);
    let setup = format!(
        "export PATH={0}/bin:$PATH FI_PROVIDER_PATH={0}/lib LD_LIBRARY_PATH={0}/lib FI_PROVIDER=tcp I_MPI_PIN=off",
        prefix.display()
    );
    let mpiexec =
        "mpiexec -bootstrap rsh -bootstrap-exec $SSH -iface lo -hosts 127.0.0.2,127.0.0.3 -ppn 1 -n 2";
    cluster.run(&format!(
        "{setup}
        {mpiexec} $RT record ../scenes ring &
        {mpiexec} $RT record ../scenes ring
        wait $!
        $RT record {mpiexec} ../scenes ring
        salloc -N2 sh -ec 'for job in 1 2; do mpiexec -ppn 1 -n 2 $RT record ../scenes ring; done'"
    ));
    assert_rings(&sandbox, 5);
    assert_indexed(&sandbox);
}

#[test]
#[ignore = "needs root, Slurm, Open MPI 4 and 5, and MPICH"]
fn each_mpirun_in_an_allocation_or_a_step_is_a_run() {
    let sandbox = Sandbox::new();
    sandbox.link("steps.c");
    let cluster = Cluster::start(&sandbox);
    let open_mpi_5 = format!("{}/bin/mpirun --bind-to none", launcher_folder("openmpi5").display());
    // Hydra fails if it passes the end of its input on to ranks that have already ended. A FIFO's input never ends.
    sandbox.command("mkfifo").arg("../input").succeeds();
    for mpirun in ["mpirun.openmpi --bind-to none", "mpiexec.mpich <>../input"] {
        write_script(
            &sandbox,
            "batch",
            &format!("for job in 1 2; do {mpirun} -n 2 $RT record ../steps $job; done"),
        );
        cluster.run("sbatch --wait -N2 -n2 ../batch");
        assert_eq!(runs(&sandbox), ["1:0 1:1", "2:0 2:1"], "{mpirun}");
    }

    // Each task of a step launches a job on its own node, and the job's ranks inherit the task's variables.
    for (mpi, mpirun) in [("pmi2", open_mpi_5.as_str()), ("pmix", "mpiexec.mpich <>../input -launcher fork")]
    {
        let alone = "env -u SLURM_JOBID -u SLURM_NODELIST";
        write_script(
            &sandbox,
            "task",
            &format!("{alone} {mpirun} -host localhost:2 -n 2 ../steps 1$SLURM_PROCID"),
        );
        for record in ["", "$RT record"] {
            cluster.run(&format!("srun --mpi={mpi} -N2 {record} ../task"));
            assert_eq!(runs(&sandbox), ["10:0 10:1", "11:0 11:1"], "{mpirun} {record}");
        }
    }

    // The other way round, Slurm is the innermost.
    cluster.run("mpirun.openmpi -n 1 srun -N2 ../steps 1; mpiexec.mpich -n 1 srun -N2 ../steps 2");
    assert_eq!(runs(&sandbox), ["1:0 1:1", "2:0 2:1"]);
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn srun_launches_both_families_of_mpi() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox);
    sandbox.build_scenes(Family::OpenMpi);
    cluster
        .run("srun --mpi=pmix -N2 $RT record ../scenes ring; $RT record srun --mpi=pmix -N2 ../scenes ring");
    assert_rings(&sandbox, 2);
    sandbox.build_scenes(Family::Mpich);
    cluster.run("srun --mpi=pmi2 -N1 -n2 $RT record ../scenes ring");
    assert_rings(&sandbox, 1);
}
