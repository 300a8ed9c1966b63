//! Each trainer's time, as sets of periods.

use std::ops::Range;

use rayon::prelude::*;
use trace_core::read::{Cancel, Cancelled, Process, Run, TrackIndex};
use trace_core::{LocalNs, Paradigm, Role};

use super::device::Device;
use super::host::{Host, HostWait};
use super::times::Times;
use crate::base::missing_work::MissingWork;
use crate::base::periods::Periods;
use crate::base::scope::Window;
use crate::base::sums::{between, total};
use crate::comms::groups::{GroupCollectives, is_in_group};

/// PyTorch's profiler may leave so long between two steps of one recording.
const LONGEST_SEAM_NS: u64 = 1_000_000;

/// Work that is launched starts within this time on an idle device, unless something that the trace lacks holds it up.
const LONGEST_LATENCY_NS: u64 = 200_000;

/// A device of a training process, or the main thread of one that has none.
#[derive(Default)]
pub struct Trainer {
    /// The main thread, or the device's first stream.
    pub track: TrackIndex,
    pub device: Option<u32>,
    /// From the first work to the last.
    pub extent: Range<LocalNs>,
    /// Each step's number and time, in order.
    pub steps: Vec<(u64, Window)>,
    compute: Periods,
    communication: Periods,
    overlap: Periods,
    waits: Periods,
    exposed_waits: Periods,
    unmatched: Periods,
    unfinished: Periods,
    copies: Periods,
    data_loading: Periods,
    synchronising: Periods,
    launches: Periods,
    stalled: Periods,
    /// The time outside the process's recording.
    pub unrecorded: Periods,
}

impl Trainer {
    pub fn times_in(&self, window: Window) -> Times {
        let unrecorded_at_start =
            self.unrecorded.within(window).next().filter(|period| period.start == window.from);
        let mut times = Times {
            elapsed_ns: window.to.saturating_sub(window.from),
            compute_ns: self.compute.ns_in(window),
            communication_ns: self.communication.ns_in(window),
            overlap_ns: self.overlap.ns_in(window),
            wait_ns: self.waits.ns_in(window),
            exposed_wait_ns: self.exposed_waits.ns_in(window),
            unmatched_ns: self.unmatched.ns_in(window),
            unfinished_ns: self.unfinished.ns_in(window),
            late_start_ns: unrecorded_at_start.map_or(0, |period| period.end - period.start),
            copy_ns: self.copies.ns_in(window),
            data_loading_ns: self.data_loading.ns_in(window),
            synchronising_ns: self.synchronising.ns_in(window),
            launches_ns: self.launches.ns_in(window),
            latency_ns: 0,
            stalled_ns: self.stalled.ns_in(window),
            unrecorded_ns: self.unrecorded.ns_in(window),
        };
        let exposed_ns = times.communication_ns - times.overlap_ns;
        let known_ns = total([
            times.compute_ns,
            exposed_ns,
            times.copy_ns,
            times.idle_ns(),
            times.unfinished_ns,
            times.unrecorded_ns,
        ]);
        times.latency_ns = times.elapsed_ns.saturating_sub(known_ns);
        times
    }

    /// The time in which the trainer's device is idle for want of a launch, but for data loading.
    pub fn starved(&self) -> Periods {
        self.launches.union(&self.synchronising)
    }

    fn of_device(process: &Process, host: &Host, device: &Device) -> Self {
        let work_by_step = device.work_by_step(host);
        let step_ends = host.steps.iter().zip(&work_by_step).map(|(step, work)| {
            step.period.start..work.as_ref().map_or(0, |work| work.end).max(step.period.end)
        });
        let compute = device.compute();
        let communication = device.communication().union(&host.gloo);
        let kernels = compute.union(&communication);
        let copies = device.copies().without(&kernels);
        let unfinished = Periods::from_iter(unfinished_time(process)).without(&kernels).without(&copies);
        let busy = kernels.union(&copies).union(&unfinished);
        let recorded = recorded_time(process, host, step_ends).union(&busy);
        let idle = recorded.without(&busy);
        let starvation = device.starvation(host);
        let starved = starvation.all.intersection(&idle);
        let after_launches = idle.without(&starved);
        let stalled =
            after_launches.within(Window::ALL).filter(|gap| gap.end - gap.start > LONGEST_LATENCY_NS);
        let not_for_data = starved.without(&host.data_loading);

        // A step goes on from the end of the one before, unless the recording has a gap between them.
        let mut steps = Vec::<(u64, Window)>::new();
        for (step, work) in host.steps.iter().zip(work_by_step) {
            let Some(work) = work else { continue };
            let previous_end = steps.last().map(|(_, window)| window.to);
            let goes_on =
                |end: &LocalNs| recorded.around(*end).is_some_and(|period| period.end >= work.start);
            let from = previous_end.filter(goes_on).unwrap_or(work.start);
            steps.push((step.number, Window { from, to: work.end.max(from) }));
        }
        Self {
            extent: busy.extent().map_or(0..0, |busy| busy.from..busy.to),
            steps,
            compute,
            communication,
            copies,
            unfinished,
            data_loading: starved.intersection(&host.data_loading),
            synchronising: not_for_data.intersection(&starvation.after_synchronising),
            launches: not_for_data.without(&starvation.after_synchronising),
            stalled: stalled.collect(),
            unrecorded: recorded.complement(),
            ..Self::default()
        }
    }

