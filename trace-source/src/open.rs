//! Opening a run, in three steps: import other formats, read the native files, and fit the clocks.

use std::path::{Path, PathBuf};

use trace_analysis::comms::fit_clocks;
use trace_convert::{Imports, Progress};
use trace_core::read::problem::Problem;
use trace_core::read::{Options, Run};

/// Why a run cannot be opened.
pub type OpenError = trace_convert::Error;

/// Opens files and directories of any format as one run, with its clocks fitted.
///
/// A named file that is no trace is an error. A file found in a directory is only a problem of the run, provided
/// that some other file opens. `progress` follows each import.
pub fn open(paths: &[impl AsRef<Path>], options: &Options, progress: &Progress) -> Result<Run, OpenError> {
    RunFiles::import(paths, options, progress)?.open(ClockFit::ByMessages)
}

/// How to line up the hosts of a run that has several clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockFit {
    /// Fit the clocks to the messages between hosts. That reads every message.
    ByMessages,
    /// Trust each host's date, which reads no events.
    ByDates,
}

/// The native files of a run, before it is opened. This is [`open`] stopped halfway, for callers that verify the
/// files first, share them out among MPI ranks, or need no fitted clocks.
pub struct RunFiles {
    imports: Imports,
    options: Options,
}

impl RunFiles {
    /// Imports whatever among `paths` is in another format.
    pub fn import(
        paths: &[impl AsRef<Path>],
        options: &Options,
        progress: &Progress,
    ) -> Result<Self, OpenError> {
        let imports = Imports::of(paths, options, progress)?;
        Ok(Self { imports, options: options.clone() })
    }

    /// The given paths, with an import in place of each trace in another format.
    pub fn paths(&self) -> &[PathBuf] {
        &self.imports.paths
    }

    /// The files in a directory that could not be imported.
    pub fn problems(&self) -> &[Problem] {
        &self.imports.problems
    }

    /// Each damage in the files that were imported.
    pub fn damage(&self) -> Result<Vec<Problem>, OpenError> {
        self.imports.find_damage()
    }

    /// Reads the files as one run.
    pub fn open(self, clock_fit: ClockFit) -> Result<Run, OpenError> {
        let mut run = Run::read_native(self.paths(), &self.options)?;
        self.imports.attach_to(&mut run);
        if clock_fit == ClockFit::ByMessages {
            fit_clocks(&mut run)?;
        }
        Ok(run)
    }
}
