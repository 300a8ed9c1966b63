//! Recording in a child process, and reading what it has left.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, process, thread};

use trace_core::codec::Visitor;
use trace_core::read::{Names, Options, Run, Track};
use trace_core::{Category, Detail, LocalNs, NameId, Open};

const IS_CHILD: &str = "RUST_API_TEST_CHILD";

/// Runs the calling test again in a child process, in which `program` is all that it does.
pub fn in_child(program: impl FnOnce()) -> tempfile::TempDir {
    in_child_with("", program)
}

/// Like [`in_child`], with `RTRACE` set to `options`.
pub fn in_child_with(options: &str, program: impl FnOnce()) -> tempfile::TempDir {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env("RTRACE", options);
    run_child(command, program)
}

/// Like [`in_child`], under the `rtrace record` that has been built beside the test.
pub fn in_recorded_child(program: impl FnOnce()) -> tempfile::TempDir {
    let test_program = env::current_exe().unwrap();
    let profile_folder = test_program.parent().unwrap().parent().unwrap();
    let mut command = Command::new(profile_folder.join("rtrace"));
    command.args(["record", "--sample=off", "--io=off", "--locks=off", "--"]).arg(&test_program);
    command.env_remove("RTRACE").env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    run_child(command, program)
}

fn run_child(mut command: Command, program: impl FnOnce()) -> tempfile::TempDir {
    if env::var_os(IS_CHILD).is_some() {
        program();
        process::exit(0);
    }
    let dir = tempfile::tempdir().unwrap();
    let output = command
        .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--include-ignored"])
        .current_dir(&dir)
        .env(IS_CHILD, "1")
        .env("RTRACE_OUTPUT", dir.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    print!("{}", String::from_utf8_lossy(&output.stdout));
    dir
}

pub fn open(dir: impl AsRef<std::path::Path>) -> Run {
    Run::read_native(&[dir], &Options::default()).unwrap()
}

/// A track's events as text: `+` enters, `-` leaves, `!` is a mark, `=` sets a counter and `:` attaches.
fn story(track: &Track) -> String {
    struct Teller<'a> {
        names: &'a Names,
        words: Vec<String>,
    }

    impl Teller<'_> {
        /// Stalls are left out, since they depend on the machine's load.
        fn tell_of_span(&mut self, sign: char, name: NameId) {
            let name = self.names.get(name);
            if name.category != Category::Tracer {
                self.words.push(format!("{sign}{}", name.text));
            }
        }
    }

    impl Visitor for Teller<'_> {
        fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
            self.tell_of_span('+', name);
        }

        fn leave(&mut self, _: LocalNs, open: Open, _: &[Open]) {
            self.tell_of_span('-', open.name);
        }

        fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
            let text = |name| &self.names.get(name).text;
            let word = match detail {
                Detail::Mark { name } => format!("!{}", text(name)),
                Detail::Counter { name, value } => format!("{}={value}", text(name)),
                Detail::AttributeInt { key, value } => format!("{}:{value}", text(key)),
                Detail::AttributeFloat { key, value } => format!("{}:{value:?}", text(key)),
                Detail::AttributeText { key, value } => format!("{}:{:?}", text(key), text(value)),
                other => format!("{other:?}"),
            };
            self.words.push(word);
        }
    }

    let mut teller = Teller { names: track.names(), words: Vec::new() };
    track.visit(&mut teller);
    teller.words.join(" ")
}

/// The story of each thread of the first process.
pub fn stories(run: &Run) -> Vec<String> {
    run.processes()[0].tracks.iter().filter(|track| track.is_nested()).map(story).collect()
}

/// A span of an asynchronous region.
#[derive(Debug)]
pub struct AsyncSpan {
    pub name: String,
    pub start: LocalNs,
    pub duration_ns: u64,
    pub attributes: BTreeMap<String, String>,
}

/// The asynchronous spans of the first process, in the order in which they ended.
pub fn async_spans(run: &Run) -> Vec<AsyncSpan> {
    struct Collector<'a> {
        names: &'a Names,
        spans: Vec<AsyncSpan>,
    }

    impl Visitor for Collector<'_> {
        fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
            let text = |name| self.names.get(name).text.clone();
            let (key, value) = match detail {
                Detail::Interval { name, duration_ns, .. } => {
                    let attributes = BTreeMap::new();
                    self.spans.push(AsyncSpan { name: text(name), start, duration_ns, attributes });
                    return;
                }
                Detail::AttributeInt { key, value } => (key, value.to_string()),
                Detail::AttributeText { key, value } => (key, text(value)),
                other => panic!("{other:?} is on an asynchronous track"),
            };
            let earlier = self.spans.last_mut().unwrap().attributes.insert(text(key), value);
            assert_eq!(earlier, None);
        }
    }

    let process = &run.processes()[0];
    let mut collector = Collector { names: process.names(), spans: Vec::new() };
    for track in &process.tracks {
        if !track.is_nested() {
            track.visit(&mut collector);
        }
    }
    collector.spans
}
