//! What gets painted, counted in the pixels of real pictures.

use std::io::Cursor;
use std::sync::Arc;

use egui::{Color32, Pos2, Rect, vec2};
use trace_analysis::Scope;
use trace_core::read::Run;
use trace_core::{Category, TrackKind};

use super::runs::{self, MS, NEEDLE, call, interval};
use crate::look::{GHOST, Palette, region_color};
use crate::timeline::{Frame, LANE, PADDING, Timeline};
use crate::{Format, Picture, Theme, render};

const WIDTH: u32 = 1600;

fn picture(format: Format, from: u64, to: u64) -> Picture {
    let scope = Scope { from: Some(from as i64), to: Some(to as i64), ..Scope::default() };
    Picture { scope, width: WIDTH, height: None, collapsed: false, theme: Theme::Dark, format }
}

/// The top row of pixels of a lane of the first track, which no label reaches.
fn lane(run: &Arc<Run>, depth: u32, from: u64, to: u64) -> Vec<Color32> {
    let bytes = render(run, &picture(Format::Png, from, to)).unwrap().bytes;
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    let frame = Frame::new(Rect::from_min_size(Pos2::ZERO, vec2(WIDTH as f32, 1000.0)), 0.0, 1.0);
    let rows = Timeline::new(run.clone(), &Scope::default(), &egui::Context::default()).rows;
    let y = frame.y_of(rows.between(0.0, 1000.0)[1].y).min + PADDING + depth as f32 * LANE;
    let row = &pixels.as_chunks::<3>().0[y as usize * WIDTH as usize..][..WIDTH as usize];
    row[frame.lanes.left() as usize..].iter().map(|&[r, g, b]| Color32::from_rgb(r, g, b)).collect()
}

fn share(pixels: &[Color32], color: Color32) -> f64 {
    pixels.iter().filter(|&&pixel| pixel == color).count() as f64 / pixels.len() as f64
}

/// The places, from 0 to 1, at which anything is painted on the background and its grid.
fn marks(pixels: &[Color32]) -> Vec<f64> {
    let Palette { canvas, grid, .. } = Palette::of(Theme::Dark);
    let marked = pixels.iter().enumerate().filter(|(_, pixel)| ![canvas, grid].contains(pixel));
    marked.map(|(x, _)| (x as f64 + 0.5) / pixels.len() as f64).collect()
}

#[test]
fn thirty_percent_of_the_time_gets_thirty_percent_of_the_paint_at_every_zoom() {
    // The period is a power of two, like the bins, so evenly spaced samples would see only one region.
    const PERIOD: u64 = 1 << 14;
    let (_dir, run) = runs::open(|trace| {
        let [work, wait] = [("work", Category::User), ("MPI_Wait", Category::Mpi)]
            .map(|(name, kind)| trace.name(name, kind));
        let main = trace.track("main", TrackKind::Thread);
        for start in (0..200_000).map(|step| step * PERIOD) {
            call(trace, main, work, start, start + PERIOD * 7 / 10, |_| {});
            call(trace, main, wait, start + PERIOD * 7 / 10, start + PERIOD, |_| {});
        }
    });
    for periods in [200_000, 30_000, 2000, 700, 300, 150, 100, 70, 40, 20, 10, 1] {
        let pixels = lane(&run, 0, 0, periods * PERIOD);
        let wait = share(&pixels, region_color("MPI_Wait", Category::Mpi));
        let work = share(&pixels, region_color("work", Category::User));
        assert!(
            (wait / (wait + work) - 0.3).abs() < 0.05 && wait + work > 0.9,
            "{periods} periods: {wait} and {work}"
        );
    }
}

