//! One recording: setting up the program's environment, running it, and sealing the traces that it leaves.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use trace_core::rewrite::{Journals, write_empty_trace};
use trace_core::text::name_from_bytes;
use trace_core::{meta, read};
use trace_writer::adapter::options::{Config, Mode, OPTIONS_VARIABLE};
use trace_writer::adapter::{
    self, OUTPUT_VARIABLE, QUIET_VARIABLE, RECORDER_VARIABLE, RUN_VARIABLE, SAMPLER_VARIABLE,
};

use super::child::{self, Descriptors, Ended, Exits, SamplerProcess};
use super::option_flags::{OptionFlags, ResolvedOptions};
use super::{injection, library, other_hosts, sampling};
use crate::output::{say, with_progress};

/// A program that is set up to be recorded.
pub struct Recording {
    command: Command,
    /// The program and its arguments, as the user gave them, with their secrets masked.
    masked_words: Vec<String>,
    /// Where the traces go: the output directory, joined with any folder in the `prefix` option.
    pub(super) directory: PathBuf,
    /// The id that all traces of this run share.
    pub(super) run_id: String,
    pub(super) config: Config,
    /// This command's rank, if a launcher has started one `rtrace record` for each rank.
    pub(super) rank: Option<u32>,
    /// Whether the user has been told why something is not recorded, or has asked for that.
    pub(super) is_explained: bool,
}

/// What a recorded program has left.
pub struct Recorded {
    pub ended: Ended,
    /// The traces and time tables that this command has finished.
    pub traces: Vec<PathBuf>,
    /// Whether any process recorded more than samples, calls on files and waits.
    pub has_events: bool,
}

impl Recording {
    /// Prepares to run the program and arguments in `words`, with its traces in `output`.
    pub fn new(words: &[OsString], output: &Path, flags: &OptionFlags) -> Result<Self> {
        let ResolvedOptions { config, variable: options } = flags.resolve()?;
        sampling::counters(&config)?;
        let directory = trace_directory(output, &config)?;
        // A job that has waited in a queue is to run even without a directory. Its writer warns when it starts.
        let can_record = config.mode() != Mode::Off && fs::create_dir_all(&directory).is_ok();
        let texts: Vec<String> = words.iter().map(|word| name_from_bytes(word.as_encoded_bytes())).collect();
        let mut recording = Self {
            command: Command::new(&words[0]),
            masked_words: adapter::mask_secrets(&texts),
            directory,
            run_id: adapter::run_id(),
            config,
            rank: own_rank(),
            is_explained: !can_record,
        };
        recording.set_writer_variables(output, options)?;
        recording.inject_library(words)?;

        let mut words = words.to_vec();
        if recording.rank.is_none() {
            other_hosts::pass_variables(&mut recording.command, &mut words);
        }
        recording.command.args(&words[1..]);
        Ok(recording)
    }

    /// Sets the variables that tell the program's writer where to record, and as part of which run.
    fn set_writer_variables(&mut self, output: &Path, options: Option<String>) -> io::Result<()> {
        self.command.env(RECORDER_VARIABLE, adapter::describe_recorder(&self.run_id, self.rank));
        self.command.env(OUTPUT_VARIABLE, std::path::absolute(output)?);
        self.command.env(RUN_VARIABLE, &self.run_id);
        self.command.env(QUIET_VARIABLE, "1");
        if self.sample_hz().is_some()
            && let Ok(own_path) = std::env::current_exe()
        {
            self.command.env(SAMPLER_VARIABLE, adapter::describe_sampler(&own_path));
        }
        if let Some(options) = options {
            self.command.env(OPTIONS_VARIABLE, options);
        }
        Ok(())
    }

    fn inject_library(&mut self, words: &[OsString]) -> Result<()> {
        let prefix = if other_hosts::names_launcher(words) {
            library::prefix_for_other_hosts(&self.directory)?
        } else {
            library::prefix()?
        };
        let warning = injection::inject(&mut self.command, &self.config, &prefix)?;
        if let Some(warning) = warning
            && self.speaks_for_job()
        {
            say(&warning);
        }
        Ok(())
    }

