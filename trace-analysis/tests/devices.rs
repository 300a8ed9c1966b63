//! The device summary and the launches, against a model that looks at every nanosecond.

use std::ops::Range;

use fastrand::Rng;
use tempfile::NamedTempFile;
use trace_analysis::Scope;
use trace_analysis::lookup::{details_of, launches};
use trace_analysis::profiles::devices;
use trace_core::codec::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, NameId, TrackKind};

const NAMES: [(&str, Category); 5] = [
    ("k", Category::Kernel),
    ("c", Category::Copy),
    ("region", Category::User),
    ("launch", Category::DeviceApi),
    ("bytes", Category::User),
];
const KERNEL: NameId = NameId(1);
const COPY: NameId = NameId(2);
const REGION: NameId = NameId(3);
const LAUNCH: NameId = NameId(4);
const BYTES: NameId = NameId(5);

const LAUNCHES: u64 = 60;
const NS_BETWEEN_LAUNCHES: u64 = 10;

/// One interval on a stream.
struct Work {
    name: NameId,
    launched: u64,
    period: Range<u64>,
    /// The attribute of both the interval and its launch.
    bytes: i64,
}

/// A thread that launches work on two streams, and that work in the order of its launches.
fn random_run(rng: &mut Rng) -> (Run, Vec<Work>, NamedTempFile) {
    let mut trace = Builder::new(Vec::new(), &Default::default()).with_chunk_events(7);
    for (name, category) in NAMES {
        trace.name(name, category);
    }
    let thread = trace.track("main", TrackKind::Thread);
    let streams = ["a", "b"].map(|name| trace.track(name, TrackKind::Device));
    let mut work = Vec::new();
    for link in 1..=LAUNCHES {
        let launched = (link - 1) * NS_BETWEEN_LAUNCHES;
        let name = rng.choice([KERNEL, KERNEL, COPY, REGION]).unwrap();
        let start = launched + rng.u64(..40);
        let duration_ns = rng.u64(1..25);
        let bytes = link as i64;
        let attribute = Event::Detail(Detail::AttributeInt { key: BYTES, value: bytes });
        for event in [Event::Enter(LAUNCH), Event::Detail(Detail::LinkSource { link }), attribute] {
            trace.event(thread, launched, event).unwrap();
        }
        trace.event(thread, launched + 5, Event::Leave(LAUNCH)).unwrap();
        let stream = rng.choice(streams).unwrap();
        for event in [Event::Detail(Detail::Interval { name, duration_ns, lane: 0, link }), attribute] {
            trace.event(stream, start, event).unwrap();
        }
        work.push(Work { name, launched, period: start..start + duration_ns, bytes });
    }
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, trace.finish().unwrap()).unwrap();
    (Run::read_native(&[file.path()], &Options::default()).unwrap(), work, file)
}

#[test]
fn summaries_equal_the_model() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (run, work, _file) = random_run(rng);
        let window = if seed % 2 == 0 { 0..1000 } else { rng.u64(..200)..rng.u64(400..600) };
        let scope =
            Scope { from: Some(window.start as i64), to: Some(window.end as i64), ..Scope::default() };
        let [summary] = &devices(&run, &scope).unwrap()[..] else { panic!("one device") };

        let runs_at =
            |name, time: u64| work.iter().any(|work| work.name == name && work.period.contains(&time));
        let times_when = |holds: fn(bool, bool) -> bool| {
            Vec::from_iter(window.clone().filter(|&time| holds(runs_at(KERNEL, time), runs_at(COPY, time))))
        };
        let busy = times_when(|kernel, copy| kernel || copy);
        assert_eq!(summary.busy_ns as usize, busy.len());
        assert_eq!(summary.kernel_ns as usize, times_when(|kernel, _| kernel).len());
        assert_eq!(summary.copy_ns as usize, times_when(|_, copy| copy).len());
        assert_eq!(summary.overlap_ns as usize, times_when(|kernel, copy| kernel && copy).len());
        assert_eq!(summary.idle_ns + summary.busy_ns, busy[busy.len() - 1] + 1 - busy[0]);

        let is_in_window = |work: &&Work| work.period.clone().any(|time| window.contains(&time));
        let in_window = |name| work.iter().filter(is_in_window).filter(move |work| work.name == name);
        assert_eq!(summary.copies as usize, in_window(COPY).count());
        assert_eq!(summary.copy_bytes as i64, in_window(COPY).map(|copy| copy.bytes).sum::<i64>());

        let mut latencies =
            Vec::from_iter(in_window(KERNEL).map(|kernel| kernel.period.start - kernel.launched));
        latencies.sort();
        let last = latencies.len() - 1;
        assert_eq!(summary.latency_ns, Some([latencies[0], latencies[last / 2], latencies[last]]));
        let (_, kernel_runs, _) = summary.kernels[0];
        assert_eq!(kernel_runs as usize, latencies.len());
    }
}

#[test]
fn each_launch_leads_to_its_work_and_both_have_their_attribute() {
    for seed in 0..40 {
        let (run, work, _file) = random_run(&mut Rng::with_seed(seed));
        let process = &run.processes()[0];
        let found = launches(process).unwrap();
        assert_eq!(found.len(), work.len());
        for launch in found {
            let wanted = &work[(launch.call.start / NS_BETWEEN_LAUNCHES) as usize];
            assert_eq!(launch.work.start..launch.work.end, wanted.period);
            let call = process.tracks[0].first_span(0, launch.call.start, launch.call.start + 1).unwrap();
            for (track, span) in [(launch.queue, launch.work), (launch.thread, call)] {
                let mut details = details_of(&process.tracks[track], span, 9).unwrap();
                details.retain(|detail| !matches!(detail, Detail::LinkSource { .. }));
                assert_eq!(details, [Detail::AttributeInt { key: BYTES, value: wanted.bytes }]);
            }
        }
    }
}
