//! The analyses: their speed on a real trace, their memory, and a job of thousands of ranks.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use trace_analysis::{Scope, View, analyze, summary, tree};
use trace_core::builder::Builder;
use trace_core::read::Options;
use trace_core::{Category, Detail, Event, TrackKind, meta};

use crate::support::{Execute, Sandbox};
use crate::{Samples, Scale, peak_megabytes, seconds};

/// A simulated rank calls this many functions in each step, from ten others.
const FUNCTIONS: u64 = 200;

/// Returns the call-path profile's millions of events per second on one core, and its gain from a second.
pub fn speed(trace: &Path, scale: &Scale) -> (f64, f64) {
    let (run, scope) = (trace_analysis::open(&[trace], &Options::default()).unwrap(), Scope::default());
    let (figures, mut paths) = (summary(&run), 0);
    let millions = figures.events as f64 / 1e6;
    let pools = [1, 2].map(|cores| rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap());
    let mut rates = [Samples::default(), Samples::default()];
    for cores in (0..3 * scale.rounds).flat_map(|round| [round % 2, 1 - round % 2]) {
        let (time, found) = seconds(|| pools[cores].install(|| tree(&run, &scope, View::TopDown)));
        assert_eq!(
            found.nodes.iter().map(|node| node.calls.sum).sum::<u64>(),
            figures.spans + figures.stalls
        );
        rates[cores].0.push(millions / time);
        paths = found.nodes.len();
    }
    let (speedup, [one, two]) = (rates[1].over(&rates[0]), rates);
    let waits = Samples(
        (0..3)
            .map(|_| millions / seconds(|| analyze(&run, &scope, trace_analysis::USUAL_THRESHOLD)).0)
            .collect(),
    );
    println!("\nThe analyses on that trace, which has {paths} call paths, in millions of events per second");
    println!("  call paths on one core: {one}; on two: {two}; two over one: {speedup:.2}");
    println!("  analyze, which uses one: {waits}");
    (one.median().unwrap(), speedup.median().unwrap())
}

/// Writes a job in which each step is work, an exchange around a ring, and a reduction. Rank 5 is slow.
pub fn simulate(dir: &Path, ranks: u32, steps: u64) {
    fs::create_dir(dir).unwrap();
    let members: Vec<u32> = (0..ranks).collect();
    for rank in 0..ranks {
        let file = BufWriter::new(File::create(dir.join(format!("{rank}.rtrace"))).unwrap());
        let process = meta::Process { rank, world_size: ranks, clock: "boot".into(), ..Default::default() };
        let mut trace = Builder::new(file, &process);
        let (name, members) = (String::new(), members.clone());
        trace.define(&meta::Communicator {
            id: 1,
            parent: 0,
            key: 1,
            name,
            members,
            remote_members: Vec::new(),
        });
        let track = trace.track("main", TrackKind::Thread);
        // Each rank numbers them in another order.
        let mut functions = Vec::from_iter(0..FUNCTIONS);
        fastrand::Rng::with_seed(rank.into()).shuffle(&mut functions);
        let mut named = Vec::from_iter(
            functions.iter().map(|&index| (index, trace.name(&format!("f{index}"), Category::User))),
        );
        named.sort_unstable();
        let [exchange, reduce] =
            ["MPI_Sendrecv", "MPI_Allreduce"].map(|name| trace.name(name, Category::Mpi));
        let mut add = |time, event| trace.event(track, time, event).unwrap();
        for step in 0..steps {
            let (start, each) = (step * 100_000, if rank == 5 { 400 } else { 200 });
            for (group, (_, outer)) in named.chunks(FUNCTIONS as usize / 10).zip(&named) {
                add(start + group[0].0 * each, Event::Enter(*outer));
                for &(index, name) in group {
                    add(start + index * each, Event::Enter(name));
                    add(start + (index + 1) * each, Event::Leave(name));
                }
                add(start + (group[0].0 + FUNCTIONS / 10) * each, Event::Leave(*outer));
            }
            let (now, from) = (start + FUNCTIONS * each, (rank + ranks - 1) % ranks);
            let arrived = if from == 5 { start + FUNCTIONS * 400 } else { now } + 100;
            let (communicator, tag, bytes, request) = (1, 0, 8, 0);
            add(now, Event::Enter(exchange));
            add(
                now,
                Event::Detail(Detail::Send { communicator, peer: (rank + 1) % ranks, tag, bytes, request }),
            );
            add(now, Event::Detail(Detail::ReceivePosted { communicator, peer: from.into(), tag, request }));
            add(arrived, Event::Detail(Detail::Receive { communicator, peer: from, tag, bytes, request }));
            add(arrived, Event::Leave(exchange));
            add(arrived, Event::Enter(reduce));
            let (operation, sent_bytes, received_bytes) = (reduce, bytes, bytes);
            let part = Detail::Collective {
                communicator,
                operation,
                root: -1,
                sent_bytes,
                received_bytes,
                request,
                sequence: step,
            };
            add(arrived, Event::Detail(part));
            add(start + 100_000, Event::Leave(reduce));
        }
        trace.finish().unwrap();
    }
}

