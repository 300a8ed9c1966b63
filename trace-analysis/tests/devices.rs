//! The device summary and the launches, against a model that looks at every nanosecond.

use trace_analysis::{Scope, details_of, devices, launches};
use trace_core::builder::Builder;
use trace_core::read::{Options, Run};
use trace_core::{Category, Detail, Event, TrackKind};

#[test]
fn summaries_and_launches_equal_the_model() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut trace = Builder::new(Vec::new(), &Default::default()).with_chunk_events(7);
        let names = [
            ("k", Category::Kernel),
            ("c", Category::Copy),
            ("region", Category::User),
            ("launch", Category::DeviceApi),
            ("bytes", Category::User),
        ];
        let [kernel, copy, region, call, bytes] = names.map(|(name, category)| trace.name(name, category));
        let thread = trace.track("main", TrackKind::Thread);
        let streams = ["a", "b"].map(|name| trace.track(name, TrackKind::Device));
        let mut work = Vec::new();
        for link in 1..=60 {
            let (at, name) = ((link - 1) * 10, random.choice([kernel, kernel, copy, region]).unwrap());
            let (start, duration_ns) = (at + random.u64(..40), random.u64(1..25));
            let attribute = Event::Detail(Detail::AttributeInt { key: bytes, value: link as i64 });
            for event in [Event::Enter(call), Event::Detail(Detail::LinkSource { link }), attribute] {
                trace.event(thread, at, event).unwrap();
            }
            trace.event(thread, at + 5, Event::Leave(call)).unwrap();
            let stream = random.choice(streams).unwrap();
            for event in [Event::Detail(Detail::Interval { name, duration_ns, lane: 0, link }), attribute] {
                trace.event(stream, start, event).unwrap();
            }
            work.push((name, at, start..start + duration_ns, link));
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, trace.finish().unwrap()).unwrap();
        let run = Run::open(&[file.path()], &Options::default()).unwrap();

        let window = if seed % 2 == 0 { 0..1000 } else { random.u64(..200)..random.u64(400..600) };
        let scope =
            Scope { from: Some(window.start as i64), to: Some(window.end as i64), ..Scope::default() };
        let of = |wanted| work.iter().filter(move |(name, ..)| *name == wanted);
        let runs_at = |wanted, time: &u64| of(wanted).any(|(_, _, stretch, _)| stretch.contains(time));
        let time_when = |test: &dyn Fn(bool, bool) -> bool| {
            window.clone().filter(|time| test(runs_at(kernel, time), runs_at(copy, time))).collect::<Vec<_>>()
        };
        let in_window = |wanted| {
            of(wanted)
                .filter(|(_, _, stretch, _)| stretch.clone().any(|time| window.contains(&time)))
                .collect::<Vec<_>>()
        };
        let busy = time_when(&|k, c| k || c);
        let [summary] = &devices(&run, &scope)[..] else { panic!("one device") };
        let wanted = [
            busy.len(),
            time_when(&|k, _| k).len(),
            time_when(&|_, c| c).len(),
            time_when(&|k, c| k && c).len(),
            in_window(copy).len(),
        ];
        assert_eq!(
            [summary.busy_ns, summary.kernel_ns, summary.copy_ns, summary.overlap_ns, summary.copies],
            wanted.map(|n| n as u64)
        );
        assert_eq!(summary.idle_ns + summary.busy_ns, busy[busy.len() - 1] + 1 - busy[0]);
        assert_eq!(summary.copy_bytes, in_window(copy).iter().map(|work| work.3).sum());
        let mut latencies: Vec<u64> =
            in_window(kernel).iter().map(|(_, at, stretch, _)| stretch.start - at).collect();
        latencies.sort();
        let last = latencies.len() - 1;
        assert_eq!(
            (summary.latency_ns, summary.kernels[0].1),
            (Some([0, last / 2, last].map(|i| latencies[i])), last as u64 + 1)
        );

        let process = &run.processes()[0];
        let found = launches(process);
        assert_eq!(found.len(), 60);
        for launch in found {
            let (_, _, stretch, link) = &work[launch.call.start as usize / 10];
            assert_eq!(launch.work.start..launch.work.end, *stretch);
            let call = process.tracks[0].first_span(0, launch.call.start, launch.call.start + 1).unwrap();
            for (track, span) in [(launch.queue, launch.work), (launch.thread, call)] {
                let mut found = details_of(&process.tracks[track], span, 9);
                found.retain(|detail| !matches!(detail, Detail::LinkSource { .. }));
                assert_eq!(found, [Detail::AttributeInt { key: bytes, value: *link as i64 }]);
            }
        }
    }
}
