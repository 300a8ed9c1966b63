//! The cost of one event, beside the peers'. Each round runs every contender once, so that all meet the same noise.

use std::process::Command;

use crate::chart;
use crate::contenders::{self, Contender, ContenderKind};
use crate::figures::{Measurements, Scale, Targets};
use crate::support::Sandbox;
use crate::tracers::{Cost, Tracer};

/// Events before the clock starts: enough for a ring to reach its full size and wrap.
const WARM_UP: u64 = 2_000_000;
/// The floor and rtrace's main contenders are quick, so they make this many times [`Scale::events`].
const LONGER: u64 = 5;

/// The contenders that the main table and the chart compare.
const COMPARED: &[ContenderKind] = &[ContenderKind::Floor, ContenderKind::Main, ContenderKind::Peer];

/// What an event costs with one contender.
#[derive(Default)]
struct Figures {
    /// The time on the program's thread.
    ns: Measurements,
    /// The processor time of the whole process.
    cpu_ns: Measurements,
    /// `cpu_ns`, with the process confined to one core.
    pinned_ns: Measurements,
    /// The 99.99th percentile of an empty region.
    rare_ns: Measurements,
    /// The slowest empty region.
    worst_us: Measurements,
    bytes: Measurements,
}

/// A contender, and its figures so far.
struct Entry {
    contender: Contender,
    figures: Figures,
}

/// Runs one of the modes in `timed.rs`.
fn run(sandbox: &Sandbox, contender: &Contender, mode: &str, events: u64, pinned: bool) -> Cost {
    let mut command = contender.command(sandbox);
    command.args([mode, &WARM_UP.to_string(), &events.to_string()]);
    if pinned {
        pin(&mut command);
    }
    contender.tracer.run(sandbox, &mut command, WARM_UP + events)
}

/// Confines the command to the core on which it starts, as a launcher binds a rank.
#[allow(unsafe_code)]
fn pin(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    let confine = || {
        // SAFETY: all zeros is an empty set, and the set outlives the call that reads it.
        let status = unsafe {
            let mut cores: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            libc::sched_setaffinity(0, size_of_val(&cores), &cores)
        };
        if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    };
    // SAFETY: the closure neither allocates nor locks, so it may run between fork and exec.
    unsafe { command.pre_exec(confine) };
}

impl Entry {
    fn add_round(&mut self, sandbox: &Sandbox, scale: &Scale) {
        let Self { contender, figures } = self;
        let is_quick = !matches!(contender.kind, ContenderKind::Peer | ContenderKind::Other);
        let events = if is_quick { scale.events * LONGER } else { scale.events };
        let per_event = |total: f64, events: u64| total / (WARM_UP + events) as f64;

        let cost = run(sandbox, contender, "all", events, false);
        figures.ns.push(cost.printed[0]);
        figures.cpu_ns.push(per_event(cost.cpu_seconds * 1e9, events));
        figures.bytes.push(per_event(cost.bytes as f64, events));
        if !COMPARED.contains(&contender.kind) {
            return;
        }

        let cost = run(sandbox, contender, "each", scale.events / 4, false);
        figures.rare_ns.push(cost.printed[0]);
        figures.worst_us.push(cost.printed[1] / 1e3);

        // LTTng's daemons would run elsewhere.
        if contender.tracer != Tracer::Lttng {
            let events = if is_quick { events } else { events / 2 };
            let cost = run(sandbox, contender, "all", events, true);
            figures.pinned_ns.push(per_event(cost.cpu_seconds * 1e9, events));
        }
    }
}

fn of_kinds<'a>(entries: &'a [Entry], kinds: &'a [ContenderKind]) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(|entry| kinds.contains(&entry.contender.kind))
}

/// The cost of `scope!` on two threads over that on one, without the time that the writer takes from them.
fn two_threads_over_one(sandbox: &Sandbox, scale: &Scale) -> Option<f64> {
    let mean_ns = |name: &str, tracer: Tracer, threads: u32| {
        let mut command = contenders::own_loop(sandbox, name, threads);
        command.args(["blocks", &WARM_UP.to_string(), &scale.events.to_string()]);
        let cost = tracer.run(sandbox, &mut command, u64::from(threads) * (WARM_UP + scale.events));
        cost.printed.iter().sum::<f64>() / f64::from(threads)
    };
    let ratio = |name: &str, tracer: Tracer| {
        let on_one = mean_ns(name, tracer, 1);
        mean_ns(name, tracer, 2) / on_one
    };
    let mut floor = Measurements::default();
    let mut ours = Measurements::default();
    for _ in 0..scale.rounds {
        floor.push(ratio("floor", Tracer::None));
        ours.push(ratio("scope", Tracer::Ours));
    }
    println!("\nAn event on two threads over one: {ours:.2}; the floor's, {floor:.2}");
    ours.median()
}

