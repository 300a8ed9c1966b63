//! Which thread the others of an OpenMP team waited for.
//!
//! A team is the threads of a process that are in one parallel region. When one of them leaves a barrier, all have
//! come, so all that are in the barrier then have waited for the last to come.

use rustc_hash::FxHashMap;
use trace_core::RunNs;

use super::kind::WaitKind;
use super::tasks::Tasks;
use super::time_shares::TrackNumber;
use super::tracks::{SyncPoint, Tracks};
use crate::base::trie::Node;

/// What tells a team from the process's others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TeamKey {
    /// The parallel region, as a path of one step.
    pub region: Node,
    /// Tells apart the teams that run one region at the same time.
    pub number: i64,
}

#[derive(Default)]
struct Team {
    members: usize,
    /// Where the first thread started the team.
    fork: SyncPoint,
    /// When the threads were last in step.
    in_step_at: RunNs,
    /// The threads that are idle in a barrier, in the order in which they came.
    waiting: Vec<SyncPoint>,
}

/// The end of a barrier that a thread has yet to leave.
struct Release {
    last_arrival: SyncPoint,
    /// When the team was last in step before this barrier.
    in_step_at: RunNs,
}

/// One process's teams.
#[derive(Default)]
pub struct Teams {
    pub tasks: Tasks,
    teams: FxHashMap<TeamKey, Team>,
    /// By thread, the teams that it is in, outermost first.
    memberships: FxHashMap<TrackNumber, Vec<TeamKey>>,
    /// By thread.
    releases: FxHashMap<TrackNumber, Release>,
}

impl Teams {
    /// Whether a thread that now enters this team is not its first.
    pub fn is_running(&self, key: TeamKey) -> bool {
        self.teams.get(&key).is_some_and(|team| team.members > 0)
    }

    /// A thread enters a team at `time`. `path` is the parallel region's whole path on that thread.
    pub fn fork(&mut self, tracks: &mut Tracks, track: TrackNumber, path: Node, key: TeamKey, time: RunNs) {
        let team = self.teams.entry(key).or_default();
        if team.members == 0 {
            team.fork = tracks.point(track, path);
            team.in_step_at = time;
        } else if tracks.get(track).is_team_worker {
            tracks.follow(track, &team.fork, time, path);
        }
        team.members += 1;
        self.memberships.entry(track).or_default().push(key);
    }

    /// A thread leaves the team that runs `region`.
    pub fn join(&mut self, track: TrackNumber, region: Node) {
        let key = self.key_of(track, region);
        if let Some(team) = self.teams.get_mut(&key) {
            team.members = team.members.saturating_sub(1);
        }
        if let Some(keys) = self.memberships.get_mut(&track) {
            keys.pop_if(|innermost| *innermost == key);
        }
    }

    /// A thread comes to a barrier of the team that runs `region`.
    pub fn enter_barrier(&mut self, region: Node, arrival: &SyncPoint) {
        let key = self.key_of(arrival.track, region);
        self.teams.entry(key).or_default().waiting.push(arrival.clone());
    }

    /// A thread leaves a barrier: for good if it has returned, and otherwise for a task.
    pub fn leave_barrier(
        &mut self,
        tracks: &mut Tracks,
        track: TrackNumber,
        region: Node,
        has_returned: bool,
    ) {
        let team = self.teams.entry(self.key_of(track, region)).or_default();
        if !has_returned {
            team.waiting.retain(|arrival| arrival.track != track);
        } else if !self.releases.contains_key(&track)
            && let Some(last_arrival) = team.waiting.last().cloned()
        {
            // This is the first thread to leave, which releases all that wait.
            for arrival in team.waiting.drain(..) {
                let release = Release { last_arrival: last_arrival.clone(), in_step_at: team.in_step_at };
                self.releases.insert(arrival.track, release);
            }
            team.in_step_at = last_arrival.time;
        }
        if let Some(release) = self.releases.remove(&track) {
            tracks.wait_for(WaitKind::OpenMpBarrier, track, &release.last_arrival, release.in_step_at);
        }
    }

    /// The innermost team in which a thread runs `region`.
    fn key_of(&self, track: TrackNumber, region: Node) -> TeamKey {
        let innermost =
            self.memberships.get(&track).and_then(|keys| keys.iter().rfind(|key| key.region == region));
        innermost.copied().unwrap_or(TeamKey { region, number: 0 })
    }
}
