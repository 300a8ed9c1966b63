//! Each panel of the window against the command line, and the window on a running job.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use egui_kittest::kittest::Queryable;
use serde_json::Value;
use trace_analysis::units::{count as commas, duration, exact, percent, signed};
use trace_core::builder::Builder;
use trace_core::{Category, Detail, Event, TrackKind, meta};
use trace_query::{Place, Setup};
use trace_viewer::Wish;

use crate::support::headless::Window;
use crate::support::{Execute, Sandbox, count};

/// Writes four ranks that pass messages round, with irregular work. That of rank 2 takes `slow` times as long.
pub fn write_job(sandbox: &Sandbox, name: &str, slow: u64) -> Wish {
    let (dir, mut rng) = (sandbox.cwd().join(name), fastrand::Rng::with_seed(7));
    fs::create_dir(&dir).unwrap();
    let work =
        Vec::from_iter((0..40).map(|_| [1, 1, slow, 1].map(|times| times * rng.u64(100_000..200_000))));
    for rank in 0..4 {
        let (run, clock) = (name.into(), "one".into());
        let process = meta::Process { rank, world_size: 4, pid: 9, run, clock, ..Default::default() };
        let mut trace = Builder::new(File::create(dir.join(format!("{rank}.rtrace"))).unwrap(), &process)
            .with_chunk_events(50);
        let (name, members, remote_members) = (String::new(), vec![0, 1, 2, 3], Vec::new());
        trace.define(&meta::Communicator { id: 1, parent: 0, key: 1, name, members, remote_members });
        let [solve, force] = ["solve", "force"].map(|name| trace.name(name, Category::User));
        let (exchange, track) =
            (trace.name("MPI_Sendrecv", Category::Mpi), trace.track("main", TrackKind::Thread));
        let (mut add, from) = (|time, event| trace.event(track, time, event).unwrap(), (rank + 3) % 4);
        add(0, Event::Enter(solve));
        for (start, work) in (0..).step_by(1_000_000).zip(&work) {
            let (sent, communicator, tag, request) = (start + work[rank as usize], 1, 0, 0);
            let (arrived, size) =
                (sent.max(start + work[from as usize]) + 500, |rank| 1000 * u64::from(rank + 1));
            add(start, Event::Enter(force));
            add(sent, Event::Leave(force));
            add(sent, Event::Enter(exchange));
            add(
                sent,
                Event::Detail(Detail::Send {
                    communicator,
                    peer: (rank + 1) % 4,
                    tag,
                    bytes: size(rank),
                    request,
                }),
            );
            add(sent, Event::Detail(Detail::ReceivePosted { communicator, peer: from.into(), tag, request }));
            add(
                arrived,
                Event::Detail(Detail::Receive { communicator, peer: from, tag, bytes: size(from), request }),
            );
            add(arrived, Event::Leave(exchange));
        }
        add(40_000_000, Event::Leave(solve));
        trace.finish().unwrap();
    }
    Wish { place: Place { paths: vec![dir], ..Place::default() }, ..Wish::default() }
}

/// A part of the job that cuts through calls, and the flags for it.
const PART: [&str; 6] = ["--from", "3.05ms", "--to", "31.12ms", "--ranks", "1-3"];

fn showing_part(tab: &str) -> (Sandbox, Window) {
    let (sandbox, mut setup) =
        (Sandbox::new(), Setup { from: Some(3_050_000), to: Some(31_120_000), ..Setup::default() });
    setup.rows.ranks = "1-3".parse().unwrap();
    let mut window = Window::open(&sandbox, Wish { setup: Some(setup), ..write_job(&sandbox, "job", 4) });
    window.press(tab);
    (sandbox, window)
}

fn of_part(sandbox: &Sandbox, command: &[&str], list: &str) -> Vec<Value> {
    sandbox.json(&[command, &["job"], &PART].concat())[list].as_array().unwrap().clone()
}

fn named<'a>(rows: &'a [Value], name: &str) -> &'a Value {
    rows.iter().find(|row| row["name"] == name).unwrap()
}

fn time(row: &Value, key: &str) -> String {
    duration(count(row, key))
}

