//! Other tools' writers and readers against our imports and exports.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use trace_core::codec::builder::Builder;
use trace_core::{Category, Detail, Event, Paradigm, TrackKind, meta};

use crate::support::devices::wheels_folder;
use crate::support::mpi::{Family, checked_messages};
use crate::support::{Execute, Sandbox, assert_mentions, count, source, warnings};

const FAMILY: Family = Family::OpenMpi;

impl Sandbox {
    /// Runs a script in `tests/peers`.
    pub fn peer(&self, script: &str, file: &str) -> String {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers").join(script);
        self.command(wheels_folder("python").join("bin/python")).arg(script).arg(file).succeeds().stdout
    }

    /// What another tool's reader finds in `file`.
    fn read_by_peer(&self, file: &str) -> Value {
        serde_json::from_str(&self.peer("read.py", file)).unwrap()
    }

    /// Our profile, in the shape that `read.py` gives.
    pub fn figures(&self, run: &str) -> Value {
        let mut sums = BTreeMap::<String, [u64; 4]>::new();
        for region in self.json(&["profile", run])["regions"].as_array().unwrap() {
            let own = sums.entry(region["name"].as_str().unwrap().into()).or_default();
            let keys = ["calls", "total_ns", "inclusive_ns", "exclusive_ns"];
            for (sum, key) in own.iter_mut().zip(keys) {
                *sum += count(region, key);
            }
        }
        json!(sums)
    }

    /// The lost time of each kind of wait.
    pub fn waits(&self, run: &str) -> BTreeMap<String, u64> {
        let mut sums = BTreeMap::new();
        for wait in self.analysis(run)["waits"].as_array().unwrap() {
            *sums.entry(wait["kind"].as_str().unwrap().into()).or_default() += count(wait, "lost_ns");
        }
        sums
    }

    /// Runs `rtrace convert ARGUMENTS`, whose second is an archive, and panics if `otf2-print` finds fault with that.
    #[track_caller]
    pub fn write_valid_otf2(&self, arguments: &[&str]) {
        self.rtrace(&["convert"]).args(arguments).succeeds();
        let printed = self.command("otf2-print").args(["--silent", "-Werror", arguments[1]]).succeeds();
        assert_eq!(printed.stderr, "");
    }
}

