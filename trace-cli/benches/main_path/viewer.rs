//! The window at 1920x1080 on a fixed path through a billion events, and ViTE beside it.
//!
//! The whole app runs with no display, at 60 frames a second, with the pointer on the timeline and its studies
//! under way. A frame's cost is its thread's processor time up to the triangles, so without the driver's.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use egui::{Event, Pos2, RawInput, Rect, pos2, vec2};
use rayon::prelude::*;
use trace_query::{Place, Setup};
use trace_viewer::{App, Folders, Loading, Wish};

use crate::crowd::Job;
use crate::support::{Execute, Sandbox};
use crate::{Samples, Scale, peak_megabytes, seconds};

const FRAME: Duration = Duration::from_micros(16_667);
/// A gesture takes so many frames. Each zoom magnifies by so much, and each pan moves by a width.
const GESTURE: u32 = 12;
const ZOOM: f64 = 3.0;
/// Zooming stops before the view is this many nanoseconds wide.
const NARROWEST: f64 = 2000.0;

struct Window {
    ctx: egui::Context,
    app: App,
    began: Instant,
    milliseconds: Vec<f64>,
}

#[allow(unsafe_code)]
fn thread_milliseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local, which the call only fills in.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

impl Window {
    /// Draws one, and waits until the next is due.
    fn frame(&mut self) {
        let (start, before) = (Instant::now(), thread_milliseconds());
        let input = RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0))),
            time: Some(self.began.elapsed().as_secs_f64()),
            events: vec![Event::PointerMoved(pos2(900.0, 260.0))],
            ..RawInput::default()
        };
        let mut output = self.ctx.run_ui(input, |ui| self.app.ui(ui));
        output.textures_delta.clear();
        std::hint::black_box(self.ctx.tessellate(output.shapes, 1.0));
        self.milliseconds.push(thread_milliseconds() - before);
        std::thread::sleep(FRAME.saturating_sub(start.elapsed()));
    }

    /// The seconds until `is_done`.
    fn until(&mut self, is_done: fn(&App) -> bool) -> f64 {
        seconds(|| {
            while !is_done(&self.app) {
                self.frame();
            }
        })
        .0
    }
}

/// In a process of its own: opens a run, goes along the path, and prints its figures. With a `middle` of 0 it
/// only opens.
pub fn child(arguments: &[String]) -> bool {
    let [what, dir, layout, ranks, length, middle] = arguments else { return false };
    assert_eq!(what, "window");
    let (began, ctx, mut setup) = (Instant::now(), egui::Context::default(), Setup::default());
    (setup.rows.layout, setup.rows.ranks) = (layout.parse().ok(), ranks.parse().unwrap());
    let place = Place { paths: vec![dir.into()], ..Place::default() };
    let loading = Loading::start(Wish { place, setup: Some(setup.clone()), ..Wish::default() }, None);
    let app = App::new(&ctx, Some(loading), Folders::default());
    let mut window = Window { ctx, app, began, milliseconds: Vec::new() };
    window.until(App::has_rows);
    let rows = began.elapsed().as_secs_f64();
    window.until(App::is_sharp);
    let first = began.elapsed().as_secs_f64();

    let [length, target] = [length, middle].map(|number| number.parse::<f64>().unwrap());
    let levels = if target > 0.0 { (length / NARROWEST).log(ZOOM) as usize } else { 0 };
    // Each is a factor on the width, and a move in widths.
    let down = (0..levels).flat_map(|level| [(1.0 / ZOOM, 0.0), (1.0, [1.0, -1.0][level % 2])]);
    let path = down.chain((0..levels.div_ceil(2)).map(|_| (ZOOM * ZOOM, 0.0)));
    let (mut from, mut width, mut details, mut covered) = (0.0, length, Vec::new(), Vec::new());
    window.milliseconds.clear();
    for (factor, widths) in path {
        for _ in 0..GESTURE {
            let (each, anchor) =
                (factor.powf(1.0 / f64::from(GESTURE)), ((target - from) / width).clamp(0.3, 0.7));
            from += width * ((1.0 - each) * anchor + widths / f64::from(GESTURE));
            width = (width * each).min(length);
            from = from.clamp(0.0, length - width);
            window.app.show(Setup {
                from: Some(from as i64),
                to: Some((from + width) as i64),
                ..setup.clone()
            });
            window.frame();
            covered.push(window.app.is_covered());
        }
        details.push(FRAME.as_secs_f64() + window.until(App::is_sharp));
        (0..GESTURE).for_each(|_| window.frame());
    }
    let frames = Samples(std::mem::take(&mut window.milliseconds)).sorted();
    let percentile = |part: f64| frames.get((frames.len() as f64 * part) as usize).copied().unwrap_or(0.0);
    let covered = 100.0 * covered.iter().filter(|&&is| is).count() as f64 / covered.len().max(1) as f64;
    let details = Samples(details);
    let [median, worst] = [details.median(), details.sorted().last().copied()].map(Option::unwrap_or_default);
    // Its studies count in its memory.
    if levels > 0 {
        window.until(App::is_at_rest);
    }
    let mean = frames.iter().sum::<f64>() / frames.len().max(1) as f64;
    println!("{rows} {first} {mean} {} {covered} {median} {worst} {}", percentile(0.99), peak_megabytes());
    true
}

