//! Sampled threads: their rows, their paint, their details and their panels.

use std::fs;
use std::path::Path;

use egui::{Color32, Key, Pos2, Rangef, pos2};
use trace_analysis::RoleGroup;
use trace_core::codec::SampleBuilder;
use trace_core::read::TrackIndex;
use trace_core::samples::{PathId, SampledThread, Sampling, SourceFrame, StateTimes, Trigger};
use trace_core::{Category, TrackKind};
use trace_source::{Layout, Source};

use super::driver::Driver;
use super::pictures::{HEADING, picture, plot_pixels, share, svg};
use super::runs::{self, MS, Trace, call};
use crate::theme::{Palette, SampledColors, match_color, region_color, role_color};
use crate::timeline::{Heights, RowContent, SampledRow};
use crate::{Format, Picture, Theme};

const PERIOD: u64 = 4 * MS;
const MAIN: TrackIndex = TrackIndex { process: 0, track: 0 };
/// The first process's pid, which is also its main thread's id.
const PID: u64 = 100;

fn new_samples() -> SampleBuilder {
    SampleBuilder::new(Sampling { period_ns: PERIOD, ..Sampling::default() }, "/opt/app")
}

fn thread(samples: &mut SampleBuilder, system_id: u64, name: &str) -> u32 {
    samples.thread(SampledThread { system_id, name: name.into(), ..SampledThread::default() })
}

/// Has a thread run on one path from `from` to `to` milliseconds.
fn work(samples: &mut SampleBuilder, thread: u32, path: PathId, from: u64, to: u64) {
    samples.state(thread, from * MS, StateTimes { running_ns: (to - from) * MS, ..StateTimes::default() });
    for time in (from * MS + PERIOD..=to * MS).step_by(PERIOD as usize) {
        samples.sample(thread, Trigger::CLOCK, time, path);
    }
}

/// One second with no events: 400 ms in `hot`, 200 asleep, 100 in `cold`, 100 preempted, 100 in the kernel, and 100 in
/// `hot` again. `hot` is at line 3 of `file`. Another thread only sleeps.
fn unmodified_in(trace: &mut Trace, file: &Path) {
    let mut samples = new_samples();
    let main = thread(&mut samples, PID, "main");
    let solve = samples.path(&["main", "solve"]);
    let file = file.to_str().unwrap().into();
    let hot = samples
        .step(solve, &[SourceFrame { function: "hot".into(), file, line: 3, ..SourceFrame::default() }]);
    let cold = samples.path(&["main", "solve", "cold"]);
    let none = StateTimes::default();
    work(&mut samples, main, hot, 0, 400);
    samples.state(main, 400 * MS, StateTimes { blocked_ns: 200 * MS, ..none });
    work(&mut samples, main, cold, 600, 700);
    samples.state(main, 700 * MS, StateTimes { preempted_ns: 100 * MS, ..none });
    samples.state(main, 800 * MS, StateTimes { running_ns: 100 * MS, ..none });
    work(&mut samples, main, hot, 900, 1000);
    let sleeper = thread(&mut samples, PID + 5000, "sleeper");
    samples.state(sleeper, 0, StateTimes { blocked_ns: 1000 * MS, ..none });
    trace.add_samples(samples);
}

fn unmodified(trace: &mut Trace) {
    unmodified_in(trace, Path::new("/no/such/folder/app.c"));
}

/// Of every 100 ms, `force` takes 60, and an exact `MPI_Wait` the rest. Both are twelve frames deep.
fn with_mpi(trace: &mut Trace) {
    let wait = trace.name("MPI_Wait", Category::Mpi);
    let track = trace.track("main", TrackKind::Thread);
    let mut samples = new_samples();
    let main = thread(&mut samples, track.0.into(), "main");
    let trunk = ["main", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "step"];
    let force = samples.path(&[&trunk[..], &["force"]].concat());
    let progress = samples.path(&[&trunk[..], &["PMPI_Wait", "opal_progress"]].concat());
    for start in (0..1000).step_by(100) {
        work(&mut samples, main, force, start, start + 60);
        work(&mut samples, main, progress, start + 60, start + 100);
        call(trace, track, wait, (start + 60) * MS, (start + 100) * MS, |_| {});
    }
    trace.add_samples(samples);
}

fn fill_of(name: &str, theme: Theme) -> Color32 {
    SampledColors::of(name, Category::User, Palette::of(theme)).fill
}

