//! Building and launching MPI programs, on this host's loopback alone.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use trace_analysis::{Listing, Message, messages};
use trace_core::chunk::Visitor;
use trace_core::read::{Process, Run};
use trace_core::{Detail, LocalNs, Open};

use super::{Execute, Sandbox, source};

pub const RTRACE: &str = env!("CARGO_BIN_EXE_rtrace");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
}

pub const FAMILIES: [Family; 2] = [Family::OpenMpi, Family::Mpich];

impl Family {
    /// Debian's name for one of its programs.
    pub fn program(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::OpenMpi { "openmpi" } else { "mpich" })
    }

    /// The launcher and its options, up to the number of ranks.
    pub fn launcher(self) -> Vec<String> {
        let options = match self {
            Self::OpenMpi => {
                "--allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader --mca oob_tcp_if_include lo \
                 --mca mpi_yield_when_idle 1 --mca osc ^ucx --mca pml ob1,monitoring --mca orte_tmpdir_base /tmp"
            }
            Self::Mpich => "-iface lo -genv UCX_TLS self,sm",
        };
        [self.program("mpiexec")].into_iter().chain(options.split_whitespace().map(String::from)).collect()
    }
}

impl Sandbox {
    /// Compiles a C or Fortran file with MPI's own wrapper.
    pub fn compile_mpi(&self, family: Family, source: &Path, flags: &[impl AsRef<OsStr>]) -> PathBuf {
        let (compiler, strict) = match source.extension().is_some_and(|extension| extension == "c") {
            true => ("mpicc", &["-Wall", "-Wextra", "-Werror", "-pthread"][..]),
            // mpif.h has no interfaces, so every buffer of another type is a mismatch.
            false => ("mpifort", &["-ffree-line-length-none", "-fallow-argument-mismatch", "-w"][..]),
        };
        let program = self.path(source.file_stem().unwrap().to_str().unwrap());
        self.command(family.program(compiler))
            .args(strict)
            .arg("-o")
            .args([&program, source])
            .args(flags)
            .succeeds();
        program
    }

    /// `tests/programs/mpi/scenes.c`, built.
    pub fn scenes(&self, family: Family) -> PathBuf {
        self.compile_mpi(family, &source("mpi/scenes.c"), &["-g"])
    }

    /// `tests/programs/mpi/faults.c`, built.
    pub fn faults(&self, family: Family) -> PathBuf {
        self.compile_mpi(family, &source("mpi/faults.c"), &self.flags_with(&[], "-g"))
    }

    /// `mpiexec -n RANKS`, to which a program is to be added.
    pub fn mpiexec(&self, family: Family, ranks: u32) -> Command {
        let launcher = family.launcher();
        let mut command = self.command(&launcher[0]);
        command.args(&launcher[1..]).args(["-n", &ranks.to_string()]).env("HOME", self.path(""));
        command
    }

    /// `mpiexec -n RANKS rtrace record OPTIONS -- PROGRAM`.
    pub fn record_ranks(
        &self,
        family: Family,
        ranks: u32,
        options: &[&str],
        program: impl AsRef<OsStr>,
    ) -> Command {
        let mut command = self.mpiexec(family, ranks);
        command.args([RTRACE, "record"]).args(options).arg("--").arg(program);
        command
    }
}

/// Every detail of a process, with its track's index, its time and the regions around it.
pub fn details(process: &Process) -> Vec<(usize, LocalNs, Detail, Vec<Open>)> {
    struct All(usize, Vec<(usize, LocalNs, Detail, Vec<Open>)>);
    impl Visitor for All {
        fn detail(&mut self, time: LocalNs, detail: Detail, stack: &[Open]) {
            self.1.push((self.0, time, detail, stack.into()));
        }
    }
    let mut all = All(0, Vec::new());
    for (index, track) in process.tracks.iter().enumerate() {
        all.0 = index;
        track.visit(&mut all);
    }
    all.1
}

/// The run's messages. It panics if one goes backwards, or to a receive of another size than its send's.
#[track_caller]
pub fn checked_messages(run: &Run) -> Vec<Message> {
    let mut received: HashMap<_, Vec<u64>> = HashMap::new();
    for (index, process) in run.processes().iter().enumerate() {
        for (track, time, detail, _) in details(process) {
            if let Detail::Receive { bytes, .. } = detail {
                received.entry((index, track, time)).or_default().push(bytes);
            }
        }
    }
    let listed = messages(run, &Listing { most: usize::MAX, ..Listing::default() }).listed;
    for message in &listed {
        let end = message.received;
        // MPICH 4.0 gives an arbitrary size for the receive of an `MPI_Isendrecv`, which has this tag.
        let sizes = &received[&(end.track.process, end.track.track, end.time)];
        assert!(sizes.contains(&message.bytes) || message.tag == 60, "{message:?}");
        assert!(message.sent.time_in(run) <= end.time_in(run), "{message:?}");
    }
    listed
}
