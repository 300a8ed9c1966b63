//! The window at 1920x1080 on a fixed path through a billion events, and ViTE beside it.
//!
//! The whole app runs with no display, at 60 frames a second, with the pointer on the timeline and its analyses
//! under way. A frame's cost is its thread's processor time up to the triangles, so without the driver's.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use egui::{Event, Pos2, RawInput, Rect, pos2, vec2};
use rayon::prelude::*;
use trace_source::{RunLocation, Setup};
use trace_viewer::{App, Folders, Loading, OpenRequest};

use crate::crowd::Crowd;
use crate::figures::{Measurements, Scale, Targets};
use crate::simulated_job;
use crate::support::{Execute, Sandbox};
use crate::system::{MEGABYTES_PER_KIB, peak_megabytes, proc_kibibytes, seconds, this_program};

const FRAME: Duration = Duration::from_micros(16_667);
/// The frames of one zoom or one pan.
const GESTURE_FRAMES: u32 = 12;
/// Each zoom magnifies by this much. Each pan moves by the view's width.
const ZOOM: f64 = 3.0;
/// Zooming stops before the view is this many nanoseconds wide.
const NARROWEST_NS: f64 = 2000.0;
const MEGABYTES_PER_GIB: f64 = 1073.7;

/// The layout of the rows, and the ranks that have them, as the flags of `rtrace view` write those.
#[derive(Clone, Copy)]
struct RowChoice {
    layout: &'static str,
    ranks: &'static str,
}

const DENSE: RowChoice = RowChoice { layout: "dense", ranks: "all" };
const DENSE_64: RowChoice = RowChoice { layout: "dense", ranks: "0-63" };
const NESTED: RowChoice = RowChoice { layout: "nested", ranks: "all" };
const COLLAPSED: RowChoice = RowChoice { layout: "collapsed", ranks: "all" };

#[allow(unsafe_code)]
fn thread_milliseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local, which the call only fills in.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

struct Window {
    ctx: egui::Context,
    app: App,
    began: Instant,
    /// The processor time of each frame.
    frame_ms: Measurements,
}

impl Window {
    /// Starts to open the run in `dir`.
    fn open(dir: &str, setup: &Setup) -> Self {
        let began = Instant::now();
        let ctx = egui::Context::default();
        let place = RunLocation { paths: vec![dir.into()], ..RunLocation::default() };
        let loading =
            Loading::start(OpenRequest { place, setup: Some(setup.clone()), ..OpenRequest::default() }, None);
        let app = App::new(&ctx, Some(loading), Folders::default());
        Self { ctx, app, began, frame_ms: Measurements::default() }
    }

    /// Draws a frame, and waits until the next is due.
    fn draw_frame(&mut self) {
        let start = Instant::now();
        let thread_ms_before = thread_milliseconds();
        let input = RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0))),
            time: Some(self.began.elapsed().as_secs_f64()),
            events: vec![Event::PointerMoved(pos2(900.0, 260.0))],
            ..RawInput::default()
        };
        let mut output = self.ctx.run_ui(input, |ui| self.app.ui(ui));
        output.textures_delta.clear();
        std::hint::black_box(self.ctx.tessellate(output.shapes, 1.0));
        self.frame_ms.push(thread_milliseconds() - thread_ms_before);
        std::thread::sleep(FRAME.saturating_sub(start.elapsed()));
    }

    fn draw_until(&mut self, is_done: fn(&App) -> bool) {
        while !is_done(&self.app) {
            self.draw_frame();
        }
    }
}

/// One zoom or one pan.
#[derive(Clone, Copy)]
struct Gesture {
    /// The factor by which the view's width changes.
    width_factor: f64,
    /// How far the view moves, in its own widths.
    pan_widths: f64,
}

/// Zooms in by `levels` steps, panning to and fro at each, and then out again twice as fast.
fn gestures(levels: usize) -> Vec<Gesture> {
    let mut gestures = Vec::new();
    for level in 0..levels {
        gestures.push(Gesture { width_factor: 1.0 / ZOOM, pan_widths: 0.0 });
        gestures.push(Gesture { width_factor: 1.0, pan_widths: if level % 2 == 0 { 1.0 } else { -1.0 } });
    }
    for _ in 0..levels.div_ceil(2) {
        gestures.push(Gesture { width_factor: ZOOM * ZOOM, pan_widths: 0.0 });
    }
    gestures
}

/// The part of the run that is shown, in nanoseconds.
struct ShownRange {
    from: f64,
    width: f64,
    run_length: f64,
}