/// In a process of its own: opens a simulated job, analyses it, checks the result, and prints the seconds
/// for each of the two and its peak memory in megabytes.
pub fn child(arguments: &[String]) -> bool {
    let [what, dir] = arguments else { return false };
    if what != "tree" && what != "analyze" {
        return false;
    }
    let (opening, run) = seconds(|| trace_analysis::open(&[dir], &Options::default()).unwrap());
    let (ranks, steps) = (run.processes().len() as u64, run.duration() as u64 / 100_000);
    let (working, ()) = seconds(|| {
        if what == "tree" {
            let nodes = tree(&run, &Scope::default(), View::TopDown).nodes;
            let (calls, time) = nodes
                .iter()
                .rfind(|node| node.depth == 1)
                .map(|node| (node.calls, node.exclusive_ns))
                .unwrap();
            assert_eq!(
                (nodes.len() as u64, calls.sum, time.max_rank, time.min),
                (FUNCTIONS + 12, ranks * steps, 5, 200 * steps)
            );
        } else {
            let findings = analyze(&run, &Scope::default(), 0.0).findings;
            assert_eq!(
                findings.iter().map(|finding| finding.lost_ns).sum::<u64>(),
                (ranks - 1) * steps * FUNCTIONS * 200
            );
            assert_eq!(findings[0].cause_rank, 5);
        }
    });
    println!("{opening} {working} {}", peak_megabytes());
    true
}

/// Prints both analyses of a simulated job, and returns the call-path profile's memory.
fn measure(ranks: u32, steps: u64) -> f64 {
    let sandbox = Sandbox::new();
    simulate(&sandbox.path("job"), ranks, steps);
    let run = |what| {
        Command::new(std::env::current_exe().unwrap())
            .arg(what)
            .arg(sandbox.path("job"))
            .succeeds()
            .numbers::<f64>()
    };
    let (paths, waits, events) =
        (run("tree"), run("analyze"), u64::from(ranks) * steps * (2 * FUNCTIONS + 28));
    println!(
        "  {ranks:>5} ranks, {:>3} million events: open {:.2} s; call paths {:.2} s, {:.0} MB; analyze {:.2} s, {:.0} MB",
        events / 1_000_000,
        paths[0],
        paths[1],
        paths[2],
        waits[1],
        waits[2]
    );
    paths[2]
}

/// Returns how much more memory the call-path profile takes for ten times the events on the same paths.
pub fn memory(scale: &Scale) -> f64 {
    println!(
        "\nSimulated jobs with {} call paths, on all cores, with the whole process's peak memory",
        FUNCTIONS + 12
    );
    let steps = scale.events / 2 / 8 / (2 * FUNCTIONS);
    let short = measure(8, steps);
    measure(8, 10 * steps) / short
}

pub fn many_ranks() {
    [1024, 4096].into_iter().for_each(|ranks| _ = measure(ranks, 50));
}