#[test]
fn the_profile_has_the_commands_figures() {
    let (sandbox, mut window) = showing_part("Profile");
    window.press("Calls");
    let regions = of_part(&sandbox, &["profile"], "regions");
    let all: u64 = regions.iter().map(|region| count(region, "exclusive_ns")).sum();
    assert_eq!(regions.len(), 3);
    for region in &regions {
        let (calls, share) = (count(region, "calls"), count(region, "exclusive_ns") as f64 / all as f64);
        let [exclusive, inclusive, min, max] =
            ["exclusive_ns", "inclusive_ns", "min_ns", "max_ns"].map(|key| time(region, key));
        let expected = [
            percent(share),
            exclusive,
            inclusive,
            commas(calls),
            duration(count(region, "total_ns") / calls),
            min,
            max,
        ];
        assert_eq!(window.row(region["name"].as_str().unwrap()), expected);
    }
}

#[test]
fn the_call_tree_and_the_flame_graph_have_the_commands_figures() {
    let (sandbox, mut window) = showing_part("Call tree");
    let nodes = of_part(&sandbox, &["profile", "--tree"], "nodes");
    let force = named(&nodes, "force");
    let over =
        100.0 * (count(force, "inclusive_max_ns") as f64 / count(force, "inclusive_mean_ns") as f64 - 1.0);
    let [all, most, mean] =
        ["inclusive_ns", "inclusive_max_ns", "inclusive_mean_ns"].map(|key| time(force, key));
    let calls = commas(count(force, "calls"));
    assert_eq!(force["inclusive_max_rank"], 2);
    assert_eq!(
        window.row("force")[1..],
        [&all, &format!("+{over:.0}%"), &format!("{most} (2)"), &mean, &all, &calls].map(String::as_str)
    );
    window.press("Under solve");
    assert!(window.text("force").is_none());
    window.press("From the bottom up");
    assert_eq!(
        window.row("solve")[1],
        time(named(&of_part(&sandbox, &["profile", "--bottom-up"], "nodes"), "solve"), "exclusive_ns")
    );

    window.press("Flame graph");
    let share = count(force, "inclusive_ns") as f64 / count(named(&nodes, "solve"), "inclusive_ns") as f64;
    let label = format!(
        "force: {all} ({}), {calls} calls; rank 2 has {most}, {over:.0}% over the mean",
        percent(share)
    );
    let width =
        |window: &Window, label: &str| f64::from(window.0.get_by_label_contains(label).rect().width());
    assert!((width(&window, &label) / width(&window, "solve: ") - share).abs() < 0.005);
    window.press(&label);
    assert_eq!(width(&window, &label), width(&window, "solve: "));
}

#[test]
fn the_histogram_and_the_details_lead_to_the_longest_call_of_the_profile() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox, write_job(&sandbox, "job", 4));
    let regions = sandbox.json(&["profile", "job"])["regions"].as_array().unwrap().clone();
    let force = named(&regions, "force");
    let [least, most, total] = ["min_ns", "max_ns", "total_ns"].map(|key| time(force, key));
    window.press("force");
    window.press("Histogram");
    let mean = duration(count(force, "total_ns") / 160);
    window.assert_shows(&format!("force: 160 calls of {least} to {most}, mean {mean}, {total} in all"));
    let bars = Vec::from_iter(window.0.get_all_by_role(egui::Role::Button).filter_map(|node| {
        let label = egui_kittest::kittest::NodeT::accesskit_node(&node).label()?;
        Some((label.split_once(" call")?.0.parse::<u64>().ok()?, node))
    }));
    assert!(bars.len() > 10 && bars.iter().map(|bar| bar.0).sum::<u64>() == count(force, "calls"));
    bars[bars.len() - 1].1.click();
    window.rest();
    assert_eq!(window.row("Duration"), [exact(count(force, "max_ns"))]);
    assert_eq!(window.row("Track"), ["main, rank 2 (pid 9)"]);
    // The histogram has kept its range, though the view has left it.
    window.assert_shows("force: 160 calls");
    let start = window.row("Start")[0].clone();
    let events = sandbox.rtrace(&["dump", "job"]).succeeds().stdout;
    let mut events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(events.any(|event| event["rank"] == 2
        && event["name"] == "force"
        && exact(count(&event, "time_ns")) == start));
}

