//! `rtrace stuck`.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::Result;
use serde_json::{Value, json};
use trace_analysis::units::duration;
use trace_analysis::{Blocked, Group, Ranks, State, Stuck};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_core::text::printable;

use crate::{args, output, records};

pub fn run(args: &args::Stuck) -> Result<()> {
    let run = args.run.open_events()?;
    let now = now(&run);
    let stuck = output::with_progress("reading events", || trace_analysis::stuck(&run, now));
    // That a process has not finished is this command's subject, and no warning.
    let is_news = |text: &String| {
        !["is still running", "did not finish cleanly (a"].iter().any(|fate| text.contains(fate))
    };
    output::warn(run.problems().into_iter().map(|problem| problem.text).filter(is_news).collect());
    let groups = stuck.groups.iter().map(|Group { ranks, threads, state, stack, since }| {
        json!({"ranks": ranks, "threads": threads, "state": state.label(), "since_ns": since, "stack": records::path(stack)})
    });
    if args.format.csv {
        records::csv(groups)?;
    } else if args.format.json {
        let wait = |Blocked { ranks, call, awaited, any, text }: &Blocked| json!({"ranks": ranks, "call": call.name, "waits_for": awaited, "any": any, "text": text});
        output::json(&json!({
            "verdicts": stuck.verdicts,
            "cycles": stuck.cycles,
            "possible_cycles": stuck.possible_cycles,
            "missing_ranks": stuck.missing,
            "waits": stuck.waits.iter().map(wait).collect::<Vec<_>>(),
            "groups": groups.collect::<Vec<Value>>(),
        }))?;
    } else {
        print(&stuck, now, args.top)?;
    }
    Ok(())
}

/// The present on the run's axis, if the run is going on.
fn now(run: &Run) -> Option<RunNs> {
    let process = run.processes().iter().find(|process| process.running)?;
    let date = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64;
    Some(
        process.run_from_local(
            process.meta.started.checked_add(date.checked_sub(process.meta.started_unix_ns)?)?,
        ),
    )
}

fn print(stuck: &Stuck, now: Option<RunNs>, top: usize) -> io::Result<()> {
    let top = if top == 0 { usize::MAX } else { top };
    let lines = |lines: Vec<&String>, what| {
        lines.iter().take(top).try_for_each(|line| writeln!(io::stdout(), "{}", printable(line)))?;
        output::more(lines.len().saturating_sub(top), what, "--top 0")?;
        if lines.is_empty() { Ok(()) } else { writeln!(io::stdout()) }
    };
    if stuck.verdicts.is_empty() {
        let verdict = match () {
            () if stuck.groups.iter().all(|group| group.state == State::Finished) => {
                "Every process has finished."
            }
            () if stuck.waits.is_empty() => {
                "No rank is known to wait for another in MPI. The stacks show where each is."
            }
            () => "Some ranks wait for others, and none is known to be the cause.",
        };
        writeln!(io::stdout(), "{verdict}\n")?;
    }
    lines(stuck.verdicts.iter().collect(), "causes")?;
    lines(stuck.waits.iter().map(|wait| &wait.text).collect(), "waits")?;
    let row = |Group { ranks, threads, state, stack, since }: &Group| {
        let when = match now.filter(|_| *state == State::Running) {
            Some(now) => format!("{} ago", duration(now.saturating_sub(*since).max(0) as u64)),
            None => format!("{} into the run", duration((*since).max(0) as u64)),
        };
        let labels: Vec<String> = stack.iter().map(|frame| frame.label()).collect();
        let stack = if stack.is_empty() { "(in no region)".into() } else { labels.join(" > ") };
        [
            Ranks::from_iter(ranks.iter().copied()).to_string(),
            threads.to_string(),
            state.label().into(),
            when,
            stack,
        ]
    };
    output::table(
        ["Ranks", "Threads", "State", "Since", "Call stack"],
        &Vec::from_iter(stuck.groups.iter().take(top).map(row)),
    )?;
    output::more(stuck.groups.len().saturating_sub(top), "stacks", "--top 0")
}