impl ShownRange {
    /// Moves by one frame of `gesture`, with `target` kept near the middle.
    fn advance(&mut self, gesture: Gesture, target: f64) {
        let factor = gesture.width_factor.powf(1.0 / f64::from(GESTURE_FRAMES));
        let anchor = ((target - self.from) / self.width).clamp(0.3, 0.7);
        self.from += self.width * ((1.0 - factor) * anchor + gesture.pan_widths / f64::from(GESTURE_FRAMES));
        self.width = (self.width * factor).min(self.run_length);
        self.from = self.from.clamp(0.0, self.run_length - self.width);
    }
}

/// What one window cost, in a process of its own.
#[derive(Clone, Copy)]
struct Figures {
    /// The seconds until the rows are there.
    rows_seconds: f64,
    /// The seconds until the whole run is there in full detail.
    whole_run_seconds: f64,
    mean_frame_ms: f64,
    /// The 99th percentile.
    slow_frame_ms: f64,
    /// The percentage of frames in gestures that had no gap.
    covered_percent: f64,
    /// The seconds from the end of a gesture until full detail.
    median_detail_seconds: f64,
    worst_detail_seconds: f64,
    megabytes: f64,
    /// The seconds until the overview has its findings, or NaN if they were not waited for.
    findings_seconds: f64,
}

/// For the arguments `window DIR LAYOUT RANKS LENGTH TARGET`: opens a run, zooms in on the time `TARGET` and out again,
/// and prints its [`Figures`]. With a target of 0 it only opens the run.
pub fn run_as_child(arguments: &[String]) -> bool {
    let [command, dir, layout, ranks, run_length, target] = arguments else { return false };
    assert_eq!(command, "window");
    let run_length: f64 = run_length.parse().unwrap();
    let target: f64 = target.parse().unwrap();
    let mut setup = Setup::default();
    setup.rows.layout = layout.parse().ok();
    setup.rows.ranks = ranks.parse().unwrap();

    let mut window = Window::open(dir, &setup);
    window.draw_until(App::has_rows);
    let rows_seconds = window.began.elapsed().as_secs_f64();
    window.draw_until(App::is_sharp);
    let whole_run_seconds = window.began.elapsed().as_secs_f64();

    let levels = if target > 0.0 { (run_length / NARROWEST_NS).log(ZOOM) as usize } else { 0 };
    let mut shown = ShownRange { from: 0.0, width: run_length, run_length };
    let mut detail_seconds = Measurements::default();
    let mut gesture_frames = 0;
    let mut covered_frames = 0;
    window.frame_ms = Measurements::default();
    for gesture in gestures(levels) {
        for _ in 0..GESTURE_FRAMES {
            shown.advance(gesture, target);
            let to = shown.from + shown.width;
            window.app.show(Setup { from: Some(shown.from as i64), to: Some(to as i64), ..setup.clone() });
            window.draw_frame();
            gesture_frames += 1;
            covered_frames += u32::from(window.app.is_covered());
        }
        detail_seconds.push(FRAME.as_secs_f64() + seconds(|| window.draw_until(App::is_sharp)));
        for _ in 0..GESTURE_FRAMES {
            window.draw_frame();
        }
    }
    let frames = window.frame_ms.sorted();
    let mean_frame = frames.iter().sum::<f64>() / frames.len().max(1) as f64;
    let slow_frame = frames.get((frames.len() as f64 * 0.99) as usize).copied().unwrap_or_default();
    let covered = 100.0 * f64::from(covered_frames) / f64::from(u32::max(gesture_frames, 1));
    let median_detail = detail_seconds.median().unwrap_or_default();
    let worst_detail = detail_seconds.sorted().last().copied().unwrap_or_default();
    // The window's analyses count in its memory.
    if levels > 0 {
        window.draw_until(App::is_at_rest_but_for_overview);
    }
    // The findings take minutes, and are the same whatever the rows.
    let mut findings_seconds = f64::NAN;
    if levels > 0 && layout == DENSE.layout && ranks == DENSE.ranks {
        window.draw_until(App::is_at_rest);
        findings_seconds = window.began.elapsed().as_secs_f64();
    }
    let megabytes = peak_megabytes();
    println!(
        "{rows_seconds} {whole_run_seconds} {mean_frame} {slow_frame} {covered} {median_detail} {worst_detail} \
         {megabytes} {findings_seconds}"
    );
    true
}

