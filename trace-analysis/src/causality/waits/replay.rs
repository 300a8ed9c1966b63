//! Going through the synchronisation events of all processes in the order of their times.

use std::collections::BTreeMap;

use trace_core::read::{Cancelled, Run};

use super::cues::{Audience, Cue, CuePlan, ProcessPlan, for_each_cue};
use super::groups::GroupWaits;
use super::handovers::{HandoverPass, Handovers};
use super::mpi::MpiModel;
use super::player::{MpiLifetime, Player, SharedState};
use super::recorder::Recorder;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::Scope;
use crate::base::paths::RegionClass;
use crate::base::readers::Readers;
use crate::base::sync_events::{PathRoles, PathTime};
use crate::comms::groups::GroupCollectives;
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

/// A replay that is under way.
struct Stage<'t, 'r> {
    /// By process.
    players: Vec<Player<'r>>,
    shared: SharedState<'t, 'r>,
    /// The best claim so far to be the run's last moment.
    end: Option<SyncPoint>,
}

impl Audience for Stage<'_, '_> {
    #[inline]
    fn roles(&mut self) -> &mut PathRoles {
        &mut self.shared.tracks.roles
    }

    #[inline]
    fn play(&mut self, cue: &Cue, spent: &[PathTime]) {
        if let Some(end) = self.players[cue.process as usize].play(&mut self.shared, cue, spent) {
            offer_end(&self.shared.tracks, &mut self.end, end);
        }
    }
}

/// Replays the whole run. Only the waits of the ranks in `scope` are charged, and only its time counts.
pub fn replay<'a>(
    readers: &Readers,
    scope: &'a Scope,
    recorder: Option<Recorder>,
) -> Result<Replayed<'a>, Cancelled> {
    replay_on(readers, scope, Tracks::new(readers.run, &scope.ranks, recorder))
}

/// Like [`replay`], on new `tracks` that the caller has set up.
pub fn replay_on<'a>(
    readers: &Readers,
    scope: &'a Scope,
    tracks: Tracks<'a>,
) -> Result<Replayed<'a>, Cancelled> {
    let run = readers.run;
    let collectives = GroupCollectives::of(run)?;
    let training_processes = training_processes(run, &collectives)?;
    let recorded_count = run.processes().iter().filter(|process| !process.is_only_watched()).count();
    let mut handovers = readers.pass(&HandoverPass { has_recorded_processes: recorded_count > 0 })?;
    let plan = CuePlan {
        scope: scope.clone(),
        max_ahead: (LOOKAHEAD_TOTAL / recorded_count.max(1)).max(MIN_LOOKAHEAD_PER_PROCESS),
        classes: runtime_classes(run),
        processes: process_plans(&mut handovers, &training_processes),
    };

    let mut players = Vec::new();
    let mut first_track = 0;
    for (index, (process, handovers)) in run.processes().iter().zip(handovers).enumerate() {
        players.push(Player::new(
            index,
            process,
            handovers,
            training_processes[index].as_ref(),
            first_track,
            scope,
        ));
        first_track += process.tracks.len() as TrackNumber;
    }
    let mpi = MpiModel::new(&readers.processes, tracks.states.len());
    let mut stage = Stage {
        players,
        shared: SharedState { tracks, mpi, groups: GroupWaits::new(&collectives) },
        end: None,
    };
    for_each_cue(readers, &plan, &mut stage)?;

    let Stage { mut players, mut shared, mut end } = stage;
    for player in &mut players {
        if let Some(point) = player.finish(&mut shared) {
            offer_end(&shared.tracks, &mut end, point);
        }
    }
    Ok(Replayed {
        lifetimes: players.into_iter().map(|player| player.lifetime).collect(),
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

/// See [`CuePlan::classes`].
fn runtime_classes(run: &Run) -> Vec<(String, RegionClass)> {
    let mut classes = BTreeMap::new();
    for name in run.processes().iter().flat_map(|process| process.names().all()) {
        let class = RegionClass::of(name);
        if class != RegionClass::USER {
            let greatest = classes.entry(name.text.as_str()).or_insert(class);
            *greatest = class.max(*greatest);
        }
    }
    classes.into_iter().map(|(name, class)| (name.to_owned(), class)).collect()
}

/// The marks of the processes' handovers, which are taken from them, and the waits of their training threads.
fn process_plans(
    handovers: &mut [Handovers],
    training: &[Option<TrainingProcess>],
) -> BTreeMap<usize, ProcessPlan> {
    let mut plans = BTreeMap::new();
    for (index, (handovers, training)) in handovers.iter_mut().zip(training).enumerate() {
        let marks = std::mem::take(&mut handovers.marks);
        let unseen_calls = training.as_ref().map(|training| {
            (training.main_thread, training.host_waits.iter().map(|wait| wait.period.clone()).collect())
        });
        if !marks.is_empty() || unseen_calls.is_some() {
            plans.insert(index, ProcessPlan { marks, unseen_calls });
        }
    }
    plans
}

/// Takes `end` for the run's end if it is the better one. A thread that never meets another, such as a profiler's own,
/// sets the length of nothing else, so it counts only if all threads are like that.
fn offer_end(tracks: &Tracks, run_end: &mut Option<SyncPoint>, end: SyncPoint) {
    let claim = |point: &SyncPoint| (tracks.get(point.track).meets_others, point.time);
    if run_end.as_ref().is_none_or(|so_far| claim(&end) > claim(so_far)) {
        *run_end = Some(end);
    }
}