    fn of_main_thread(process: &Process, host: &Host) -> Self {
        let recorded = recorded_time(process, host, host.steps.iter().map(|step| step.period.clone()));
        let for_gloo = host.waits.iter().filter(|wait| !process.tracks[wait.awaited].is_nested());
        let blocked: Periods = for_gloo.map(|wait| wait.period.clone()).collect();
        let window_of = |period: &Range<LocalNs>| Window { from: period.start, to: period.end };
        let thread = process.tracks[host.main_thread].extent().map_or(0..0, |(start, end)| start..end);
        let of_thread = recorded.intersection(&Periods::from_iter([thread]));
        let recorded = of_thread.union(&host.gloo);
        Self {
            extent: recorded.extent().map_or(0..0, |recorded| recorded.from..recorded.to),
            steps: host.steps.iter().map(|step| (step.number, window_of(&step.period))).collect(),
            compute: of_thread.without(&blocked).without(&host.data_loading),
            communication: host.gloo.clone(),
            data_loading: host.data_loading.intersection(&recorded).without(&host.gloo),
            unrecorded: recorded.complement(),
            ..Self::default()
        }
    }
}

/// From the first launch whose work has not ended to the last sign of life, in a process that hangs or was stopped.
fn unfinished_time(process: &Process) -> Option<Range<LocalNs>> {
    if process.has_ended_well() || process.lacks_device_work {
        return None;
    }
    let launched = MissingWork::of(process).unfinished().next()?.time;
    let signs_of_life = [
        process.lifetime().map(|(_, end)| end),
        process.alive.map(|alive| alive.time),
        process.exit.map(|exit| exit.time),
    ];
    Some(launched..signs_of_life.into_iter().flatten().max()?)
}

/// The time that the trace covers. Where PyTorch's profiler has a schedule, that is only `steps`.
fn recorded_time(process: &Process, host: &Host, steps: impl Iterator<Item = Range<LocalNs>>) -> Periods {
    if !host.has_profiler_steps {
        return process.extent().map(|(start, end)| start..end).into_iter().collect();
    }
    let mut periods: Vec<Range<LocalNs>> = steps.collect();
    for (index, pair) in host.steps.windows(2).enumerate() {
        let is_next_step = pair[1].number == pair[0].number.wrapping_add(1);
        let seam_ns = pair[1].period.start.saturating_sub(pair[0].period.end);
        if is_next_step && seam_ns <= LONGEST_SEAM_NS {
            periods[index].end = periods[index].end.max(pair[1].period.start);
        }
    }
    periods.into_iter().chain(host.unnumbered_steps.iter().cloned()).collect()
}

/// One process that trains.
pub struct TrainingProcess {
    pub trainers: Vec<Trainer>,
    /// Whether the trainers, and not the process's threads, are its workers.
    pub are_workers: bool,
    /// An index in [`Process::tracks`].
    pub main_thread: usize,
    pub host_waits: Vec<HostWait>,
}

/// A part's wait for the last member of its collective.
struct PartWait {
    /// `None` for gloo, which holds up the whole process.
    device: Option<u32>,
    period: Range<LocalNs>,
    /// The time in which the part is known to wait, or known not to.
    matched: Range<LocalNs>,
}

/// For each of the run's processes, its trainers if it trains.
pub fn training_processes(
    run: &Run,
    collectives: &GroupCollectives,
) -> Result<Vec<Option<TrainingProcess>>, Cancelled> {
    let mut waits: Vec<Vec<PartWait>> = run.processes().iter().map(|_| Vec::new()).collect();
    for collective in &collectives.all {
        for part in &collective.parts {
            let wait = collective.wait_of(part);
            let local = |time| part.span.start.saturating_add(between(part.start, time)).min(part.span.end);
            let period = local(wait.start)..local(wait.end);
            let matched = part.span.start..if collective.is_whole() { part.span.end } else { period.end };
            waits[part.track.process].push(PartWait { device: part.device, period, matched });
        }
    }
    let of_process =
        |(index, waits): (usize, Vec<PartWait>)| training_process(index, &run.processes()[index], &waits);
    Cancel::whole_or_cancelled(|| waits.into_par_iter().enumerate().map(of_process).collect())?
}

fn training_process(
    index: usize,
    process: &Process,
    waits: &[PartWait],
) -> Result<Option<TrainingProcess>, Cancelled> {
    let mut meanings = process.names().all().iter().map(|name| name.meaning);
    let may_train = meanings.any(|meaning| {
        meaning.role == Role::Step
            || matches!(meaning.paradigm, Paradigm::Nccl | Paradigm::PyTorch | Paradigm::Gloo)
    });
    if !may_train || process.tracks.is_empty() {
        return Ok(None);
    }
    let host = Host::of(process)?;
    let are_workers = host.has_profiler_steps || is_in_group(process);
    let track_of = |track| TrackIndex { process: index, track };
    let mut trainers = Vec::new();
    for (number, device) in Device::all_of(process, &host) {
        let trainer = Trainer::of_device(process, &host, &device);
        trainers.push(Trainer { track: track_of(device.track), device: Some(number), ..trainer });
    }
    // A sampled thread's states say more than its steps do.
    if trainers.is_empty() && are_workers && process.samples.is_none() {
        trainers
            .push(Trainer { track: track_of(host.main_thread), ..Trainer::of_main_thread(process, &host) });
    }
    for trainer in &mut trainers {
        let own = waits.iter().filter(|wait| wait.device.is_none() || wait.device == trainer.device);
        let matched = own.clone().map(|wait| wait.matched.clone()).collect();
        trainer.unmatched = trainer.communication.without(&matched).without(&trainer.compute);
        trainer.waits =
            Periods::from_iter(own.map(|wait| wait.period.clone())).intersection(&trainer.communication);
        trainer.exposed_waits = trainer.waits.without(&trainer.compute);
        trainer.overlap = trainer.compute.intersection(&trainer.communication);
    }
    let has_trainers = !trainers.is_empty();
    Ok(has_trainers.then_some(TrainingProcess {
        trainers,
        are_workers,
        main_thread: host.main_thread,
        host_waits: host.waits,
    }))
}