/// A [`Crowd`] that has been written into a sandbox.
struct WrittenCrowd {
    crowd: Crowd,
    sandbox: Sandbox,
    files: Vec<PathBuf>,
}

impl WrittenCrowd {
    fn new(crowd: Crowd) -> Self {
        let sandbox = Sandbox::new();
        let files = crowd.write(&sandbox.path("job"));
        Self { crowd, sandbox, files }
    }

    fn dir(&self) -> PathBuf {
        self.sandbox.path("job")
    }

    fn index(&self) {
        self.files.par_iter().for_each(|file| assert!(trace_core::rewrite::seal(file).unwrap()));
    }

    fn print_size(&self, title: &str) {
        let bytes: u64 = self.files.iter().map(|file| file.metadata().unwrap().len()).sum();
        println!("{title}: {} million events, {:.2} GB", self.crowd.events / 1_000_000, bytes as f64 / 1e9);
    }

    /// Only opens the run.
    fn open(&self, rows: RowChoice) -> Figures {
        run_window(&self.dir(), rows, &self.crowd.step_starts(), 0)
    }

    /// Opens the run, zooms in and out, and prints the figures.
    fn explore(&self, rows: RowChoice) -> Figures {
        let starts = self.crowd.step_starts();
        // The target is in a step that is neither near an end nor long.
        let mut steps = starts[starts.len() * 3 / 7..].array_windows();
        let [step_start, _] = steps.find(|[from, to]| to - from < 1_000_000).unwrap();
        let figures = run_window(&self.dir(), rows, &starts, step_start + 100_000);
        println!(
            "  {:<9} {:<5} whole run {:.2} s; frame {:.1} ms, 99th percentile {:.1}; covered {:.1}%; full detail \
             {:.2} s, worst {:.2}; {:.0} MB",
            rows.layout,
            rows.ranks,
            figures.whole_run_seconds,
            figures.mean_frame_ms,
            figures.slow_frame_ms,
            figures.covered_percent,
            figures.median_detail_seconds,
            figures.worst_detail_seconds,
            figures.megabytes
        );
        if !figures.findings_seconds.is_nan() {
            println!("  the overview's findings after {:.0} s", figures.findings_seconds);
        }
        figures
    }
}

/// Writes and indexes a crowd, and prints its size.
fn indexed(title: &str, crowd: Crowd) -> WrittenCrowd {
    let written = WrittenCrowd::new(crowd);
    written.index();
    written.print_size(title);
    written
}

/// Has [`run_as_child`] measure a window.
fn run_window(dir: &Path, rows: RowChoice, step_starts: &[u64], target: u64) -> Figures {
    let run_length = step_starts[step_starts.len() - 1];
    let mut command = Command::new(this_program());
    command.arg("window").arg(dir).args([rows.layout, rows.ranks]);
    let output = command.arg(run_length.to_string()).arg(target.to_string()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut numbers = printed.split_whitespace().map(|word| word.parse::<f64>().unwrap());
    let mut next = || numbers.next().unwrap_or_else(|| panic!("{output:?}"));
    Figures {
        rows_seconds: next(),
        whole_run_seconds: next(),
        mean_frame_ms: next(),
        slow_frame_ms: next(),
        covered_percent: next(),
        median_detail_seconds: next(),
        worst_detail_seconds: next(),
        megabytes: next(),
        findings_seconds: next(),
    }
}

/// What it costs ViTE to load a trace.
struct ViteCost {
    seconds: f64,
    megabytes: f64,
}

/// Has ViTE load `job.otf2`. `None` if it fails in the memory that is free.
fn load_in_vite(sandbox: &Sandbox) -> Option<ViteCost> {
    let limit = proc_kibibytes("/proc/meminfo", "MemAvailable:")? * 9 / 10;
    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("ulimit -c 0; ulimit -v {limit}; exec vite -f job.otf2 -e job.svg 2>&1")]);
    let began = Instant::now();
    let mut vite = shell.env("QT_QPA_PLATFORM", "offscreen").start();
    // ViTE says that it is exporting once it has loaded, before it draws anything.
    let mut lines = BufReader::new(vite.stdout.take().unwrap()).lines().map_while(Result::ok);
    let has_loaded = lines.any(|line| line.starts_with("Exporting"));
    let seconds = began.elapsed().as_secs_f64();
    let peak = proc_kibibytes(&format!("/proc/{}/status", vite.id()), "VmHWM:");
    vite.kill().unwrap();
    vite.wait().unwrap();
    if !has_loaded {
        return None;
    }
    Some(ViteCost { seconds, megabytes: peak? as f64 * MEGABYTES_PER_KIB })
}

