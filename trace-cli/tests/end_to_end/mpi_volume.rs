//! The bytes of collectives, one-sided calls and MPI-IO.

use serde_json::json;
use trace_analysis::Scope;
use trace_analysis::comms::traffic;

use crate::support::mpi::FAMILIES;
use crate::support::{Execute, RTRACE, Sandbox, assert_mentions, count, source};

#[test]
#[ignore = "needs Open MPI, MPICH and otf2-print"]
fn every_kind_of_volume_is_counted_once_and_comes_back_from_otf2() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        sandbox.clear();
        let program = sandbox.compile_mpi(family, &source("mpi/volume.c"), &["-g"]);
        sandbox.record_ranks(family, 3, &[], program).succeeds();
        let _ = std::fs::remove_dir_all(sandbox.path("exported"));
        std::fs::create_dir(sandbox.path("exported")).unwrap();
        sandbox.rtrace(&["convert", ".", "../exported/run.otf2"]).succeeds();
        let printed =
            sandbox.command("otf2-print").args(["-Werror", "../exported/run.otf2"]).succeeds().stdout;
        assert_mentions(
            &printed,
            &["RMA_PUT", "RMA_GET", "RMA_ATOMIC", "IO_OPERATION_BEGIN", "Bytes Result: 8000"],
        );
        sandbox.rtrace(&["convert", "../exported/run.otf2", "../exported/back.rtrace"]).succeeds();

        for run in [".", "../exported/back.rtrace"] {
            let info = sandbox.json(&["info", run]);
            assert_eq!(
                ["message_bytes", "collective_bytes", "one_sided_bytes"].map(|key| count(&info, key)),
                [0, 3 * 400, 888]
            );
            let regions = sandbox.json(&["profile", run])["regions"].as_array().unwrap().clone();
            for (name, bytes) in
                [("MPI_Allreduce", 1200), ("MPI_Put", 800), ("MPI_Get", 80), ("MPI_File_write_at", 24_000)]
            {
                assert_eq!(
                    regions.iter().find(|region| region["name"] == name).unwrap()["bytes"],
                    bytes,
                    "{name} in {run}"
                );
            }
            let file = &sandbox.file_profile(run)["shared"];
            assert_eq!(
                (&file["written_bytes"], &file["ranks"]),
                (&json!(24_000), &json!([0, 1, 2])),
                "{run}"
            );

            let opened =
                trace_core::read::Run::read_native(&[sandbox.cwd().join(run)], &Default::default()).unwrap();
            let matrix = traffic(&opened, &Scope::default(), 8).unwrap();
            let none = [0, 0];
            assert_eq!(
                matrix.one_sided_cells,
                [[none, none, [1, 800]], [none, none, [1, 80]], [none, [1, 8], none]]
            );
            assert_eq!(matrix.collectives, [[1, 400]; 3]);
        }
        let paths = sandbox.call_paths_without(&[]);
        assert!(paths.keys().any(|path| path.starts_with("MPI_File_write_at/pwrite")), "{paths:?}");
        for flag in ["--io", "--locks"] {
            let together =
                sandbox.mpiexec(family, 2).args([RTRACE, "profile", "--mpi", ".", flag]).succeeds().stdout;
            assert_eq!(together, sandbox.rtrace(&["profile", ".", flag]).succeeds().stdout);
        }
    }
}
