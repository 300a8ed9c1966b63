//! Names keep the meanings that a file stores, and get classified where it stores none.

use trace_core::codec::builder::Builder;
use trace_core::read::Run;
use trace_core::{Collective, Meaning, NameId, Paradigm, Role, meta};

use crate::golden::golden_path;
use crate::script::Script;
use crate::{Folder, bytes, open};

/// The names in `v1-meanings.rtrace`. Most have a meaning that their text would not be classified to.
const STORED: [(&str, Meaning); 7] = [
    ("MPI_Send", Meaning::USER),
    ("read", Meaning::new(Paradigm::Posix, Role::Read)),
    ("MPI_Iallreduce", Meaning::of_collective(Paradigm::Mpi, Collective::Allreduce)),
    ("ncclBroadcast", Meaning::of_collective(Paradigm::Nccl, Collective::Bcast)),
    ("saxpy", Meaning::new(Paradigm::Hip, Role::Kernel)),
    ("wait at the end", Meaning::new(Paradigm::OpenMp, Role::ImplicitBarrier)),
    ("fence", Meaning::new(Paradigm::Kokkos, Role::Fence)),
];

/// The text and meaning of each name of the run's first process, in the order of their ids.
fn meanings_in(run: &Run) -> Vec<(&str, Meaning)> {
    let defined = &run.processes()[0].names().all()[1..];
    defined.iter().map(|name| (name.text.as_str(), name.meaning)).collect()
}

#[test]
fn the_golden_meanings_are_read_as_stored_and_this_build_writes_them() {
    let path = golden_path("v1-meanings.rtrace");
    assert_eq!(meanings_in(&open(&path)), STORED);

    let mut builder = Builder::new(Vec::new(), &Script::new(1).process);
    for (id, (text, meaning)) in (1..).zip(STORED) {
        let category = meaning.category();
        builder.define(&meta::Name {
            id: NameId(id),
            category,
            line: 0,
            text: text.into(),
            file: String::new(),
            meaning,
            caller: NameId::NONE,
        });
    }
    let written = builder.finish().unwrap();
    assert_eq!(bytes::frames(&written), bytes::frames(&std::fs::read(path).unwrap()));
}

#[test]
fn the_names_in_released_files_are_classified() {
    let wanted = [
        ("main", Meaning::USER),
        ("MPI_Allreduce", Meaning::of_collective(Paradigm::Mpi, Collective::Allreduce)),
        ("barrier", Meaning::new(Paradigm::OpenMp, Role::Barrier)),
        ("cudaLaunchKernel", Meaning::new(Paradigm::Cuda, Role::DeviceCall)),
        ("saxpy<float>", Meaning::new(Paradigm::OtherDevice, Role::Kernel)),
        ("copy", Meaning::new(Paradigm::OtherDevice, Role::Copy)),
        ("write", Meaning::new(Paradigm::Posix, Role::Write)),
        ("stall", Meaning::TRACER),
        ("résidu", Meaning::USER),
        ("call site", Meaning::USER),
    ];
    assert_eq!(meanings_in(&open(&golden_path("v1.rtrace"))), wanted);

    let stall = ("rtrace: waiting for the writer", Meaning::TRACER);
    let work = ("work", Meaning::USER);
    assert_eq!(meanings_in(&open(&golden_path("v1.times.txt"))), [stall, work]);
    let killed = open(&golden_path("v1-killed.rtrace"));
    assert_eq!(meanings_in(&killed), [work, stall, ("last", Meaning::USER)]);

    // These eight names have a category each, and texts that say nothing.
    let by_category_alone = [
        ("region 0", Meaning::USER),
        ("region 1", Meaning::new(Paradigm::Mpi, Role::Function)),
        ("region 2", Meaning::new(Paradigm::OpenMp, Role::TaskWait)),
        ("region 3", Meaning::new(Paradigm::OtherDevice, Role::Fence)),
        ("region 4", Meaning::new(Paradigm::OtherDevice, Role::Kernel)),
        ("region 5", Meaning::new(Paradigm::OtherDevice, Role::Copy)),
        ("region 6", Meaning::new(Paradigm::Posix, Role::FileMetadata)),
        ("region 7", Meaning::TRACER),
    ];
    assert_eq!(meanings_in(&open(&golden_path("v1-tiers.rtrace")))[..8], by_category_alone);
}

#[test]
fn codes_from_a_later_version_give_the_plainest_meaning() {
    let mut frames = bytes::frames(&std::fs::read(golden_path("v1-meanings.rtrace")).unwrap());
    // The frame of the name "read".
    let head = &mut frames[2].head;
    head.truncate(head.len() - 4);
    head.extend([200, 200, 200, 200]);
    let folder = Folder::new();
    let run = folder.open(&bytes::file_of(&frames));
    assert_eq!(meanings_in(&run)[1], ("read", Meaning::USER));
}
