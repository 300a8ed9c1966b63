//! Debian's LAMMPS, HPC Challenge and GROMACS, as they are installed.

use std::collections::BTreeMap;
use std::fs;

use crate::support::mpi::{Family, checked_messages};
use crate::support::workloads::prepare_water;
use crate::support::{Execute, Sandbox, count};

const FAMILY: Family = Family::OpenMpi;

/// What one rank has sent to another.
#[derive(Debug, Default, PartialEq)]
struct Sent {
    bytes: u64,
    messages: u64,
}

/// Panics unless the run is whole, and each of its messages has its receive.
#[track_caller]
fn assert_matched(sandbox: &Sandbox) {
    sandbox.assert_clean();
    let info = sandbox.info();
    assert_eq!(count(&info, "unmatched_messages"), 0);
    assert!(
        count(&info, "messages") > 100
            && checked_messages(&sandbox.open()).len() as u64 == count(&info, "messages")
    );
}

#[test]
#[ignore = "needs LAMMPS and its examples"]
fn lammps_has_the_known_calls_and_the_bytes_that_open_mpi_counts() {
    let sandbox = Sandbox::new();
    let input = ["-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"];
    let thermodynamics = |stdout: &str| -> Vec<String> {
        stdout
            .lines()
            .skip_while(|line| !line.starts_with("Step"))
            .take_while(|line| !line.starts_with("Loop"))
            .map(String::from)
            .collect()
    };
    let mut plain = sandbox.mpiexec(FAMILY, 4);
    let monitor = "--mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename ../monitor";
    let plain = thermodynamics(&plain.args(monitor.split(' ')).arg("lmp").args(input).succeeds().stdout);
    let recorded = thermodynamics(&sandbox.record_ranks(FAMILY, 4, &[], "lmp").args(input).succeeds().stdout);
    assert!(plain.len() == 7 && plain == recorded, "{plain:?}\n{recorded:?}");
    assert_matched(&sandbox);

    let calls = sandbox.calls();
    let calls_of_each_rank = [
        ("Send", 2034),
        ("Irecv", 2034),
        ("Wait", 2034),
        ("Allreduce", 90),
        ("Sendrecv", 78),
        ("Bcast", 64),
        ("Barrier", 5),
        ("Reduce", 3),
        ("Scan", 1),
    ];
    for (name, each) in calls_of_each_rank {
        assert_eq!(calls[&format!("MPI_{name}")], 4 * each, "{name}");
    }

    // Lines of `E FROM TO n bytes n msgs sent`, for the program's own messages.
    let mut wanted = BTreeMap::new();
    for rank in 0..4 {
        let text = fs::read_to_string(sandbox.path(&format!("monitor.{rank}.prof"))).unwrap();
        for line in text.lines().filter(|line| line.starts_with("E\t")) {
            let numbers: Vec<u64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
            wanted.insert((numbers[0], numbers[1]), Sent { bytes: numbers[2], messages: numbers[3] });
        }
    }
    let run = sandbox.open();
    let rank = |end: trace_analysis::MessageEnd| {
        let (process, _) = run.track(end.track);
        u64::from(process.meta.rank)
    };
    let mut found = BTreeMap::<_, Sent>::new();
    for message in checked_messages(&run) {
        let sent = found.entry((rank(message.sent), rank(message.received))).or_default();
        sent.bytes += message.bytes;
        sent.messages += 1;
    }
    assert_eq!(found, wanted);
    assert_eq!(["messages", "message_bytes"].map(|key| count(&sandbox.info(), key)), [8448, 120_264_288]);
}

#[test]
#[ignore = "needs hpcc"]
fn hpcc_passes_its_own_checks_and_its_polls_are_folded() {
    let sandbox = Sandbox::new();
    let input = fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap();
    fs::write(sandbox.cwd().join("hpccinf.txt"), input.replace("1000         Ns", "400 Ns")).unwrap();
    sandbox.record_ranks(FAMILY, 4, &[], "hpcc").succeeds();
    let report = fs::read_to_string(sandbox.cwd().join("hpccoutf.txt")).unwrap();
    assert!(
        report.contains("Success=1")
            && report.contains("MPIRandomAccess_Errors=0")
            && !report.contains("FAILED")
    );
    assert_matched(&sandbox);
    assert!(sandbox.calls()["MPI_Testany"] > count(&sandbox.info(), "spans"));
}

#[test]
#[ignore = "needs GROMACS and libomp"]
fn gromacs_gives_the_same_water_and_shows_its_threads() {
    let sandbox = Sandbox::new();
    prepare_water(&sandbox, 40);
    let simulate = |mut command: std::process::Command, threads: &str, name: &str| {
        command
            .args("mdrun -s ../md.tpr -reprod -dlb no -pin off -deffnm".split(' '))
            .arg(sandbox.path(name));
        command.args(["-ntomp", threads]).env("OMP_WAIT_POLICY", "passive").succeeds();
        fs::read(sandbox.path(&format!("{name}.gro"))).unwrap()
    };
    let mut plain = sandbox.mpiexec(FAMILY, 4);
    plain.arg("gmx_mpi");
    assert!(
        simulate(plain, "1", "plain")
            == simulate(sandbox.record_ranks(FAMILY, 4, &[], "gmx_mpi"), "1", "recorded")
    );
    assert_matched(&sandbox);

    sandbox.clear();
    simulate(sandbox.record_ranks(FAMILY, 2, &["--libomp"], "gmx_mpi"), "2", "threaded");
    assert_matched(&sandbox);
    let info = sandbox.info();
    let workers =
        info["tracks"].as_array().unwrap().iter().filter(|track| track["name"] == "OpenMP thread 1");
    assert_eq!(workers.filter(|track| count(track, "spans") > 400).count(), 2, "{info}");
    assert!(sandbox.calls().keys().filter(|name| name.starts_with("omp parallel in ")).count() > 10);
}
