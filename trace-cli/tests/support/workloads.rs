//! Debian's real programs, each set up to run for a few seconds on one thread.

use std::fs;

use super::{Execute, Sandbox};

const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";
const CAVITY: &str = "/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity";

const NUMPY_SCRIPT: &str = "
import numpy

def step(matrix):
    product = matrix @ matrix
    spectrum = numpy.fft.fft2(product)
    return numpy.sort(numpy.abs(spectrum), axis=1) / numpy.abs(spectrum).max()

matrix = numpy.random.default_rng(1).random((700, 700))
for _ in range(40):
    step(matrix)
";

/// Molecular dynamics of one water molecule, by density functional theory.
const CP2K_WATER: &str = "
&GLOBAL
  RUN_TYPE MD
&END
&MOTION
  &MD
    STEPS @STEPS@
  &END
&END
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME /usr/share/cp2k/BASIS_MOLOPT
    POTENTIAL_FILE_NAME /usr/share/cp2k/GTH_POTENTIALS
    &MGRID
      CUTOFF 150
    &END
    &XC
      &XC_FUNCTIONAL PADE
      &END
    &END
  &END
  &SUBSYS
    &CELL
      ABC 6 6 6
    &END
    &COORD
      O 0 0 0
      H 0.76 0.59 0
      H -0.76 0.59 0
    &END
    &KIND DEFAULT
      BASIS_SET DZVP-MOLOPT-SR-GTH
      POTENTIAL GTH-PADE
    &END
  &END
&END
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Lammps,
    Gromacs,
    OpenFoam,
    Xz,
    NumPy,
    #[allow(dead_code, reason = "only the benchmark runs it")]
    Cp2k,
}

impl Workload {
    /// The variables that the programs need.
    pub const ENVIRONMENT: [(&str, &str); 6] = [
        ("HOME", "/tmp"),
        ("OMP_NUM_THREADS", "1"),
        ("OMPI_MCA_btl", "self"),
        // Open MPI then starts no daemon for a single process.
        ("OMPI_MCA_ess_singleton_isolated", "1"),
        ("WM_PROJECT_DIR", "/usr/share/openfoam"),
        ("GMX_MAXBACKUP", "-1"),
    ];

    /// The program that must be installed.
    pub fn program(self) -> &'static str {
        match self {
            Self::Lammps => "lmp",
            Self::Gromacs => "gmx",
            Self::OpenFoam => "icoFoam",
            Self::Xz => "xz",
            Self::NumPy => "/usr/bin/python3",
            Self::Cp2k => "cp2k.psmp",
        }
    }

    /// Makes the program's input in the sandbox, and returns the command for its working directory.
    /// A program of molecular dynamics makes `length` times its usual time steps.
    pub fn prepare(self, sandbox: &Sandbox, length: f64) -> Vec<String> {
        let steps = |usual: u32| (f64::from(usual) * length).ceil() as u32;
        let write = |name: &str, text: &str| fs::write(sandbox.path(name), text).unwrap();
        let arguments = match self {
            Self::Lammps => {
                write("in.melt", &(fs::read_to_string(MELT).unwrap() + &format!("\nrun {}\n", steps(1500))));
                "-in ../in.melt -log none"
            }
            Self::Gromacs => {
                prepare_water(sandbox, steps(500));
                "mdrun -s ../md.tpr -nt 1 -pin off -deffnm ../md"
            }
            Self::OpenFoam => {
                prepare_cavity(sandbox);
                "-case ../cavity"
            }
            Self::Xz => {
                let mut code = fs::read(fs::canonicalize("/usr/bin/python3").unwrap()).unwrap();
                code.truncate(8 << 20);
                fs::write(sandbox.path("data"), code).unwrap();
                "--keep --force --threads=1 ../data"
            }
            Self::NumPy => {
                write("steps.py", NUMPY_SCRIPT);
                "../steps.py"
            }
            Self::Cp2k => {
                write("water.inp", &CP2K_WATER.replace("@STEPS@", &steps(1).to_string()));
                "-i ../water.inp -o water.out"
            }
        };
        [self.program()].into_iter().chain(arguments.split(' ')).map(String::from).collect()
    }
}

/// Runs `program` beside the sandbox's working directory.
fn run(sandbox: &Sandbox, program: &str, arguments: &str) {
    let mut command = sandbox.command(program);
    command.current_dir(sandbox.path("")).envs(Workload::ENVIRONMENT).args(arguments.split(' ')).succeeds();
}

/// Makes `md.tpr`: so many steps of GROMACS on a box of water.
pub fn prepare_water(sandbox: &Sandbox, steps: u32) {
    let topology = "#include \"oplsaa.ff/forcefield.itp\"\n#include \"oplsaa.ff/spce.itp\"\n[ system ]\nwater\n[ molecules ]\n";
    fs::write(sandbox.path("water.top"), topology).unwrap();
    let parameters = format!("nsteps = {steps}\ndt = 0.002\ncoulombtype = PME\nrcoulomb = 0.8\nrvdw = 0.8\n");
    fs::write(sandbox.path("md.mdp"), parameters).unwrap();
    run(sandbox, "gmx", "solvate -cs spc216 -box 3.2 -o water.gro -p water.top");
    run(sandbox, "gmx", "grompp -f md.mdp -c water.gro -p water.top -o md.tpr -maxwarn 3");
}

/// Makes the folder `cavity`: OpenFOAM's first tutorial, on a finer mesh.
fn prepare_cavity(sandbox: &Sandbox) {
    run(sandbox, "cp", &format!("-r {CAVITY} cavity"));
    let replace = |name: &str, old: &str, new: &str| {
        let text = fs::read_to_string(sandbox.path(name)).unwrap();
        assert!(text.contains(old), "{name} lacks {old}");
        fs::write(sandbox.path(name), text.replace(old, new)).unwrap();
    };
    replace("cavity/system/blockMeshDict", "(20 20 1)", "(100 100 1)");
    replace("cavity/system/controlDict", "0.005;", "0.001;");
    replace("cavity/system/controlDict", "0.5;", "0.06;");
    run(sandbox, "blockMesh", "-case cavity");
}
