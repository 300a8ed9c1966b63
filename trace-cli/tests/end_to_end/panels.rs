//! Each panel of the window against the command line, and the window on a running job.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};

use egui_kittest::kittest::{NodeT, Queryable};
use serde_json::Value;
use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, Paradigm, TrackKind, meta};
use trace_report::units::{count as commas, duration, exact, percent, signed, size};
use trace_source::{RunLocation, Setup};
use trace_viewer::OpenRequest;

use crate::support::headless::Window;
use crate::support::mpi::Family;
use crate::support::{Execute, RTRACE, Sandbox, count, signal};

const RANKS: u32 = 4;
const STEPS: u64 = 40;
const STEP_NS: u64 = 1_000_000;

/// How long each rank works in one step.
type StepWork = [u64; RANKS as usize];

/// Writes one rank of [`write_job`]. In each step it works, sends to the next rank, and receives from the previous.
fn write_rank(file: File, run: &str, rank: u32, steps: &[StepWork]) {
    let process = meta::Process {
        rank,
        world_size: RANKS,
        pid: 9,
        run: run.into(),
        clock: "one".into(),
        ..Default::default()
    };
    let mut trace = Builder::new(file, &process).with_chunk_events(50);
    trace.define(&meta::Communicator {
        id: 1,
        parent: 0,
        key: 1,
        name: String::new(),
        members: (0..RANKS).collect(),
        remote_members: Default::default(),
        paradigm: Paradigm::Mpi,
    });
    let solve = trace.name("solve", Category::User);
    let force = trace.name("force", Category::User);
    let exchange = trace.name("MPI_Sendrecv", Category::Mpi);
    let track = trace.track("main", TrackKind::Thread);

    let next = (rank + 1) % RANKS;
    let previous = (rank + RANKS - 1) % RANKS;
    let bytes_from = |sender: u32| 1000 * u64::from(sender + 1);
    let send = Detail::Send { communicator: 1, peer: next, tag: 0, bytes: bytes_from(rank), request: 0 };
    let posted = Detail::ReceivePosted { communicator: 1, peer: previous.into(), tag: 0, request: 0 };
    let receive =
        Detail::Receive { communicator: 1, peer: previous, tag: 0, bytes: bytes_from(previous), request: 0 };

    let mut add = |time, event| trace.event(track, time, event).unwrap();
    add(0, Event::Enter(solve));
    for (step, work) in (0..).zip(steps) {
        let start = step * STEP_NS;
        let sent = start + work[rank as usize];
        let arrived = sent.max(start + work[previous as usize]) + 500;
        add(start, Event::Enter(force));
        add(sent, Event::Leave(force));
        add(sent, Event::Enter(exchange));
        add(sent, Event::Detail(send));
        add(sent, Event::Detail(posted));
        add(arrived, Event::Detail(receive));
        add(arrived, Event::Leave(exchange));
    }
    add(STEPS * STEP_NS, Event::Leave(solve));
    trace.finish().unwrap();
}

/// Writes four ranks that pass messages round, with irregular work. Rank 2's work takes `slowdown` times as long.
pub fn write_job(sandbox: &Sandbox, name: &str, slowdown: u64) -> OpenRequest {
    let dir = sandbox.cwd().join(name);
    fs::create_dir(&dir).unwrap();
    let mut rng = fastrand::Rng::with_seed(7);
    let mut steps = Vec::new();
    for _ in 0..STEPS {
        steps.push([1, 1, slowdown, 1].map(|factor| factor * rng.u64(100_000..200_000)));
    }
    for rank in 0..RANKS {
        write_rank(File::create(dir.join(format!("{rank}.rtrace"))).unwrap(), name, rank, &steps);
    }
    OpenRequest {
        place: RunLocation { paths: vec![dir], ..RunLocation::default() },
        ..OpenRequest::default()
    }
}

/// The flags for a part of the job that cuts through calls.
const PART: [&str; 6] = ["--from", "3.05ms", "--to", "31.12ms", "--ranks", "1-3"];

/// Writes the job, opens a window on [`PART`] of it, and presses `tab`.
fn showing_part(tab: &str) -> (Sandbox, Window) {
    let sandbox = Sandbox::new();
    let mut setup = Setup { from: Some(3_050_000), to: Some(31_120_000), ..Setup::default() };
    setup.rows.ranks = "1-3".parse().unwrap();
    let mut window =
        Window::open(&sandbox, OpenRequest { setup: Some(setup), ..write_job(&sandbox, "job", 4) });
    window.press(tab);
    (sandbox, window)
}

