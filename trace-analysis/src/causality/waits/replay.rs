//! Going through the synchronisation events of all processes in the order of their times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run};

use super::groups::GroupWaits;
use super::handovers::Handovers;
use super::lookahead::{Lookahead, NumberedEvent};
use super::mpi::MpiModel;
use super::player::{MpiLifetime, Player, SharedState};
use super::recorder::Recorder;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::Scope;
use crate::base::sync_events::SyncEvents;
use crate::comms::groups::GroupCollectives;
use crate::comms::messages::Addresses;
use crate::training::{Training, TrainingProcess, training_processes};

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
    /// By process.
    pub training_processes: Vec<Option<TrainingProcess>>,
    pub training: Option<Training>,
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
    replay_on(run, scope, Tracks::new(run, &scope.ranks, recorder))
}

/// Like [`replay`], on new `tracks` that the caller has set up.
pub fn replay_on<'a>(run: &Run, scope: &'a Scope, tracks: Tracks<'a>) -> Result<Replayed<'a>, Cancelled> {
    let addresses = Addresses::of(run);
    let collectives = GroupCollectives::of(run)?;
    let training_processes = training_processes(run, &collectives)?;
    let mpi = MpiModel::new(&addresses, tracks.states.len());
    let mut shared = SharedState { tracks, mpi, groups: GroupWaits::new(&collectives) };
    let mut players =
        Cancel::whole_or_cancelled(|| make_players(run, scope, &addresses, &training_processes))?;
    let end = Cancel::whole_or_cancelled(|| play_in_time_order(&mut players, &mut shared))?;
    let lifetimes = players.into_iter().map(|player| player.lifetime).collect();
    Ok(Replayed {
        lifetimes,
        end,
        // A send that has been let go is missing on purpose.
        unexplained_receives: if run.kept_stretches().is_empty() {
            shared.mpi.unexplained_receives
        } else {
            0
        },
        tracks: shared.tracks,
        training: Training::of(run, scope, &training_processes, &collectives),
        training_processes,
    })
}

fn make_players<'a>(
    run: &'a Run,
    scope: &Scope,
    addresses: &'a [Addresses<'a>],
    training_processes: &'a [Option<TrainingProcess>],
) -> Vec<Player<'a>> {
    let recorded_count = run.processes().iter().filter(|process| !process.is_only_watched()).count();
    let max_ahead = (LOOKAHEAD_TOTAL / recorded_count.max(1)).max(MIN_LOOKAHEAD_PER_PROCESS);
    let mut players = Vec::new();
    let mut first_track = 0;
    for (index, process) in run.processes().iter().enumerate() {
        // Beside processes that have events of their own, the others are only scripts and tools.
        let takes_part = recorded_count == 0 || !process.is_only_watched();
        let handovers = if takes_part { Handovers::of(process) } else { Handovers::default() };
        let mut events = SyncEvents::new(process, scope.window_ignoring_ranks(process), 0)
            .with_marks(|thread| handovers.marks(thread));
        let training = training_processes[index].as_ref();
        if let Some(TrainingProcess { main_thread, host_waits, .. }) = training {
            events =
                events.with_unseen_calls(*main_thread, host_waits.iter().map(|wait| wait.period.clone()));
        }
        let lookahead = Lookahead::new(events, index, &addresses[index], max_ahead);
        players.push(Player::new(index, process, lookahead, handovers, training, first_track, scope));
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
            if let Some(end) = player.play(shared, &event) {
                offer_end(&shared.tracks, &mut run_end, end);
            }
        }
    }
    for player in players {
        if let Some(end) = player.finish(shared) {
            offer_end(&shared.tracks, &mut run_end, end);
        }
    }
    run_end
}

/// Takes `end` for the run's end if it is the better one. A thread that never meets another, such as a profiler's own,
/// sets the length of nothing else, so it counts only if all threads are like that.
fn offer_end(tracks: &Tracks, run_end: &mut Option<SyncPoint>, end: SyncPoint) {
    let claim = |point: &SyncPoint| (tracks.get(point.track).meets_others, point.time);
    if run_end.as_ref().is_none_or(|so_far| claim(&end) > claim(so_far)) {
        *run_end = Some(end);
    }
}