#[test]
fn the_matrix_has_the_messages_that_info_counts() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox, write_job(&sandbox, "job", 4));
    window.press("Messages");
    let info = sandbox.json(&["info", "job"]);
    window.assert_shows(&format!(
        "In all: {} messages, {} bytes",
        info["messages"],
        commas(count(&info, "message_bytes"))
    ));
    let matrix = window.0.get_by_label("Matrix").rect();
    window.0.hover_at(matrix.lerp_inside([0.9, 0.1]));
    window.wait_until(|window| window.text("From rank 0 to rank 3: 0 messages").is_some());
    window.press("From rank 3 to rank 0: 40 messages, 160,000 bytes");
    assert!(window.text("Rank 3").is_some() && window.text("Rank 1").is_none());

    // Of ranks 1 to 3 there, rank 3 sends to one that is not shown.
    let (sandbox, window) = showing_part("Messages");
    sandbox.rtrace(&["convert", "job", "part.rtrace"]).args(PART).succeeds();
    let sent = |part: &str| {
        window
            .text(part)
            .unwrap()
            .split(": ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert_eq!(
        sent("In all") + sent("not shown"),
        count(&sandbox.json(&["info", "part.rtrace"]), "messages")
    );
}

#[test]
fn a_finding_is_the_commands_and_a_click_shows_what_its_command_does() {
    let (sandbox, mut window) = showing_part("Findings");
    let findings = of_part(&sandbox, &["analyze"], "findings");
    assert_eq!(findings[0]["cause_rank"], 2);
    findings.iter().for_each(|finding| window.assert_shows(finding["text"].as_str().unwrap()));
    window.press("Show the worst");
    window.press("Share");
    let (ours, theirs) =
        (window.press("Copy as command").unwrap().replace('=', " "), findings[0]["view"].as_str().unwrap());
    assert!(ours.contains(theirs.strip_prefix("rtrace view job").unwrap()), "{ours}\n{theirs}");
}

#[test]
fn the_comparison_has_the_figures_of_diff() {
    let sandbox = Sandbox::new();
    let before = write_job(&sandbox, "before", 1).place.paths.remove(0);
    let mut window = Window::open(&sandbox, write_job(&sandbox, "job", 4));
    window.press("Compare");
    window.fill("The run before", before.to_str().unwrap());
    let diff = sandbox.json(&["diff", "before", "job"]);
    let force = diff["paths"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["path"].to_string().contains("force"))
        .unwrap();
    let row = window.row("force");
    assert_eq!(
        [&row[1], &row[3], &row[4]],
        [
            &signed(count(force, "exclusive_change_ns") as f64),
            &time(force, "exclusive_before_ns"),
            &time(force, "exclusive_after_ns")
        ]
    );
    window.fill("The run before", "-gone");
    window.assert_shows("before-gone: No such file");
}

#[test]
fn a_copied_command_draws_the_picture_that_the_window_exports() {
    let (sandbox, mut window) = showing_part("Critical path");
    window.fill("Search", "/for.e|it's/");
    for label in ["Waits", "Rank 3", "Track 2:0", "Pin to the top", "Rows:", "Sort by time in force", "Share"]
    {
        window.press(label);
    }
    let command = window.press("Copy as command for a picture").unwrap();
    for flag in ["--pin=2:0", "--flip=3", "--sort=time:force", "--waits", "--critical-path", "--ranks=1-3"] {
        assert!(command.contains(flag), "{command}");
    }
    window.press("Share");
    window.press("Export PNG");
    window.wait_until(|window| window.text("rtrace-1.png").is_some());
    let script = format!("{} {}", env!("CARGO_BIN_EXE_rtrace"), command.strip_prefix("rtrace ").unwrap());
    sandbox.command("sh").args(["-c", &script]).succeeds();
    let [exported, drawn] =
        ["rtrace-1.png", "timeline.png"].map(|name| fs::read(sandbox.cwd().join(name)).unwrap());
    assert!(exported == drawn, "{command}");
}

#[test]
fn the_window_follows_a_job_from_before_its_start_to_its_end() {
    let sandbox = Sandbox::new();
    follow(&sandbox, Place { paths: vec![sandbox.cwd()], ..Place::default() });
}

pub fn follow(sandbox: &Sandbox, place: Place) {
    let mut window = Window::start(sandbox, Wish { place, follow: true, ..Wish::default() });
    window.0.run_steps(5);
    window.assert_shows("Waiting for");
    let mut job = sandbox
        .command(sandbox.link("prompted.c"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    for calls in 1..=3 {
        job.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        window.wait_until(|window| window.text(&format!("{} events", 2 * calls)).is_some());
        window.rest();
        assert_eq!(window.row("prompted")[3], calls.to_string());
    }
    drop(job.stdin.take());
    assert!(job.wait().unwrap().success());
    window.wait_until(|window| {
        window.text("Incomplete").is_none() && window.0.query_by_label("Follow").is_none()
    });
}
