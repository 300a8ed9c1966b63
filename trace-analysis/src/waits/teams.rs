//! Which thread the others of an OpenMP team waited for.
//!
//! A team is the threads of a process that are in one parallel region. When one of them leaves a barrier,
//! all have come, so all that are in it then have waited for the last to come.

use rustc_hash::FxHashMap;
use trace_core::RunNs;

use super::WaitKind;
use super::lanes::{Lanes, Point};
use crate::paths::Node;

#[derive(Default)]
struct Team {
    members: usize,
    /// Where its first thread started it.
    fork: Point,
    /// When its threads were last in step.
    together: RunNs,
    /// Those that are idle in a barrier, in the order in which they came.
    waiting: Vec<Point>,
}

/// One process's teams, by their regions' twins.
#[derive(Default)]
pub struct Teams {
    teams: FxHashMap<Node, Team>,
    /// By lane, who released it from the barrier that it has yet to leave, and since when they are compared.
    released: FxHashMap<u32, (Point, RunNs)>,
}

impl Teams {
    /// Whether a thread that now enters this region joins another's team.
    pub fn is_running(&self, team: Node) -> bool {
        self.teams.get(&team).is_some_and(|team| team.members > 0)
    }

    pub fn fork(&mut self, lanes: &mut Lanes, lane: u32, region: Node, time: RunNs) {
        let team = self.teams.entry(lanes.atlas.facts(region).team).or_default();
        if team.members == 0 {
            (team.fork, team.together) = (lanes.point(lane, region), time);
        } else if lanes.at(lane).is_worker {
            lanes.follow(lane, &team.fork, time, region);
        }
        team.members += 1;
    }

    pub fn join(&mut self, team: Node) {
        self.teams.entry(team).and_modify(|team| team.members = team.members.saturating_sub(1));
    }

    pub fn arrive(&mut self, team: Node, point: &Point) {
        self.teams.entry(team).or_default().waiting.push(point.clone());
    }

    /// A thread leaves a barrier for good, or for a task.
    pub fn leave(&mut self, lanes: &mut Lanes, lane: u32, team: Node, has_returned: bool) {
        let team = self.teams.entry(team).or_default();
        if !has_returned {
            team.waiting.retain(|point| point.lane != lane);
        } else if let Some(last) = team.waiting.last().cloned().filter(|_| !self.released.contains_key(&lane))
        {
            self.released
                .extend(team.waiting.drain(..).map(|point| (point.lane, (last.clone(), team.together))));
            team.together = last.time;
        }
        if let Some((last, together)) = self.released.remove(&lane) {
            lanes.wait_for(WaitKind::OpenMpBarrier, lane, &last, together);
        }
    }
}
