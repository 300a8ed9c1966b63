//! Telling the user why something is not recorded, once in a job.

use std::fs::File;
use std::path::{Path, PathBuf};

use trace_core::meta;
use trace_core::text::run_tag;

use crate::config::launchers::launcher_rank;
use crate::config::run_id::RUN_VARIABLE;
use crate::session;
use crate::sys::environment::text_variable;
use crate::sys::stderr::say;
use crate::thread::guest::within_guest;
use crate::thread::process::launch;

/// What a piece of advice is about.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    /// An MPI library that is left alone.
    Mpi,
    /// An OpenMP runtime that takes no tool.
    OpenMp,
}

impl Topic {
    /// Every topic.
    pub const ALL: [Self; 2] = [Self::Mpi, Self::OpenMp];
}

/// The file whose presence means that a process of this run has given this advice.
pub fn advice_marker(directory: &Path, run: &str, topic: Topic) -> PathBuf {
    directory.join(format!(".rtrace-{}-{topic:?}", run_tag(run)))
}

/// Says why something is not recorded: once in a job, and in the trace if there is one.
///
/// This is for programs under `rtrace record`, which removes the marker.
pub fn advise(topic: Topic, text: &str) {
    within_guest(|guest| {
        let launch = launch(guest);
        if launcher_rank().unwrap_or(0) != 0 {
            return;
        }
        let run = text_variable(RUN_VARIABLE).unwrap_or_else(|| launch.run.clone());
        let is_first_to_advise = File::create_new(advice_marker(&launch.directory, &run, topic)).is_ok();
        if !is_first_to_advise {
            return;
        }
        say(text);
        if let Some(session) = session::current() {
            session.recording.output().define(&meta::Note { flags: 0, text: text.into() });
        }
    });
}