/// Opens a trace in both viewers, and doubles it until ViTE fails on it or is not there.
pub fn beside_vite(scale: &Scale) {
    for doublings in 0..6 {
        let events = (scale.events * 5 / 8) << doublings;
        let millions = events / 1_000_000;
        let written = WrittenCrowd::new(Crowd { ranks: 16, events, is_bursty: false });
        written.index();
        written.sandbox.rtrace(&["convert"]).arg(written.dir()).arg("job.otf2").succeeds();
        let Some(vite) = load_in_vite(&written.sandbox) else {
            println!("{millions} million events: ViTE fails");
            return;
        };
        let ours = written.open(NESTED);
        println!(
            "{millions} million events: ViTE {:.0} s, {:.0} MB; rtrace {:.2} s, {:.0} MB",
            vite.seconds, vite.megabytes, ours.whole_run_seconds, ours.megabytes
        );
    }
}

fn worst(all: &[Figures], figure: fn(&Figures) -> f64) -> Option<f64> {
    all.iter().map(figure).reduce(f64::max)
}

/// Each crowd takes gigabytes, and is dropped before the next is written.
/// Opens a simulated job of very many ranks, zooms in and out, and waits for its findings.
pub fn measure_many_ranks(ranks: u32, steps: u64, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    simulated_job::write(&sandbox.path("job"), ranks, steps);
    let length_ns = steps * simulated_job::STEP_NS;
    let figures = run_window(&sandbox.path("job"), DENSE, &[length_ns], length_ns / 2);
    println!(
        "  the viewer on {ranks} ranks: whole run {:.1} s; frame {:.1} ms, 99th percentile {:.1}; findings after {:.0} s; {:.0} MB",
        figures.whole_run_seconds,
        figures.mean_frame_ms,
        figures.slow_frame_ms,
        figures.findings_seconds,
        figures.megabytes
    );
    targets.at_most("and in the viewer, GB", Some(figures.megabytes / 1e3), 8.0);
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let crowd = Crowd { ranks: 1024, events: scale.events * 25, is_bursty: false };
    let many = WrittenCrowd::new(crowd);
    let unindexed = many.open(DENSE);
    many.index();
    many.print_size("1,024 ranks");
    println!(
        "  with no index: rows after {:.2} s, and all of the picture after {:.1} s",
        unindexed.rows_seconds, unindexed.whole_run_seconds
    );
    let dense = many.explore(DENSE);
    let dense_64 = many.explore(DENSE_64);
    let nested = many.explore(NESTED);
    let collapsed = many.explore(COLLAPSED);
    drop(many);

    let tenth = indexed("1,024 ranks", Crowd { events: crowd.events / 10, ..crowd });
    let dense_growth = dense.mean_frame_ms / tenth.explore(DENSE).mean_frame_ms;
    let nested_growth = nested.mean_frame_ms / tenth.explore(NESTED).mean_frame_ms;
    drop(tenth);

    let one_track = indexed("One track", Crowd { ranks: 1, ..crowd }).explore(NESTED);

    let bursty = indexed("1,024 ranks in bursts", Crowd { is_bursty: true, ..crowd });
    let bursty_dense = bursty.explore(DENSE);
    let bursty_nested = bursty.explore(NESTED);

    let few_rows = [dense_64, nested, collapsed, one_track, bursty_nested];
    let many_rows = [dense, bursty_dense];
    let all = [&few_rows[..], &many_rows].concat();
    targets.at_most("whole run, seconds", worst(&all, |figures| figures.whole_run_seconds), 1.0);
    targets.at_most("frame, ms", worst(&all, |figures| figures.slow_frame_ms), 8.0);
    targets.at_most("frames with gaps, %", worst(&all, |figures| 100.0 - figures.covered_percent), 0.0);
    targets.at_most("detail of 64 rows, s", worst(&few_rows, |figures| figures.worst_detail_seconds), 0.2);
    targets.at_most(
        "detail of 1,024 rows, s",
        worst(&many_rows, |figures| figures.worst_detail_seconds),
        1.0,
    );
    targets.at_most("memory, GiB", worst(&all, |figures| figures.megabytes / MEGABYTES_PER_GIB), 1.0);
    targets.at_most("frame for 10 x events", Some(dense_growth.max(nested_growth)), 1.5);
}
