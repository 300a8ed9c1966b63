//! The layer for the `tracing` crate.

use std::fmt::{self, Debug};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use trace_core::read::Run;
use tracing::field::Empty;
use tracing::{Event, Subscriber, info, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::support::{async_spans, in_child, in_child_with, in_recorded_child, open, stories};

pub fn install() {
    let subscriber = tracing_subscriber::registry().with(trace_writer::Layer::new());
    tracing::subscriber::set_global_default(subscriber).unwrap();
}

fn async_names(run: &Run) -> Vec<String> {
    async_spans(run).into_iter().map(|span| span.name).collect()
}

#[test]
fn a_span_that_is_entered_once_is_on_its_thread_with_its_target_and_fields() {
    let dir = in_child(|| {
        install();
        let outer = info_span!("outer", size = 3, kind = ?Some(1), error = Empty).entered();
        info_span!(target: "a", "run", large = u64::MAX).in_scope(|| ());
        info_span!(target: "b", "run", path = "/").in_scope(|| ());
        outer.record("error", 0.5);
    });
    let run = open(&dir);
    let outer = "rust_api::layer::outer";
    let inner = r#"+a::run large:"18446744073709551615" -a::run +b::run path:"/" -b::run"#;
    assert_eq!(stories(&run), [format!(r#"+{outer} {inner} size:3 kind:"Some(1)" error:0.5 -{outer}"#)]);
    assert_eq!(async_names(&run), [""; 0]);
    assert!(run.processes()[0].names().all().iter().any(|name| name.text == outer && name.file == file!()));
}

#[test]
fn an_event_keeps_its_level_target_message_and_fields() {
    let dir = in_child(|| {
        install();
        info!(target: "web", status = 200, path = "/a b", "request {} done", 7);
        tracing::error!(target: "db", code = -1);
    });
    let wanted = r#"!INFO web: request 7 done status=200 path="/a b" !ERROR db: code=-1"#;
    assert_eq!(stories(&open(&dir)), [wanted]);
}

#[test]
fn a_span_that_is_entered_again_is_one_whole_span() {
    let dir = in_child(|| {
        install();
        let request = |id: u32| info_span!(target: "web", "request", id, status = Empty);
        let [polled, early, late] = [1, 2, 3].map(request);
        early.in_scope(|| ());
        polled.in_scope(|| ());
        thread::sleep(Duration::from_millis(20));
        thread::scope(|scope| scope.spawn(|| polled.in_scope(|| ())).join().unwrap());
        polled.record("status", "found");
        late.in_scope(|| ());
        drop([polled, early, late]);
    });
    let run = open(&dir);
    let spans = async_spans(&run);
    assert_eq!(async_names(&run), ["web::request"; 3]);
    assert_eq!(Vec::from_iter(spans.iter().map(|span| &span.attributes["id"])), ["1", "2", "3"]);
    assert_eq!(spans[0].attributes["status"], "found");
    assert!(spans[0].duration_ns >= 20_000_000);
    // A span ends at its last exit, however late it closes.
    assert!(spans[1].start + spans[1].duration_ns <= spans[0].start);
    let threads = stories(&run).join(" ");
    assert_eq!(threads.matches("+web::request (busy)").count(), 4);
    assert_eq!(threads.matches('+').count(), 4);
}

#[test]
fn a_name_whose_first_span_was_entered_once_stays_on_its_thread() {
    let dir = in_child(|| {
        install();
        for entries in [1, 2] {
            let span = info_span!(target: "a", "mixed");
            for _ in 0..entries {
                span.in_scope(|| ());
            }
        }
    });
    let run = open(&dir);
    assert_eq!(stories(&run), [["+a::mixed -a::mixed"; 3].join(" ")]);
    assert_eq!(async_names(&run), ["a::mixed"]);
}

#[test]
fn filters_and_pauses_apply_to_whole_spans() {
    let dir = in_child_with("exclude=a::hidden", || {
        install();
        let hidden = info_span!(target: "a", "hidden");
        let begun_in_pause = info_span!(target: "a", "shown");
        let shown = info_span!(target: "a", "shown");
        trace_writer::pause();
        begun_in_pause.in_scope(|| info!("unseen"));
        trace_writer::resume();
        for span in [&begun_in_pause, &hidden, &hidden, &hidden, &shown, &shown] {
            span.in_scope(|| ());
        }
    });
    let run = open(&dir);
    let entries = ["+a::shown (busy) -a::shown (busy)"; 3].join(" ");
    assert_eq!(stories(&run), [format!("!rtrace: pause !rtrace: resume {entries}")]);
    assert_eq!(async_names(&run), ["a::shown"]);
}

#[test]
fn a_span_that_is_open_at_exit_counts_as_unfinished() {
    let dir = in_child(|| {
        install();
        let span = info_span!(target: "a", "hung");
        span.in_scope(|| ());
        span.in_scope(|| ());
        std::mem::forget(span);
    });
    let run = open(&dir);
    let process = &run.processes()[0];
    let totals = process.tracks.iter().flat_map(|track| &track.totals);
    let unfinished = totals.map(|totals| (process.names().get(totals.name).text.as_str(), totals.unfinished));
    assert_eq!(Vec::from_iter(unfinished), [("a::hung", 1)]);
}

/// Under `rtrace record`, the program's copy of the writer forwards all of this to `librtrace`.
#[test]
#[ignore = "needs the rtrace command, which `cargo test --workspace` builds"]
fn whole_spans_fields_and_messages_reach_a_preloaded_writer() {
    let dir = in_recorded_child(|| {
        assert!(!trace_writer::adapter::is_recorder());
        install();
        let by_hand = trace_writer::begin_async!("by hand");
        trace_writer::attribute!(by_hand, "path", "/");
        for path in ["/a", "/b"] {
            let request = info_span!(target: "web", "request", path = Empty);
            request.in_scope(|| ());
            request.in_scope(|| info!(target: "web", "served {path}"));
            request.record("path", path);
        }
    });
    let run = open(&dir);
    assert_eq!(run.problems(), []);
    let spans = async_spans(&run);
    let paths = spans.iter().map(|span| format!("{} {}", span.name, span.attributes["path"]));
    assert_eq!(Vec::from_iter(paths), ["web::request /a", "web::request /b", "by hand /"]);
    let busy = "web::request (busy)";
    let request = |path| format!("+{busy} -{busy} +{busy} !INFO web: served {path} -{busy}");
    assert_eq!(stories(&run), [["/a", "/b"].map(request).join(" ")]);
}

/// A field that nothing may format.
struct Unformatted;

impl Debug for Unformatted {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        panic!("the layer has formatted a field");
    }
}

fn enter_twice_with_unformatted_fields() {
    let span = info_span!(target: "a", "request", first = ?Unformatted, second = Empty);
    span.record("second", tracing::field::debug(Unformatted));
    span.in_scope(|| info!("{Unformatted:?}"));
    span.in_scope(|| ());
}

#[test]
fn when_off_nothing_is_formatted_or_written_and_other_layers_go_on() {
    static EVENTS: AtomicUsize = AtomicUsize::new(0);
    struct EventCounter;
    impl<S: Subscriber> tracing_subscriber::Layer<S> for EventCounter {
        fn on_event(&self, _: &Event, _: Context<S>) {
            EVENTS.fetch_add(1, Relaxed);
        }
    }
    let dir = in_child_with("off", || {
        let subscriber = tracing_subscriber::registry().with(EventCounter).with(trace_writer::Layer::new());
        tracing::subscriber::with_default(subscriber, enter_twice_with_unformatted_fields);
        assert_eq!(EVENTS.load(Relaxed), 1);
    });
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn time_mode_counts_whole_spans_and_formats_nothing() {
    let dir = in_child_with("time", || {
        install();
        enter_twice_with_unformatted_fields();
    });
    let run = open(&dir);
    let process = &run.processes()[0];
    let totals = process.tracks.iter().flat_map(|track| &track.totals);
    let mut calls =
        Vec::from_iter(totals.map(|row| (process.names().get(row.name).text.as_str(), row.calls)));
    calls.sort();
    assert_eq!(calls, [("a::request", 1), ("a::request (busy)", 2)]);
}

#[test]
#[allow(unsafe_code)]
fn a_forked_child_has_all_its_names_after_many_messages_of_its_parent() {
    const MESSAGES: usize = 5000;
    let dir = in_child(|| {
        install();
        let say = |number: usize| info!(target: "a", "{number}");
        for number in 0..MESSAGES {
            say(number);
        }
        trace_writer::mark!("inherited");
        // SAFETY: the other threads are the harness's, which is waiting, and the writer's, which a child never needs.
        let child = unsafe { libc::fork() };
        if child == 0 {
            trace_writer::mark!("inherited");
            say(MESSAGES - 1);
            trace_writer::mark!("own");
        } else {
            // SAFETY: the pointer is to a temporary.
            unsafe { libc::waitpid(child, &mut 0, 0) };
        }
    });
    let mut all_stories = Vec::new();
    for trace in fs::read_dir(&dir).unwrap() {
        all_stories.extend(stories(&open(trace.unwrap().path())));
    }
    all_stories.sort_by_key(String::len);
    let messages = String::from_iter((0..MESSAGES).map(|number| format!("!INFO a: {number} ")));
    assert_eq!(all_stories, ["!inherited !INFO a: 4999 !own".into(), messages + "!inherited"]);
}