#[test]
fn every_command_takes_json_and_convert_cuts_it() {
    let sandbox = Sandbox::new();
    let event = |pid, ts| format!(r#"{{"ph":"X","name":"step","pid":{pid},"ts":{ts},"dur":1000}}"#);
    fs::write(sandbox.cwd().join("in"), [event(7, 0), event(7, 2000), event(9, 0)].join("\n")).unwrap();
    for command in
        ["info", "profile", "profile --tree", "analyze", "stuck", "dump", "diff in", "merge -o all.rtrace"]
    {
        sandbox.rtrace(&Vec::from_iter(command.split(' '))).arg("in").succeeds();
    }
    assert_eq!(sandbox.figures("all.rtrace"), json!({"step": [3, 3_000_000, 3_000_000, 3_000_000]}));
    sandbox
        .rtrace(&["convert", "in", "piece.json.gz", "--from", "0.9ms", "--to", "2.2ms", "--ranks", "0"])
        .succeeds();
    assert_eq!(sandbox.figures("piece.json.gz"), json!({"step": [2, 300_000, 300_000, 300_000]}));
    assert_mentions(
        &sandbox.rtrace(&["convert", "in", "piece.json.gz"]).fails(),
        &["piece.json.gz", "exists"],
    );
}

#[test]
#[ignore = "needs otf2-print and Python's otf2"]
fn libotf2s_archive_has_its_teams_streams_metrics_and_waits_and_comes_back_whole() {
    let sandbox = Sandbox::new();
    sandbox.peer("write_otf2.py", "theirs");
    let theirs = sandbox.read_by_peer("theirs/job.otf2");
    sandbox.rtrace(&["convert", "theirs", "ours.rtrace"]).succeeds();
    sandbox.write_valid_otf2(&["ours.rtrace", "back.otf2"]);
    assert_eq!(sandbox.read_by_peer("back.otf2"), theirs);
    assert_eq!(sandbox.details("attribute"), ["size=12"]);
    assert_eq!(
        sandbox.details("counter"),
        ["heap=5.0", "faults=0", "heap=9.0", "faults=10", "heap=7.0", "faults=25"]
    );
    for run in ["theirs", "back.otf2"] {
        assert_eq!(sandbox.figures(run), theirs["regions"]);
        let ticks = [("collective_wait", 150), ("late_sender", 100), ("openmp_barrier", 60)];
        assert_eq!(sandbox.waits(run), ticks.map(|(kind, ticks)| (kind.into(), 4 * ticks)).into());
        let stream = &sandbox.json(&["info", run])["tracks"][3];
        let facts = ["rank", "pid", "kind", "name", "spans"].map(|key| &stream[key]);
        assert_eq!(json!(facts), json!([1, 0, "device", "CUDA[0:7]", 2]));
    }
    assert_mentions(&warnings(&sandbox.json(&["info", "theirs"])), &["ThreadFork and ThreadJoin (2)"]);
}

#[test]
#[ignore = "needs otf2-print and Python's otf2"]
fn calling_contexts_scopes_of_metrics_and_regions_of_one_name_are_kept_apart() {
    let sandbox = Sandbox::new();
    sandbox.peer("write_contexts.py", "theirs");
    sandbox.rtrace(&["convert", "theirs", "ours.rtrace"]).succeeds();
    let wanted = json!({
        "main": [1, 900, 900, 200], "solve": [2, 650, 650, 350], "send": [3, 300, 300, 300], "init": [2, 50, 50, 50]
    });
    assert_eq!(sandbox.figures("theirs"), wanted);
    assert_eq!(
        sandbox.details("counter"),
        ["power (left)=10", "power (cpu #3)=20", "power (cpu #4)=30", "power=40"]
    );
    assert_mentions(&warnings(&sandbox.json(&["info", "theirs"])), &["in no profile: 1", "estimates: 3"]);

    sandbox.write_valid_otf2(&["theirs", "back.otf2"]);
    let definitions = sandbox.command("otf2-print").args(["-G", "back.otf2"]).succeeds().stdout;
    assert_mentions(&definitions, &[r#"File: "a.c""#, r#"File: "b.c""#]);
}

#[test]
#[ignore = "needs otf2-print and Python's otf2"]
fn libotf2_reads_an_archive_of_an_unfinished_rank_that_has_two_processes() {
    let sandbox = Sandbox::new();
    let process = |pid| {
        format!(
            r#"{{"ph":"M","name":"process_name","pid":{pid},"args":{{"rank":0,"finished":false}}}}
               {{"ph":"X","name":"step","pid":{pid},"ts":0,"dur":1}}"#
        )
    };
    fs::write(sandbox.cwd().join("in.json"), [1, 2].map(process).concat()).unwrap();
    sandbox.write_valid_otf2(&["in.json", "out.otf2"]);
    let definitions = sandbox.command("otf2-print").args(["-G", "out.otf2"]).succeeds().stdout;
    assert_mentions(&definitions, &["LOCATION_GROUP_PROPERTY", r#""rtrace unfinished""#, r#"Value: "true""#]);
    assert_eq!(sandbox.read_by_peer("out.otf2")["regions"], json!({"step": [2, 2000, 2000, 2000]}));
    assert!(!sandbox.rtrace(&["stuck", "out.otf2"]).succeeds().stdout.contains("has finished"));
}

#[test]
#[ignore = "needs Open MPI, otf2-print, and Python's otf2, duckdb and perfetto"]
fn other_readers_find_our_profile_and_messages_in_our_exports() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_mpi(FAMILY, &source("mpi/every_call.c"), &["-g"]);
    sandbox.record_ranks(FAMILY, 4, &[], program).succeeds();
    let run = sandbox.open();
    let figures = sandbox.figures(".");
    let rank = |end: trace_analysis::MessageEnd| {
        let (process, _) = run.track(end.track);
        i64::from(process.meta.rank)
    };
    // In the shape that `read.py` gives.
    let mut messages = Vec::new();
    for message in checked_messages(&run) {
        messages.push([rank(message.sent), rank(message.received), message.tag, message.bytes as i64]);
    }
    messages.sort_unstable();
    assert!(messages.len() > 100);

    sandbox.write_valid_otf2(&[".", "../a.otf2"]);
    sandbox.write_valid_otf2(&[".", "../piece.otf2", "--ranks", "1-2", "--from", "1ms"]);
    for file in ["../a.parquet", "../a.pftrace"] {
        sandbox.rtrace(&["convert", ".", file]).succeeds();
    }
    for file in ["../a.otf2", "../a.parquet", "../a.pftrace"] {
        let found = sandbox.read_by_peer(file);
        assert_eq!(found["messages"], json!(messages), "{file}");
        // Only the table has a row for each kind of call in a folded polling loop.
        let is_exact = |name: &str| {
            let is_polled = name.contains("Test") || name.contains("probe") || name.contains("get_status");
            // Calls on files may be only counted, and are then in no export.
            name.starts_with("MPI_") && (file.ends_with("parquet") || !is_polled)
        };
        for (name, row) in figures.as_object().unwrap().iter().filter(|(name, _)| is_exact(name)) {
            assert_eq!(&found["regions"][name], row, "{file} {name}");
        }
    }
    let ours = sandbox.info();
    let back = sandbox.json(&["info", "../a.otf2"]);
    for key in ["messages", "message_bytes", "unmatched_messages"] {
        assert_eq!(ours[key], back[key], "{key}");
    }
    // The archive has no samples, so it lasts from the first event to the last.
    let mut edges = Vec::new();
    for process in run.processes() {
        if let Some((first, last)) = process.extent() {
            edges.extend([first, last].map(|time| process.run_from_local(time)));
        }
    }
    assert_eq!(back["duration_ns"], edges.iter().max().unwrap() - edges.iter().min().unwrap());
}

#[test]
#[ignore = "needs otf2-print, and Python's otf2, duckdb and perfetto"]
fn other_readers_find_the_golden_samples_states_and_counts_in_our_exports() {
    let sandbox = Sandbox::new();
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/../trace-core/tests/golden/v1-samples.rtrace");
    let stacks = json!({"main;solve;résidu": 1, "[cut];solve;résidu": 1, "[lost]": 1, "main": 10});
    for file in ["a.parquet", "a.pftrace"] {
        let said = sandbox.rtrace(&["convert", golden, file]).succeeds().stderr;
        assert!(!said.contains("leaves out"), "{said}");
        let found = sandbox.read_by_peer(file);
        assert_eq!(found["stacks"], stacks, "{file}");
        assert_eq!(found["states"], json!({"running": 52_310, "preempted": 20, "blocked": 730}), "{file}");
        assert_eq!(found["rates"], json!({"~page-faults per second": 100}), "{file}");
        assert_eq!(found["regions"]["step"], json!([1, 5500, 5500, 5500]), "{file}");
    }
    let said = sandbox.rtrace(&["convert", golden, "a.json"]).succeeds().stderr;
    assert_mentions(&said, &["leaves out the samples"]);
    sandbox.write_valid_otf2(&[golden, "a.otf2"]);
    assert_eq!(sandbox.read_by_peer("a.otf2")["regions"], json!({"step": [1, 5500, 5500, 5500]}));
    // This piece has samples and no event.
    sandbox.write_valid_otf2(&[golden, "late.otf2", "--from", "20us"]);
    assert_eq!(sandbox.read_by_peer("late.otf2")["regions"], json!({}));
}

#[test]
#[ignore = "needs ViTE and Xvfb"]
fn vite_draws_our_archive() {
    let sandbox = Sandbox::new();
    sandbox.record_ranks(FAMILY, 3, &[], sandbox.build_scenes(FAMILY)).arg("ring").succeeds();
    sandbox.write_valid_otf2(&[".", "ring.otf2"]);
    sandbox
        .command("vite")
        .env("QT_QPA_PLATFORM", "offscreen")
        .args(["-f", "ring.otf2", "-e", "ring.svg"])
        .succeeds();
    assert_mentions(&fs::read_to_string(sandbox.cwd().join("ring.svg")).unwrap(), &["MPI Rank 2", "<rect"]);
}

#[test]
#[ignore = "needs Open MPI, EZTrace, LAMMPS and otf2-print"]
fn eztraces_archive_has_the_calls_that_we_record_and_gets_its_clocks_aligned() {
    let sandbox = Sandbox::new();
    let lammps = ["/usr/bin/lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"];
    sandbox.mpiexec(FAMILY, 2).args(["eztrace", "-t", "openmpi"]).args(lammps).succeeds();
    sandbox.record_ranks(FAMILY, 2, &[], lammps[0]).args(&lammps[1..]).succeeds();
    let theirs = sandbox.figures("lmp_trace");
    let ours = sandbox.figures(".");
    for name in ["MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Allreduce", "MPI_Bcast", "MPI_Sendrecv"] {
        assert!(theirs[name][0] == ours[name][0] && theirs[name][0].as_u64() > Some(0), "{name}");
    }
    let info = sandbox.json(&["info", "lmp_trace"]);
    assert_eq!(info["messages"], theirs["MPI_Send"][0]);
    assert_mentions(&warnings(&info), &["repeat an id", "receives that never end"]);

    // No rank may leave a barrier before the other has come.
    let mut enters = BTreeMap::<u64, Vec<u64>>::new();
    let mut leaves = BTreeMap::<u64, Vec<u64>>::new();
    let dump = sandbox.rtrace(&["dump", "lmp_trace"]).succeeds().stdout;
    for line in dump.lines().filter(|line| line.contains(r#""name":"MPI_Barrier""#)) {
        let event: Value = serde_json::from_str(line).unwrap();
        let times = if event["event"] == "leave" { &mut leaves } else { &mut enters };
        times.entry(count(&event, "rank")).or_default().push(count(&event, "time_ns"));
    }
    for (rank, other) in [(0, 1), (1, 0)] {
        assert_eq!(enters[&rank].len(), 5, "{enters:?}");
        for (&came, &left) in enters[&rank].iter().zip(&leaves[&other]) {
            assert!(came <= left + 10_000, "{enters:?} {leaves:?}");
        }
    }
    sandbox.write_valid_otf2(&["lmp_trace", "again.otf2"]);
}

#[test]
#[ignore = "needs clang, CMake and Node"]
fn what_compilers_and_runtimes_write_has_the_spans_that_a_json_parser_finds() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.cwd().join("a.cpp"), "#include <vector>\nstd::vector<int> v(3);\n").unwrap();
    fs::write(
        sandbox.cwd().join("CMakeLists.txt"),
        "project(a NONE)\nforeach(i RANGE 9)\nset(x ${i})\nendforeach()\n",
    )
    .unwrap();
    let script = "for (let i = 0; i < 5; i++) require('fs').statSync('.')";
    for (file, command) in [
        ("a.json", &["clang++", "-ftime-trace", "-c", "a.cpp"][..]),
        (
            "cmake.json",
            &["cmake", "-B", "build", "--profiling-format=google-trace", "--profiling-output=cmake.json"],
        ),
        ("node_trace.1.log", &["node", "--trace-event-categories", "v8,node.fs.sync", "-e", script]),
    ] {
        sandbox.command(command[0]).args(&command[1..]).succeeds();
        let all: Value = serde_json::from_slice(&fs::read(sandbox.cwd().join(file)).unwrap()).unwrap();
        let mut wanted = BTreeMap::<&str, u64>::new();
        for event in all.get("traceEvents").unwrap_or(&all).as_array().unwrap() {
            if "XBb".contains(event["ph"].as_str().unwrap()) {
                *wanted.entry(event["name"].as_str().unwrap()).or_default() += 1;
            }
        }
        let found = sandbox.figures(file);
        assert!(wanted.len() > 2);
        for (name, calls) in wanted {
            assert_eq!(found[name][0], calls, "{file} {name}");
        }
    }
}

#[test]
#[ignore = "needs otf2-print and Python's otf2"]
fn libotf2s_files_locks_and_windows_count_once_and_come_back() {
    let sandbox = Sandbox::new();
    sandbox.peer("write_io.py", "theirs");
    sandbox.write_valid_otf2(&["theirs", "back.otf2"]);
    for run in ["theirs", "back.otf2"] {
        let file = &sandbox.file_profile(run)["/data/out"];
        let keys = ["writes", "written_bytes", "write_ns", "metadata_calls", "metadata_ns"];
        assert_eq!(keys.map(|key| count(file, key)), [3, 6000, 150, 1, 10], "{run}");
        assert_eq!(file["sequential_share"], 2.0 / 3.0);
        let lock = &sandbox.json(&["profile", run, "--locks"])["locks"][0];
        assert_eq!((&lock["name"], &lock["wait_ns"]), (&json!("lock 5"), &json!(70)), "{run}");
        assert_eq!(sandbox.json(&["info", run])["one_sided_bytes"], 640);
    }
    let printed = sandbox.command("otf2-print").arg("back.otf2").succeeds().stdout;
    assert_mentions(&printed, &["THREAD_ACQUIRE_LOCK", "RMA_PUT", "IO_OPERATION_COMPLETE"]);
}

#[test]
fn floods_of_reads_and_writes_come_back_from_otf2() {
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.compile("files/forms.c", &[])).succeeds();
    sandbox.rtrace(&["convert", ".", "../run.otf2"]).succeeds();
    let [ours, back] = [".", "../run.otf2"].map(|run| sandbox.file_profile(run));
    for name in ["flood", "plain", "backwards", "stdio"] {
        for key in
            ["reads_by_size", "writes_by_size", "read_bytes", "written_bytes", "write_ns", "sequential_share"]
        {
            assert_eq!(back[name][key], ours[name][key], "{key} of {name}");
        }
    }
}

#[test]
#[ignore = "needs otf2-print"]
fn libotf2_finds_nccls_collectives_as_parameters_and_not_as_mpis() {
    let sandbox = Sandbox::new();
    let mut trace = Builder::new(Vec::new(), &meta::Process::default());
    trace.define(&meta::Communicator {
        id: 1,
        parent: 0,
        key: 0xab,
        name: String::new(),
        members: vec![0, 1].into(),
        remote_members: Default::default(),
        paradigm: Paradigm::Nccl,
    });
    let call = trace.name("ncclBroadcast", Category::User);
    let name = trace.name("ncclDevKernel_Broadcast", Category::Kernel);
    let operation = trace.name("Broadcast", Category::User);
    let thread = trace.track("main", TrackKind::Thread);
    let stream = trace.track("stream", TrackKind::Device);
    let enqueued = Detail::CollectiveEnqueued { communicator: 1, operation, root: 1, sequence: 6 };
    let kernel = Detail::Interval { name, duration_ns: 50, lane: 0, link: 0 };
    let part = Detail::IntervalCollective {
        communicator: 1,
        operation,
        root: 1,
        sent_bytes: 0,
        received_bytes: 512,
        sequence: 6,
    };
    for (track, time, event) in [
        (thread, 0, Event::Enter(call)),
        (thread, 5, Event::Detail(enqueued)),
        (thread, 10, Event::Leave(call)),
        (stream, 20, Event::Detail(kernel)),
        (stream, 20, Event::Detail(part)),
    ] {
        trace.event(track, time, event).unwrap();
    }
    fs::write(sandbox.cwd().join("run.rtrace"), trace.finish().unwrap()).unwrap();

    sandbox.write_valid_otf2(&["run.rtrace", "a.otf2"]);
    let printed = sandbox.command("otf2-print").args(["--show-all", "a.otf2"]).succeeds().stdout;
    assert_mentions(&printed, &[r#"Value: "Broadcast""#, r#"Value: "0xab""#, "Value: 512"]);
    assert_eq!(printed.matches("Value: 6\n").count(), 2, "{printed}");
    assert!(!printed.contains("MPI_COLLECTIVE") && !printed.contains("COMM_GROUP"), "{printed}");
}