    /// Whether this command is the only `rtrace record` of its job, or rank 0's. The others stay quiet.
    pub(super) fn speaks_for_job(&self) -> bool {
        matches!(self.rank, None | Some(0))
    }

    /// Runs the program, and indexes its traces.
    ///
    /// The only error is that the program does not start: once it has run, its status is what counts.
    pub fn run(&mut self, descriptors: Descriptors) -> io::Result<Recorded> {
        let ended = self.run_sampled(descriptors)?;
        if self.is_explained || !self.directory.is_dir() {
            self.is_explained = true;
            return Ok(Recorded { ended, traces: Vec::new(), has_events: false });
        }
        if self.speaks_for_job() {
            self.is_explained = self.remove_advice_markers();
        }
        // Where each rank has a recorder of its own, another's program may still need the notices.
        if self.rank.is_none() && self.config.flight.policy().is_some() {
            let _ = fs::remove_file(adapter::notices_path(&self.directory, &self.run_id));
        }
        let files = self.find_traces();
        // Where not even a byte can be written, that is the reason, and the writer has given it.
        if files.is_empty() && !is_writable(&self.directory) {
            self.is_explained = true;
        }
        let has_events = files.iter().any(|path| has_own_events(path));
        let mut traces = with_progress("indexing", || self.finish_traces(files, &ended.exits));
        if let Err(error) = self.fold_journals(&mut traces)
            && !self.is_explained
        {
            say(&format!("warning: the calls on files of brief processes are lost: {error}"));
        }
        Ok(Recorded { ended, traces, has_events })
    }

    /// The rate at which the program is to be sampled, if it is.
    fn sample_hz(&self) -> Option<u32> {
        if self.is_explained { None } else { self.config.sample_hz() }
    }

    /// Runs the program, with a sampler beside it if the options and the kernel allow.
    fn run_sampled(&mut self, descriptors: Descriptors) -> io::Result<Ended> {
        let Some(hz) = self.sample_hz() else { return child::run(&mut self.command, descriptors, |_| {}) };
        let speaks_for_job = self.speaks_for_job();
        let warn = |text: &str| {
            if speaks_for_job {
                say(text);
            }
        };
        let mut sampler = None;
        let ended = child::run(&mut self.command, descriptors, |pid| {
            let root = meta::Process {
                pid,
                parent_pid: std::process::id(),
                command: self.masked_words.clone(),
                ..adapter::describe_process(&self.run_id)
            };
            match SamplerProcess::start(sampling::settings(&self.config, hz, &self.directory, root, warn)) {
                Ok(started) => sampler = Some(started),
                Err(cause) => warn(&sampling::refusal_message(&cause)),
            }
        });
        if let Some(Err(cause)) = sampler.map(SamplerProcess::finish) {
            say(&format!("warning: the samples end early: {cause}"));
        }
        ended
    }

    /// Removes the files by which processes note that they have advised the user, and says whether there were any.
    fn remove_advice_markers(&self) -> bool {
        let mut was_advised = false;
        for topic in adapter::Topic::ALL {
            let marker = adapter::advice_marker(&self.directory, &self.run_id, topic);
            was_advised |= fs::remove_file(marker).is_ok();
        }
        was_advised
    }

    /// The traces and time tables that are this command's to finish.
    fn find_traces(&self) -> Vec<PathBuf> {
        let mut traces = match read::files_of_run(&self.directory, &self.run_id) {
            Ok(traces) => traces,
            Err(error) => {
                say(&format!("warning: {error}"));
                return Vec::new();
            }
        };
        if let Some(rank) = self.rank {
            traces.retain(|path| read::rank_of_recorder(path) == Some(rank));
        }
        traces
    }