struct Figures {
    rows: f64,
    first: f64,
    mean: f64,
    slow_frame: f64,
    covered: f64,
    detail: [f64; 2],
    megabytes: f64,
}

fn run(dir: &Path, job: &Job, layout: &str, ranks: &str, moves: bool) -> Figures {
    let starts = job.starts();
    // The middle of a step that is neither near an end nor long.
    let step =
        starts[starts.len() * 3 / 7..].array_windows().find(|[from, to]| to - from < 1_000_000).unwrap();
    let numbers =
        [starts[starts.len() - 1], if moves { step[0] + 100_000 } else { 0 }].map(|ns| ns.to_string());
    let output = Command::new(std::env::current_exe().unwrap())
        .arg("window")
        .arg(dir)
        .args([layout, ranks])
        .args(numbers)
        .output();
    let output = output.unwrap();
    let numbers = Vec::from_iter(
        String::from_utf8_lossy(&output.stdout).split_whitespace().map(|word| word.parse().unwrap()),
    );
    let [rows, first, mean, slow_frame, covered, median, worst, megabytes] = numbers[..] else {
        panic!("{output:?}")
    };
    Figures { rows, first, mean, slow_frame, covered, detail: [median, worst], megabytes }
}

/// Goes along the path in each of `views`, which are a layout and some ranks.
fn explore<const N: usize>(
    title: &str,
    job: Job,
    views: [(&str, &str); N],
    also_unindexed: bool,
) -> [Figures; N] {
    let sandbox = Sandbox::new();
    let (dir, files) = (sandbox.path("job"), job.write(&sandbox.path("job")));
    let unindexed = also_unindexed.then(|| run(&dir, &job, "dense", "all", false));
    files.par_iter().for_each(|file| assert!(trace_core::read::seal(file).unwrap()));
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    println!("{title}: {} million events, {:.2} GB", job.events / 1_000_000, bytes as f64 / 1e9);
    if let Some(Figures { rows, first, .. }) = unindexed {
        println!("  with no index: rows after {rows:.2} s, and all of the picture after {first:.1} s");
    }
    views.map(|(layout, ranks)| {
        let figures @ Figures { first, mean, slow_frame, covered, detail: [median, worst], megabytes, .. } =
            run(&dir, &job, layout, ranks, true);
        println!(
            "  {layout:<9} {ranks:<5} whole run {first:.2} s; frame {mean:.1} ms, 99th percentile {slow_frame:.1}; \
             covered {covered:.1}%; full detail {median:.2} s, worst {worst:.2}; {megabytes:.0} MB"
        );
        figures
    })
}

