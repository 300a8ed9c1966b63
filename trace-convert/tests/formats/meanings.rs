//! Paradigms and roles, through imports, cuts and exports.

use std::collections::BTreeMap;

use trace_analysis::Scope;
use trace_core::model::meaning::{Collective, Meaning, Paradigm, Role};
use trace_core::read::Run;
use trace_core::{Detail, Event, NameId, TrackKind, meta};

use crate::script::Script;
use crate::support::{TempFile, convert, file, import, open};

/// The meaning of each name of the run's first process.
pub fn meanings(run: &Run) -> BTreeMap<&str, Meaning> {
    run.processes()[0].names().all().iter().map(|name| (name.text.as_str(), name.meaning)).collect()
}

/// A trace that has one span of each region. Kernels and copies are on a stream.
fn trace_of(regions: &[(&str, Meaning)]) -> TempFile {
    let mut script = Script::new(100);
    script.names.clear();
    let mut builder = script.builder();
    let thread = builder.track("thread", TrackKind::Thread);
    let stream = builder.track("stream", TrackKind::Device);
    for (number, &(text, meaning)) in (1..).zip(regions) {
        let name = NameId(number);
        builder
            .define(&meta::Name { meaning, ..meta::Name::classified(name, text.into(), meaning.category()) });
        let start = 10 * u64::from(number);
        if matches!(meaning.role, Role::Kernel | Role::Copy) {
            let interval = Detail::Interval { name, duration_ns: 5, lane: 0, link: 0 };
            builder.event(stream, start, Event::Detail(interval)).unwrap();
        } else {
            builder.event(thread, start, Event::Enter(name)).unwrap();
            builder.event(thread, start + 5, Event::Leave(name)).unwrap();
        }
    }
    file(builder.finish().unwrap())
}

#[test]
fn hip_and_posix_come_back_from_otf2_and_from_a_cut_as_they_were() {
    let regions = [
        ("hipLaunchKernel", Meaning::new(Paradigm::Hip, Role::DeviceCall)),
        ("hipDeviceSynchronize", Meaning::new(Paradigm::Hip, Role::DeviceWait)),
        ("gemm", Meaning::new(Paradigm::Hip, Role::Kernel)),
        ("host to device", Meaning::new(Paradigm::Hip, Role::Copy)),
        ("axpy", Meaning::new(Paradigm::OpenCl, Role::Kernel)),
        ("pread", Meaning::new(Paradigm::Posix, Role::Read)),
        ("write", Meaning::new(Paradigm::Posix, Role::Write)),
        ("readlink", Meaning::new(Paradigm::Posix, Role::FileMetadata)),
        ("MPI_File_read", Meaning::new(Paradigm::Mpi, Role::Read)),
        ("MPI_Bcast", Meaning::of_collective(Paradigm::Mpi, Collective::Bcast)),
        ("omp implicit barrier", Meaning::new(Paradigm::OpenMp, Role::ImplicitBarrier)),
        ("read", Meaning::USER),
    ];
    let trace = trace_of(&regions);
    let run = open(&trace.path);
    let piece = Scope { from: Some(1), ..Scope::default() };
    for (scope, name) in [(&Scope::default(), "a.otf2"), (&piece, "piece.otf2"), (&piece, "piece.rtrace")] {
        let output = convert(&run, scope, name);
        let back = open(&output.path);
        for (text, meaning) in regions {
            assert_eq!(meanings(&back)[text], meaning, "{text} in {name}");
        }
    }
}

#[test]
fn an_unknown_device_runtime_is_written_as_cuda() {
    let trace = trace_of(&[("gemm", Meaning::new(Paradigm::OtherDevice, Role::Kernel))]);
    let output = convert(&open(&trace.path), &Scope::default(), "a.otf2");
    assert_eq!(meanings(&open(&output.path))["gemm"], Meaning::new(Paradigm::Cuda, Role::Kernel));
}

#[test]
fn pytorchs_kernels_have_the_runtime_of_its_calls() {
    for (category, call, runtime) in [
        ("cuda_runtime", "cudaLaunchKernel", Paradigm::Cuda),
        ("cuda_runtime", "hipLaunchKernel", Paradigm::Hip),
        ("xpu_runtime", "urEnqueueKernelLaunch", Paradigm::OtherDevice),
    ] {
        let run = import(format!(
            r#"[{{"ph":"X","cat":"{category}","name":"{call}","pid":7,"tid":7,"ts":1,"dur":1}},
                {{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":1,"ts":3,"dur":1}},
                {{"ph":"X","cat":"gpu_memcpy","name":"copy","pid":0,"tid":1,"ts":5,"dur":1}}]"#
        ));
        let meanings = meanings(&run);
        assert_eq!(meanings[call].paradigm, runtime);
        assert_eq!(meanings["gemm"], Meaning::new(runtime, Role::Kernel));
        assert_eq!(meanings["copy"], Meaning::new(runtime, Role::Copy));
    }
}
