//! What a recording asks of the sampler, and what it does with the sampler's files at the end.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use trace_core::meta;
use trace_core::read::{self, ExitOf, SAMPLER_PREFIX_END};
use trace_core::rewrite::Folding;
use trace_sampler::{Counter, Settings};
use trace_symbols::Symbolizer;
use trace_writer::adapter::{self, Config};

use crate::output::say;

/// How long to wait for the samplers on other hosts to finish their files, and how often to look.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// The counters that the options name.
pub fn counters(config: &Config) -> Result<Vec<Counter>> {
    let counters: Result<_, _> = config.counters.iter().map(|name| Counter::named(name)).collect();
    counters.context("--counters")
}

/// The settings for sampling `root` at `hz` into `directory`, with those of the counters that this host has. `warn` is
/// told of any others.
pub fn settings(
    config: &Config,
    hz: u32,
    directory: &Path,
    root: meta::Process,
    warn: impl Fn(&str),
) -> Settings {
    let (counters, warning) = trace_sampler::usable_counters(&counters(config).unwrap_or_default());
    // Where the kernel refuses all events, that is what the user is told.
    if let Some(warning) = warning
        && trace_sampler::probe().is_ok()
    {
        warn(&warning);
    }
    Settings {
        hz,
        counters,
        main_thread_only: config.main_thread_only,
        starts_paused: config.paused,
        max_size: config.max_size,
        flight: config.flight.clone(),
        directory: directory.into(),
        file_stem: adapter::file_stem(config, &root, SAMPLER_PREFIX_END),
        advise: if root.rank == 0 && !config.python { say } else { |_| {} },
        root,
    }
}

/// The one line for a program that is recorded without samples.
pub fn refusal_message(cause: &str) -> String {
    format!("recording without samples: {cause}")
}

/// Where a recorder puts the traces that it makes for processes with no events.
pub struct NewTraces<'a> {
    pub directory: &'a Path,
    /// The recorder's run and rank.
    pub run: &'a str,
    pub rank: Option<u32>,
}

impl NewTraces<'_> {
    /// Makes a file with the name that the process's own writer would have given it.
    fn create(&self, config: &Config, process: &meta::Process) -> io::Result<(File, PathBuf)> {
        let mut stem = adapter::file_stem(config, process, "");
        if process.run != self.run {
            stem = format!("{stem}+{}", adapter::mark_of_recorder(self.run, self.rank));
        }
        adapter::create_new_file(self.directory, &stem, ".rtrace")
    }
}

/// Moves the samples among `files` into their processes' sealed traces, and returns the run's files as they then are.
pub fn fold(
    files: &[PathBuf],
    config: &Config,
    new_traces: &NewTraces,
    exit_of: &ExitOf,
) -> Result<Vec<PathBuf>, read::Error> {
    let deadline = Instant::now() + PATIENCE;
    while files.iter().any(|path| read::is_sampler_file(path) && read::is_locked(path))
        && Instant::now() < deadline
    {
        std::thread::sleep(LOOK_EVERY);
    }
    let symbolizer = Symbolizer::default();
    let folding = Folding {
        limit: config.max_size.unwrap_or(u64::MAX),
        exit_of,
        namer: &|binary, addresses| symbolizer.name_addresses(binary, addresses),
        create_trace: &|process| new_traces.create(config, process),
    };
    folding.fold(files)
}
