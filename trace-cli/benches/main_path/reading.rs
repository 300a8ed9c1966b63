//! The trace of a real program: what it costs to make, its size, and how soon it can be seen.

use std::fs;
use std::path::{Path, PathBuf};

use trace_core::codec::builder::Builder;
use trace_core::codec::{CHUNK_EVENTS, Visitor};
use trace_core::read::{Options, Run};
use trace_core::{Event, LocalNs, NameId, Open, TrackKind};

use crate::figures::{Measurements, Scale, Targets};
use crate::support::{Execute, SCRATCH, Sandbox, count, sqlite};
use crate::system::{bytes_under, is_installed, seconds};
use crate::tracers;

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
    let time = |mut command: std::process::Command| {
        sandbox.clear();
        seconds(|| command.arg(sqlite::ROWS).succeeds())
    };
    let mut plain = Measurements::default();
    let mut ours = Measurements::default();
    let mut theirs = Measurements::default();
    for _ in 0..scale.rounds {
        let alone = time(sandbox.command(&program));
        plain.push(alone);
        if is_installed("uftrace") {
            theirs.push(time(tracers::uftrace(&sandbox, &program)) - alone);
        }
        ours.push(time(sandbox.record(&program)) - alone);
    }
    let info = sandbox.info();
    let bytes = bytes_under(&sandbox.cwd()) as f64;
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

/// Keeps the enters and leaves that it visits.
#[derive(Default)]
struct Collector {
    events: Vec<(LocalNs, Event)>,
}

impl Visitor for Collector {
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.events.push((time, Event::Enter(name)));
    }

    fn leave(&mut self, time: LocalNs, open: Open, _: &[Open]) {
        self.events.push((time, Event::Leave(open.name)));
    }
}

/// Prints the size of the trace's first events when they are encoded in chunks of other lengths.
pub fn chunk_sizes(trace: &Path, scale: &Scale) {
    const LENGTHS: [usize; 4] = [4096, 16_384, 32_768, 65_536];
    let run = Run::read_native(&[trace], &Options::default()).unwrap();
    let process = &run.processes()[0];
    let mut builders = LENGTHS.map(|length| {
        let mut builder = Builder::new(Vec::new(), &process.meta).with_chunk_events(length);
        let track = builder.track("main", TrackKind::Thread);
        (builder, track)
    });
    let mut events = 0;
    for chunk in 0..process.tracks[0].chunks().len() {
        let mut collected = Collector::default();
        process.tracks[0].visit_chunk(chunk, &mut collected);
        for (builder, track) in &mut builders {
            for &(time, event) in &collected.events {
                builder.event(*track, time, event).unwrap();
            }
        }
        events += collected.events.len() as u64;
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

/// Measures the time from starting `rtrace` until there is a picture: in a window if Xvfb is installed, else in a file.
#[cfg(feature = "viewer")]
pub fn first_frame(trace: &Path, scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    let mut render_ms = Measurements::default();
    for _ in 0..scale.rounds {
        sandbox.clear();
        render_ms
            .push(1e3 * seconds(|| sandbox.rtrace(&["render", "-o", "frame.png"]).arg(trace).succeeds()));
    }
    println!("  all of `rtrace render`, with the file in the page cache: {render_ms} ms");

    let window_ms: Option<Measurements> =
        (0..scale.rounds).map(|_| window_milliseconds(&sandbox, trace)).collect();
    let shown = match &window_ms {
        Some(times) => format!("{times} ms"),
        None => "not measured: Xvfb is not installed".into(),
    };
    println!("  `rtrace view` until spans are on the screen, under Xvfb: {shown}");
    let median_ms = window_ms.unwrap_or(render_ms).median();
    targets.at_most("first frame, seconds", median_ms.map(|ms| ms / 1e3), 1.0);
}

/// The time until `rtrace view` shows spans, if Xvfb is installed.
#[cfg(feature = "viewer")]
fn window_milliseconds(sandbox: &Sandbox, trace: &Path) -> Option<f64> {
    let screen = crate::support::screen::Screen::start(sandbox).ok()?;
    let (seconds, mut viewer) = crate::system::timed(|| screen.show(sandbox.rtrace(&["view"]).arg(trace)));
    viewer.kill().unwrap();
    viewer.wait().unwrap();
    Some(1e3 * seconds)
}
