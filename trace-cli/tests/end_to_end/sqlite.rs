//! A real program, with another tracer as the reference.

use crate::support::{Calls, Execute, Sandbox, count, sqlite};

#[test]
#[ignore = "needs uftrace"]
fn sqlite_call_counts_equal_uftraces() {
    let sandbox = Sandbox::new();
    let program = sqlite::build(&sandbox);
    let answer = sandbox.record(&program).arg(sqlite::ROWS).succeeds().stdout;
    let ours = sandbox.calls();
    let info = sandbox.info();
    assert!(count(&info, "events") >= 100_000_000 && info["complete"] == true, "{info}");

    let mut record = sandbox.command("uftrace");
    record.args(["record", "--no-libcall", "--no-event", "--no-sched"]).arg(&program).arg(sqlite::ROWS);
    assert_eq!(record.succeeds().stdout, answer);
    let report = sandbox.command("uftrace").args(["report", "--output-fields=call"]).succeeds().stdout;
    let mut theirs = Calls::new();
    for line in report.lines().skip_while(|line| !line.contains("====")).skip(1) {
        let (calls, name) = line.trim().split_once(' ').unwrap();
        *theirs.entry(name.trim().into()).or_default() += calls.parse::<u64>().unwrap();
    }

    let differing = ours.keys().chain(theirs.keys()).filter(|name| ours.get(*name) != theirs.get(*name));
    let differences: Vec<_> = differing.map(|name| (name, ours.get(name), theirs.get(name))).collect();
    assert_eq!(differences, [], "function, rtrace's count, uftrace's count");
    println!("{} events; the counts of all {} functions agree", info["events"], ours.len());
}
