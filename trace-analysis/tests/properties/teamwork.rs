//! The analysis of waits on any number of cores and peers, against that of one.

use std::path::Path;

use fastrand::Rng;
use trace_analysis::Scope;
use trace_analysis::base::Failure;
use trace_analysis::causality::{Leader, analyze, assist};
use trace_analysis::comms::fit_clocks;
use trace_core::read::{Options, Run};

use crate::distributed::connected_peers;
use crate::ring::ring;
use crate::sampled_runs::random_sampled_run;
use crate::script::Script;
use crate::trees::linked_run;
use crate::{open, open_files, random_run};

/// All that `count` peers find. `opened` runs once the leader has opened the run.
fn together(count: usize, dir: &Path, scope: &Scope, opened: impl FnOnce()) -> Result<String, Failure> {
    let mut peers = connected_peers(count);
    std::thread::scope(|threads| {
        for peer in peers.split_off(1) {
            threads.spawn(move || assist(&peer).unwrap());
        }
        let mut run = Run::read_native(&[dir], &Options::default()).unwrap();
        opened();
        let leader = Leader::new(&peers[0], Some(&run));
        leader.fit_clocks(&mut run)?;
        Ok(format!("{:?} {:?}", run.clocks(), leader.analyze(&run, scope, 0.01)?))
    })
}

fn alone(cores: usize, dir: &Path, scope: &Scope) -> String {
    rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap().install(|| {
        let mut run = Run::read_native(&[dir], &Options::default()).unwrap();
        fit_clocks(&mut run).unwrap();
        format!("{:?} {:?}", run.clocks(), analyze(&run, scope, 0.01).unwrap())
    })
}

#[test]
fn any_number_of_cores_or_peers_finds_the_same() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let traces: Vec<Vec<u8>> = match seed % 4 {
            0 => ring(rng, 7, 1500).iter().map(Script::bytes).collect(),
            1 => random_run(rng).iter().map(Script::bytes).collect(),
            2 => linked_run(rng).iter().map(Script::bytes).collect(),
            _ => random_sampled_run(rng, true).iter().map(|process| process.bytes()).collect(),
        };
        let (run, dir) = open_files(traces);
        let part = Scope { ranks: [0, 2].into_iter().collect(), from: Some(run.duration() / 3), to: None };
        let scope = if seed % 3 == 0 { part } else { Scope::default() };
        let wanted = alone(1, dir.path(), &scope);
        assert!(seed % 4 != 0 || wanted.contains("cause_rank: 1"), "seed {seed}");
        assert!(alone(3, dir.path(), &scope) == wanted, "seed {seed}");
        for count in [1, 2, 3, 9] {
            assert!(
                together(count, dir.path(), &scope, || {}).unwrap() == wanted,
                "seed {seed}, {count} peers"
            );
        }
    }
}

#[test]
fn a_file_that_another_peer_cannot_read_fails_the_leader_and_frees_all() {
    let scripts = ring(&mut Rng::with_seed(0), 4, 100);
    let (_, dir) = open(&scripts);
    let last = dir.path().join("3.rtrace");
    let shorter = ring(&mut Rng::with_seed(0), 4, 50)[3].bytes();
    let replace = || {
        std::fs::remove_file(&last).unwrap();
        std::fs::write(&last, shorter).unwrap();
    };
    let failure = together(4, dir.path(), &Scope::default(), replace).unwrap_err();
    assert!(failure.to_string().contains("3.rtrace has changed while it was read"), "{failure}");
}