    /// Finishes and indexes the traces among `files`, and adds their samples. Returns the files that there are then.
    fn finish_traces(&self, files: Vec<PathBuf>, exits: &Exits) -> Vec<PathBuf> {
        if files.is_empty() {
            return files;
        }
        let Some(pool) = thread_pool() else { return files };
        let exit_of = |process: &meta::Process| exits.of(process);
        // The events come first, since a launcher may kill this process once another rank has failed.
        if let Some(error) = pool.install(|| self.seal(&files, &exit_of)).first() {
            say(&format!("warning: the trace opens, but has no index: {error}"));
        }
        let new_traces =
            sampling::NewTraces { directory: &self.directory, run: &self.run_id, rank: self.rank };
        match pool.install(|| sampling::fold(&files, &self.config, &new_traces, &exit_of)) {
            Ok(traces) => traces,
            Err(error) => {
                say(&format!("warning: the samples open, but stay in a file of their own: {error}"));
                files
            }
        }
    }

    /// Adds the calls on files of the processes that had no trace. If none had one, the program gets an empty trace.
    fn fold_journals(&self, traces: &mut Vec<PathBuf>) -> Result<()> {
        let mark = adapter::mark_of_recorder(&self.run_id, self.rank);
        let Some(journals) = Journals::read(&self.directory, &mark)? else { return Ok(()) };
        if traces.is_empty() {
            let program = meta::Process {
                command: self.masked_words.clone(),
                ..adapter::describe_process(&self.run_id)
            };
            let stem = adapter::file_stem(&self.config, &program, "");
            let (file, path) = adapter::create_new_file(&self.directory, &stem, ".rtrace")?;
            write_empty_trace(file, &path, &program, None, true)?;
            traces.push(path);
        }
        Ok(journals.fold_into(traces, self.config.max_size.unwrap_or(u64::MAX))?)
    }

    /// Seals the processes' own traces among `files`, and returns what went wrong.
    fn seal(&self, files: &[PathBuf], exit_of: &read::ExitOf) -> Vec<read::Error> {
        let max_size = self.config.max_size.unwrap_or(u64::MAX);
        let is_trace = |path: &&PathBuf| {
            path.extension().is_some_and(|extension| extension == "rtrace") && !read::is_sampler_file(path)
        };
        let seal_trace = |path: &PathBuf| trace_core::rewrite::seal_with(path, max_size, exit_of);
        files.par_iter().filter(is_trace).map(seal_trace).filter_map(Result::err).collect()
    }
}

/// This command's rank, if it is one of many. A batch script and a shell in `srun --pty` have rank 0 too, though
/// what they start may be the whole job.
fn own_rank() -> Option<u32> {
    let rank = adapter::launcher_rank()?;
    let is_one_of_many = rank > 0 || adapter::launcher_size().is_some_and(|size| size > 1);
    is_one_of_many.then_some(rank)
}

/// The absolute path of the directory in which the writer will make its files.
pub(super) fn trace_directory(output: &Path, config: &Config) -> Result<PathBuf> {
    let (prefix_folder, _) = config.split_prefix();
    let directory: PathBuf = output.join(prefix_folder).components().collect();
    std::path::absolute(&directory).with_context(|| format!("cannot record into {}", directory.display()))
}

/// Whether a trace or a time table has more than samples, calls on files and waits. One that is unreadable may have.
fn has_own_events(path: &Path) -> bool {
    let has_any = |run: read::Run| run.processes().iter().any(read::Process::has_own_events);
    !read::is_sampler_file(path)
        && read::Run::read_native(&[path], &read::Options::default()).map_or(true, has_any)
}

fn is_writable(directory: &Path) -> bool {
    tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[0])).is_ok()
}

/// A pool for all cores, or else for this thread alone. The job's limits may allow no more threads, which must not
/// cost the program its status.
fn thread_pool() -> Option<ThreadPool> {
    let on_this_thread = |_| ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    ThreadPoolBuilder::new().build().or_else(on_this_thread).ok()
}
