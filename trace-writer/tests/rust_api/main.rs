//! The Rust interface. A process has one trace, so each test records in a child process.

mod await_check;
mod futures;
mod layer;
mod server;
mod support;

use std::{env, fs, panic, thread};

use trace_writer::{
    Mode, Region, Timer, attribute, counter, end, flush, function, mark, scope, section, start, thread_name,
};

use self::support::{in_child, open, stories};

#[test]
fn a_scope_entered_in_a_pause_takes_its_attributes_and_open_regions_with_it() {
    let dir = in_child(|| {
        scope!("outer");
        for paused in [true, false] {
            if paused {
                trace_writer::pause();
            }
            scope!("middle");
            trace_writer::resume();
            attribute!("own", 1);
            section!("inner", attribute!("kept", 2));
            if paused {
                start!("unended");
            }
        }
        attribute!("last", 3);
    });
    let wanted = "+outer !rtrace: pause !rtrace: resume +inner kept:2 -inner +unended -unended \
                  +middle own:1 +inner kept:2 -inner -middle last:3 -outer";
    assert_eq!(stories(&open(&dir)), [wanted]);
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
    let line = include_str!("main.rs").lines().nth(outer.line as usize - 1).unwrap();
    assert_eq!(outer.file, file!());
    assert_eq!(line.trim(), "scope!(\"outer\");");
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
        assert!(run.problems()[0].to_string().contains("still running"));
    });
}

#[test]
fn a_program_that_records_nothing_leaves_nothing() {
    assert_eq!(fs::read_dir(in_child(flush).path()).unwrap().count(), 0);
}

#[test]
fn names_may_be_numbered_made_at_run_time_or_the_functions() {
    struct Grid;
    impl Grid {
        fn relax(level: u8) -> Option<u8> {
            function!();
            scope!("level", level);
            Some(section!(format!("made{level}"), level.checked_sub(1)?))
        }
    }
    let dir = in_child(|| assert_eq!([0, 1].map(Grid::relax), [None, Some(0)]));
    let name = "rust_api::names_may_be_numbered_made_at_run_time_or_the_functions::Grid::relax";
    let call = |level| format!("+{name} +level_{level} +made{level} -made{level} -level_{level} -{name}");
    assert_eq!(stories(&open(&dir)), [[0, 1].map(call).join(" ")]);
}

