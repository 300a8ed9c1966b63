//! Waits for the C library's locks, and for work.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Execute, Outcome, Sandbox, assert_mentions, count, eventually, signal, source};

/// Records a scene of `locks.c`, and returns the time that it has measured with the JSON of `profile --locks`.
fn record(sandbox: &Sandbox, flags: &[&str], scene: &str) -> (u64, Value) {
    let program = sandbox.compile("locks.c", &["-g"]);
    sandbox.clear();
    let waited_ns = sandbox.rtrace(&["record"]).args(flags).arg(program).arg(scene).succeeds().numbers()[0];
    sandbox.assert_clean();
    (waited_ns, sandbox.json(&["profile", ".", "--locks"]))
}

fn ns_of(sandbox: &Sandbox, kind: &str) -> u64 {
    let profile = sandbox.json(&["profile", "."]);
    count(profile["time"].as_array().unwrap().iter().find(|row| row["kind"] == kind).unwrap(), "ns")
}

#[test]
fn a_contended_mutex_has_its_name_and_the_time_that_its_threads_measured() {
    let sandbox = Sandbox::new();
    let (waited_ns, profile) = record(&sandbox, &[], "contend");
    let [ledger] = &profile["locks"].as_array().unwrap()[..] else { panic!("{profile}") };
    assert_eq!((&ledger["name"], &ledger["calls"]), (&json!("ledger"), &json!(["pthread_mutex_lock"])));
    assert!((waited_ns * 3 / 4..=waited_ns).contains(&count(ledger, "wait_ns")), "{waited_ns} {ledger}");
    assert!(count(ledger, "threads") >= 3 && ledger["holder"].is_string(), "{ledger}");
    assert!(ns_of(&sandbox, "lock").abs_diff(count(ledger, "wait_ns")) < waited_ns / 10);
    assert_mentions(&sandbox.rtrace(&["profile", "."]).succeeds().stdout, &["--locks"]);

    let (_, profile) = record(&sandbox, &["--locks=off"], "contend");
    assert_eq!(profile, json!({"locks": [], "idle": []}));
}

#[test]
fn a_free_lock_records_nothing() {
    let sandbox = Sandbox::new();
    let (_, profile) = record(&sandbox, &[], "free");
    assert_eq!(profile["locks"], json!([]));
    // Only the join may have waited.
    assert!(count(&sandbox.info(), "spans") <= 1);
}

#[test]
fn each_kind_of_wait_has_its_object_and_the_thread_that_ended_it() {
    let sandbox = Sandbox::new();
    let (_, profile) = record(&sandbox, &[], "each");
    let line = 1 + fs::read_to_string(source("locks.c"))
        .unwrap()
        .lines()
        .position(|line| line.contains("NAMELESS"))
        .unwrap();
    for (list, name, call) in [
        ("locks", "catalog", "pthread_rwlock_rdlock"),
        ("locks", &format!("wait_in_each (locks.c:{line})"), "pthread_mutex_lock"),
        ("locks", "meeting", "pthread_barrier_wait"),
        ("idle", "tickets", "sem_wait"),
        ("idle", "has_work", "pthread_cond_wait"),
    ] {
        let rows = profile[list].as_array().unwrap();
        let row = rows
            .iter()
            .find(|row| row["name"].as_str().unwrap().ends_with(name))
            .unwrap_or_else(|| panic!("{name}: {profile}"));
        assert_eq!((&row["calls"], &row["holder"]), (&json!([call]), &json!("main")), "{row}");
    }
    assert!(
        profile["idle"].as_array().unwrap().iter().any(|row| row["calls"] == json!(["pthread_join"])),
        "{profile}"
    );
}

#[test]
fn a_pool_that_outlives_its_work_is_idle_and_no_flaw() {
    let sandbox = Sandbox::new();
    let (_, profile) = record(&sandbox, &[], "pool");
    assert_eq!(
        (&profile["idle"][0]["name"], &profile["idle"][0]["threads"]),
        (&json!("has_work"), &json!(3))
    );
    let idle_ns = count(&profile["idle"][0], "wait_ns");
    assert!(idle_ns > 3 * 150_000_000 && ns_of(&sandbox, "idle") >= idle_ns, "{profile}");
    assert!(ns_of(&sandbox, "lock") < idle_ns / 4);
}

#[test]
fn a_deadlock_of_two_threads_is_named_while_it_lasts_and_after_the_kill() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("locks.c", &[]);
    for (flags, ending) in
        [(&[][..], libc::SIGTERM), (&["--sample=off"], libc::SIGTERM), (&[], libc::SIGKILL)]
    {
        sandbox.clear();
        let child = sandbox.rtrace(&["record"]).args(flags).arg(&program).arg("deadlock").start();
        let verdict = || sandbox.rtrace(&["stuck", "."]).outcome().stdout;
        eventually("the deadlock is found", || verdict().starts_with("Deadlock"));
        let while_running = verdict();
        signal(child.id() as i32, ending);
        Outcome::of(child);
        // A sampler that has lost its recorder still finishes its file.
        let locks = || sandbox.json(&["profile", ".", "--locks"]);
        eventually("the waits have their length", || count(&locks()["locks"][1], "wait_ns") > 400_000_000);
        assert_eq!(locks()["locks"][1]["unfinished"], 1);
        assert_eq!(sandbox.analysis(".")["findings"][0]["kind"], "deadlock", "{flags:?} {ending}");
        for text in [while_running, verdict()] {
            let first = "forward waits in pthread_mutex_lock for journal, which reversed holds";
            let second = "reversed waits in pthread_mutex_lock for ledger, which forward holds";
            assert_mentions(text.lines().next().unwrap(), &["Deadlock in rank 0", first, second]);
            assert_mentions(&text, &["main waits in pthread_join for forward"]);
        }
    }
}
