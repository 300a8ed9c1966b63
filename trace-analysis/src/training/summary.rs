//! The training summary: each trainer's steps, each step's straggler, and each group's collectives.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_core::read::Run;
use trace_core::{Collective, LocalNs, RunNs};

use super::times::{Activity, Times};
use super::trainer::{Trainer, TrainingProcess};
use crate::base::Scope;
use crate::base::scope::Window;
use crate::base::sums::{add, between, total};
use crate::comms::groups::{GroupCollective, GroupCollectives, Part};

/// One trainer's time in one step, or from its first work to its last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTimes {
    /// The trainer's rank.
    pub rank: u32,
    /// The device, unless the trainer is a thread.
    pub device: Option<u32>,
    /// The step's number, unless these are the figures of all steps.
    pub step: Option<u64>,
    /// When the stretch begins.
    pub from: RunNs,
    /// Where the time went.
    pub times: Times,
    /// How long the other members waited in the collectives to which this trainer came last.
    pub caused_wait_ns: u64,
}

/// The trainer that the others wait for most, in one step or in all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Straggler {
    /// The step's number, unless this is the straggler of all steps.
    pub step: Option<u64>,
    /// The trainer's rank.
    pub rank: u32,
    /// How long the others waited for this trainer.
    pub caused_wait_ns: u64,
    /// How long they waited for any.
    pub all_wait_ns: u64,
    /// What the trainer did more of than the others, if that explains the delay.
    pub cause: Option<Activity>,
}

/// The collectives of one operation in one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CollectiveUse {
    /// The operation's name.
    pub operation: String,
    /// The group's name. It is empty if the trace names none, and all ranks are taken to be members.
    pub group: String,
    /// How many members the group has.
    pub group_size: usize,
    /// How many collectives there were.
    pub calls: u64,
    /// The size of the largest buffer of each, summed. It is 0 where the trace lacks the sizes.
    pub bytes: u64,
    /// The members' time before the last came.
    pub wait_ns: u64,
    /// The time from the last member's start to the last end, summed over the collectives that have all their members.
    pub transfer_ns: Option<u64>,
    /// `bytes` over `transfer_ns`, in bytes a second, of those collectives that have their sizes and all their members.
    pub bandwidth: Option<f64>,
    /// What a link must carry for that bandwidth, as NCCL's benchmarks work it out.
    pub bus_bandwidth: Option<f64>,
}

/// How a training job spends its time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// Each trainer's time from its first work to its last.
    pub ranks: Vec<StepTimes>,
    /// Each trainer's time in each step, by step.
    pub steps: Vec<StepTimes>,
    /// The straggler of all steps, and then that of each, where any trainer waited.
    pub stragglers: Vec<Straggler>,
    /// From the most waiting.
    pub collectives: Vec<CollectiveUse>,
    /// How many collectives are left out, since their parts do not fit together.
    pub mismatched_collectives: u64,
}

/// A wait for one trainer.
struct CausedWait {
    /// When the trainer came.
    time: LocalNs,
    /// `None` for gloo, whose operations are the whole process's.
    device: Option<u32>,
    ns: u64,
}

/// One trainer's figures for one stretch.
struct Row<'a> {
    trainer: &'a Trainer,
    figures: StepTimes,
}

impl Training {
    /// The summary, if any process in `scope` trains. `processes` are by process.
    pub(crate) fn of(
        run: &Run,
        scope: &Scope,
        processes: &[Option<TrainingProcess>],
        collectives: &GroupCollectives,
    ) -> Option<Self> {
        let caused = caused_waits(run, scope, collectives);
        let mut by_step = BTreeMap::<Option<u64>, Vec<Row>>::new();
        for trainer in processes.iter().flatten().flat_map(|process| &process.trainers) {
            for row in rows_of(run, scope, trainer, &caused[trainer.track.process]) {
                by_step.entry(row.figures.step).or_default().push(row);
            }
        }
        let stragglers = by_step.values().filter_map(|rows| straggler(run, rows)).collect();
        let ranks = by_step.remove(&None)?.into_iter().map(|row| row.figures).collect();
        Some(Self {
            ranks,
            steps: by_step.into_values().flatten().map(|row| row.figures).collect(),
            stragglers,
            collectives: collective_uses(run, scope, collectives),
            mismatched_collectives: collectives.mismatched,
        })
    }
}

