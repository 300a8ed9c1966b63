//! What gets painted, counted in the pixels of real pictures.

use std::io::Cursor;

use egui::{Color32, Pos2, Rect, vec2};
use trace_analysis::RoleGroup;
use trace_core::{Category, Detail, TrackKind};
use trace_source::{Layout, Setup, Source};

use super::runs::{self, MS, NEEDLE, call, detail, interval};
use crate::theme::{GHOST, Palette, match_color, region_color, role_color};
use crate::timeline::{Geometry, Heights, TRACK_PADDING};
use crate::{Format, Picture, Theme, render};

const WIDTH: u32 = 1600;
/// The height of a rank's heading, which is the first row unless the rank has one thread.
pub const HEADING: usize = 26;
/// Where the first level of a rank's only thread begins.
const FIRST_LEVEL: usize = TRACK_PADDING as usize;
const LEVEL_HEIGHT: f32 = Heights::USUAL.level;

pub fn picture(format: Format, from: u64, to: u64) -> Picture {
    let setup = Setup { from: Some(from as i64), to: Some(to as i64), ..Setup::default() };
    Picture { setup, width: WIDTH, height: None, scale: 1.0, theme: Theme::Dark, format }
}

/// The rows of pixels under the ruler, without the names at their left.
pub fn plot_pixels(source: &Source, picture: &Picture) -> Vec<Vec<Color32>> {
    let file = render(source, picture).unwrap().bytes;
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    let (pixels, _) = bytes.as_chunks::<3>();

    let whole = Rect::from_min_size(Pos2::ZERO, vec2(WIDTH as f32, 1000.0));
    let corner = Geometry::new(whole, 0.0, 0.0, 1.0).plot.min * picture.scale;
    let colors_in_plot = |row: &[[u8; 3]]| {
        row[corner.x as usize..].iter().map(|&[r, g, b]| Color32::from_rgb(r, g, b)).collect()
    };
    pixels.chunks(width).skip(corner.y as usize).map(colors_in_plot).collect()
}

/// The top row of pixels of a level of the first track, which no label reaches.
fn level_pixels(source: &Source, depth: usize, from: u64, to: u64) -> Vec<Color32> {
    let mut rows = plot_pixels(source, &picture(Format::Png, from, to));
    let tracks = &source.run().processes()[0].tracks;
    let heading = if matches!(&tracks[..], [only] if only.is_nested()) { 0 } else { HEADING };
    rows.swap_remove(heading + FIRST_LEVEL + depth * LEVEL_HEIGHT as usize)
}

pub fn svg(source: &Source, from: u64, to: u64) -> String {
    String::from_utf8(render(source, &picture(Format::Svg, from, to)).unwrap().bytes).unwrap()
}

/// The part of `pixels` that has this colour.
pub fn share(pixels: &[Color32], color: Color32) -> f64 {
    pixels.iter().filter(|&&pixel| pixel == color).count() as f64 / pixels.len() as f64
}

/// The positions, from 0 to 1, at which anything is painted on the background and its grid.
fn painted_positions(pixels: &[Color32]) -> Vec<f64> {
    let Palette { canvas, grid, .. } = Palette::of(Theme::Dark);
    let painted = pixels.iter().enumerate().filter(|(_, pixel)| ![canvas, grid].contains(pixel));
    painted.map(|(x, _)| (x as f64 + 0.5) / pixels.len() as f64).collect()
}

