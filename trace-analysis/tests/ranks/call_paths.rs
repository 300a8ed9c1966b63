//! Call sites that have callers, against a model that keeps each path as a list of texts.

use std::collections::BTreeMap;

use fastrand::Rng;
use tempfile::TempDir;
use trace_analysis::profiles::callers;
use trace_analysis::{Caller, Scope};
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, TrackKind, meta};

/// A function and a line.
type Site = (String, u32);
/// The calls and the time of each MPI function on each path.
type Totals = BTreeMap<(String, Vec<Site>), (u64, u64)>;

/// Writes random calls on three ranks, whose ids for a path differ. Without `keeps_callers`, the sites lose their callers.
fn random_run(seed: u64, keeps_callers: bool) -> (Run, Totals, TempDir) {
    let rng = &mut Rng::with_seed(seed);
    let dir = tempfile::tempdir().unwrap();
    let mut totals = Totals::new();
    for rank in 0..3 {
        let mut trace = Builder::new(Vec::new(), &meta::Process { rank, ..Default::default() });
        let calls = ["MPI_Send", "MPI_Wait"].map(|call| (call, trace.name(call, Category::Mpi)));
        let mut paths: Vec<(NameId, Vec<Site>)> = vec![(NameId::NONE, Vec::new())];
        for id in (3..40).map(NameId) {
            let (caller, mut path) = paths[rng.usize(..paths.len())].clone();
            let function = format!("f{}", rng.u32(..2));
            let line = rng.u32(1..3);
            path.push((function.clone(), line));
            paths.push((id, path));
            let caller = if keeps_callers { caller } else { NameId::NONE };
            trace.define(&meta::Name {
                line,
                caller,
                ..meta::Name::classified(id, function, Category::User)
            });
        }
        for _ in 0..2 {
            let track = trace.track("thread", TrackKind::Thread);
            for start in (0..5000).step_by(100) {
                let (call, region) = calls[rng.usize(..2)];
                let (site, path) = paths[rng.usize(1..paths.len())].clone();
                let ns = rng.u64(1..100);
                trace.event(track, start, Event::Enter(region)).unwrap();
                trace.event(track, start, Event::Detail(Detail::CallSite { name: site })).unwrap();
                trace.event(track, start + ns, Event::Leave(region)).unwrap();
                let (calls, total_ns) = totals.entry((call.into(), path)).or_default();
                *calls += 1;
                *total_ns += ns;
            }
        }
        std::fs::write(dir.path().join(format!("{rank}.rtrace")), trace.finish().unwrap()).unwrap();
    }
    (Run::read_native(&[dir.path()], &Options::default()).unwrap(), totals, dir)
}

#[test]
fn each_path_has_its_calls_on_all_ranks_and_threads() {
    for seed in 0..20 {
        let (run, wanted, _dir) = random_run(seed, true);
        let mut found = Totals::new();
        for caller in callers(&run, &Scope::default()).unwrap() {
            assert!(caller.paths.is_sorted_by(|one, other| one.total_ns >= other.total_ns));
            for path in caller.paths {
                let sites: Vec<Site> =
                    path.sites.iter().map(|site| (site.function.clone(), site.line)).collect();
                assert_eq!(sites.last(), Some(&(caller.function.clone(), caller.line)));
                let earlier = found.insert((caller.region.clone(), sites), (path.calls, path.total_ns));
                assert_eq!(earlier, None, "seed {seed}");
            }
        }
        assert_eq!(found, wanted, "seed {seed}");
    }
}

#[test]
fn paths_do_not_change_the_rows() {
    let rows = |seed, keeps_callers| {
        let (run, _, _dir) = random_run(seed, keeps_callers);
        let rows = callers(&run, &Scope::default()).unwrap().into_iter();
        Vec::from_iter(rows.map(|row| Caller { paths: Vec::new(), ..row }))
    };
    for seed in 0..20 {
        // Two calls, from two lines in each of two functions.
        assert_eq!(rows(seed, true).len(), 8);
        assert_eq!(rows(seed, true), rows(seed, false), "seed {seed}");
    }
}
