//! `profile --tree`, `stuck` and `diff`, and what the analyses print.

use std::fs::File;
use std::time::Duration;

use serde_json::{Value, json};
use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, TrackKind, meta};

use crate::report::page::Html;
use crate::support::mpi::FAMILIES;
use crate::support::{Execute, Outcome, Sandbox, assert_mentions, signal};

/// A region's name that is hard on CSV, spreadsheets and terminals.
const ODD: &str = "=SUM(A1), \"x\"\n\x1b[2J";

/// Two ranks, which are in `main` for a second. Rank 0 spends `ms` of it in a region, and rank 1 waits for that.
fn write_run(sandbox: &Sandbox, dir: &str, ms: u64) {
    std::fs::create_dir(sandbox.cwd().join(dir)).unwrap();
    for rank in 0..2 {
        let file = File::create(sandbox.cwd().join(format!("{dir}/{rank}.rtrace"))).unwrap();
        let mut trace =
            Builder::new(file, &meta::Process { rank, clock: "boot".into(), ..Default::default() });
        let track = trace.track("main", TrackKind::Thread);
        let main = trace.name("main", Category::User);
        let odd = trace.name(ODD, Category::User);
        let call = trace.name(if rank == 0 { "MPI_Send" } else { "MPI_Recv" }, Category::Mpi);
        let mut add = |at_ms: u64, event| trace.event(track, at_ms * 1_000_000, event).unwrap();
        add(0, Event::Enter(main));
        if rank == 0 {
            add(0, Event::Enter(odd));
            add(ms, Event::Leave(odd));
            add(ms, Event::Enter(call));
            add(ms, Event::Detail(Detail::Send { communicator: 0, peer: 1, tag: 0, bytes: 8, request: 0 }));
        } else {
            add(0, Event::Enter(call));
            add(
                ms,
                Event::Detail(Detail::Receive { communicator: 0, peer: 0, tag: 0, bytes: 8, request: 0 }),
            );
        }
        add(ms + 1, Event::Leave(call));
        add(1000, Event::Leave(main));
        trace.finish().unwrap();
    }
}

#[test]
fn a_tree_has_the_same_figures_as_a_table_json_and_csv() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "run", 400);
    let node = &sandbox.json(&["profile", "run", "--tree"])["nodes"][2];
    assert_eq!(node["parent"], 0);
    assert_eq!(node["path"], json!(["main", ODD]));
    assert_eq!(node["inclusive_ns"], 400_000_000);
    assert_eq!(node["inclusive_mean_ns"], json!(200_000_000));
    assert_eq!(node["inclusive_min_rank"], 1);
    assert_eq!(node["inclusive_stddev_ns"], json!(200_000_000));
    assert_eq!(node["calls_mean"], json!(0.5));

    let printed =
        |arguments: &str| sandbox.rtrace(&arguments.split(' ').collect::<Vec<_>>()).succeeds().stdout;
    let table = printed("profile run --tree --top 2");
    let words = table.lines().nth(2).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words, "401 ms 20.1% 401 ms 1 201 ms 0 ns (0) 401 ms (1) 201 ms MPI_Recv");
    assert!(table.ends_with("and 2 more paths, which --top 0 shows\n"));
    assert_eq!(printed("profile run --tree --depth 1 --csv").lines().count(), 2);

    for arguments in
        ["profile run", "profile run --flat", "profile run --bottom-up", "analyze run", "diff run run"]
    {
        let text = printed(arguments);
        let table = printed(&format!("{arguments} --csv"));
        assert!(text.contains("=SUM(A1)") && !text.contains('\x1b') && !table.contains('\x1b'), "{text}");
        let rows: Vec<_> =
            csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
        let cells = || rows.iter().flatten();
        assert!(
            cells().any(|cell| cell.contains("=SUM(A1), \"x\""))
                && !cells().any(|cell| cell.starts_with('=')),
            "{table}"
        );
    }
}

