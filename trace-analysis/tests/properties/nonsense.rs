//! Traces that no program could leave: messages without partners, calls within calls, and damaged bytes.

use fastrand::Rng;
use trace_analysis::{Scope, View, analyze, diff, stuck, tree};
use trace_core::Category;

use crate::script::{Script, Shape};
use crate::{communicator, open_files};

const NAMES: [(&str, Category); 12] = [
    ("main", Category::User),
    ("omp parallel", Category::User),
    ("omp barrier", Category::OpenMp),
    ("MPI_Init", Category::Mpi),
    ("MPI_Finalize", Category::Mpi),
    ("MPI_Probe", Category::Mpi),
    ("MPI_Wait", Category::Mpi),
    ("MPI_Test", Category::Mpi),
    ("cudaMemcpy", Category::DeviceApi),
    ("kernel", Category::Kernel),
    ("copy", Category::Copy),
    ("", Category::User),
];

#[test]
fn every_wait_has_a_cause_and_the_critical_path_fits_in_the_run() {
    let mut lost = 0;
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let file = |rank| {
            let chunk_events = rng.usize(1..100);
            let mut script = Script::random(rng, &[Shape::ALL, Shape::ALL].concat(), 200, chunk_events);
            script.process.rank = rank;
            script.names = NAMES.map(|(name, category)| (name.into(), category)).into();
            script.communicators = vec![communicator(1, 5, &[2, 0, 1], &[]), communicator(2, 5, &[0], &[1])];
            let mut bytes = script.bytes();
            for _ in 0..seed % 3 * 10 {
                let at = rng.usize(200..bytes.len());
                bytes[at] ^= 1;
            }
            bytes
        };
        let (run, _dir) = open_files(Vec::from_iter((0..3).map(file)));
        let analysis = analyze(&run, &Scope::default(), 0.0);
        let sum =
            |part: fn(&trace_analysis::RankShare) -> u64| analysis.ranks.values().map(part).sum::<u64>();
        assert_eq!(sum(|rank| rank.waited_ns), sum(|rank| rank.caused_ns), "seed {seed}");
        assert_eq!(
            sum(|rank| rank.waited_ns),
            analysis.findings.iter().map(|it| it.lost_ns).sum(),
            "seed {seed}"
        );
        assert!(sum(|rank| rank.critical_ns) <= run.duration() as u64, "seed {seed}");
        lost += analysis.charges.len();

        assert!(stuck(&run, None).groups.iter().all(|group| group.threads >= group.ranks.len()));
        let same = diff([&run, &run]);
        assert!(same.changes.iter().all(|change| change.before == change.after));
        assert!(same.changes.len() >= tree(&run, &Scope::default(), View::TopDown).nodes.len());
    }
    assert!(lost > 100, "{lost}");
}
