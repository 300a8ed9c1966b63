//! The Rust interface. A process has one trace, so each test records in a child process.

use std::process::Command;
use std::{env, fs, panic, process, thread};

use trace_core::chunk::Visitor;
use trace_core::read::{Names, Options, Run, Track};
use trace_core::{Detail, LocalNs, NameId, Open};
use trace_writer::{Region, counter, end, flush, mark, scope, start, thread_name};

const IS_CHILD: &str = "RUST_API_TEST_CHILD";

/// Runs the calling test again in a child process, in which `program` is all that it does.
fn in_child(program: impl FnOnce()) -> tempfile::TempDir {
    if env::var_os(IS_CHILD).is_some() {
        program();
        process::exit(0);
    }
    let dir = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env_remove("RTRACE")
        .env(IS_CHILD, "1")
        .env("RTRACE_OUTPUT", dir.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    dir
}

fn open(dir: impl AsRef<std::path::Path>) -> Run {
    Run::open(&[dir], &Options::default()).unwrap()
}

/// A track's events as text: `+` enters, `-` leaves, `!` is a mark and `=` sets a counter.
fn story(track: &Track) -> String {
    struct Teller<'a>(&'a Names, Vec<String>);
    impl Visitor for Teller<'_> {
        fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
            self.1.push(format!("+{}", self.0.get(name).text));
        }

        fn leave(&mut self, _: LocalNs, open: Open, _: &[Open]) {
            self.1.push(format!("-{}", self.0.get(open.name).text));
        }

        fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
            self.1.push(match detail {
                Detail::Mark { name } => format!("!{}", self.0.get(name).text),
                Detail::Counter { name, value } => format!("{}={value}", self.0.get(name).text),
                other => format!("{other:?}"),
            });
        }
    }
    let mut teller = Teller(track.names(), Vec::new());
    track.visit(&mut teller);
    teller.1.join(" ")
}

fn stories(run: &Run) -> Vec<String> {
    run.processes()[0].tracks.iter().map(story).collect()
}

#[test]
fn every_macro_records_what_it_says() {
    let dir = in_child(|| {
        scope!("outer");
        scope!("second");
        start!("phase");
        mark!("here");
        counter!("level", -0.25);
        end!("phase");
        for index in 0..2 {
            let _guard = Region::named(&format!("made{index}")).scope();
        }
    });
    let run = open(&dir);
    let expected =
        "+outer +second +phase !here level=-0.25 -phase +made0 -made0 +made1 -made1 -second -outer";
    assert_eq!(stories(&run), [expected]);
    assert!(run.processes()[0].finished && run.problems().is_empty());
    let outer = run.processes()[0].names().all().iter().find(|name| name.text == "outer").unwrap();
    let line = include_str!("rust_api.rs").lines().nth(outer.line as usize - 1).unwrap();
    assert_eq!((outer.file.as_str(), line.trim()), (file!(), "scope!(\"outer\");"));
}

#[test]
fn a_panic_ends_the_scopes_that_it_passes() {
    let dir = in_child(|| {
        let failed = panic::catch_unwind(|| {
            scope!("doomed");
            panic!("on purpose");
        });
        counter!("failed", f64::from(failed.is_err()));
    });
    assert_eq!(stories(&open(&dir)), ["+doomed -doomed failed=1"]);
}

#[test]
fn a_track_takes_the_name_of_its_thread_unless_it_is_given_one() {
    let dir = in_child(|| {
        let run =
            |body: fn()| thread::Builder::new().name("spawned".into()).spawn(body).unwrap().join().unwrap();
        run(|| mark!("a"));
        run(|| {
            mark!("b");
            thread_name("a name longer than the system allows");
        });
    });
    let run = open(&dir);
    let names: Vec<_> = run.processes()[0].tracks.iter().map(|track| &track.meta.name).collect();
    assert_eq!(names, ["spawned", "a name longer than the system allows"]);
    assert_eq!(stories(&run), ["!a", "!b"]);
}

#[test]
fn a_thread_local_destructor_may_record() {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            scope!("farewell");
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });

    let dir = in_child(|| thread::spawn(|| FAREWELL.with(|_| mark!("alive"))).join().unwrap());
    assert_eq!(stories(&open(&dir)), ["!alive +farewell -farewell"]);
}

#[test]
fn flush_shows_a_running_process_to_readers() {
    in_child(|| {
        scope!("running");
        flush();
        let run = open(env::var_os("RTRACE_OUTPUT").unwrap());
        assert_eq!(stories(&run), ["+running"]);
        assert!(run.problems()[0].text.contains("still running"));
    });
}

#[test]
fn a_program_that_records_nothing_leaves_nothing() {
    assert_eq!(fs::read_dir(in_child(flush).path()).unwrap().count(), 0);
}
