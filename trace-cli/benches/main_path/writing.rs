//! The cost of one event, beside the peers'. Each round runs every contender once, so that all meet the same noise.

use std::process::Command;

use crate::contenders::{self, Contender, Role};
use crate::support::Sandbox;
use crate::tracers::{Cost, Tracer};
use crate::{Samples, Scale, Targets, chart};

/// Events before the clock starts: enough for a ring to reach its full size and wrap.
const WARM_UP: u64 = 2_000_000;
/// So many times [`Scale::events`] for the floor and for [`contenders::OURS`].
const LONGER: u64 = 5;

#[derive(Default)]
struct Figures {
    ns: Samples,
    cpu_ns: Samples,
    pinned_ns: Samples,
    rare_ns: Samples,
    worst_us: Samples,
    bytes: Samples,
}

fn run(sandbox: &Sandbox, contender: &Contender, mode: &str, events: u64, pinned: bool) -> Cost {
    let mut command = (contender.command)();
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

impl Figures {
    fn add_round(&mut self, sandbox: &Sandbox, contender: &Contender, scale: &Scale) {
        let is_ours = matches!(contender.role, Role::Floor | Role::Main | Role::Skipped);
        let events = scale.events * if is_ours { LONGER } else { 1 };
        let per_event = |total: f64, events: u64| total / (WARM_UP + events) as f64;
        let cost = run(sandbox, contender, "all", events, false);
        self.ns.0.push(cost.printed[0]);
        self.cpu_ns.0.push(per_event(cost.cpu_seconds * 1e9, events));
        self.bytes.0.push(per_event(cost.bytes as f64, events));
        if matches!(contender.role, Role::Skipped | Role::Other) {
            return;
        }
        let cost = run(sandbox, contender, "each", scale.events / 4, false);
        self.rare_ns.0.push(cost.printed[0]);
        self.worst_us.0.push(cost.printed[1] / 1e3);
        // LTTng's daemons would run elsewhere.
        if contender.tracer != Tracer::Lttng {
            let events = if is_ours { events } else { events / 2 };
            self.pinned_ns
                .0
                .push(per_event(run(sandbox, contender, "all", events, true).cpu_seconds * 1e9, events));
        }
    }
}

/// The cost of `scope!` on two threads over that on one, without the time that the writer takes from them.
fn two_threads(sandbox: &Sandbox, scale: &Scale) -> Option<f64> {
    let mut ratios: [Samples; 2] = Default::default();
    for _ in 0..scale.rounds {
        for ((name, tracer), ratio) in
            [("floor", Tracer::None), ("scope", Tracer::Ours)].into_iter().zip(&mut ratios)
        {
            let [one, two] = [1, 2].map(|threads| {
                let mut command = contenders::own(sandbox, name, threads);
                command.args(["blocks", &WARM_UP.to_string(), &scale.events.to_string()]);
                let printed =
                    tracer.run(sandbox, &mut command, u64::from(threads) * (WARM_UP + scale.events)).printed;
                printed.iter().sum::<f64>() / f64::from(threads)
            });
            ratio.0.push(two / one);
        }
    }
    println!("\nAn event on two threads over one: {:.2}; the floor's, {:.2}", ratios[1], ratios[0]);
    ratios[1].median()
}

pub fn measure(scale: &Scale, targets: &mut Targets) {
    let sandbox = Sandbox::new();
    let mut rows: Vec<_> =
        contenders::all(&sandbox).into_iter().map(|one| (one, Figures::default())).collect();
    for _ in 0..scale.rounds {
        rows.iter_mut().for_each(|(contender, figures)| figures.add_round(&sandbox, contender, scale));
    }
    let with = |roles: &'static [Role]| rows.iter().filter(move |row| roles.contains(&row.0.role));
    let (floor, compared) = (&rows[0].1, with(&[Role::Floor, Role::Main, Role::Peer]));

    println!("\nAn event: {} rounds, median (range). CPU is the whole process's.\n", scale.rounds);
    println!("| Tracer | ns | Times the floor | CPU, ns | Times the floor | The same on one core | Bytes |");
    for (Contender { label, .. }, Figures { ns, cpu_ns, pinned_ns, bytes, .. }) in compared.clone() {
        let [hot, cpu, pinned] =
            [ns.over(&floor.ns), cpu_ns.over(&floor.cpu_ns), pinned_ns.over(&floor.pinned_ns)];
        let [ns, cpu_ns, bytes] = [ns, cpu_ns, bytes].map(|figure| figure.median().unwrap());
        println!("| {label} | {ns:.1} | {hot:.2} | {cpu_ns:.1} | {cpu:.2} | {pinned:.2} | {bytes:.2} |");
    }
    println!("\n| An empty region | 99.99th percentile, ns | Worst, µs |");
    for (contender, Figures { rare_ns, worst_us, .. }) in compared.clone() {
        println!("| {} | {rare_ns:.0} | {worst_us:.0} |", contender.label);
    }
    println!("\n| Other ways | ns | Times the floor |");
    for (contender, Figures { ns, .. }) in with(&[Role::Skipped, Role::Other]) {
        println!("| {} | {ns:.2} | {:.2} |", contender.label, ns.over(&floor.ns).median().unwrap());
    }
    let bar = |(one, figures): &(Contender, Figures)| chart::Bar {
        label: one.label.clone(),
        is_ours: one.role == Role::Main,
        ns: [&figures.ns, &figures.cpu_ns].map(|figure| figure.median().unwrap()),
    };
    println!("\nThe chart is {}", chart::write(&compared.map(bar).collect::<Vec<_>>()).display());

    // The worst of our three languages, over the best of the others.
    let worst = |others, figure: fn(&Figures) -> &Samples| {
        let pairs = with(&[Role::Main]).flat_map(|ours| with(others).map(move |other| (ours, other)));
        pairs.filter_map(|(ours, other)| figure(&ours.1).over(figure(&other.1)).median()).reduce(f64::max)
    };
    targets.at_most("hot path over the floor", worst(&[Role::Floor], |figures| &figures.ns), 1.2);
    targets.at_most("and over the best peer", worst(&[Role::Peer], |figures| &figures.ns), 1.0);
    let skipped = with(&[Role::Skipped]).filter_map(|row| row.1.ns.median()).reduce(f64::max);
    targets.at_most("paused or filtered, ns", skipped, 1.0);
    targets.at_most("two threads over one", two_threads(&sandbox, scale), 1.05);
    targets.at_most("CPU over the floor", worst(&[Role::Floor], |figures| &figures.cpu_ns), 1.5);
    targets.at_most("and over the best peer", worst(&[Role::Peer], |figures| &figures.cpu_ns), 0.5);
    targets.at_most("on one core, the floor", worst(&[Role::Floor], |figures| &figures.pinned_ns), 1.5);
    targets.at_most("and the best peer", worst(&[Role::Peer], |figures| &figures.pinned_ns), 0.5);
}