/// The rows under the key `list` in the JSON of a command on [`PART`] of the job.
fn of_part(sandbox: &Sandbox, command: &[&str], list: &str) -> Vec<Value> {
    sandbox.json(&[command, &["job"], &PART].concat())[list].as_array().unwrap().clone()
}

fn named<'a>(rows: &'a [Value], name: &str) -> &'a Value {
    rows.iter().find(|row| row["name"] == name).unwrap()
}

/// A duration in a row of JSON, as the window writes it.
fn time(row: &Value, key: &str) -> String {
    duration(count(row, key))
}

#[test]
fn the_profile_has_the_commands_figures() {
    let (sandbox, mut window) = showing_part("Profile");
    window.press("Calls");
    let regions = of_part(&sandbox, &["profile"], "regions");
    let all: u64 = of_part(&sandbox, &["profile"], "time").iter().map(|kind| count(kind, "ns")).sum();
    assert_eq!(regions.len(), 3);
    for region in &regions {
        let calls = count(region, "calls");
        let expected = [
            percent(count(region, "exclusive_ns") as f64 / all as f64),
            time(region, "exclusive_ns"),
            time(region, "inclusive_ns"),
            commas(calls),
            duration(count(region, "total_ns") / calls),
            time(region, "min_ns"),
            time(region, "max_ns"),
            if region["bytes"] == 0 { "–".into() } else { commas(count(region, "bytes")) },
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
    let all = time(force, "inclusive_ns");
    let most = time(force, "inclusive_max_ns");
    let mean = time(force, "inclusive_mean_ns");
    let calls = commas(count(force, "calls"));
    assert_eq!(force["inclusive_max_rank"], 2);
    assert_eq!(
        window.row("force")[1..],
        [&all, &format!("+{over:.0}%"), &format!("{most} (2)"), &mean, &all, &calls].map(String::as_str)
    );
    window.press("Under solve");
    assert!(window.0.query_by_label("force").is_none());
    window.press("From the bottom up");
    let bottom_up = of_part(&sandbox, &["profile", "--bottom-up"], "nodes");
    assert_eq!(window.row("solve")[1], time(named(&bottom_up, "solve"), "exclusive_ns"));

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
    let least = time(force, "min_ns");
    let most = time(force, "max_ns");
    let total = time(force, "total_ns");
    window.press("force");
    window.press("Histogram");
    let mean = duration(count(force, "total_ns") / 160);
    window.assert_shows(&format!("force: 160 calls of {least} to {most}, mean {mean}, {total} in all"));
    let mut bars = Vec::new();
    let mut calls_in_bars = 0;
    for button in window.0.get_all_by_role(egui::Role::Button) {
        // A bar's label starts with its number of calls.
        if let Some(label) = button.accesskit_node().label()
            && let Some((number, _)) = label.split_once(" call")
            && let Ok(calls) = number.parse::<u64>()
        {
            calls_in_bars += calls;
            bars.push(button);
        }
    }
    assert!(bars.len() > 10);
    assert_eq!(calls_in_bars, count(force, "calls"));
    bars.last().unwrap().click();
    window.wait_until_idle();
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
        "In all: {} messages, {}",
        info["messages"],
        size(count(&info, "message_bytes"))
    ));
    let matrix = window.0.get_by_label("Matrix").rect();
    window.0.hover_at(matrix.lerp_inside([0.9, 0.1]));
    window.wait_until(|window| window.text("From rank 0 to rank 3: 0 messages").is_some());
    let rows = |window: &Window| Vec::from_iter((0..4).map(|row| window.row_under("From rank", row)));
    assert_eq!(rows(&window)[0], ["3", "0", "160 kB", "40", "4.00 kB"]);
    window.press("From rank");
    assert_eq!(Vec::from_iter(rows(&window).iter().map(|row| row[0].clone())), ["0", "1", "2", "3"]);

    // Rank 3 receives from rank 2, and waits for no other.
    window.press("By waiting time");
    let ranks = sandbox.json(&["analyze", "job"])["ranks"].clone();
    let to_rank_3 = rows(&window).into_iter().find(|row| row[1] == "3").unwrap();
    assert_eq!(to_rank_3[..3], ["2".into(), "3".into(), time(&ranks[3], "waited_ns")]);
    window.press("160 kB");
    assert!(window.text("Track 3:0").is_some() && window.text("Track 1:0").is_none());

    // Of ranks 1 to 3 there, rank 3 sends to one that is not shown.
    let (sandbox, window) = showing_part("Messages");
    sandbox.rtrace(&["convert", "job", "part.rtrace"]).args(PART).succeeds();
    let sent = |part: &str| {
        let label = window.text(part).unwrap();
        let (_, figures) = label.split_once(&format!("{part}: ")).unwrap();
        figures.split(' ').next().unwrap().parse::<u64>().unwrap()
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
    for finding in &findings {
        window.assert_shows(finding["text"].as_str().unwrap());
    }
    window.press("Show the worst");
    window.press("Share");
    let ours = window.press("Copy as command").unwrap().replace('=', " ");
    let theirs = findings[0]["view"].as_str().unwrap();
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
    let paths = diff["paths"].as_array().unwrap();
    let force = paths.iter().find(|row| row["path"].to_string().contains("force")).unwrap();
    let row = window.row("force");
    assert_eq!(row[1], signed(count(force, "exclusive_change_ns") as f64));
    assert_eq!(row[3], time(force, "exclusive_before_ns"));
    assert_eq!(row[4], time(force, "exclusive_after_ns"));
    window.fill("The run before", "-gone");
    window.assert_shows("before-gone: No such file");
}

#[test]
fn a_copied_command_draws_the_picture_that_the_window_exports() {
    let (sandbox, mut window) = showing_part("Critical path");
    window.fill("Search", "/for.e|it's/");
    window.0.get_by_label("Track 2:0").click_secondary();
    window.wait_until_idle();
    for label in ["Pin to the top", "Waits", "Rank 3", "force", "Rows:", "Sort by time in force", "Share"] {
        window.press(label);
    }
    let command = window.press("Copy as command for a picture").unwrap();
    for flag in ["--pin=2:0", "--flip=3", "--sort=time:force", "--waits", "--critical-path", "--ranks=1-3"] {
        assert!(command.contains(flag), "{command}");
    }
    window.press("Share");
    window.press("Export PNG");
    window.wait_until(|window| window.text("rtrace-1.png").is_some());
    let script = format!("{} {}", RTRACE, command.strip_prefix("rtrace ").unwrap());
    sandbox.command("sh").args(["-c", &script]).succeeds();
    let exported = fs::read(sandbox.cwd().join("rtrace-1.png")).unwrap();
    let drawn = fs::read(sandbox.cwd().join("timeline.png")).unwrap();
    assert!(exported == drawn, "{command}");
}

#[test]
fn the_window_follows_a_job_from_before_its_start_to_its_end() {
    let sandbox = Sandbox::new();
    follow(&sandbox, RunLocation { paths: vec![sandbox.cwd()], ..RunLocation::default() });
}

/// Has a window follow the empty working directory, which it knows as `place`, while a program records there.
pub fn follow(sandbox: &Sandbox, place: RunLocation) {
    let mut window = Window::start(sandbox, OpenRequest { place, follow: true, ..OpenRequest::default() });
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
        window.wait_until_idle();
        assert_eq!(window.row("prompted")[3], calls.to_string());
    }
    drop(job.stdin.take());
    assert!(job.wait().unwrap().success());
    window.wait_until(|window| {
        window.text("Incomplete").is_none() && window.0.query_by_label("Follow").is_none()
    });
}

