//! All thread time by kind, against a model that looks at each nanosecond.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use trace_analysis::profiles::flat_profile;
use trace_analysis::{Scope, ThreadTime, TimeKind};
use trace_core::format::frame::{self, FrameKind};
use trace_core::samples::StateSlice;
use trace_core::{Category, Event, LocalNs, Meaning, NameId, Paradigm, Role, meta};
use trace_report::page::RowLimit;
use trace_report::render::text;
use trace_report::{pages, tables};

use crate::model::{TrackModel, model};
use crate::sampled_runs::{
    PERIOD_NS, SampledProcess, SampledScript, Stack, random_sampled_run, random_windows, slice,
};
use crate::script::{Events, Script};
use crate::{name_of, open_files};

/// In a new [`Script`], a region of the program's own and an MPI call.
const OWN: NameId = NameId(1);
const MPI: NameId = NameId(2);

type NsByLabel = BTreeMap<&'static str, u64>;

fn by_label(time: &ThreadTime) -> NsByLabel {
    TimeKind::ALL.into_iter().map(|kind| (kind.label(), time.ns(kind))).filter(|&(_, ns)| ns > 0).collect()
}

/// What one thread does in the nanosecond at `time`, if it is alive then.
fn kind_at(
    script: &Script,
    track: &TrackModel,
    slices: &[StateSlice],
    time: LocalNs,
) -> Option<&'static str> {
    let open = track.spans.iter().filter(|span| (span.start..span.end).contains(&time));
    let category = open.max_by_key(|span| span.depth).map(|span| name_of(script, span).1);
    let state = slices.iter().find(|slice| (slice.start..slice.end()).contains(&time));

    let mut edges: Vec<LocalNs> = track.events.iter().map(|&(time, _)| time).collect();
    edges.extend(slices.iter().flat_map(|slice| [slice.start, slice.end()]));
    let is_alive = edges.iter().any(|&edge| edge <= time) && edges.iter().any(|&edge| edge > time);
    Some(match (category, state) {
        (Some(Category::User | Category::Kernel | Category::Copy), None) => "compute",
        (Some(Category::User | Category::Kernel | Category::Copy) | None, Some(slice)) => match slice.times {
            times if times.running_ns > 0 => "compute",
            times if times.preempted_ns > 0 => "preempted",
            _ => "idle",
        },
        (Some(runtime), _) => runtime.label(),
        (None, None) if is_alive => "unseen",
        (None, None) => return None,
    })
}

/// One thread of a run, with what it does in each nanosecond from 0 on.
struct ThreadModel {
    rank: u32,
    is_dormant: bool,
    kinds: Vec<Option<&'static str>>,
}

fn thread_models(processes: &[SampledProcess]) -> Vec<ThreadModel> {
    let mut threads = Vec::new();
    let no_events = TrackModel::default();
    for SampledProcess { script, threads: sampled } in processes {
        let tracks = model(script);
        for index in 0..tracks.len().max(sampled.len()) {
            let track = tracks.get(index).unwrap_or(&no_events);
            let slices = sampled.get(index).map_or(&[][..], |thread| &thread.slices);
            let running_ns: u64 = slices.iter().map(|slice| slice.times.running_ns).sum();
            let known_ns: u64 = slices.iter().map(|slice| slice.times.total_ns()).sum();
            threads.push(ThreadModel {
                rank: script.process.rank,
                is_dormant: index > 0 && track.events.is_empty() && running_ns < known_ns / 100,
                kinds: (0..crate::sampled_runs::END)
                    .map(|time| kind_at(script, track, slices, time))
                    .collect(),
            });
        }
    }
    threads
}

/// The time of each kind, and the dormant threads' part of the idle time.
fn slow_time(threads: &[ThreadModel], scope: &Scope, window: &Range<LocalNs>) -> (NsByLabel, u64) {
    let mut time = NsByLabel::new();
    let mut dormant_ns = 0;
    for thread in threads.iter().filter(|thread| scope.ranks.contains(thread.rank)) {
        for &kind in thread.kinds[window.start as usize..window.end as usize].iter().flatten() {
            let is_asleep = thread.is_dormant && ["idle", "unseen"].contains(&kind);
            *time.entry(if is_asleep { "idle" } else { kind }).or_default() += 1;
            dormant_ns += u64::from(is_asleep);
        }
    }
    (time, dormant_ns)
}

#[test]
fn time_by_kind_equals_the_model_in_any_window() {
    let mut kinds_met = NsByLabel::new();
    for seed in 0..16 {
        let rng = &mut Rng::with_seed(seed);
        let mixes = seed % 4 == 3;
        let processes = random_sampled_run(rng, mixes);
        let threads = thread_models(&processes);
        let (run, _dir) = open_files(processes.iter().map(SampledProcess::bytes));
        for (scope, window) in random_windows(rng, 20) {
            let time = flat_profile(&run, &scope).unwrap().time;
            let mut found = by_label(&time);
            let (mut wanted, dormant_ns) = slow_time(&threads, &scope, &window);
            assert_eq!(time.total_ns(), wanted.values().sum::<u64>(), "seed {seed}, {scope:?}");
            if mixes {
                // The model does not know when each state of a mixed slice was, but the other kinds are exact.
                for kinds in [&mut found, &mut wanted] {
                    kinds.retain(|kind, _| !["compute", "preempted", "idle"].contains(kind));
                }
            }
            assert_eq!((&found, time.dormant_ns), (&wanted, dormant_ns), "seed {seed}, {scope:?}");
            kinds_met.extend(found);
        }
    }
    assert_eq!(kinds_met.len(), TimeKind::ALL.len() - 1, "all but locks: {kinds_met:?}");
}

