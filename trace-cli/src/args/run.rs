//! The arguments that name a run.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use trace_core::read::{self, Options, Pick, Run};
use trace_core::text::quoted;
use trace_source::RunFiles;

use crate::output::{typed_path, with_import_progress};

#[derive(Args, Clone)]
pub struct RunArgs {
    /// A .rtrace file, a time table, OTF2, Chrome JSON or Nsight SQLite; a directory; or several
    #[arg(required = true, value_name = "RUN")]
    pub paths: Vec<PathBuf>,
    /// Which run, in a directory with several: its tag, or "all" [default: the newest]
    #[arg(long, value_name = "TAG")]
    pub run: Option<String>,
}

impl RunArgs {
    /// How the reader is to choose and cache the run.
    pub fn options(&self) -> Options {
        let pick = match self.run.as_deref() {
            None => Pick::Newest,
            Some("all") => Pick::All,
            Some(tag) => Pick::Run(tag.into()),
        };
        Options { pick, cache: index_cache() }
    }

    /// The run's files, with an import in place of each that is in another format.
    pub fn import(&self) -> Result<RunFiles> {
        Ok(with_import_progress(|progress| RunFiles::import(&self.paths, &self.options(), progress))?)
    }

    /// Opens the run, which may consist of time tables.
    pub fn open(&self) -> Result<Run> {
        Ok(with_import_progress(|progress| trace_source::open(&self.paths, &self.options(), progress))?)
    }

    /// Opens the run, and fails if it consists of time tables alone.
    pub fn open_with_events(&self) -> Result<Run> {
        let run = self.open()?;
        require_events(&run)?;
        Ok(run)
    }

    /// These arguments as they would be typed in a shell.
    pub fn typed(&self) -> String {
        let mut words: Vec<String> = self.paths.iter().map(|path| typed_path(path)).collect();
        if let Some(tag) = &self.run {
            words.push(format!("--run {}", quoted(tag)));
        }
        words.join(" ")
    }
}

/// The folder that keeps the indexes of files that have none of their own.
pub fn index_cache() -> Option<PathBuf> {
    read::user_cache_dir().map(|dir| dir.join("index"))
}

/// A command needs events, and its run has only totals. The path names the run or one of its files.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} is a time table, which holds no events; `rtrace profile` reads it. For both, record with RTRACE=both",
    .0.display()
)]
pub struct OnlyTimeTables(pub PathBuf);

/// Fails if `run` consists of time tables alone.
pub fn require_events(run: &Run) -> Result<(), OnlyTimeTables> {
    let has_events = run.processes().iter().any(|process| process.table_ns.is_none());
    match run.processes().first() {
        Some(first) if !has_events => Err(OnlyTimeTables(first.path().into())),
        _ => Ok(()),
    }
}
