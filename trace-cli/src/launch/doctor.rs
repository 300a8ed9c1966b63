//! `rtrace doctor`, which says what would be recorded on this host.

use std::io::{self, Write};

use anyhow::Result;
use trace_core::text::printable;
use trace_sampler::Counter;
use trace_writer::adapter::cycle_counter_is_trusted;
use trace_writer::adapter::options::ADAPTERS;

use super::{library, probes};

/// Prints a line about the library, the clock, sampling, the host's own code, and each adapter.
pub fn run() -> Result<()> {
    let librtrace = library::prefix()?.join(library::LIBRARY);
    print_line("Library", &librtrace.display().to_string())?;
    let clock = if cycle_counter_is_trusted() {
        "the cycle counter"
    } else {
        "the monotonic clock, which is slower: the kernel does not trust the cycle counter"
    };
    print_line("Clock", clock)?;
    print_line("Samples", &sampling_support())?;
    print_line("Host", "yes: annotations and -finstrument-functions")?;
    for adapter in ADAPTERS {
        print_line(&capitalised(adapter.name), &probes::support(adapter).to_string())?;
    }
    Ok(())
}

fn sampling_support() -> String {
    if let Err(refusal) = trace_sampler::probe() {
        return format!("no: {refusal}");
    }
    let cycles: Vec<Counter> = Counter::named("cycles").into_iter().collect();
    let (usable, _) = trace_sampler::usable_counters(&cycles);
    let counters = if usable.is_empty() { "only software counters" } else { "hardware counters" };
    format!("yes: call stacks and thread states, with {counters} for --counters")
}

fn capitalised(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

fn print_line(subject: &str, state: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{subject:<8} {}", printable(state))
}
