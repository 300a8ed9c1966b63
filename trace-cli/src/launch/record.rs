//! `rtrace record`: its arguments, and what it says once the program has ended.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

use anyhow::Result;
use trace_core::text::run_tag;
use trace_writer::Mode;
use trace_writer::adapter::OUTPUT_VARIABLE;

use super::child::{self, Descriptors};
use super::option_flags::OptionFlags;
use super::recording::{Recorded, Recording};
use super::{empty_run, orphans};
use crate::output::{say, say_all, typed_path};

/// A shell's statuses for a program that does not start.
const STATUS_NOT_FOUND: u8 = 127;
const STATUS_NOT_EXECUTABLE: u8 = 126;

#[derive(clap::Args)]
pub struct Record {
    /// Where to put the trace [default: $RTRACE_OUTPUT, or the current directory]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub options: OptionFlags,
}

impl Record {
    fn output_directory(&self) -> PathBuf {
        if let Some(given) = &self.output {
            return given.clone();
        }
        match env::var_os(OUTPUT_VARIABLE) {
            Some(inherited) if !inherited.is_empty() => inherited.into(),
            _ => ".".into(),
        }
    }
}

/// Records the program, and ends as it did.
pub fn run(args: &Record) -> Result<ExitCode> {
    let mut recording = Recording::new(&args.command, &args.output_directory(), &args.options)?;
    let Recorded { ended, traces, has_events } = match recording.run(Descriptors::LeaveToProgram) {
        Ok(recorded) => recorded,
        Err(cause) => {
            say(&format!("cannot run {}: {cause}", Path::new(&args.command[0]).display()));
            let is_missing = cause.kind() == io::ErrorKind::NotFound;
            return Ok(ExitCode::from(if is_missing { STATUS_NOT_FOUND } else { STATUS_NOT_EXECUTABLE }));
        }
    };
    if recording.speaks_for_job() {
        if !has_events && !recording.is_explained {
            let explanation = if traces.is_empty() {
                Some(empty_run::explain(&args.command))
            } else {
                empty_run::explain_only_samples(&args.command)
            };
            say_all(explanation.as_slice());
        }
        if !traces.is_empty() {
            say(&how_to_open(&recording, &traces));
        }
    }
    orphans::remove_orphaned_rings();
    Ok(child::end_like(ended.status))
}

/// The message that gives the command which shows what was recorded.
fn how_to_open(recording: &Recording, traces: &[PathBuf]) -> String {
    let command = match recording.config.mode() {
        Mode::Time => "read it with: rtrace profile",
        _ => "open it with: rtrace view",
    };
    // One of many ranks knows only of its own traces.
    let arguments = match traces {
        [trace] if recording.rank.is_none() => typed_path(trace),
        _ => format!("{} --run {}", typed_path(&recording.directory), run_tag(&recording.run_id)),
    };
    format!("recorded; {command} {arguments}")
}
