//! The options other than the adapters' switches. A new one takes a row here and a field in [`Config`].

use std::ops::RangeInclusive;

use super::mode::Mode;
use super::quantities::{parse_duration_ns, parse_size};
use super::settings::{Config, Throttle};
use super::spec::{Arity, BadValue, OptionSpec};
use super::syntax::unescape;

const BUFFER_BYTES: RangeInclusive<u64> = 4 << 10..=1 << 30;
const SAMPLE_HZ: RangeInclusive<u32> = 1..=5000;
const MIN_TRACE_BYTES: u64 = 16 << 10;
const DEFAULT_THROTTLE: Throttle = Throttle { calls: 100_000, mean_ns: 10_000 };

/// The options that choose a [`Mode`].
pub(super) static MODE_OPTIONS: &[OptionSpec] = &[
    OptionSpec {
        key: "off",
        arity: Arity::NoValue,
        expected: "off, with no value",
        help: "Record nothing",
        apply: |config, _| turn_on(&mut config.off),
    },
    OptionSpec {
        key: "trace",
        arity: Arity::NoValue,
        expected: "trace, with no value",
        help: "Record every event into a trace [the default]",
        apply: |config, _| add_mode(config, Mode::Trace),
    },
    OptionSpec {
        key: "time",
        arity: Arity::NoValue,
        expected: "time, with no value",
        help: "Keep only totals for each thread and region, in a text file",
        apply: |config, _| add_mode(config, Mode::Time),
    },
    OptionSpec {
        key: "both",
        arity: Arity::NoValue,
        expected: "both, with no value",
        help: "Leave both a trace and the totals",
        apply: |config, _| add_mode(config, Mode::Both),
    },
];

/// The options that say what is recorded, and how much of it.
pub(super) static CONTENT_OPTIONS: &[OptionSpec] = &[
    OptionSpec {
        key: "threads",
        arity: Arity::Value("WHICH"),
        expected: "threads=all or threads=main",
        help: "Which threads record: all or main",
        apply: set_threads,
    },
    OptionSpec {
        key: "prefix",
        arity: Arity::Value("NAME"),
        expected: "the start of a file's name, such as prefix=solver",
        help: "Start the files' names with this [default: the program's name]",
        apply: set_prefix,
    },
    OptionSpec {
        key: "python",
        arity: Arity::NoValue,
        expected: "python, with no value",
        help: "Record every call of a Python function, in CPython 3.9 or later",
        apply: |config, _| turn_on(&mut config.python),
    },
    OptionSpec {
        key: "include",
        arity: Arity::Globs("GLOBS"),
        expected: "names or globs, such as include=solve,MPI_*",
        help: "Record only these regions, such as 'solve,MPI_*'",
        apply: |config, globs| config.filter.include(globs).ok_or(BadValue),
    },
    OptionSpec {
        key: "exclude",
        arity: Arity::Globs("GLOBS"),
        expected: "names or globs, such as exclude=tiny_*,std::*",
        help: "Leave these regions out, such as 'tiny_*,std::*'",
        apply: |config, globs| config.filter.exclude(globs).ok_or(BadValue),
    },
    OptionSpec {
        key: "depth",
        arity: Arity::Value("N"),
        expected: "a number of levels from 1, such as depth=8",
        help: "Record only this many levels of nesting",
        apply: set_depth,
    },
    OptionSpec {
        key: "throttle",
        arity: Arity::OptionalValue("CALLS,TIME"),
        expected: "throttle, or a count of calls and a mean time, such as throttle=100000,10us",
        help: "Only count a region once so many calls have a mean under this time [default: 100000,10us]",
        apply: set_throttle,
    },
    OptionSpec {
        key: "paused",
        arity: Arity::NoValue,
        expected: "paused, with no value",
        help: "Record nothing until the program calls rtrace_resume",
        apply: |config, _| turn_on(&mut config.paused),
    },
    OptionSpec {
        key: "buffer",
        arity: Arity::Value("SIZE"),
        expected: "a size from 4K to 1G, such as buffer=16M",
        help: "The most memory for one thread's events [default: 2M]",
        apply: set_buffer,
    },
    OptionSpec {
        key: "max-size",
        arity: Arity::Value("SIZE"),
        expected: "a size of 16K or more, such as max-size=2G",
        help: "End each process's trace at this size, such as 500M",
        apply: set_max_size,
    },
    OptionSpec {
        key: "keep-last",
        arity: Arity::Value("TIME"),
        expected: "a time of 1ms or more, such as keep-last=30s or keep-last=5min",
        help: "Keep only the newest stretch, such as 30s, and totals for the whole run",
        apply: |config, time| config.flight.set_last(time).ok_or(BadValue),
    },
    OptionSpec {
        key: "keep-slow",
        arity: Arity::Globs("GLOB>TIME"),
        expected: "a name or a glob, > and a time, such as 'keep-slow=step>2s'",
        help: "Also keep the stretch around each such call, on all ranks, such as 'step>2s'",
        apply: |config, rule| config.flight.add_slow_rule(rule).ok_or(BadValue),
    },
];

/// The options of the sampler, which only `rtrace record` has.
pub(super) static SAMPLER_OPTIONS: &[OptionSpec] = &[
    OptionSpec {
        key: "sample",
        arity: Arity::Value("HZ"),
        expected: "sample=off, or a rate from 1 to 5000, such as sample=1000",
        help: "Sample call stacks about so many times a second, or off [default: 250]",
        apply: set_sample,
    },
    OptionSpec {
        key: "counters",
        arity: Arity::Value("LIST"),
        expected: "perf's names for counters, such as counters=cycles,instructions",
        help: "Count these for each function, such as 'cycles,instructions,page-faults'",
        apply: set_counters,
    },
];