#[test]
#[ignore = "needs Open MPI"]
fn a_followed_deadlock_is_named_and_drawn_and_grows_until_the_job_is_said_to_have_died() {
    let sandbox = Sandbox::new();
    let program = sandbox.build_faults(Family::OpenMpi);
    let job = KilledOnDrop(sandbox.record_ranks(Family::OpenMpi, 4, &[], &program).arg("hang-cycle").start());
    let place = RunLocation { paths: vec![sandbox.cwd()], ..RunLocation::default() };
    let mut window = Window::start(&sandbox, OpenRequest { place, follow: true, ..OpenRequest::default() });
    let verdict = "Deadlock: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 0.";
    window
        .wait_until(|window| window.text(verdict).is_some() && window.text(": rank 2, for rank 0").is_some());
    window.assert_shows("The job is still running.");

    let hung_for =
        |window: &Window| window.painted().into_iter().find(|text| text.starts_with("unfinished after"));
    window.wait_until(|window| hung_for(window).is_some());
    let earlier = hung_for(&window);
    window.wait_until(|window| hung_for(window).is_some_and(|text| Some(text) != earlier));
    window.0.get_by_label("Findings").click();
    window.wait_until(|window| window.text("Rank 1 waits in MPI_").is_some());

    drop(job);
    window.wait_until(|window| {
        window.text("The job died").is_some() && window.0.query_by_label("Follow").is_none()
    });
    assert!(window.text("still running").is_none() && window.text(verdict).is_some());
}

/// A launcher, which is told to end its job even if the test fails.
struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        signal(self.0.id() as i32, libc::SIGTERM);
        // Open MPI's launcher may stay after it has ended its ranks.
        for _ in 0..100 {
            if let Ok(Some(_)) = self.0.try_wait() {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