#[test]
fn attributes_keep_their_values() {
    let dir = in_child(|| {
        scope!("s");
        attribute!("a", -3);
        attribute!("b", u64::MAX);
        attribute!("c", 0.5_f32);
        attribute!("d", true);
        attribute!("e", String::from("text"));
    });
    assert_eq!(stories(&open(&dir)), [r#"+s a:-3 b:"18446744073709551615" c:0.5 d:"true" e:"text" -s"#]);
}

#[test]
fn code_can_pause_ask_and_time() {
    let dir = in_child(|| {
        assert!(trace_writer::mode() == Mode::Trace && trace_writer::prefix().starts_with("rust_api"));
        assert!(trace_writer::is_recording() && !trace_writer::pause());
        let timer = Timer::wall(63).unwrap();
        timer.start();
        section!("unseen", thread::sleep(std::time::Duration::from_millis(20)));
        timer.stop();
        assert!(!trace_writer::is_recording() && trace_writer::resume());
        assert!(timer.elapsed() >= 0.02 && Timer::cpu(63).unwrap().elapsed() == 0.0);
        assert_eq!(
            Timer::cpu(64).unwrap_err().to_string(),
            "there is no timer 64: they are numbered from 0 to 63"
        );
        timer.clear();
    });
    assert_eq!(stories(&open(&dir)), ["!rtrace: pause !rtrace: resume !wall timer 63 clear wall timer 63=0"]);
}

fn generic<T>(_: T) {
    function!();
}

struct Holder<T>(T);

impl<T> Holder<T> {
    fn method(&self) {
        function!();
    }
}

trait Blanket {
    fn for_all(&self);
}

impl<T> Blanket for T {
    fn for_all(&self) {
        function!();
    }
}

#[test]
fn a_generic_function_is_not_named_after_its_first_instance() {
    let dir = in_child(|| {
        generic(1_u8);
        generic(1_f64);
        Holder(1_u8).method();
        Holder(1_f64).method();
        1_u8.for_all();
        1_f64.for_all();
    });
    let names = ["rust_api::generic", "rust_api::Holder<_>::method", "<_ as rust_api::Blanket>::for_all"];
    let called_twice = names.map(|name| format!("+{name} -{name} +{name} -{name}"));
    assert_eq!(stories(&open(&dir)), [called_twice.join(" ")]);
}

/// The guest's contract, where the writer is part of a Rust program and shares its allocator.
#[allow(unsafe_code)]
mod contract {
    use std::io::Write;

    use corosensei::stack::{DefaultStack, Stack};

    use super::*;

    /// Runs `program` in a forked child, which has one thread, and returns its exit status.
    fn status_of_fork(program: impl FnOnce() -> i32) -> i32 {
        let mut status = 0;
        // SAFETY: the process's only other thread is the harness's, which is waiting and holds no lock.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(program()),
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        assert!(libc::WIFEXITED(status), "{status}");
        libc::WEXITSTATUS(status)
    }

    #[test]
    fn a_program_of_one_thread_may_unshare_and_exit_at_once() {
        let dir = in_child(|| {
            let program = || {
                section!("before", ());
                // SAFETY: it takes only a number. With this flag it only fails if there are other threads.
                let result = unsafe { libc::unshare(libc::CLONE_THREAD) };
                section!("after", 7 + result)
            };
            assert_eq!(status_of_fork(program), 7);
        });
        let run = open(&dir);
        assert_eq!(stories(&run), ["+before -before +after -after"]);
        assert_eq!(run.processes()[0].exit.map(|exit| exit.status), Some(7));
        assert_eq!(run.problems(), []);
    }

    #[test]
    fn a_process_ends_when_its_only_thread_leaves_by_the_exit_system_call() {
        let program = || {
            section!("before", ());
            // SAFETY: the call takes only a number, and the thread's stack is never used again.
            unsafe { libc::syscall(libc::SYS_exit, 3) };
            unreachable!();
        };
        let dir = in_child(|| assert_eq!(status_of_fork(program), 3));
        let run = open(&dir);
        assert_eq!(stories(&run), ["+before -before"]);
        assert_eq!(run.processes()[0].exit.map(|exit| exit.status), Some(3));
        assert_eq!(run.problems(), []);
    }

    #[test]
    fn running_out_of_memory_stops_the_recording_and_not_the_program() {
        let program = || {
            section!("before", ());
            let limit = libc::rlimit { rlim_cur: 1 << 20, rlim_max: 1 << 20 };
            // SAFETY: the pointer is to a local, and no block that `malloc` gives is used.
            unsafe {
                libc::setrlimit(libc::RLIMIT_AS, &limit);
                // The writer thread is at rest by now, and has asked for nothing that it has not got.
                thread::sleep(std::time::Duration::from_millis(250));
                while !std::hint::black_box(libc::malloc(16)).is_null() {}
            }
            for number in 0..100_000 {
                let mut name = [b' '; 16];
                write!(&mut name[..], "region {number}").unwrap();
                scope!(str::from_utf8(&name).unwrap());
                attribute!("number", number);
            }
            thread::sleep(std::time::Duration::from_millis(300));
            42
        };
        let dir = in_child(|| assert_eq!(status_of_fork(program), 42));
        let run = open(&dir);
        assert!(stories(&run)[0].starts_with("+before -before"));
        assert!(
            run.problems()
                .iter()
                .any(|problem| problem.is_incomplete() && problem.to_string().contains("memory"))
        );
    }

    #[test]
    fn an_event_takes_at_most_4_kib_of_stack_even_unoptimised() {
        const BYTES: usize = 16 << 10;
        in_child(|| {
            let mut stack = DefaultStack::new(BYTES).unwrap();
            let lowest = std::ptr::with_exposed_provenance::<u8>(stack.base().get() - BYTES);
            let mut used_by = |program: fn()| {
                corosensei::on_stack(&mut stack, program);
                // SAFETY: the bytes are the stack's, which began as zeros and is not in use.
                let bytes = unsafe { std::slice::from_raw_parts(lowest, BYTES) };
                BYTES - bytes.iter().take_while(|&&byte| byte == 0).count()
            };
            let untraced = used_by(|| ());
            let traced = used_by(|| {
                for number in 0..100_000 {
                    scope!("step");
                    counter!("number", number);
                }
            });
            assert!(traced - untraced <= 4096, "{traced} bytes, and {untraced} untraced");
        });
    }
}