/// The options that override what the writer finds out about the system.
pub(super) static SYSTEM_OPTIONS: &[OptionSpec] = &[
    OptionSpec {
        key: "clock",
        arity: Arity::Value("WHICH"),
        expected: "clock=auto or clock=monotonic",
        help: "auto, or monotonic to leave the cycle counter alone",
        apply: set_clock,
    },
    OptionSpec {
        key: "write",
        arity: Arity::Value("HOW"),
        expected: "write=auto, write=mapped or write=plain",
        help: "auto, mapped or plain",
        apply: set_write,
    },
];

/// An extra option of the MPI adapter.
pub(super) const SYNC_CLOCKS: OptionSpec = OptionSpec {
    key: "sync-clocks",
    arity: Arity::NoValue,
    expected: "sync-clocks, with no value",
    help: "Have the ranks compare clocks in MPI_Init and MPI_Finalize. Every rank must be recorded with it",
    apply: |config, _| turn_on(&mut config.sync_clocks),
};

/// An extra option of the CUDA adapter.
pub(super) const CUDA_GRAPHS: OptionSpec = OptionSpec {
    key: "cuda-graphs",
    arity: Arity::Value("HOW"),
    expected: "cuda-graphs=whole or cuda-graphs=nodes",
    help: "whole, for one span for each launch of a graph, or nodes, for each kernel and copy in it",
    apply: set_cuda_graphs,
};

/// An extra option of the OpenMP adapter.
pub(super) const LIBOMP: OptionSpec = OptionSpec {
    key: "libomp",
    arity: Arity::OptionalValue("PATH"),
    expected: "libomp, or the library's path, such as libomp=/opt/llvm/lib/libomp.so",
    help: "Run a program from GCC on LLVM's OpenMP runtime, whose threads can be recorded",
    apply: set_libomp,
};

/// Whether `option`, as a user wrote it, chooses a [`Mode`].
pub fn is_mode_option(option: &str) -> bool {
    MODE_OPTIONS.iter().any(|mode| mode.key.eq_ignore_ascii_case(option.trim()))
}

fn turn_on(setting: &mut bool) -> Result<(), BadValue> {
    *setting = true;
    Ok(())
}

fn add_mode(config: &mut Config, mode: Mode) -> Result<(), BadValue> {
    config.mode_bits |= mode as u32;
    Ok(())
}

fn set_threads(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.main_thread_only = match value.to_ascii_lowercase().as_str() {
        "all" => false,
        "main" => true,
        _ => return Err(BadValue),
    };
    Ok(())
}

fn set_prefix(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.prefix = unescape(value);
    Ok(())
}

fn set_depth(config: &mut Config, value: &str) -> Result<(), BadValue> {
    let Ok(depth @ 1..) = value.parse::<u32>() else { return Err(BadValue) };
    config.depth = Some(depth);
    Ok(())
}

/// Takes nothing, `CALLS` or `CALLS,TIME`.
fn set_throttle(config: &mut Config, value: &str) -> Result<(), BadValue> {
    let mut throttle = DEFAULT_THROTTLE;
    let mut calls_text = value;
    if let Some((before_comma, time)) = value.split_once(',') {
        calls_text = before_comma;
        throttle.mean_ns = parse_duration_ns(time.trim()).ok_or(BadValue)?;
    }
    if !value.is_empty() {
        let Ok(calls @ 1..) = calls_text.trim().parse::<u64>() else { return Err(BadValue) };
        throttle.calls = calls;
    }
    config.throttle = Some(throttle);
    Ok(())
}

fn set_buffer(config: &mut Config, value: &str) -> Result<(), BadValue> {
    let bytes = parse_size(value).ok_or(BadValue)?;
    if !BUFFER_BYTES.contains(&bytes) {
        return Err(BadValue);
    }
    config.buffer_bytes = Some(bytes);
    Ok(())
}

fn set_max_size(config: &mut Config, value: &str) -> Result<(), BadValue> {
    let bytes = parse_size(value).ok_or(BadValue)?;
    if bytes < MIN_TRACE_BYTES {
        return Err(BadValue);
    }
    config.max_size = Some(bytes);
    Ok(())
}

fn set_sample(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.sample_hz = match value.parse() {
        Ok(hz) if SAMPLE_HZ.contains(&hz) => Some(hz),
        _ if value.eq_ignore_ascii_case("off") => Some(0),
        _ => return Err(BadValue),
    };
    Ok(())
}

fn set_counters(config: &mut Config, value: &str) -> Result<(), BadValue> {
    let names: Vec<String> = value.split(',').map(|name| name.trim().into()).collect();
    if names.iter().any(String::is_empty) {
        return Err(BadValue);
    }
    config.counters = names;
    Ok(())
}

fn set_clock(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.monotonic_clock = match value.to_ascii_lowercase().as_str() {
        "auto" => false,
        "monotonic" => true,
        _ => return Err(BadValue),
    };
    Ok(())
}

fn set_write(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.mapped = match value.to_ascii_lowercase().as_str() {
        "auto" => None,
        "mapped" => Some(true),
        "plain" => Some(false),
        _ => return Err(BadValue),
    };
    Ok(())
}

fn set_cuda_graphs(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.graph_nodes = match value.to_ascii_lowercase().as_str() {
        "whole" => false,
        "nodes" => true,
        _ => return Err(BadValue),
    };
    Ok(())
}

fn set_libomp(config: &mut Config, value: &str) -> Result<(), BadValue> {
    config.libomp = Some(unescape(value).into());
    Ok(())
}