fn call(name: NameId, start: LocalNs, end: LocalNs) -> Events {
    vec![(start, Event::Enter(name)), (end, Event::Leave(name))]
}

fn one_thread(events: Events, slices: Vec<StateSlice>) -> SampledProcess {
    let mut process = SampledProcess::new(0, vec![events], 1);
    process.threads.push(SampledScript { slices, ..SampledScript::default() });
    process
}

fn time_in(file: Vec<u8>) -> NsByLabel {
    let (run, _dir) = open_files([file]);
    by_label(&flat_profile(&run, &Scope::default()).unwrap().time)
}

#[test]
fn the_sleep_in_a_mixed_slice_is_outside_mpi_and_the_other_states_are_in_proportion() {
    let process = one_thread(call(MPI, 200, 800), vec![slice(0, [500, 250, 250])]);
    let wanted = [("mpi", 600), ("compute", 100), ("preempted", 50), ("idle", 250)];
    assert_eq!(time_in(process.bytes()), wanted.into());
}

#[test]
fn the_samples_in_a_mixed_slice_show_that_the_thread_ran_outside_its_call() {
    let mut process = one_thread(call(MPI, 200, 800), vec![slice(0, [500, 250, 250])]);
    // Fifteen periods of running are outside the call, and five within it.
    let periods = (0..8).chain(12..17).chain(42..49);
    process.threads[0].samples = periods.map(|period| (10 + period * PERIOD_NS, Stack::Lost)).collect();
    let wanted = [("mpi", 600), ("compute", 300), ("idle", 100)];
    assert_eq!(time_in(process.bytes()), wanted.into());
}

#[test]
fn a_gap_is_unseen_whatever_the_state() {
    let process = one_thread(call(MPI, 100, 700), vec![slice(0, [1000, 0, 0])]);
    let mut bytes = process.bytes();
    // The last chunk, which has the leave, is just before the end frame.
    bytes.truncate(bytes.len() - frame::FrameHeader::LEN);
    *bytes.last_mut().unwrap() ^= 1;
    frame::append(&mut bytes, FrameKind::End, 0, &[], &[]);
    assert_eq!(time_in(bytes), [("compute", 400), ("unseen", 600)].into());
}

#[test]
fn a_regions_meaning_gives_its_kind() {
    let meanings = [
        (Paradigm::OpenMp, Role::Parallel, "compute"),
        (Paradigm::OpenMp, Role::Workshare, "compute"),
        (Paradigm::OpenMp, Role::Task, "compute"),
        (Paradigm::OpenMp, Role::ImplicitBarrier, "openmp"),
        (Paradigm::OpenMp, Role::Lock, "openmp"),
        (Paradigm::Posix, Role::Lock, "lock"),
        (Paradigm::Mpi, Role::Write, "io"),
        (Paradigm::Cuda, Role::DeviceWait, "device_api"),
    ];
    for (paradigm, role, kind) in meanings {
        let meaning = Meaning::new(paradigm, role);
        let mut builder = SampledProcess::new(0, vec![call(OWN, 0, 70)], 9).script.builder();
        builder
            .define(&meta::Name { meaning, ..meta::Name::classified(OWN, "it".into(), meaning.category()) });
        assert_eq!(time_in(builder.finish().unwrap()), [(kind, 70)].into(), "{meaning:?}");
    }
}

fn page_of(process: &SampledProcess) -> String {
    let (run, _dir) = open_files([process.bytes()]);
    let flat = flat_profile(&run, &Scope::default()).unwrap();
    let sampled = trace_analysis::profiles::functions(&run, &Scope::default()).unwrap();
    let regions = tables::regions_with_shares(&flat.regions, &flat.time);
    let mut out = Vec::new();
    text::write_page(&mut out, &pages::profile(&flat.time, &sampled, regions, &[], RowLimit::All)).unwrap();
    String::from_utf8(out).unwrap().split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn preemption_inside_calls_is_the_calls_time_and_is_named() {
    let process = one_thread(call(MPI, 100, 1000), vec![slice(0, [0, 700, 0]), slice(700, [300, 0, 0])]);
    let page = page_of(&process);
    for part in ["900 ns 90.0% mpi", "100 ns 10.0% preempted", "waited 600 ns (60.0%) for a processor"] {
        assert!(page.contains(part), "{part:?} is not in:\n{page}");
    }
}

#[test]
fn shares_are_of_all_time_but_the_sleep_of_dormant_threads() {
    let events = [call(MPI, 0, 50), call(MPI, 750, 800)].concat();
    let mut process = one_thread(events, vec![slice(0, [800, 0, 0])]);
    process.threads.push(SampledScript { slices: vec![slice(0, [0, 0, 800])], ..SampledScript::default() });
    let page = page_of(&process);
    for part in
        ["is 800 ns, on 1 thread.", "700 ns 87.5% compute", "Left out: 800 ns", "100 ns 12.5% 100 ns 2 50 ns"]
    {
        assert!(page.contains(part), "{part:?} is not in:\n{page}");
    }
    assert!(!page.contains("idle") && !page.contains("unseen"), "{page}");

    process.threads.clear();
    let page = page_of(&process);
    for part in ["700 ns 87.5% unseen", "87.5% is unseen", "rtrace doctor", "100 ns 12.5% 100 ns 2 50 ns"] {
        assert!(page.contains(part), "{part:?} is not in:\n{page}");
    }
}
