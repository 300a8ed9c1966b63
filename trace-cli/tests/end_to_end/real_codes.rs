//! Debian's LAMMPS, CP2K and NWChem on two nodes of Slurm, with and without rtrace.

use std::fs;

use crate::support::slurm::Cluster;
use crate::support::{Execute, Sandbox, count};

/// Runs `command` on `input`, untraced and then recorded, and compares the lines that `is_result` picks.
fn check(command: &str, input: &str, is_result: fn(&str) -> bool) {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("input.txt"), input).unwrap();
    let cluster = Cluster::start(&sandbox);
    let results = |record: &str| -> Vec<String> {
        let printed = cluster.run(&format!("srun --mpi=pmix -N2 {record} {command} ../input.txt")).stdout;
        printed.lines().filter(|line| is_result(line)).map(String::from).collect()
    };
    let untraced = results("");
    assert!(!untraced.is_empty());
    assert_eq!(results("$RT record --"), untraced);

    sandbox.assert_clean();
    let info = sandbox.info();
    assert_eq!((count(&info, "processes"), count(&info, "unmatched_messages")), (2, 0), "{info}");
    assert!(count(&info, "messages") > 0 && count(&info, "spans") > 1000, "{info}");
    if cfg!(feature = "viewer") {
        sandbox.rtrace(&["render", ".", "-o", "../run.svg"]).succeeds();
        let picture = fs::read_to_string(sandbox.path("run.svg")).unwrap().to_lowercase();
        assert!(picture.contains("rank 0") && picture.contains("rank 1"));
    }
}

#[test]
#[ignore = "needs root, Slurm and LAMMPS"]
fn lammps_under_srun_gives_its_untraced_energies() {
    let argon = "\
lattice fcc 0.8
region cube block 0 6 0 6 0 6
create_box 1 cube
create_atoms 1 box
mass 1 1.0
velocity all create 1.5 2024 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix motion all nve
thermo 20
thermo_style multi
run 100
";
    check("lmp -log none -in", argon, |line| line.starts_with("TotEng"));
}

#[test]
#[ignore = "needs root, Slurm and CP2K"]
fn cp2k_under_srun_gives_its_untraced_energy() {
    let hydrogen = "\
&GLOBAL
  PROJECT hydrogen
  RUN_TYPE ENERGY
  PRINT_LEVEL LOW
&END GLOBAL
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME /usr/share/cp2k/GTH_BASIS_SETS
    POTENTIAL_FILE_NAME /usr/share/cp2k/GTH_POTENTIALS
    &MGRID
      CUTOFF 80
    &END MGRID
    &XC
      &XC_FUNCTIONAL PADE
      &END XC_FUNCTIONAL
    &END XC
  &END DFT
  &SUBSYS
    &CELL
      ABC 4 4 4
    &END CELL
    &COORD
      H 0 0 0
      H 0 0 0.74
    &END COORD
    &KIND H
      BASIS_SET DZVP-GTH
      POTENTIAL GTH-PADE-q1
    &END KIND
  &END SUBSYS
&END FORCE_EVAL
";
    check("cp2k.psmp -i", hydrogen, |line| line.contains("Total energy:"));
}

#[test]
#[ignore = "needs root, Slurm and NWChem"]
fn nwchem_under_srun_gives_its_untraced_energy() {
    let hydrogen_fluoride = "\
start fluoride
geometry
  F 0 0 0
  H 0 0 0.92
end
basis
  * library 6-31g
end
task scf
";
    check("nwchem.openmpi", hydrogen_fluoride, |line| line.contains("Total SCF energy"));
}
