//! The constructs that one thread is in. The runtime does not say at an end which construct is ending.

use std::ffi::c_uint;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trace_core::Detail;
use trace_writer::Region;
use trace_writer::adapter::{self, PerThread};

use super::constructs::{Construct, is_in_runtime};
use super::team::Team;

/// Something that a thread is in.
pub enum Activity {
    /// A team, on the thread that started it.
    Primary(Arc<Team>),
    /// A team, on any other thread.
    Worker(Arc<Team>),
    /// A loop, a section or the like.
    Work(Construct),
    /// The task whose tool's word is at this address.
    Task(usize),
    Wait,
}

impl Activity {
    fn team(&self) -> Option<&Team> {
        match self {
            Self::Primary(team) | Self::Worker(team) => Some(team),
            _ => None,
        }
    }
}

struct OpenActivity {
    activity: Activity,
    /// The region of the activity's span. The runtime's own teams, and their barriers, have no span.
    region: Option<Region>,
}

/// What is known of one thread that the runtime uses.
#[derive(Default)]
pub struct OpenMpThread {
    /// What the thread is in, outermost first.
    open: Vec<OpenActivity>,
    /// The teams that the thread has started. One that nobody else holds any more is used again.
    own_teams: Vec<Arc<Team>>,
    /// The numbers of the thread's own teams start here.
    first_team_number: Option<u64>,
    /// When the thread last asked for a lock, in ticks, unless that request's span is open already.
    pub lock_request_ticks: Option<u64>,
    /// Whether the runtime has announced a task of the thread. It announces none of its first helper thread.
    pub has_had_task: bool,
    /// The thread's number in the first team that it joined, until its track is named.
    pub number_to_name_by: Option<c_uint>,
}

/// Runs `act` on the calling thread's state, except in a signal handler that has interrupted another use of it.
pub fn with_thread(act: impl FnOnce(&mut OpenMpThread)) {
    static THREAD: PerThread<OpenMpThread> = PerThread::new();
    THREAD.with(act);
}

impl OpenMpThread {
    /// Begins an activity and its span.
    pub fn enter(&mut self, activity: Activity, region: Region) {
        self.name_track();
        region.start();
        self.open.push(OpenActivity { activity, region: Some(region) });
    }

    /// Begins an activity that has no span.
    pub fn enter_unseen(&mut self, activity: Activity) {
        self.open.push(OpenActivity { activity, region: None });
    }

    /// Says at a worker's first span that it is one, and names its track unless the program has recorded on that.
    fn name_track(&mut self) {
        let Some(number) = self.number_to_name_by.take() else { return };
        if !adapter::has_recorded() {
            let is_helper = self.open.first().is_some_and(|outermost| outermost.region.is_none());
            let kind = if is_helper { "helper thread" } else { "thread" };
            adapter::thread_name(format!("OpenMP {kind} {number}").as_bytes());
        }
        adapter::detail(Detail::PoolThread {});
    }

    /// Begins the thread's part in a team. `part` is [`Activity::Primary`] or [`Activity::Worker`].
    pub fn enter_team(&mut self, team: Arc<Team>, part: fn(Arc<Team>) -> Activity) {
        let Some(region) = team.region() else {
            self.enter_unseen(part(team));
            return;
        };
        let number = team.number();
        self.enter(part(team), region);
        if number != 0 {
            adapter::region(b"team").attribute(number as i64);
        }
    }

    /// A team for a region that the thread is about to start. The thread keeps a reference to it.
    pub fn new_team(&mut self, region: Region, is_league: bool) -> Arc<Team> {
        let unused = self.own_teams.iter_mut().position(|team| Arc::get_mut(team).is_some());
        let team = match unused {
            Some(index) => self.own_teams.swap_remove(index),
            None => Arc::default(),
        };
        team.prepare(region, self.next_team_number(), is_league);
        self.own_teams.push(team.clone());
        team
    }

    /// The number of a team that the thread starts now: one for each thread and depth of nesting.
    fn next_team_number(&mut self) -> u64 {
        const NUMBERS_PER_THREAD: u64 = 1000;
        static PRIMARY_THREADS: AtomicU64 = AtomicU64::new(0);
        let first = *self
            .first_team_number
            .get_or_insert_with(|| PRIMARY_THREADS.fetch_add(1, Relaxed) * NUMBERS_PER_THREAD);
        let shown_teams =
            self.open.iter().filter(|open| open.activity.team().is_some() && open.region.is_some());
        first + shown_teams.count() as u64
    }

    /// Whether a parallel region that starts now, from this return address, is the runtime's own.
    pub fn starts_internal_team(&self, address: u64) -> bool {
        match self.innermost() {
            // Each team of a league runs inside such a region.
            Some(activity) => address == 0 && activity.team().is_some_and(Team::is_league),
            // LLVM's hidden helper threads, which run `target nowait` tasks, wait in such a region.
            None => !self.has_had_task && is_in_runtime(address),
        }
    }

    pub fn innermost(&self) -> Option<&Activity> {
        self.open.last().map(|open| &open.activity)
    }

    /// Whether the innermost activity has no span.
    pub fn is_in_unseen_activity(&self) -> bool {
        self.open.last().is_some_and(|open| open.region.is_none())
    }

    /// The thread's part in the innermost team.
    pub fn innermost_team(&self) -> Option<&Activity> {
        self.open.iter().map(|open| &open.activity).rfind(|activity| activity.team().is_some())
    }

    /// Whether the thread is in an activity that passes this test.
    pub fn is_in(&self, is_wanted: impl Fn(&Activity) -> bool) -> bool {
        self.open.iter().any(|open| is_wanted(&open.activity))
    }

    /// Leaves the innermost activity that passes this test, if there is one, and any inside it.
    pub fn leave(&mut self, is_wanted: impl Fn(&Activity) -> bool) {
        let Some(level) = self.open.iter().rposition(|open| is_wanted(&open.activity)) else { return };
        // A worker may hear of its team's end long afterwards.
        let team_end = match self.innermost_team() {
            Some(Activity::Worker(team)) => team.end_ticks(),
            _ => None,
        };
        for region in self.open.drain(level..).rev().filter_map(|open| open.region) {
            match team_end {
                Some(ticks) => adapter::end_at(region, ticks),
                None => region.end(),
            }
        }
    }

    pub fn leave_innermost(&mut self) {
        self.leave(|_| true);
    }

    /// Ends a `single` or the like that has no end of its own, as GCC's have not.
    pub fn end_unfinished_work(&mut self) {
        if matches!(self.innermost(), Some(Activity::Work(construct)) if construct.shares_work_in_team()) {
            self.leave_innermost();
        }
    }
}