/// How much of the wait of `part` lies in `scope`.
fn wait_ns(scope: &Scope, collective: &GroupCollective, part: &Part) -> u64 {
    let wait = collective.wait_of(part);
    between(wait.start.max(scope.from.unwrap_or(RunNs::MIN)), wait.end.min(scope.to.unwrap_or(RunNs::MAX)))
}

/// The waits in `scope` for each process, by time.
fn caused_waits(run: &Run, scope: &Scope, collectives: &GroupCollectives) -> Vec<Vec<CausedWait>> {
    let mut caused: Vec<Vec<CausedWait>> = run.processes().iter().map(|_| Vec::new()).collect();
    for collective in &collectives.all {
        for part in &collective.parts {
            let Some(awaited) = collective.awaited_by(part) else { continue };
            let last_in_scope = scope.window_ignoring_ranks(run.track(awaited.track).0).to.saturating_sub(1);
            let time = awaited.span.start.min(last_in_scope);
            let wait = CausedWait { time, device: awaited.device, ns: wait_ns(scope, collective, part) };
            caused[awaited.track.process].push(wait);
        }
    }
    for waits in &mut caused {
        waits.sort_by_key(|wait| wait.time);
    }
    caused
}

/// The figures of a trainer's whole time and of each step, as far as they lie in `scope`.
fn rows_of<'a>(run: &Run, scope: &Scope, trainer: &'a Trainer, caused: &[CausedWait]) -> Vec<Row<'a>> {
    let process = &run.processes()[trainer.track.process];
    let Some(in_scope) = scope.window(process) else { return Vec::new() };
    let whole = (None, Window { from: trainer.extent.start, to: trainer.extent.end });
    let steps = trainer.steps.iter().map(|&(number, window)| (Some(number), window));
    let mut rows = Vec::new();
    for (step, window) in std::iter::once(whole).chain(steps) {
        let window = Window { from: in_scope.clip(window.from), to: in_scope.clip(window.to) };
        if window.from >= window.to {
            continue;
        }
        let later = &caused[caused.partition_point(|wait| wait.time < window.from)..];
        let within = later.iter().take_while(|wait| wait.time < window.to);
        let own = within.filter(|wait| wait.device.is_none() || wait.device == trainer.device);
        let figures = StepTimes {
            rank: process.meta.rank,
            device: trainer.device,
            step,
            from: process.run_from_local(window.from),
            times: trainer.times_in(window),
            caused_wait_ns: total(own.map(|wait| wait.ns)),
        };
        rows.push(Row { trainer, figures });
    }
    rows
}

fn straggler(run: &Run, rows: &[Row]) -> Option<Straggler> {
    let late = rows.iter().max_by_key(|row| row.figures.caused_wait_ns)?;
    let StepTimes { step, rank, device, caused_wait_ns, .. } = late.figures;
    if caused_wait_ns == 0 {
        return None;
    }
    // A late trainer's step may begin late too, so all are compared over one stretch.
    let from = rows.iter().map(|row| row.figures.from).min()?;
    let to = rows
        .iter()
        .map(|row| row.figures.from.saturating_add_unsigned(row.figures.times.elapsed_ns))
        .max()?;
    let times_of = |row: &Row| {
        let process = &run.processes()[row.trainer.track.process];
        row.trainer.times_in(Window { from: process.local_from_run(from), to: process.local_from_run(to) })
    };
    let others: Vec<Times> =
        rows.iter().filter(|row| row.trainer.track != late.trainer.track).map(times_of).collect();
    let late_ns = Times::exposed_part(caused_wait_ns, &others) / others.len().max(1) as u64;
    Some(Straggler {
        step,
        rank,
        caused_wait_ns,
        all_wait_ns: total(rows.iter().map(|row| row.figures.caused_wait_ns)),
        cause: times_of(late).cause_of_delay(&others, late_ns, device.is_some()),
    })
}