/// The top row of pixels of the strip and of each of three levels, for a first thread that has no events.
fn row_pixels(source: &Source, picture: &Picture) -> [Vec<Color32>; 4] {
    let rows = plot_pixels(source, picture);
    let row = SampledRow::at(Rangef::new(0.0, 1000.0), Heights::USUAL.frame, true);
    [row.strip, row.y_of_level(0), row.y_of_level(1), row.y_of_level(2)].map(|y| rows[y.min as usize].clone())
}

#[track_caller]
fn assert_share(pixels: &[Color32], color: Color32, expected: f64) {
    let found = share(pixels, color);
    assert!((found - expected).abs() < 0.02, "{found} of the pixels, and not {expected}");
}

/// The place of a level of the main thread's samples at `ms`, or else that of its strip.
fn at(window: &Driver, ms: u64, level: Option<usize>) -> Pos2 {
    let rows = &window.timeline().rows;
    let y = window.geometry().y_of(rows.y_of_samples(MAIN).unwrap());
    let row = SampledRow::at(y, rows.heights.frame, rows.y_of_track(MAIN).is_none());
    pos2(window.x_of(ms * MS), level.map_or(row.strip, |level| row.y_of_level(level)).center())
}

#[test]
fn stacks_and_states_are_painted_where_they_were_in_both_themes() {
    let (_dir, source) = runs::open(unmodified);
    for theme in [Theme::Dark, Theme::Light] {
        let palette = Palette::of(theme);
        let [strip, _, _, leaves] =
            row_pixels(&source, &Picture { theme, ..picture(Format::Png, 0, 1000 * MS) });
        for (color, expected) in palette.states.into_iter().zip([0.6, 0.1, 0.1, 0.2]) {
            assert_share(&strip, color, expected);
        }
        assert_share(&leaves, fill_of("hot", theme), 0.5);
        assert_share(&leaves, fill_of("cold", theme), 0.1);
        assert_share(&leaves, region_color("hot", Category::User), 0.0);
        let asleep = &leaves[leaves.len() * 41 / 100..leaves.len() * 59 / 100];
        assert!(asleep.iter().all(|pixel| [palette.canvas, palette.grid].contains(pixel)));
    }
}

