//! Gives any bytes to each parser, and puts what it accepts to work. A panic is a fault.

mod frames;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use trace_analysis::{Ranks, Scope, View, causality, health, lookup, profiles};
use trace_core::TIME_LIMIT;
use trace_core::format::time_table::TimeTable;
use trace_core::read::{self, Options, Process, Run};
use trace_source::Progress;
use trace_source::fuzzing::Ends;
use trace_writer::adapter::{Config, escape, split_options};

/// One parser.
pub struct Target {
    /// The name that `fuzz/run` takes.
    pub name: &'static str,
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the parser accepted the bytes.
    pub take: fn(&[u8]) -> bool,
}

/// Every parser that is written here.
pub static TARGETS: [Target; 5] = [
    Target { name: "rtrace", seeds: rtrace_seeds, take: rtrace },
    Target { name: "otf2", seeds: || vec![exported(&OTF2_FILES)], take: |bytes| open(bytes, &OTF2_FILES) },
    Target { name: "json", seeds: json_seeds, take: |bytes| open(bytes, &["run.json"]) },
    Target { name: "config", seeds: config_seeds, take: config },
    Target { name: "remote", seeds: || ENDS.iter().flat_map(Ends::seeds).collect(), take: remote },
];

/// What stands between the files in one input.
const NEXT_FILE: &[u8] = b"\n-- next file --\n";
const OTF2_FILES: [&str; 10] = [
    "run.otf2",
    "run.def",
    "run/0.evt",
    "run/0.def",
    "run/1.evt",
    "run/1.def",
    "run/2.evt",
    "run/2.def",
    "run/3.evt",
    "run/3.def",
];

/// A server of a run without samples, and one of a run with them.
static ENDS: LazyLock<[Ends; 2]> =
    LazyLock::new(|| ["v1.rtrace", "v1-samples.rtrace"].map(|name| Ends::open(&golden(name))));

fn remote(bytes: &[u8]) -> bool {
    ENDS.each_ref().map(|ends| ends.take(bytes)).contains(&true)
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../trace-core/tests/golden").join(name)
}