#[test]
fn the_shortest_call_shows_where_it_is_at_every_zoom() {
    let (_dir, run) = runs::open(runs::steps);
    for quarter in [100 * MS, MS, 30_000, 1000] {
        let pixels = lane(&run, 2, NEEDLE - quarter, NEEDLE + 3 * quarter);
        let marks = marks(&pixels);
        assert!(
            !marks.is_empty() && marks.iter().all(|place| (place - 0.25).abs() < 0.004),
            "{quarter}: {marks:?}"
        );
    }
    assert!(lane(&run, 2, 0, 1000 * MS).contains(&Palette::of(Theme::Dark).canvas.blend(GHOST)));
    let near = lane(&run, 2, NEEDLE - 2, NEEDLE + 8);
    assert!((share(&near, region_color("needle", Category::User)) - 0.5).abs() < 0.002);
}

#[test]
fn an_idle_lane_under_a_busy_one_is_empty() {
    let (_dir, run) = runs::open(|trace| {
        let kernel = trace.name("kernel", Category::Kernel);
        let stream = trace.track("stream 1", TrackKind::Device);
        interval(trace, stream, kernel, 0, 0, 250 * MS);
        interval(trace, stream, kernel, 1, 100 * MS, 1000 * MS);
        interval(trace, stream, kernel, 0, 750 * MS, 750 * MS + 3);
    });
    let color = region_color("kernel", Category::Kernel);
    assert!((share(&lane(&run, 1, 0, 1000 * MS), color) - 0.9).abs() < 0.002);
    let later: Vec<f64> =
        marks(&lane(&run, 0, 0, 1000 * MS)).into_iter().filter(|&place| place > 0.253).collect();
    assert!(!later.is_empty() && later.iter().all(|place| (place - 0.75).abs() < 0.003), "{later:?}");
}

#[test]
fn only_an_unfinished_call_trails_off() {
    for (fill, trails) in [(runs::hung as fn(&mut runs::Trace), true), (runs::steps, false)] {
        let (_dir, run) = runs::open(fill);
        let last = *marks(&lane(&run, 0, 0, 2000 * MS)).last().unwrap();
        assert_eq!(last > 0.505, trails, "{last}");
    }
}

#[test]
fn names_stay_text_in_svg() {
    let (_dir, run) = runs::open(|trace| {
        let name = trace.name("</text><script>a&b\u{1b}\u{ffff} 求解", Category::User);
        let main = trace.track("<main>", TrackKind::Thread);
        call(trace, main, name, 0, MS, |_| {});
    });
    let svg = String::from_utf8(render(&run, &picture(Format::Svg, 0, MS)).unwrap().bytes).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<&str> = document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .filter_map(|node| node.text())
        .collect();
    assert!(
        texts.contains(&r"</text><script>a&b\u{1b}\u{ffff} 求解") && texts.contains(&"<main>"),
        "{texts:?}"
    );
}

#[test]
fn tracks_that_do_not_fit_are_counted() {
    let (_dir, run) = runs::open(runs::hung);
    let hidden =
        |height| render(&run, &Picture { height, ..picture(Format::Png, 0, MS) }).unwrap().hidden_tracks;
    assert_eq!([hidden(None), hidden(Some(100))], [0, 1]);
}

#[test]
fn arrows_are_thinned_only_while_they_are_dense() {
    let svg = |messages, to| {
        let dir = tempfile::tempdir().unwrap();
        (0..4).for_each(|rank| _ = runs::write(dir.path(), rank, |trace| runs::ring(trace, rank, messages)));
        let run = std::sync::Arc::new(trace_analysis::open(&[dir.path()], &Default::default()).unwrap());
        let text = String::from_utf8(render(&run, &picture(Format::Svg, 0, to)).unwrap().bytes).unwrap();
        let note = text.split_once("arrows: ").map(|(_, rest)| rest.split('<').next().unwrap().to_owned());
        (text.matches("shape-rendering=\"auto\"").count(), note)
    };
    assert_eq!(svg(5, 400 * MS), (20, None));
    let (drawn, note) = svg(400, 400 * MS);
    assert!((40..200).contains(&drawn) && note == Some(format!("{drawn} of 1,600 messages")), "{note:?}");
    // These are more than an answer holds, yet zoomed in they are all there: 4 in each of 7 periods.
    assert_eq!(svg(4000, 400 * MS).1.as_deref(), Some("a sample of the messages"));
    assert_eq!(svg(4000, 690_000), (28, None));
}
