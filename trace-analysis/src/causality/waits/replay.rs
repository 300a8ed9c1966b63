//! Going through the synchronisation events of all processes in the order of their times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run};

use super::handovers::Handovers;
use super::lookahead::{Lookahead, NumberedEvent};
use super::mpi::MpiModel;
use super::player::{MpiLifetime, Player, SharedState};
use super::recorder::Recorder;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::Scope;
use crate::base::sync_events::SyncEvents;
use crate::comms::messages::Addresses;

/// All processes together read this many events ahead at most, unless that leaves each fewer than the minimum.
const LOOKAHEAD_TOTAL: usize = 1 << 21;
const MIN_LOOKAHEAD_PER_PROCESS: usize = 1 << 10;

/// The outcome of a replay.
pub struct Replayed<'a> {
    pub tracks: Tracks<'a>,
    /// By process.
    pub lifetimes: Vec<MpiLifetime>,
    /// The run's last moment, if it has any. Its trail is the critical path.
    pub end: Option<SyncPoint>,
    pub unexplained_receives: u64,
}

/// A process's place in the merge. It is no later than the process's next event.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time: RunNs,
    /// At one time, all threads arrive before any leaves.
    comes_last: bool,
    process: usize,
}

/// Replays the whole run. Only the waits of the ranks in `scope` are charged, and only its time counts.
pub fn replay<'a>(
    run: &Run,
    scope: &'a Scope,
    recorder: Option<Recorder>,
) -> Result<Replayed<'a>, Cancelled> {
    let addresses = Addresses::of(run);
    let tracks = Tracks::new(run, &scope.ranks, recorder);
    let mut shared = SharedState { mpi: MpiModel::new(&addresses, tracks.states.len()), tracks };
    let mut players = Cancel::whole_or_cancelled(|| make_players(run, scope, &addresses))?;
    let end = Cancel::whole_or_cancelled(|| play_in_time_order(&mut players, &mut shared))?;
    Ok(Replayed {
        lifetimes: players.iter().map(|player| player.lifetime).collect(),
        end,
        unexplained_receives: shared.mpi.unexplained_receives,
        tracks: shared.tracks,
    })
}

fn make_players<'a>(run: &'a Run, scope: &Scope, addresses: &'a [Addresses<'a>]) -> Vec<Player<'a>> {
    let recorded_count = run.processes().iter().filter(|process| !process.is_only_watched()).count();
    let max_ahead = (LOOKAHEAD_TOTAL / recorded_count.max(1)).max(MIN_LOOKAHEAD_PER_PROCESS);
    let mut players = Vec::new();
    let mut first_track = 0;
    for (index, process) in run.processes().iter().enumerate() {
        // Beside processes that have events of their own, the others are only scripts and tools.
        let takes_part = recorded_count == 0 || !process.is_only_watched();
        let handovers = if takes_part { Handovers::of(process) } else { Handovers::default() };
        let events = SyncEvents::new(process, scope.window_ignoring_ranks(process), 0)
            .with_marks(|thread| handovers.marks(thread));
        let lookahead = Lookahead::new(events, index, &addresses[index], max_ahead);
        players.push(Player::new(index, process, lookahead, handovers, first_track, scope));
        first_track += process.tracks.len() as TrackNumber;
    }
    players
}

/// Plays every event, and returns the run's last moment.
fn play_in_time_order(players: &mut [Player], shared: &mut SharedState) -> Option<SyncPoint> {
    // A process is not read before its time comes.
    let mut turns = BinaryHeap::new();
    for (index, player) in players.iter().enumerate() {
        if let Some((start, _)) = player.process.extent() {
            turns.push(Reverse(Turn {
                time: player.process.run_from_local(start),
                comes_last: false,
                process: index,
            }));
        }
    }
    let mut run_end: Option<SyncPoint> = None;
    while let Some(Reverse(Turn { process, .. })) = turns.pop() {
        let player = &mut players[process];
        while let Some(NumberedEvent { event, .. }) = player.lookahead.peek(&mut shared.tracks.roles, 0) {
            let turn = Turn {
                time: player.process.run_from_local(event.time),
                comes_last: event.comes_last(),
                process,
            };
            if turns.peek().is_some_and(|Reverse(rival)| *rival < turn) {
                turns.push(Reverse(turn));
                break;
            }
            let Some(event) = player.lookahead.next(&mut shared.tracks.roles) else { break };
            if let Some(end) = player.play(shared, &event)
                && run_end.as_ref().is_none_or(|so_far| ends_run_rather_than(&shared.tracks, &end, so_far))
            {
                run_end = Some(end);
            }
        }
    }
    run_end
}

/// Whether `one` is the better end of the run. A thread that never meets another, such as a profiler's own, sets the
/// length of nothing else, so it counts only if all threads are like that.
fn ends_run_rather_than(tracks: &Tracks, one: &SyncPoint, other: &SyncPoint) -> bool {
    let claim = |point: &SyncPoint| (tracks.get(point.track).meets_others, point.time);
    claim(one) > claim(other)
}