#[test]
fn thirty_percent_of_the_time_gets_thirty_percent_of_the_paint_at_every_zoom() {
    // The period is a power of two, like the bins, so evenly spaced snapshots would see only one region.
    const PERIOD: u64 = 1 << 14;
    let (_dir, source) = runs::open(|trace| {
        let work = trace.name("work", Category::User);
        let wait = trace.name("MPI_Wait", Category::Mpi);
        let main = trace.track("main", TrackKind::Thread);
        for start in (0..200_000).map(|step| step * PERIOD) {
            call(trace, main, work, start, start + PERIOD * 7 / 10, |_| {});
            call(trace, main, wait, start + PERIOD * 7 / 10, start + PERIOD, |_| {});
        }
    });
    for periods in [200_000, 30_000, 2000, 700, 300, 150, 100, 70, 40, 20, 10, 1] {
        let pixels = level_pixels(&source, 0, 0, periods * PERIOD);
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
    let (_dir, source) = runs::open(runs::steps);
    for quarter in [100 * MS, MS, 30_000, 1000] {
        let pixels = level_pixels(&source, 2, NEEDLE - quarter, NEEDLE + 3 * quarter);
        let marks = painted_positions(&pixels);
        assert!(
            !marks.is_empty() && marks.iter().all(|place| (place - 0.25).abs() < 0.004),
            "{quarter}: {marks:?}"
        );
    }
    assert!(level_pixels(&source, 2, 0, 1000 * MS).contains(&Palette::of(Theme::Dark).canvas.blend(GHOST)));
    let near = level_pixels(&source, 2, NEEDLE - 2, NEEDLE + 8);
    assert!((share(&near, region_color("needle", Category::User)) - 0.5).abs() < 0.002);
}

#[test]
fn an_idle_lane_under_a_busy_one_is_empty() {
    let (_dir, source) = runs::open(|trace| {
        let kernel = trace.name("kernel", Category::Kernel);
        let stream = trace.track("stream 1", TrackKind::Device);
        interval(trace, stream, kernel, 0, 0, 250 * MS);
        interval(trace, stream, kernel, 1, 100 * MS, 1000 * MS);
        interval(trace, stream, kernel, 0, 750 * MS, 750 * MS + 3);
    });
    let color = region_color("kernel", Category::Kernel);
    assert!((share(&level_pixels(&source, 1, 0, 1000 * MS), color) - 0.9).abs() < 0.002);
    let later: Vec<f64> = painted_positions(&level_pixels(&source, 0, 0, 1000 * MS))
        .into_iter()
        .filter(|&place| place > 0.253)
        .collect();
    assert!(!later.is_empty() && later.iter().all(|place| (place - 0.75).abs() < 0.003), "{later:?}");
}

#[test]
fn only_an_unfinished_call_trails_off() {
    for (fill, trails) in [(runs::hung as fn(&mut runs::Trace), true), (runs::steps, false)] {
        let (_dir, source) = runs::open(fill);
        let last = *painted_positions(&level_pixels(&source, 0, 0, 2000 * MS)).last().unwrap();
        assert_eq!(last > 0.505, trails, "{last}");
    }
}

#[test]
fn names_stay_text_in_svg() {
    let (_dir, source) = runs::open(|trace| {
        let name = trace.name("</text><script>a&b\u{1b}\u{ffff} 求解", Category::User);
        for track in ["<main>", "other"] {
            let track = trace.track(track, TrackKind::Thread);
            call(trace, track, name, 0, MS, |_| {});
        }
    });
    let svg = svg(&source, 0, MS);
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
    let (_dir, source) = runs::open(runs::hung);
    let hidden =
        |height| render(&source, &Picture { height, ..picture(Format::Png, 0, MS) }).unwrap().hidden_tracks;
    assert_eq!([hidden(None), hidden(Some(122))], [0, 1]);
}

#[test]
fn arrows_are_thinned_only_while_they_are_dense() {
    let few = Arrows::in_ring(5, 400 * MS);
    assert_eq!(few, Arrows { drawn: 20, note: None });

    let many = Arrows::in_ring(400, 400 * MS);
    assert!((40..200).contains(&many.drawn), "{many:?}");
    assert_eq!(many.note, Some(format!("{} of 1,600 messages", many.drawn)));

    // These are more than an answer holds, yet zoomed in they are all there: 4 in each of 7 periods.
    assert_eq!(Arrows::in_ring(4000, 400 * MS).note.as_deref(), Some("a sample of the messages"));
    assert_eq!(Arrows::in_ring(4000, 690_000), Arrows { drawn: 28, note: None });
}

/// What a picture shows of a run's messages.
#[derive(Debug, PartialEq)]
struct Arrows {
    drawn: usize,
    note: Option<String>,
}

impl Arrows {
    /// The arrows up to the time `to`, where each of four ranks sends so many messages.
    fn in_ring(messages: u64, to: u64) -> Self {
        let (_dir, source) = runs::open_each(4, |trace, rank| runs::ring(trace, rank, messages));
        let text = svg(&source, 0, to);
        let note = text.split_once("arrows: ").map(|(_, rest)| rest.split('<').next().unwrap().to_owned());
        let drawn = match note {
            // Thinned arrows have no heads, and their calls no labels to break their translucent shafts.
            Some(_) => text.matches("stroke-opacity").count(),
            // Each arrow has a head, and so has each rank's name.
            None => text.matches("<polygon").count() - 4,
        };
        Self { drawn, note }
    }
}

#[test]
fn many_ranks_are_coloured_fairly_and_one_straggler_among_them_stays_visible() {
    let (_dir, source) = runs::open_each(1200, |trace, rank| runs::lopsided(trace, rank, 1200, 901, 50));
    let mut picture = Picture { height: Some(252), ..picture(Format::Png, 0, 500 * MS) };
    let fair = plot_pixels(&source, &picture)[..170].concat();
    assert!((share(&fair, region_color("MPI_Barrier", Category::Mpi)) - 0.4).abs() < 0.01);

    picture.setup.rows.layout = Some(Layout::Stragglers);
    let busy = Vec::from_iter(
        plot_pixels(&source, &picture)[..200].iter().map(|row| share(row, Palette::of(Theme::Dark).hot)),
    );
    assert_eq!(Vec::from_iter((0..200).filter(|&row| busy[row] > 0.7)), [901 / 6]);
    assert!(busy[100] > 0.5, "{busy:?}");
}

#[test]
fn a_search_dims_all_that_it_does_not_mean() {
    let (_dir, source) = runs::open(runs::steps);
    let mut picture = picture(Format::Png, 0, 1000 * MS);
    picture.setup.search = "change".into();
    let pixels = &plot_pixels(&source, &picture)[FIRST_LEVEL + LEVEL_HEIGHT as usize];
    let matching = share(pixels, match_color("exchange", Category::User));
    let dimmed = share(pixels, Palette::of(Theme::Dark).dimmed);
    assert!((matching - 0.3).abs() < 0.01, "{matching}");
    assert!((dimmed - 0.6).abs() < 0.01, "{dimmed}");
}

#[test]
fn a_wait_is_shaded_and_the_critical_path_runs_through_the_slow_rank() {
    let (_dir, source) = runs::open_each(2, |trace, rank| runs::lopsided(trace, rank, 2, 1, 4));
    let mut picture = picture(Format::Png, 10 * MS, 30 * MS);
    picture.setup.waits = true;
    picture.setup.critical_path = true;
    let pixels = plot_pixels(&source, &picture);
    let rank_height = LEVEL_HEIGHT as usize + 2 * TRACK_PADDING as usize;
    let percent_in_each_rank =
        |y: usize, color| [y, y + rank_height].map(|y| (share(&pixels[y], color) * 100.0).round());
    let shaded = region_color("MPI_Barrier", Category::Mpi).blend(Color32::from_white_alpha(120));
    assert_eq!(percent_in_each_rank(FIRST_LEVEL + 1, shaded), [30.0, 0.0]);
    assert_eq!(percent_in_each_rank(FIRST_LEVEL - 2, Palette::of(Theme::Dark).critical), [0.0, 100.0]);
}

#[test]
fn a_counter_holds_its_value_and_a_brief_peak_shows() {
    // The chart is 36 pixels tall, from the fourth of its row.
    const Y_OF_TEN: usize = HEADING + 4;
    const Y_OF_FIVE: usize = HEADING + 22;
    let (_dir, source) = runs::open(|trace| {
        let name = trace.name("load", Category::User);
        let track = trace.track("counters", TrackKind::Thread);
        for (time, value) in
            [(0, 0.0), (250 * MS, 10.0), (250 * MS + 1, 0.0), (500 * MS, 5.0), (1000 * MS, 5.0)]
        {
            detail(trace, track, time, Detail::Counter { name, value });
        }
    });
    let line_color = Palette::of(Theme::Dark).accent;

    let whole = plot_pixels(&source, &picture(Format::Png, 0, 1000 * MS));
    let at_ten = share(&whole[Y_OF_TEN], line_color);
    let at_five = share(&whole[Y_OF_FIVE], line_color);
    assert!((0.0005..0.003).contains(&at_ten), "{at_ten}");
    assert!((at_five - 0.5).abs() < 0.005, "{at_five}");

    let end = plot_pixels(&source, &picture(Format::Png, 999 * MS, 1000 * MS));
    assert_eq!(share(&end[Y_OF_TEN], line_color), 0.0);
    assert_eq!(share(&end[Y_OF_FIVE], line_color), 1.0);
}

#[test]
fn twice_the_scale_gives_twice_the_pixels_of_the_same_picture() {
    let (_dir, source) = runs::open(runs::steps);
    let pixels = plot_pixels(&source, &Picture { scale: 2.0, ..picture(Format::Png, 0, 1000 * MS) });
    let row = &pixels[2 * (FIRST_LEVEL + LEVEL_HEIGHT as usize)];
    assert!(
        row.len() == 2 * 1410 && (share(row, region_color("compute", Category::User)) - 0.6).abs() < 0.005
    );
}

#[test]
fn the_roles_stay_apart_without_red_green_or_blue_cones() {
    // Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
    let eyes = [
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ];
    use RoleGroup::*;
    let groups = [StartUp, PointToPoint, Wait, Collective, Io, Lock, Nccl, Kernel, OpenMp];
    for eye in eyes {
        let seen = |group| {
            let color = egui::Rgba::from(role_color(group, Palette::of(Theme::Dark)));
            eye.map(|row: [f32; 3]| {
                f32::from(egui::ecolor::gamma_u8_from_linear_f32((0..3).map(|i| row[i] * color[i]).sum()))
            })
        };
        for (index, &one) in groups.iter().enumerate() {
            for &other in &groups[..index] {
                let distance = (0..3).map(|i| (seen(one)[i] - seen(other)[i]).powi(2)).sum::<f32>().sqrt();
                assert!(distance > 65.0, "{one:?} and {other:?} are {distance} apart for {eye:?}");
            }
        }
    }
}

#[test]
fn the_calls_of_one_role_share_a_hue_and_those_of_two_do_not() {
    let distance = |one: &str, other: &str| {
        let [one, other] = [one, other].map(|name| region_color(name, Category::Mpi));
        (0..3).map(|channel| one[channel].abs_diff(other[channel])).max().unwrap()
    };
    let roles = [
        ["MPI_Init", "MPI_Finalize"],
        ["MPI_Send", "MPI_Irecv"],
        ["MPI_Wait", "MPI_Waitall"],
        ["MPI_Bcast", "MPI_Allreduce"],
    ];
    for (index, [one, other]) in roles.into_iter().enumerate() {
        assert!(distance(one, other) < 30, "{one} and {other}");
        assert!(roles[..index].iter().all(|[earlier, _]| distance(one, earlier) > 45), "{one}");
    }
}

/// In each of 100 steps of 10 ms, `MPI_Wait` takes 100 ns and then `MPI_Send` 4 ms. The rest is in no call.
fn brief_waits(trace: &mut runs::Trace) {
    let wait = trace.name("MPI_Wait", Category::Mpi);
    let send = trace.name("MPI_Send", Category::Mpi);
    let main = trace.track("main", TrackKind::Thread);
    for start in (0..=100).map(|step| step * 10 * MS) {
        call(trace, main, wait, start, start + 100, |_| {});
        call(trace, main, send, start + 100, start + 4 * MS, |_| {});
    }
}

#[test]
fn the_time_outside_recorded_calls_has_its_paint_in_every_layout() {
    let (_dir, source) = runs::open(brief_waits);
    for layout in [Layout::Nested, Layout::Collapsed, Layout::Dense] {
        let mut picture = picture(Format::Png, 0, 1000 * MS);
        picture.setup.rows.layout = Some(layout);
        let outside =
            share(&plot_pixels(&source, &picture)[FIRST_LEVEL + 8], Palette::of(Theme::Dark).outside);
        // Of the ten columns of a step, six are outside. One of those may be grey, for a call that it has missed.
        assert!((0.48..0.64).contains(&outside), "{layout:?}: {outside}");
    }
    // The legend has the name once, and a long gap has it again.
    let names_up_to = |to| svg(&source, 0, to).matches(">outside recorded calls<").count();
    assert_eq!([names_up_to(1000 * MS), names_up_to(12 * MS)], [1, 2]);
}

#[test]
fn every_match_stands_out_in_every_layout_however_short_it_is() {
    let (_dir, source) = runs::open(brief_waits);
    let palette = Palette::of(Theme::Dark);
    let lit = match_color("MPI_Wait", Category::Mpi);
    for layout in [Layout::Nested, Layout::Collapsed, Layout::Dense] {
        let mut picture = picture(Format::Png, 5 * MS, 1005 * MS);
        picture.setup.rows.layout = Some(layout);
        picture.setup.search = "MPI_Wait".into();
        let pixels = &plot_pixels(&source, &picture)[FIRST_LEVEL + 8];
        let marks = pixels.chunk_by(|one, other| one == other).filter(|equal| equal[0] == lit).count();
        assert_eq!(marks, 100, "{layout:?}");
        assert!(share(pixels, lit) < 0.15 && share(pixels, palette.dimmed) > 0.25, "{layout:?}");
        assert_eq!(share(pixels, region_color("MPI_Send", Category::Mpi)), 0.0, "{layout:?}");
    }
}