#[test]
fn analyze_opens_with_its_accounting_and_then_has_its_findings_and_their_commands() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "my run", 400);
    let text = sandbox.rtrace(&["analyze", "my run"]).succeeds().stdout;
    assert!(text.starts_with("2 workers had 1.00 s each."), "{text}");
    assert_mentions(&text, &["1. Rank 0 sends late.\n   Receivers lose 400 ms (20% of the ranks' time)"]);
    let accounting = sandbox.rtrace(&["analyze", "my run", "--csv=accounting"]).succeeds().stdout;
    assert_mentions(&accounting, &["useful,1598000000", "late_sender,400000000", "transfer,2000000"]);
    assert_mentions(&text, &["rtrace view 'my run' --from 0ns --to 500ms --ranks 0-1", "load balance 80.0%"]);
    let later = sandbox.json(&["analyze", "my run", "--from", "300ms"]);
    assert_eq!(later["findings"][0]["lost_ns"], 100_000_000);
    assert_eq!(later["critical_path_ns"], 700_000_000);
    assert_eq!(sandbox.json(&["analyze", "my run", "--threshold", "21"])["findings"], json!([]));
    let ranks = sandbox.rtrace(&["analyze", "my run", "--csv=ranks"]).succeeds().stdout;
    assert_eq!(ranks.lines().nth(2), Some("1,599000000,400000000,0,0"));
    assert_mentions(
        &sandbox.rtrace(&["analyze", "my run", "--threshold", "lots"]).fails(),
        &["lots", "percentage"],
    );
}

#[test]
fn diff_fails_only_above_its_limit() {
    let sandbox = Sandbox::new();
    write_run(&sandbox, "a", 400);
    write_run(&sandbox, "b", 460);
    let Outcome { status, stdout, stderr } =
        sandbox.rtrace(&["diff", "a", "b", "--fail-above", "14"]).outcome();
    assert_eq!(status.code(), Some(3));
    assert_mentions(&(stdout + &stderr), &["+30.0 ms", "+15.0%", "--fail-above 14"]);
    assert_eq!(sandbox.json(&["diff", "a", "b", "--fail-above", "16"])["failed"], false);
    assert_eq!(
        sandbox.json(&["diff", "b", "a", "--fail-above", "0"])["paths"][0]["exclusive_change_ns"],
        60_000_000
    );
    assert_mentions(&sandbox.rtrace(&["diff", "a", "absent"]).fails(), &["absent"]);
}

#[test]
#[ignore = "needs Open MPI, MPICH and perf events"]
fn a_deadlock_and_a_skipped_collective_are_named_while_they_last_and_after_a_kill() {
    for family in FAMILIES {
        let sandbox = Sandbox::new();
        let program = sandbox.build_faults(family);
        let cases = [
            (
                "hang-cycle",
                "cycles",
                json!([[0, 1, 2]]),
                "Deadlock: rank 0 waits for rank 1, which waits for rank 2,",
            ),
            ("hang-skip", "missing_ranks", json!([2]), "Rank 2 skipped MPI_Allreduce from hang"),
            ("hang-fence", "cycles", json!([[0, 1]]), "Deadlock: rank 0 waits for rank 1,"),
            ("hang-file", "cycles", json!([[0, 1]]), "Deadlock: rank 0 waits for rank 1,"),
            ("hang-spin", "missing_ranks", json!([2]), "main > hang > spin_for_ever"),
        ];
        for (fault, key, wanted, verdict) in cases {
            sandbox.clear();
            let mut job = sandbox.record_ranks(family, 4, &[], &program).arg(fault).start();
            let look =
                || serde_json::from_str(&sandbox.rtrace(&["stuck", ".", "--json"]).outcome().stdout).ok();
            let is_named = |found: &Value| {
                found[key] == wanted && found["verdicts"][0].as_str().unwrap_or_default().contains(verdict)
            };
            // The job is killed even if the hang is never named.
            let mut running = None;
            for _ in 0..600 {
                std::thread::sleep(Duration::from_millis(100));
                running = look().filter(is_named);
                if running.is_some() {
                    break;
                }
            }
            for process in sandbox.open().processes() {
                signal(process.meta.pid as i32, libc::SIGKILL);
            }
            // Open MPI's launcher may stay after it has reported a killed job. The ranks' end is checked below.
            for _ in 0..200 {
                if job.try_wait().unwrap().is_some() {
                    break;
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            job.kill().unwrap();
            assert!(!Outcome::of(job).status.success());
            let killed: Value = look().unwrap();
            assert!(
                running.is_some_and(|found| found["groups"][0]["state"] == "running") && is_named(&killed),
                "{killed:#}"
            );
            assert!(
                killed["groups"][0]["state"] == "stopped" && killed["groups"][0]["stack"][0] == "solve",
                "{killed:#}"
            );
            let report = Html::report(&sandbox, ". --plain-timeline");
            assert_mentions(&report.section("verdict").text(), &[verdict]);
        }
    }
}