fn collective_uses(run: &Run, scope: &Scope, collectives: &GroupCollectives) -> Vec<CollectiveUse> {
    let mut by_kind = BTreeMap::<(u32, &str), Vec<&GroupCollective>>::new();
    for collective in &collectives.all {
        let is_in_scope = collective.parts.iter().any(|part| {
            scope
                .window(&run.processes()[part.track.process])
                .is_some_and(|window| window.touches(&part.span))
        });
        if is_in_scope {
            by_kind.entry((collective.number, &collective.parts[0].name.text)).or_default().push(collective);
        }
    }
    let mut uses: Vec<CollectiveUse> = by_kind.values().map(|alike| collective_use(scope, alike)).collect();
    uses.sort_by_key(|collectives| Reverse(collectives.wait_ns));
    uses
}

/// `alike` is not empty.
fn collective_use(scope: &Scope, alike: &[&GroupCollective]) -> CollectiveUse {
    let first = alike[0];
    let most_parts = alike.iter().map(|collective| collective.parts.len()).max().unwrap_or(0);
    let group_size = first.communicator.members.len().max(most_parts);
    let mut sums = CollectiveUse {
        operation: first.parts[0].name.text.clone(),
        group: first.communicator.name.clone(),
        group_size,
        calls: alike.len() as u64,
        ..CollectiveUse::default()
    };
    let mut timed_bytes = 0;
    let mut timed_ns = 0;
    for collective in alike {
        let bytes = buffer_bytes(collective, group_size as u64);
        let last_end = collective.parts.iter().map(|part| part.end).max().unwrap_or(0);
        let transfer_ns = between(collective.last_start(), last_end);
        add(&mut sums.bytes, bytes);
        add(&mut sums.wait_ns, total(collective.parts.iter().map(|part| wait_ns(scope, collective, part))));
        if !collective.is_whole() || collective.parts.len() < group_size {
            continue;
        }
        add(sums.transfer_ns.get_or_insert(0), transfer_ns);
        if bytes > 0 && group_size > 1 {
            add(&mut timed_bytes, bytes);
            add(&mut timed_ns, transfer_ns);
        }
    }
    sums.bandwidth = (timed_ns > 0).then(|| 1e9 * timed_bytes as f64 / timed_ns as f64);
    sums.bus_bandwidth =
        sums.bandwidth.map(|bandwidth| bandwidth * bus_factor(first.operation(), group_size as f64));
    sums
}

/// The size of a collective's largest buffer. A trace may have only the smaller of an operation's two.
fn buffer_bytes(collective: &GroupCollective, group_size: u64) -> u64 {
    let sizes = collective.parts.iter().map(|part| match collective.operation() {
        Some(Collective::Allgather) if part.received_bytes == 0 => part.sent_bytes.saturating_mul(group_size),
        Some(Collective::ReduceScatter) if part.sent_bytes == 0 => {
            part.received_bytes.saturating_mul(group_size)
        }
        _ => part.sent_bytes.max(part.received_bytes),
    });
    sizes.max().unwrap_or(0)
}

/// How often each byte of the buffer crosses a member's link.
fn bus_factor(operation: Option<Collective>, group_size: f64) -> f64 {
    let others_part = (group_size - 1.0) / group_size;
    match operation {
        Some(Collective::Allreduce) => 2.0 * others_part,
        Some(Collective::Bcast | Collective::Reduce) => 1.0,
        _ => others_part,
    }
}
