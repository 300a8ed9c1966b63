//! Playing the cues of all feeds in one order, while other cores read the next batches.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use trace_core::read::{Cancel, Cancelled};

use super::batch::{Batch, batch_len};
use super::cue::{Cue, Turn};
use super::feed::{CuePlan, Feed};
use super::path_map::PathMap;
use super::remote::{CUES, RemoteFeed};
use crate::base::readers::{OwnProcess, Readers, shares_of};
use crate::base::sync_events::{PathRoles, PathTime};

/// A feed on this machine reads so many batches in a round, and is at most two rounds ahead.
const BATCHES_AHEAD: usize = 16;

/// What takes the cues.
pub trait Audience {
    /// The call paths that the cues are to name.
    fn roles(&mut self) -> &mut PathRoles;
    /// Takes the next cue, with its thread's time since its last call, fork or join.
    fn play(&mut self, cue: &Cue, spent: &[PathTime]);
}

/// The playing end of one feed.
#[derive(Default)]
struct Inbox<'a> {
    batch: Batch,
    next_cue: usize,
    next_spent: usize,
    /// The batches that follow, if this machine reads the feed.
    waiting: VecDeque<Batch>,
    /// Batches that have been played, whose room can be used again.
    spare: Vec<Batch>,
    remote: Option<RemoteFeed<'a>>,
    paths: PathMap,
}

/// How a feed stands.
enum Next {
    Cue(Turn),
    /// Its next batch has not been read yet.
    Unread,
    Ended,
}

impl Inbox<'_> {
    #[inline]
    fn next(&mut self) -> Result<Next, Cancelled> {
        match self.batch.cues.get(self.next_cue) {
            Some(cue) => Ok(Next::Cue(cue.turn())),
            None => self.begin_batch(),
        }
    }

    fn begin_batch(&mut self) -> Result<Next, Cancelled> {
        let batch = match &self.remote {
            Some(remote) => Some(remote.next_batch()?),
            None => self.waiting.pop_front(),
        };
        let Some(mut batch) = batch else { return Ok(Next::Unread) };
        self.paths.add(std::mem::take(&mut batch.paths));
        let played = std::mem::replace(&mut self.batch, batch);
        if self.remote.is_none() {
            self.spare.push(played);
        }
        self.next_cue = 0;
        self.next_spent = 0;
        Ok(self.batch.cues.first().map_or(Next::Ended, |cue| Next::Cue(cue.turn())))
    }

    #[inline]
    fn play_one(&mut self, audience: &mut impl Audience) {
        let cue = &mut self.batch.cues[self.next_cue];
        let spent = &mut self.batch.spent[self.next_spent..][..cue.spent_count as usize];
        self.next_cue += 1;
        self.next_spent += spent.len();
        for time in spent.iter_mut() {
            self.paths.translate(&mut time.path, audience.roles());
        }
        if let Some(path) = cue.kind.path_mut() {
            self.paths.translate(path, audience.roles());
        }
        audience.play(cue, spent);
    }
}

/// The inboxes, and whose turn it is.
struct Merge<'a> {
    inboxes: Vec<Inbox<'a>>,
    /// The next cue of each feed that is known to have one.
    turns: BinaryHeap<Reverse<(Turn, usize)>>,
    /// The feeds whose next cues are not known.
    unknown: Vec<usize>,
}

impl Merge<'_> {
    /// Plays cues until a batch is needed that has not been read. Says whether all have been played.
    fn play(&mut self, audience: &mut impl Audience) -> Result<bool, Cancelled> {
        while let Some(&feed) = self.unknown.last() {
            match self.inboxes[feed].next()? {
                Next::Cue(turn) => self.turns.push(Reverse((turn, feed))),
                Next::Unread => return Ok(false),
                Next::Ended => {}
            }
            self.unknown.pop();
        }
        while let Some(mut first) = self.turns.peek_mut() {
            let Reverse((_, feed)) = *first;
            let inbox = &mut self.inboxes[feed];
            inbox.play_one(audience);
            match inbox.next()? {
                Next::Cue(turn) => *first = Reverse((turn, feed)),
                Next::Ended => drop(PeekMut::pop(first)),
                Next::Unread => {
                    PeekMut::pop(first);
                    self.unknown.push(feed);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// A feed that this machine reads, with the batches that it is to fill in one round.
struct LocalFeed<'a> {
    feed: Feed<'a>,
    batches: Vec<Batch>,
}

/// One feed for each core, but no more than can keep the player busy.
fn local_feeds<'a>(plan: &'a CuePlan, processes: &'a [OwnProcess<'a>]) -> Vec<LocalFeed<'a>> {
    const MOST_FEEDS: usize = 16;
    let shares =
        shares_of(processes.iter().map(|own| own.process), rayon::current_num_threads().min(MOST_FEEDS));
    let len = batch_len(shares.len());
    let feeds = shares.into_iter().map(|share| Feed::new(plan, &processes[share], len));
    feeds.map(|feed| LocalFeed { feed, batches: Vec::new() }).collect()
}

/// Has `feed` fill `batches`. Each is a task of its own, so that the feeds take turns on whichever cores are free.
fn read_in_turn<'s>(scope: &rayon::ScopeFifo<'s>, feed: &'s mut Feed, batches: &'s mut [Batch]) {
    if let Some((first, rest)) = batches.split_first_mut() {
        scope.spawn_fifo(move |scope| {
            feed.read(first);
            read_in_turn(scope, feed, rest);
        });
    }
}

/// Gives `audience` every cue of the run, in order.
pub fn for_each_cue(
    readers: &Readers,
    plan: &CuePlan,
    audience: &mut impl Audience,
) -> Result<(), Cancelled> {
    let mut feeds = local_feeds(plan, readers.own_share());
    let mut inboxes = Vec::from_iter(feeds.iter().map(|_| Inbox::default()));
    if let Some(team) = readers.team {
        team.give_work(CUES, plan);
        let remote_feeds = (1..team.peers.count()).map(|peer| RemoteFeed { team, peer });
        inboxes.extend(remote_feeds.map(|remote| Inbox { remote: Some(remote), ..Inbox::default() }));
    }
    let mut merge = Merge { unknown: (0..inboxes.len()).collect(), inboxes, turns: BinaryHeap::new() };
    loop {
        // In each round, this thread plays what it has while the others read what it will need.
        for (local, inbox) in feeds.iter_mut().zip(&mut merge.inboxes) {
            let wanted = (2 * BATCHES_AHEAD).saturating_sub(inbox.waiting.len()).min(BATCHES_AHEAD);
            local.batches.extend((0..wanted).map(|_| inbox.spare.pop().unwrap_or_default()));
        }
        let has_ended = rayon::in_place_scope_fifo(|scope| {
            for LocalFeed { feed, batches } in &mut feeds {
                read_in_turn(scope, feed, batches);
            }
            merge.play(audience)
        });
        Cancel::check_here()?;
        if has_ended? {
            return Ok(());
        }
        for (local, inbox) in feeds.iter_mut().zip(&mut merge.inboxes) {
            inbox.waiting.extend(local.batches.drain(..));
        }
    }
}
