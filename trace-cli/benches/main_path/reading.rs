//! The trace of a real program: what it costs to make, its size, and how soon it can be seen.

use std::fs;
use std::path::{Path, PathBuf};

use trace_core::builder::Builder;
use trace_core::chunk::{CHUNK_EVENTS, Visitor};
use trace_core::read::{Options, Run};
use trace_core::{Event, LocalNs, NameId, Open, TrackKind};

use crate::support::{Execute, SCRATCH, Sandbox, count, sqlite};
use crate::tracers::{self, bytes_under};
use crate::{Samples, Scale, Targets, is_installed, seconds};

/// Records SQLite, and returns the trace.
pub fn record_sqlite() -> PathBuf {
    let sandbox = Sandbox::new();
    sandbox.record(sqlite::build(&sandbox)).arg(sqlite::ROWS).succeeds();
    let trace = Path::new(SCRATCH).join("sqlite.rtrace");
    fs::rename(&sandbox.files("rtrace")[0], &trace).unwrap();
    trace
}

/// Times SQLite alone, under rtrace and under uftrace, and weighs its trace against the same events as OTF2.
pub fn beside_peers(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    let program = sqlite::build(&sandbox);
    let [mut plain, mut ours, mut theirs]: [Samples; 3] = Default::default();
    for _ in 0..scale.rounds {
        let time = |mut command: std::process::Command| {
            sandbox.clear();
            seconds(|| command.arg(sqlite::ROWS).succeeds()).0
        };
        let alone = time(sandbox.command(&program));
        plain.0.push(alone);
        theirs.0.extend(is_installed("uftrace").then(|| time(tracers::uftrace(&sandbox, &program)) - alone));
        ours.0.push(time(sandbox.record(&program)) - alone);
    }
    let (info, bytes) = (sandbox.info(), bytes_under(&sandbox.cwd()) as f64);
    let events = count(&info, "events") as f64;
    assert!(events >= 1e8 && info["complete"] == true, "{info}");
    fs::create_dir(sandbox.path("otf2")).unwrap();
    sandbox.rtrace(&["convert", ".", "../otf2/sqlite.otf2"]).succeeds();
    let otf2 = bytes_under(&sandbox.path("otf2")) as f64;

    println!("\nSQLite with -finstrument-functions: {events} events, and {plain:.2} s with no tracer");
    println!(
        "  rtrace adds {ours:.2} s with its index, and uftrace {theirs:.2} s: {:.2}",
        ours.over(&theirs)
    );
    println!(
        "  bytes per event: {:.2} with names and index, and {:.2} as OTF2",
        bytes / events,
        otf2 / events
    );
    targets.at_most("SQLite, time over uftrace", ours.over(&theirs).median(), 1.0 / 3.0);
    targets.at_most("bytes per event", Some(bytes / events), 1.5);
    targets.at_most("size over OTF2's", Some(bytes / otf2), 1.0 / 8.0);
}

struct Collect(Vec<(LocalNs, Event)>);

impl Visitor for Collect {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.0.push((time, Event::Enter(name)));
    }

    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.0.push((time, Event::Leave(open.name)));
    }
}

/// Prints the size of the trace's first events when they are encoded in chunks of other lengths.
pub fn chunk_sizes(trace: &Path, scale: &Scale) {
    const LENGTHS: [usize; 4] = [4096, 16_384, 32_768, 65_536];
    let run = Run::open(&[trace], &Options::default()).unwrap();
    let process = &run.processes()[0];
    let mut builders = LENGTHS.map(|length| {
        let mut builder = Builder::new(Vec::new(), &process.meta).with_chunk_events(length);
        let track = builder.track("main", TrackKind::Thread);
        (builder, track)
    });
    let mut events = 0;
    for chunk in 0..process.tracks[0].chunks().len() {
        let mut collected = Collect(Vec::new());
        process.tracks[0].visit_chunk(chunk, &mut collected);
        for (builder, track) in &mut builders {
            collected.0.iter().for_each(|&(time, event)| builder.event(*track, time, event).unwrap());
        }
        events += collected.0.len() as u64;
        if events >= scale.events {
            break;
        }
    }
    println!("  its first {} million events, with no names or index:", events / 1_000_000);
    for (length, (builder, _)) in LENGTHS.into_iter().zip(builders) {
        let per_event = builder.finish().unwrap().len() as f64 / events as f64;
        let note = if length == CHUNK_EVENTS { " (in use)" } else { "" };
        println!("    chunks of {length:>5}: {per_event:.2} bytes per event{note}");
    }
}

/// Prints and returns the milliseconds from starting `rtrace` until there is a picture: in a window if
/// Xvfb is installed, else in a file.
#[cfg(feature = "viewer")]
pub fn first_frame(trace: &Path, scale: &Scale) -> f64 {
    let sandbox = Sandbox::new();
    let render = |_| {
        sandbox.clear();
        let start = std::time::Instant::now();
        sandbox.rtrace(&["render", "-o", "frame.png"]).arg(trace).succeeds();
        start.elapsed().as_secs_f64() * 1e3
    };
    let times = Samples((0..scale.rounds).map(render).collect());
    println!("  all of `rtrace render`, with the file in the page cache: {times} ms");
    let view = |_| {
        let screen = crate::support::screen::Screen::start(&sandbox).ok()?;
        let start = std::time::Instant::now();
        let mut viewer = screen.show(sandbox.rtrace(&["view"]).arg(trace));
        let elapsed = start.elapsed().as_secs_f64() * 1e3;
        viewer.kill().and_then(|()| viewer.wait()).unwrap();
        Some(elapsed)
    };
    let window = (0..scale.rounds).map(view).collect::<Option<_>>().map(Samples);
    let shown =
        window.as_ref().map_or("not measured: Xvfb is not installed".into(), |times| format!("{times} ms"));
    println!("  `rtrace view` until spans are on the screen, under Xvfb: {shown}");
    window.unwrap_or(times).median().unwrap()
}
