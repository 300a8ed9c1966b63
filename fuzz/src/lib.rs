//! Gives any bytes to each parser, and puts what it accepts to work. A panic is a fault.

mod frames;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use trace_analysis::{Scope, View};
use trace_core::read::{self, Options, Run};
use trace_core::times::TimeTable;
use trace_query::fuzzing::Ends;
use trace_writer::adapter::{Config, escape, split_options};

/// One parser.
pub struct Target {
    /// What `fuzz/run` calls it.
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
    Target { name: "remote", seeds: || ENDS.samples(), take: |bytes| ENDS.take(bytes) },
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

static ENDS: LazyLock<Ends> = LazyLock::new(|| Ends::open(&golden("v1.rtrace")));

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../trace-core/tests/golden").join(name)
}

fn contents(path: PathBuf) -> Vec<u8> {
    fs::read(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

/// Writes the files of an input under these names, and opens the first.
fn open(mut bytes: &[u8], names: &[&str]) -> bool {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    fs::create_dir(folder.path().join("run")).expect("it is writable");
    for name in names {
        let end = bytes.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
        fs::write(folder.path().join(name), &bytes[..end.unwrap_or(bytes.len())]).expect("it is writable");
        let Some(end) = end else { break };
        bytes = &bytes[end + NEXT_FILE.len()..];
    }
    let path = folder.path().join(names[0]);
    let _ = read::verify(&path);
    trace_convert::open(&[path], &Options::default(), &Default::default()).map(|run| work_on(&run)).is_ok()
}

fn work_on(run: &Run) {
    let all = Scope::default();
    trace_analysis::summary(run);
    trace_analysis::profile(run, &all);
    trace_analysis::tree(run, &all, View::TopDown);
    trace_analysis::analyze(run, &all, trace_analysis::USUAL_THRESHOLD);
    trace_analysis::stuck(run, None);
    run.zoom(&Vec::from_iter(run.track_indexes().take(8)), 0, run.duration().saturating_add(1), 100);
}

fn rtrace(bytes: &[u8]) -> bool {
    open(&frames::with_checksums(bytes), &["run.rtrace", "run.rtrace.rings"])
}

fn rtrace_seeds() -> Vec<Vec<u8>> {
    let [sealed, tiered, killed, rings] =
        ["v1.rtrace", "v1-tiers.rtrace", "v1-killed.rtrace", "v1-killed.rtrace.rings"]
            .map(golden)
            .map(contents);
    vec![
        frames::unpacked(&sealed),
        frames::unpacked(&tiered),
        [frames::unpacked(&killed), rings].join(NEXT_FILE),
        sealed,
    ]
}

/// The golden run in another format, whose files these are.
fn exported(names: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let run = Run::open(&[golden("v1.rtrace")], &Options::default()).expect("it opens");
    trace_convert::convert(&run, &Scope::default(), &folder.path().join(names[0])).expect("it is written");
    Vec::from_iter(names.iter().map(|name| contents(folder.path().join(name)))).join(NEXT_FILE)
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

/// As options, as a time table, and as the value of a flag.
fn config(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (config, complaints) = Config::new(&split_options(&text));
    config.split_prefix();
    let option = format!("prefix=a{}", escape(&text));
    assert_eq!(split_options(&option), [option]);
    let is_flag =
        text.parse::<trace_analysis::Ranks>().is_ok() | trace_analysis::units::parse_time(&text).is_ok();
    is_flag | complaints.is_empty() | (TimeTable::parse(&text).is_ok() && open(bytes, &["run.times.txt"]))
}

fn config_seeds() -> Vec<Vec<u8>> {
    let texts = [
        r"both:threads=main:exclude=tiny_*,std::*,a\,b:include=?x:depth=9:paused",
        r"buffer=1.5M:max-size=2GiB:throttle=1000,2us:write=plain:clock=monotonic:prefix=a/b\:c:mpi=off",
        "0,4-7",
        "1.5ms",
    ];
    texts.map(Vec::from).into_iter().chain([contents(golden("v1.times.txt"))]).collect()
}
