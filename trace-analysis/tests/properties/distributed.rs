//! Profiles that threads make together, as MPI processes would, against those of one.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use trace_analysis::base::{Failure, Peers};
use trace_analysis::profiles::distributed::{Hooks, Share};
use trace_analysis::profiles::{Content, callers, flat_profile, functions, tree};
use trace_analysis::{Scope, View};
use trace_core::codec::builder::Builder;
use trace_core::read::{Cancel, Options, Run};
use trace_core::rewrite::merge;

use crate::model::model;
use crate::sampled_runs::{random_sampled_run, random_windows};
use crate::trees::linked_run;
use crate::{open, random_scopes};

pub struct Peer {
    index: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
}

impl Peers for Peer {
    fn index(&self) -> usize {
        self.index
    }

    fn count(&self) -> usize {
        self.to.len()
    }

    fn send(&self, to: usize, bytes: &[u8]) {
        self.to[to].send(bytes.into()).unwrap();
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        self.from[from].recv_timeout(Duration::from_secs(120)).unwrap()
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        if self.index != 0 {
            *bytes = self.receive(0);
            return;
        }
        for to in 1..self.count() {
            self.send(to, bytes);
        }
    }
}

pub fn connected_peers(count: usize) -> Vec<Peer> {
    let mut peers = Vec::from_iter((0..count).map(|index| Peer { index, to: Vec::new(), from: Vec::new() }));
    for from in 0..count {
        for to in 0..count {
            let (sender, receiver) = channel();
            peers[from].to.push(sender);
            peers[to].from.push(receiver);
        }
    }
    peers
}

/// What `work` gives each of `count` peers. `planned` runs once the files have been looked at.
pub fn together<T: Send>(
    count: usize,
    path: &Path,
    scope: &Scope,
    planned: impl Fn() + Sync,
    work: impl Fn(&Share) -> Result<T, Failure> + Sync,
) -> Vec<Result<T, Failure>> {
    let peers = connected_peers(count);
    let run = |peer: Peer| {
        let options = Options::default();
        let check_processes = |_: &[_]| {
            planned();
            Ok(())
        };
        let open_whole = || Run::read_native(&[path], &options).map_err(Failure::other);
        let hooks = Hooks { check_processes: &check_processes, open_whole: &open_whole };
        work(&Share::distribute(&peer, Ok(&[PathBuf::from(path)]), &options, scope, &hooks)?)
    };
    std::thread::scope(|threads| {
        let started: Vec<_> = peers.into_iter().map(|peer| threads.spawn(|| run(peer))).collect();
        started.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn any_number_of_peers_gives_the_answer_of_one() {
    for (seed, count) in (0..).zip([1, 2, 3, 4, 5, 7, 13]) {
        let rng = &mut Rng::with_seed(seed);
        let scripts = linked_run(rng);
        let (run, dir) = open(&scripts);
        let other = tempfile::tempdir().unwrap();
        let merged = other.path().join("all.rtrace");
        merge(&run, &merged).unwrap();
        let scopes = random_scopes(rng, &scripts.iter().map(model).collect::<Vec<_>>(), 3);
        for (scope, path) in scopes.iter().zip([dir.path(), &merged, &merged, dir.path()]) {
            let views = [View::TopDown, View::BottomUp { levels: 3 }];
            let work = |share: &Share| {
                let tree = |view| share.tree(view, Content::WithSamples);
                Ok(([tree(views[0])?, tree(views[1])?], share.flat_profile()?, share.callers()?))
            };
            let found = together(count, path, scope, || {}, work).remove(0).unwrap();
            let wanted = (
                views.map(|view| tree(&run, scope, view).unwrap()),
                flat_profile(&run, scope).unwrap(),
                callers(&run, scope).unwrap(),
            );
            assert!(found == wanted, "seed {seed}, {scope:?}");
        }
    }
}

#[test]
fn peers_join_a_killed_jobs_samples_to_its_traces() {
    for (seed, count) in (0..).zip([1, 2, 3, 5]) {
        let rng = &mut Rng::with_seed(seed);
        let dir = tempfile::tempdir().unwrap();
        for (pid, mut process) in (1..).zip(random_sampled_run(rng, true)) {
            let meta = &mut process.script.process;
            meta.pid = pid;
            let name = |prefix| dir.path().join(format!("{prefix}.0123abcd.r{}.{pid}.rtrace", pid - 1));
            let mut of_sampler = Builder::new(Vec::new(), meta);
            if !process.threads.is_empty() {
                of_sampler.add_samples(process.samples(true));
                std::fs::write(name("app+samples"), of_sampler.finish().unwrap()).unwrap();
            }
            if !process.script.tracks.is_empty() {
                std::fs::write(name("app"), process.script.bytes()).unwrap();
            }
        }
        let run = Run::read_native(&[dir.path()], &Options::default()).unwrap();
        assert!(run.processes()[0].samples.is_some() && run.processes()[0].extent().is_some());
        for (scope, _) in random_windows(rng, 3) {
            let work = |share: &Share| Ok((share.flat_profile()?, share.functions()?));
            let found = together(count, dir.path(), &scope, || {}, work).remove(0).unwrap();
            assert_eq!(
                found,
                (flat_profile(&run, &scope).unwrap(), functions(&run, &scope).unwrap()),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_failure_in_one_peer_reaches_all() {
    for lost in [0, 4, 5] {
        let (_run, dir) = open(&linked_run(&mut Rng::with_seed(1)));
        let remove = || std::fs::remove_file(dir.path().join(format!("{lost}.rtrace"))).unwrap();
        for outcome in together(5, dir.path(), &Scope::default(), remove, |share| {
            share.tree(View::TopDown, Content::WithSamples)
        }) {
            assert!(outcome.unwrap_err().to_string().contains(&format!("{lost}.rtrace: No such file")));
        }
    }
}

#[test]
fn the_cancelling_of_one_peer_reaches_all() {
    let (_run, dir) = open(&linked_run(&mut Rng::with_seed(1)));
    let cancel_this_peer = || {
        let cancel = Cancel::default();
        cancel.heed();
        cancel.set();
    };
    for outcome in together(3, dir.path(), &Scope::default(), cancel_this_peer, |share| share.flat_profile())
    {
        assert_eq!(outcome, Err(Failure::Cancelled));
    }
}
