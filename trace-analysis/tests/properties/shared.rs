//! Profiles that threads make together, as MPI processes would, against those of one.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use trace_analysis::shared::{Checks, Outcome, Peers, Share};
use trace_analysis::{Scope, View, callers, profile, tree};
use trace_core::read::{Options, merge};

use crate::model::model;
use crate::trees::linked_run;
use crate::{open, random_scopes};

struct Peer {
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
        match self.index {
            0 => (1..self.count()).for_each(|to| self.send(to, bytes)),
            _ => *bytes = self.receive(0),
        }
    }
}

/// What `work` gives each of `count` peers. `planned` runs once the files have been looked at.
fn together<T: Send>(
    count: usize,
    path: &Path,
    scope: &Scope,
    planned: impl Fn() + Sync,
    work: impl Fn(&Share) -> Outcome<T> + Sync,
) -> Vec<Outcome<T>> {
    let mut peers: Vec<_> =
        (0..count).map(|index| Peer { index, to: Vec::new(), from: Vec::new() }).collect();
    for (from, to) in (0..count * count).map(|pair| (pair / count, pair % count)) {
        let (sender, receiver) = channel();
        peers[from].to.push(sender);
        peers[to].from.push(receiver);
    }
    let run = |peer: Peer| {
        let processes = |_: &[_]| {
            planned();
            Ok(())
        };
        let checks = Checks { processes: &processes, whole: &|_| Ok(()) };
        work(&Share::open(&peer, Ok(&[PathBuf::from(path)]), &Options::default(), scope, &checks)?)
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
        let ((run, dir), other) = (open(&scripts), tempfile::tempdir().unwrap());
        let merged = other.path().join("all.rtrace");
        merge(&run, &merged).unwrap();
        let scopes = random_scopes(rng, &scripts.iter().map(model).collect::<Vec<_>>(), 3);
        for (scope, path) in scopes.iter().zip([dir.path(), &merged, &merged, dir.path()]) {
            let views = [View::TopDown, View::BottomUp { levels: 3 }];
            let work = |share: &Share| {
                Ok(([share.tree(views[0])?, share.tree(views[1])?], share.profile()?, share.callers()?))
            };
            let found = together(count, path, scope, || {}, work).remove(0).unwrap();
            let wanted =
                (views.map(|view| tree(&run, scope, view)), profile(&run, scope), callers(&run, scope));
            assert!(found == wanted, "seed {seed}, {scope:?}");
        }
    }
}

#[test]
fn a_failure_in_one_peer_reaches_all() {
    for lost in [0, 4, 5] {
        let (_run, dir) = open(&linked_run(&mut Rng::with_seed(1)));
        let remove = || std::fs::remove_file(dir.path().join(format!("{lost}.rtrace"))).unwrap();
        for outcome in together(5, dir.path(), &Scope::default(), remove, |share| share.tree(View::TopDown)) {
            assert!(outcome.unwrap_err().contains(&format!("{lost}.rtrace: No such file")));
        }
    }
}