fn print_tables(entries: &[Entry], scale: &Scale) {
    let floor = &entries[0].figures;
    println!("\nAn event: {} rounds, median (range). CPU is the whole process's.\n", scale.rounds);
    println!("| Tracer | ns | Times the floor | CPU, ns | Times the floor | The same on one core | Bytes |");
    for Entry { contender, figures } in of_kinds(entries, COMPARED) {
        println!(
            "| {} | {:.1} | {:.2} | {:.1} | {:.2} | {:.2} | {:.2} |",
            contender.label,
            figures.ns.median().unwrap(),
            figures.ns.over(&floor.ns),
            figures.cpu_ns.median().unwrap(),
            figures.cpu_ns.over(&floor.cpu_ns),
            figures.pinned_ns.over(&floor.pinned_ns),
            figures.bytes.median().unwrap(),
        );
    }
    println!("\n| An empty region | 99.99th percentile, ns | Worst, µs |");
    for Entry { contender, figures } in of_kinds(entries, COMPARED) {
        println!("| {} | {:.0} | {:.0} |", contender.label, figures.rare_ns, figures.worst_us);
    }
    println!("\n| Other ways | ns | Times the floor |");
    for Entry { contender, figures } in of_kinds(entries, &[ContenderKind::Skipped, ContenderKind::Other]) {
        let times_floor = figures.ns.over(&floor.ns).median().unwrap();
        println!("| {} | {:.2} | {times_floor:.2} |", contender.label, figures.ns);
    }
}

fn draw_chart(entries: &[Entry]) {
    let mut bars = Vec::new();
    for Entry { contender, figures } in of_kinds(entries, COMPARED) {
        bars.push(chart::Bar {
            label: contender.label.clone(),
            is_ours: contender.kind == ContenderKind::Main,
            ns: [figures.ns.median().unwrap(), figures.cpu_ns.median().unwrap()],
        });
    }
    println!("\nThe chart is {}", chart::write(&bars).display());
}

/// A figure of the worst of rtrace's three languages, over that of the best contender of the kind `rival`.
fn worst_ratio(
    entries: &[Entry],
    rival: ContenderKind,
    figure: fn(&Figures) -> &Measurements,
) -> Option<f64> {
    let mut ratios = Vec::new();
    for ours in of_kinds(entries, &[ContenderKind::Main]) {
        for theirs in of_kinds(entries, &[rival]) {
            ratios.extend(figure(&ours.figures).over(figure(&theirs.figures)).median());
        }
    }
    ratios.into_iter().reduce(f64::max)
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    use ContenderKind::{Floor, Peer, Skipped};
    let sandbox = Sandbox::new();
    let mut entries = Vec::new();
    for contender in contenders::build_all(&sandbox) {
        entries.push(Entry { contender, figures: Figures::default() });
    }
    for _ in 0..scale.rounds {
        for entry in &mut entries {
            entry.add_round(&sandbox, scale);
        }
    }
    print_tables(&entries, scale);
    draw_chart(&entries);

    let skipped_ns = of_kinds(&entries, &[Skipped]).filter_map(|entry| entry.figures.ns.median());
    targets.at_most("hot path over the floor", worst_ratio(&entries, Floor, |figures| &figures.ns), 1.2);
    targets.at_most("and over the best peer", worst_ratio(&entries, Peer, |figures| &figures.ns), 1.0);
    targets.at_most("paused or filtered, ns", skipped_ns.reduce(f64::max), 1.0);
    targets.at_most("two threads over one", two_threads_over_one(&sandbox, scale), 1.05);
    targets.at_most("CPU over the floor", worst_ratio(&entries, Floor, |figures| &figures.cpu_ns), 1.4);
    targets.at_most("the same on one core", worst_ratio(&entries, Floor, |figures| &figures.pinned_ns), 1.4);
}