#[test]
fn a_function_too_brief_for_boxes_gets_its_share_of_the_paint_and_one_name() {
    const SAMPLES: u64 = 100_000;
    let (_dir, source) = runs::open(|trace| {
        let mut samples = new_samples();
        let main = thread(&mut samples, PID, "main");
        let paths = ["often", "seldom"].map(|leaf| samples.path(&["main", "solve", leaf]));
        samples.state(main, 0, StateTimes { running_ns: SAMPLES * PERIOD, ..StateTimes::default() });
        for number in 1..=SAMPLES {
            samples.sample(main, Trigger::CLOCK, number * PERIOD, paths[usize::from(number % 4 == 0)]);
        }
        trace.add_samples(samples);
    });
    for samples in [SAMPLES, 10_000, 1000] {
        let [.., leaves] = row_pixels(&source, &picture(Format::Png, 0, samples * PERIOD));
        let seldom = share(&leaves, fill_of("seldom", Theme::Dark));
        assert!((seldom - 0.25).abs() < 0.05, "{seldom} of {samples} samples");
        let svg = svg(&source, 0, samples * PERIOD);
        assert_eq!(svg.matches(r#"font-style="italic">~solve<"#).count(), 1);
        assert!(svg.contains(">~mostly  often<") && !svg.contains("seldom"));
    }
}

#[test]
fn a_close_view_marks_the_samples_and_says_how_little_they_tell() {
    let (_dir, source) = runs::open(unmodified);
    let note = "stacks are known only at ticks";
    assert!(!svg(&source, 0, 1000 * MS).contains(note));
    assert!(svg(&source, 590 * MS, 610 * MS).contains(note));

    let close = picture(Format::Png, 590 * MS, 610 * MS);
    let [strip, .., leaves] = row_pixels(&source, &close);
    let pixel_at = |ms: f64| ((ms - 590.0) / 20.0 * strip.len() as f64) as usize;
    let tick = Palette::of(Theme::Dark).text;
    assert_eq!(
        [602.0, 604.0, 606.0, 608.0].map(|ms| strip[pixel_at(ms)] == tick),
        [false, true, false, true]
    );
    let cold = fill_of("cold", Theme::Dark);
    assert!(leaves[pixel_at(600.3)].intensity() < cold.intensity() && leaves[pixel_at(605.0)] == cold);
}

#[test]
fn no_layout_is_blank_for_processes_with_only_samples() {
    let (_dir, source) = runs::open_each(3, |trace, _| unmodified(trace));
    let pixels_in = |layout, y: usize| {
        let mut picture = picture(Format::Png, 0, 1000 * MS);
        picture.setup.rows.layout = Some(layout);
        plot_pixels(&source, &picture).swap_remove(y)
    };
    let palette = Palette::of(Theme::Dark);
    assert_share(&pixels_in(Layout::Dense, HEADING + 10), fill_of("hot", Theme::Dark), 0.5);
    assert_share(&pixels_in(Layout::Stragglers, HEADING + 10), palette.hot, 0.7);
    assert_share(&pixels_in(Layout::Collapsed, HEADING / 2), palette.states[0], 0.7);
}

#[test]
fn a_dormant_thread_has_a_row_only_when_asked_for() {
    let mut window = Driver::showing(1, unmodified);
    let contents = |window: &Driver| Vec::from_iter(window.all_rows().iter().map(|row| row.content));
    assert_eq!(contents(&window), [RowContent::Samples(MAIN)]);
    assert!(window.painted().iter().any(|text| text.ends_with("1 dormant thread hidden")));
    assert!(window.paints("~ estimated from samples") && window.shows("150 samples"));
    window.pick("Rows:", "Show dormant threads");
    assert!(window.paints("sleeper"));
    assert_eq!(window.timeline().setup().flags(), ["--dormant"]);
}

#[test]
fn a_row_shows_the_inner_frames_until_it_is_expanded_and_nothing_within_mpi() {
    let mut window = Driver::showing(1, with_mpi);
    for name in ["MPI_Wait", "~force", "~step", "… ~f6"] {
        assert!(window.paints(name), "{name} is not in {:?}", window.painted());
    }
    assert!(!window.paints("~main"));
    window.press("Stacks of 0:0");
    assert!(window.paints("~main") && window.paints("~force"));
    assert_eq!(window.timeline().setup().flags(), ["--flip-stacks=0:0"]);
    window.click(at(&window, 80, Some(11)));
    assert_eq!(window.timeline().selection.region.as_deref(), Some("MPI_Wait"));
    assert_eq!(window.detail("Samples"), "10 samples, all in its own code");

    window.key(Key::X);
    window.key(Key::X);
    assert!(!window.paints("~main"));
    window.press("Stacks");
    assert!(!window.paints("~force") && window.paints("MPI_Wait"));
}

#[test]
fn a_box_and_the_strip_tell_their_details() {
    let mut window = Driver::showing(1, unmodified);
    window.harness.hover_at(at(&window, 200, Some(2)));
    window.wait_for("An estimate: 100 samples  ·  ~400 ms");
    assert!(window.shows("app.c:3") && window.shows("in solve"));

    window.click(at(&window, 200, Some(1)));
    assert_eq!(window.detail("Estimated time"), "~400 ms");
    assert_eq!(window.detail("Samples"), "100 samples, 0 in its own code");
    assert!(window.shows("main  (app)"));
    window.key(Key::F);
    assert!(window.time_width() < 500.0 * MS as f64);
    window.key(Key::Home);

    window.click(at(&window, 500, None));
    let blocked = window.detail("Blocked");
    let ms: u64 = blocked.split(' ').next().unwrap().parse().unwrap();
    assert!((198..=200).contains(&ms), "{blocked}");
    window.click(at(&window, 850, None));
    assert!(window.detail("In the kernel").starts_with('~'));
}

#[test]
fn a_search_lights_sampled_functions_and_steps_through_them_and_calls_in_order() {
    let (_dir, source) = runs::open(unmodified);
    let mut lit = picture(Format::Png, 0, 1000 * MS);
    lit.setup.search = "COLD".into();
    let [.., leaves] = row_pixels(&source, &lit);
    assert_share(&leaves, match_color("cold", Category::User), 0.1);
    assert_share(&leaves, Palette::of(Theme::Dark).dimmed, 0.5);

    let mut window = Driver::showing(1, with_mpi);
    window.fill("Search", "/force|Wait/");
    assert!(window.shows("10 matches, and in 150 samples"));
    let mut start_after = |button| {
        window.press(button);
        let timeline = window.timeline();
        let (start, _) = timeline.selection.time_range(&timeline.run).unwrap();
        start as u64 / MS
    };
    assert_eq!(["Next"; 4].map(&mut start_after), [0, 60, 100, 160]);
    assert_eq!(["Previous"; 5].map(&mut start_after), [100, 60, 0, 960, 900]);
    assert_eq!(["Next"; 2].map(&mut start_after), [960, 0]);
}

#[test]
fn the_panels_mark_their_estimates() {
    let mut window = Driver::showing(1, with_mpi);
    for text in ["compute 60.0%", "mpi 40.0%", "~600 ms", "~60.0%", "Exclusive"] {
        assert!(window.shows(text), "{text}");
    }
    window.press("Call tree");
    assert!(window.shows("Under main") && window.shows("~600 ms"), "{:?}", window.painted());
    window.press("Flame graph");
    assert!(window.shows("main: ~"));
}

#[test]
fn the_source_panel_shows_time_by_line_or_says_what_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("app.c");
    fs::write(&file, "void hot(void) {\n  for (;;)\n    sum += x;\n}\n").unwrap();
    let mut window = Driver::showing_each(1, |trace, _| unmodified_in(trace, &file));
    window.press("Source");
    assert!(window.shows("hot  ·  hottest at app.c:3  ·  ~500 ms with its calls"));
    assert!(window.shows("Line 3, ~500 ms: sum += x;") && window.shows("Line 2: for (;;)"));
    window.click(at(&window, 650, Some(2)));
    assert!(window.shows("app has no source lines for this function"));

    let mut window = Driver::showing(1, unmodified);
    window.press("Source");
    assert!(window.shows("/no/such/folder/app.c is gone") && window.shows("Line 3, ~500 ms"));

    let mut window = Driver::showing(1, runs::steps);
    window.press("Source");
    assert!(window.shows("Time by line needs samples"));
}

#[test]
fn ranks_whose_stacks_do_not_fit_keep_their_calls_and_their_innermost_functions() {
    let mut window = Driver::showing(5, with_mpi);
    assert_eq!(window.timeline().rows.layout, Layout::Nested);
    assert!(window.timeline().rows.height() <= window.geometry().body.height());
    assert!(window.paints("~force") && !window.paints("~step"), "{:?}", window.painted());
    window.resize(1200.0, 1400.0);
    assert!(window.paints("~force") && window.paints("~step"), "{:?}", window.painted());
}

#[test]
fn the_overview_does_not_take_the_spinning_in_a_recorded_call_for_hot_code() {
    let mut window = Driver::showing(1, |trace| {
        let wait = trace.name("MPI_Wait", Category::Mpi);
        let track = trace.track("main", TrackKind::Thread);
        let mut samples = new_samples();
        let main = thread(&mut samples, track.0.into(), "main");
        let force = samples.path(&["main", "force"]);
        let progress = samples.path(&["main", "PMPI_Wait", "opal_progress"]);
        work(&mut samples, main, force, 0, 600);
        work(&mut samples, main, progress, 600, 1002);
        call(trace, track, wait, 601 * MS, 1001 * MS, |_| {});
        trace.add_samples(samples);
    });
    assert!(window.shows("force takes ~600 ms") && window.shows("MPI_Wait takes 400 ms"));
    assert!(!window.shows("opal_progress takes"));

    window = Driver::showing(1, unmodified);
    assert!(window.shows("hot takes ~500 ms") && window.shows("[kernel] takes ~100 ms"));
}

#[test]
fn one_sample_is_not_painted_over_a_long_sleep_with_a_little_running() {
    let (_dir, source) = runs::open(|trace| {
        let mut samples = new_samples();
        let main = thread(&mut samples, PID, "main");
        let hot = samples.path(&["main", "solve", "hot"]);
        let times = StateTimes { running_ns: 3 * MS, blocked_ns: 597 * MS, ..StateTimes::default() };
        samples.state(main, 0, times);
        work(&mut samples, main, hot, 600, 1000);
        trace.add_samples(samples);
    });
    let [.., innermost] = row_pixels(&source, &picture(Format::Png, 0, 1000 * MS));
    assert_share(&innermost, Palette::of(Theme::Dark).canvas, 0.6);
}

#[test]
fn a_thread_is_outside_recorded_calls_for_as_long_as_it_lives_after_its_last() {
    let (_dir, source) = runs::open(|trace| {
        let init = trace.name("MPI_Init", Category::Mpi);
        let track = trace.track("main", TrackKind::Thread);
        call(trace, track, init, 0, MS, |_| {});
        let mut samples = new_samples();
        let main = thread(&mut samples, track.0.into(), "main");
        let solve = samples.path(&["main", "solve"]);
        work(&mut samples, main, solve, 0, 1000);
        trace.add_samples(samples);
    });
    let rows = plot_pixels(&source, &picture(Format::Png, 0, 1000 * MS));
    let outside = role_color(RoleGroup::Outside, Palette::of(Theme::Dark));
    assert!(rows.iter().any(|row| share(row, outside) > 0.95));
}