fn contents(path: PathBuf) -> Vec<u8> {
    fs::read(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

/// Splits an input into files with these names, and opens the first. Returns whether that worked.
fn open(mut input: &[u8], names: &[&str]) -> bool {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    fs::create_dir(folder.path().join("run")).expect("the folder is writable");
    for name in names {
        let separator = input.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
        let file = &input[..separator.unwrap_or(input.len())];
        fs::write(folder.path().join(name), file).expect("the folder is writable");
        let Some(separator) = separator else { break };
        input = &input[separator + NEXT_FILE.len()..];
    }
    let path = folder.path().join(names[0]);
    let _ = read::find_damage(&path);
    let Ok(run) = open_run(&path) else { return false };
    analyse(&run).expect("nothing cancels the analyses");
    true
}

fn open_run(path: &Path) -> Result<Run, trace_source::OpenError> {
    trace_source::open(&[path], &Options::default(), &Progress::default())
}

/// Puts a run through the main analyses, and zooms on its first tracks.
fn analyse(run: &Run) -> Result<(), read::Cancelled> {
    const ZOOMED_TRACKS: usize = 8;
    const PIXELS: u32 = 100;
    let whole_run = Scope::default();
    health::summary(run)?;
    profiles::profile(run, &whole_run)?;
    profiles::tree(run, &whole_run, View::TopDown)?;
    causality::analyze(run, &whole_run, trace_analysis::USUAL_THRESHOLD)?;
    causality::stuck(run, None)?;
    let tracks: Vec<_> = run.track_indexes().take(ZOOMED_TRACKS).collect();
    run.zoom(&tracks, 0, run.duration().saturating_add(1), PIXELS);
    for process in run.processes() {
        read_samples(process);
    }
    profiles::functions(run, &whole_run)?;
    lookup::series(run)?;
    Ok(())
}

/// Reads a process's samples and states, whole and through a window, and copies that window.
fn read_samples(process: &Process) {
    let (Some(samples), Some((start, end))) = (&process.samples, process.lifetime()) else { return };
    let third = (end - start) / 3;
    let window = start + third..end - third;
    for thread in process.tracks.iter().filter_map(|track| track.sampled.as_ref()) {
        for trigger in thread.triggers() {
            for sample in thread.samples(trigger, 0, TIME_LIMIT) {
                assert!((start..=end).contains(&sample.time));
                assert!(!samples.stacks().frames(sample.path).is_empty());
            }
        }
        assert!(thread.state_times(window.start, window.end).total_ns() <= window.end - window.start);
        assert!(thread.states(window.start, window.end).all(|slice| window.contains(&slice.start)));
    }
    process.write_samples(&mut io::sink(), 0, &[window]).expect("the sink takes any write");
}

fn rtrace(bytes: &[u8]) -> bool {
    open(&frames::with_checksums(bytes), &["run.rtrace", "run.rtrace.rings"])
}

fn rtrace_seeds() -> Vec<Vec<u8>> {
    let sealed = contents(golden("v1.rtrace"));
    let entropy_coded = contents(golden("v1-tiers.rtrace"));
    let killed = contents(golden("v1-killed.rtrace"));
    let rings = contents(golden("v1-killed.rtrace.rings"));
    let sampled = frames::unpacked(&contents(golden("v1-samples.rtrace")));
    vec![
        frames::unpacked(&sealed),
        frames::with_provisional_samples(&sampled),
        sampled,
        frames::unpacked(&entropy_coded),
        [frames::unpacked(&killed), rings].join(NEXT_FILE),
        sealed,
    ]
}

/// The golden run in the format whose files have these names, as one input.
fn exported(names: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let run = open_run(&golden("v1.rtrace")).expect("the golden run opens");
    let output = folder.path().join(names[0]);
    trace_convert::convert(&run, &Scope::default(), &output).expect("the export is written");
    let files: Vec<Vec<u8>> = names.iter().map(|name| contents(folder.path().join(name))).collect();
    files.join(NEXT_FILE)
}

fn json_seeds() -> Vec<Vec<u8>> {
    let phases = r#"{"baseTimeNanoseconds":5,"distributedInfo":{"rank":1,"world_size":2},"traceEvents":[
{"ph":"B","name":"a\u00e9\n","pid":1,"tid":"t","ts":1.5e0},{"ph":"E","pid":1,"tid":"t","ts":"9"},
{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":2,"dur":3,"args":{"correlation":4,"stream":7,"x":[1,{}]}},
{"ph":"b","cat":"c","id":"0x1","name":"s","ts":3},{"ph":"e","cat":"c","id":"0x1","name":"s","ts":4},
{"ph":"s","id":2,"ts":2,"pid":1,"tid":"t"},{"ph":"f","id":2,"ts":3,"pid":1,"tid":"t"},
{"ph":"C","name":"n","ts":5,"args":{"v":-1e3}},{"ph":"i","name":"m","ts":6},
{"ph":"M","name":"thread_name","pid":1,"tid":"t","args":{"name":"main"}}]}"#;
    vec![phases.into(), exported(&["run.json"]), exported(&["run.json.gz"])]
}

/// Takes the bytes as options, as the value of a flag, and as a time table.
fn config(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (config, complaints) = Config::new(&split_options(&text));
    config.split_prefix();
    let option = format!("prefix=a{}", escape(&text));
    assert_eq!(split_options(&option), [option]);
    let is_ranks = text.parse::<Ranks>().is_ok();
    let is_time = trace_report::units::parse_time(&text).is_ok();
    let is_table = TimeTable::parse(&text).is_ok() && open(bytes, &["run.times.txt"]);
    complaints.is_empty() || is_ranks || is_time || is_table
}

fn config_seeds() -> Vec<Vec<u8>> {
    let texts = [
        r"both:threads=main:exclude=tiny_*,std::*,a\,b:include=?x:depth=9:paused",
        r"buffer=1.5M:max-size=2GiB:throttle=1000,2us:write=plain:clock=monotonic:prefix=a/b\:c:mpi=off",
        "0,4-7",
        "1.5ms",
    ];
    let mut seeds = texts.map(Vec::from).to_vec();
    seeds.push(contents(golden("v1.times.txt")));
    seeds
}