/// The seconds and the megabytes that ViTE takes to load `job.otf2`, unless it fails in the memory that is free.
fn vite_loads(sandbox: &Sandbox) -> Option<(f64, f64)> {
    let kilobytes = |file: &str, key: &str| -> Option<u64> {
        std::fs::read_to_string(file).ok()?.split(key).nth(1)?.split_whitespace().next()?.parse().ok()
    };
    let limit = kilobytes("/proc/meminfo", "MemAvailable:")? * 9 / 10;
    let mut vite = sandbox.command("sh");
    vite.args(["-c", &format!("ulimit -c 0; ulimit -v {limit}; exec vite -f job.otf2 -e job.svg 2>&1")]);
    let (began, mut vite) = (Instant::now(), vite.env("QT_QPA_PLATFORM", "offscreen").start());
    // It says so once it has loaded, before it draws anything.
    let mut lines = BufReader::new(vite.stdout.take()?).lines().map_while(Result::ok);
    let time = lines.any(|line| line.starts_with("Exporting")).then(|| began.elapsed().as_secs_f64());
    let peak = kilobytes(&format!("/proc/{}/status", vite.id()), "VmHWM:");
    vite.kill().and_then(|()| vite.wait()).unwrap();
    time.zip(peak.map(|peak| peak as f64 * 1.024e-3))
}

/// Doubles the trace until ViTE fails on it, or is not there.
fn beside_vite(first: u64) {
    for events in (0..6).map(|doublings| first << doublings) {
        let (sandbox, job) = (Sandbox::new(), Job { ranks: 16, events, is_bursty: false });
        job.write(&sandbox.path("job"))
            .par_iter()
            .for_each(|file| assert!(trace_core::read::seal(file).unwrap()));
        sandbox.rtrace(&["convert"]).arg(sandbox.path("job")).arg("job.otf2").succeeds();
        let Some((time, memory)) = vite_loads(&sandbox) else {
            return println!("{} million events: ViTE fails", events / 1_000_000);
        };
        let Figures { first, megabytes, .. } = run(&sandbox.path("job"), &job, "nested", "all", false);
        println!(
            "{} million events: ViTE {time:.0} s, {memory:.0} MB; rtrace {first:.2} s, {megabytes:.0} MB",
            events / 1_000_000
        );
    }
}

/// Each target, with its figure and its limit.
pub fn measure(scale: &Scale) -> Vec<(&'static str, Option<f64>, f64)> {
    if std::env::args().any(|argument| argument == "--vite") {
        beside_vite(scale.events * 5 / 8);
        return Vec::new();
    }
    let job = Job { ranks: 1024, events: scale.events * 25, is_bursty: false };
    let views = [("dense", "all"), ("dense", "0-63"), ("nested", "all"), ("collapsed", "all")];
    let many = explore("1,024 ranks", job, views, true);
    let tenth = explore("1,024 ranks", Job { events: job.events / 10, ..job }, [views[0], views[2]], false);
    let [one] = explore("One track", Job { ranks: 1, ..job }, [views[2]], false);
    let bursty =
        explore("1,024 ranks in bursts", Job { is_bursty: true, ..job }, [views[0], views[2]], false);

    let all = || many.iter().chain([&one]).chain(&bursty);
    let worst = |figure: fn(&Figures) -> f64| all().map(figure).reduce(f64::max);
    let few = [&many[1], &many[2], &many[3], &one, &bursty[1]].map(|figures| figures.detail[1]);
    vec![
        ("whole run, seconds", worst(|figures| figures.first), 1.0),
        ("frame, ms", worst(|figures| figures.slow_frame), 8.0),
        ("frames with gaps, %", worst(|figures| 100.0 - figures.covered), 0.0),
        ("detail of 64 rows, s", few.into_iter().reduce(f64::max), 0.2),
        ("detail of 1,024 rows, s", Some(many[0].detail[1].max(bursty[0].detail[1])), 1.0),
        ("memory, GiB", worst(|figures| figures.megabytes / 1073.7), 1.0),
        (
            "frame for 10 x events",
            Some((many[0].mean / tenth[0].mean).max(many[2].mean / tenth[1].mean)),
            1.5,
        ),
    ]
}
