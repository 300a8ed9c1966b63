//! `rtrace record`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use rayon::prelude::*;
use trace_core::read;
use trace_core::text::run_tag;
use trace_writer::Mode;
use trace_writer::adapter::{self, Config, OUTPUT_VARIABLE, QUIET_VARIABLE, RUN_VARIABLE};

use super::options::Options;
use super::{child, nothing, runtimes};
use crate::output::{self, say, typed_path};

#[derive(clap::Args)]
pub struct Record {
    /// Where to put the trace [default: $RTRACE_OUTPUT, or the current directory]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub options: Options,
}

/// A recording that is set up and not yet run.
pub struct Recording {
    command: Command,
    directory: PathBuf,
    run: String,
    config: Config,
    /// Whether users have been told why something is not recorded, or have asked for that.
    advised: bool,
}

pub fn run(args: &Record) -> Result<ExitCode> {
    let inherited = std::env::var_os(OUTPUT_VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let directory = args.output.clone().or(inherited).unwrap_or(".".into());
    let mut recording = Recording::new(&args.command, &directory, &args.options)?;
    let program = Path::new(&args.command[0]).display();
    let (status, traces) = match recording.run() {
        Ok(done) => done,
        Err(cause) => {
            say(&format!("cannot run {program}: {cause}"));
            // As a shell would.
            return Ok(ExitCode::from(if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let next = if recording.config.mode() == Mode::Time {
        "read it with: rtrace profile"
    } else {
        "open it with: rtrace view"
    };
    match (traces.as_slice(), own_rank()) {
        (_, Some(1..)) => {}
        ([], _) if recording.advised => {}
        ([], _) => say(&nothing::explain(&args.command)),
        ([trace], None) => say(&format!("recorded; {next} {}", typed_path(trace))),
        _ => {
            let (directory, tag) = (typed_path(&recording.directory), run_tag(&recording.run));
            say(&format!("recorded; {next} {directory} --run {tag}"));
        }
    }
    Ok(child::end_like(status))
}

/// This command's rank, if it is one of many. A batch script has a rank too, though what it starts
/// may be the whole job.
fn own_rank() -> Option<u32> {
    adapter::launcher_rank().filter(|&rank| rank > 0 || adapter::launcher_size().is_some_and(|size| size > 1))
}

impl Recording {
    /// Prepares to run the program in `words`, with its trace in `directory`.
    pub fn new(words: &[OsString], output: &Path, options: &Options) -> Result<Self> {
        let (config, variable) = options.resolve()?;
        let directory: PathBuf = output.join(config.split_prefix().0).components().collect();
        let directory = std::path::absolute(&directory)
            .with_context(|| format!("cannot record into {}", directory.display()))?;
        // A job that has waited in a queue is to run even so. Its writer warns when it starts.
        let has_directory = config.mode() != Mode::Off && std::fs::create_dir_all(&directory).is_ok();
        let run = adapter::run_id();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env(OUTPUT_VARIABLE, std::path::absolute(output)?);
        command.envs(variable.map(|options| ("RTRACE", options)));
        command.env(RUN_VARIABLE, &run).env(QUIET_VARIABLE, "1");
        if let Some(warning) = runtimes::inject(&mut command, &config)?
            && own_rank().unwrap_or(0) == 0
        {
            say(&warning);
        }
        if own_rank().is_none() {
            runtimes::pass_to_other_hosts(&mut command);
        }
        Ok(Self { command, directory, run, config, advised: !has_directory })
    }

    /// Runs the program, indexes its traces, and returns its status and their paths.
    ///
    /// The only error is that it does not start: once it has run, its status is what counts.
    pub fn run(&mut self) -> io::Result<(ExitStatus, Vec<PathBuf>)> {
        let status = child::run(&mut self.command)?;
        self.advised |= !self.directory.is_dir();
        if self.advised {
            return Ok((status, Vec::new()));
        }
        if own_rank().unwrap_or(0) == 0 {
            let take = |topic| {
                std::fs::remove_file(adapter::advice_marker(&self.directory, &self.run, topic)).is_ok()
            };
            self.advised = adapter::Topic::ALL.map(take).contains(&true);
        }
        let mut traces = read::files_of_run(&self.directory, &self.run).unwrap_or_else(|error| {
            say(&format!("warning: {error}"));
            Vec::new()
        });
        // Under a launcher, every rank has a `record` of its own.
        if let Some(rank) = own_rank() {
            let own = |path: &PathBuf| {
                path.file_name().is_some_and(|name| name.to_string_lossy().contains(&format!(".r{rank}.")))
            };
            traces.retain(own);
        }
        // Where not even a byte can be written, that is the reason, and the writer has given it.
        self.advised |= traces.is_empty()
            && tempfile::tempfile_in(&self.directory).and_then(|mut file| file.write_all(&[0])).is_err();
        let errors: Vec<read::Error> = output::with_progress("indexing", || {
            let limit = self.config.max_size.unwrap_or(u64::MAX);
            let is_trace = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "rtrace");
            traces
                .par_iter()
                .filter(is_trace)
                .filter_map(|path| read::seal_within(path, limit).err())
                .collect()
        });
        if let Some(error) = errors.first() {
            say(&format!("warning: the trace opens, but has no index: {error}"));
        }
        Ok((status, traces))
    }
}
