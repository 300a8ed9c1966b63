//! Replacing each foreign trace among some paths with its import.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trace_core::read::problem::{Problem, ProblemKind, ProblemPlace};
use trace_core::read::{self, Import, Options, Run};

use super::cache::ImportCache;
use super::cautions;
use super::detect::{format_of, is_named_like_a_trace};
use super::discover::foreign_traces_in;
use super::input::Input;
use crate::error::Error;
use crate::progress::Progress;

/// Some paths, with an import in place of each trace that is in another format.
pub struct Imports {
    /// The native files and directories to read.
    pub paths: Vec<PathBuf>,
    /// The files in a directory that could not be imported.
    pub problems: Vec<Problem>,
    imports: Vec<Import>,
    /// The folder that holds the imports, if the cache cannot be written.
    scratch: Option<TempDir>,
}

/// A path that may need importing.
struct Candidate {
    path: PathBuf,
    /// Whether the user named the path itself, and not a directory that holds it.
    is_named: bool,
}

/// A file in a directory that could not be imported.
struct FailedImport {
    path: PathBuf,
    error: Error,
}

impl Imports {
    /// Imports those of `paths` that need it. A file in a directory may fail, provided that another opens.
    pub fn of(paths: &[impl AsRef<Path>], options: &Options, progress: &Progress) -> Result<Self, Error> {
        let candidates = candidates_among(paths, options)?;
        let count = candidates.len();
        let mut importer = Importer::new(options, progress);
        let mut failures = Vec::new();
        for (index, Candidate { path, is_named }) in candidates.into_iter().enumerate() {
            let outcome = importer.add(&path, index + 1 == count);
            progress.end();
            match outcome {
                Ok(()) => {}
                Err(error) if is_named => return Err(error),
                Err(error) => failures.push(FailedImport { path, error }),
            }
        }
        // A log may start with a bracket too, so only a file that is named like a trace is worth a warning.
        let (traces, others): (Vec<_>, Vec<_>) =
            failures.into_iter().partition(|failure| is_named_like_a_trace(&failure.path));
        let mut traces = traces.into_iter();
        if importer.paths.is_empty()
            && let Some(failure) = traces.next().or(others.into_iter().next())
        {
            return Err(failure.error);
        }
        Ok(Self {
            paths: importer.paths,
            problems: traces.map(FailedImport::into_problem).collect(),
            imports: importer.imports,
            scratch: importer.cache.into_scratch(),
        })
    }

    /// Each damage that the importers found in their source files.
    pub fn find_damage(&self) -> Result<Vec<Problem>, Error> {
        let mut damage = Vec::new();
        for import in &self.imports {
            damage.extend(read::find_damage_in_source(&import.trace, &import.source)?);
        }
        Ok(damage)
    }

    /// Gives `run`, which was read from [`Imports::paths`], the names of the source files and the problems of
    /// importing them. Temporary imports then last as long as the run.
    pub fn attach_to(mut self, run: &mut Run) {
        self.problems.extend(cautions::shared_ranks(run));
        run.adopt_imports(self.imports, self.problems, Box::new(self.scratch));
    }
}

impl FailedImport {
    fn into_problem(self) -> Problem {
        match self.error {
            // Build folders have other JSON too.
            Error::NoEvents(path) => Problem::new(ProblemKind::NotATrace, ProblemPlace::File(path)),
            error => Problem::unreadable_file(&self.path, &error),
        }
    }
}

/// `paths`, with its foreign traces in place of each directory that has any.
fn candidates_among(paths: &[impl AsRef<Path>], options: &Options) -> Result<Vec<Candidate>, Error> {
    let mut candidates = Vec::new();
    for path in paths {
        let path = path.as_ref();
        let found = if path.is_dir() { foreign_traces_in(path, &options.pick)? } else { Vec::new() };
        if found.is_empty() {
            candidates.push(Candidate { path: path.into(), is_named: true });
        }
        candidates.extend(found.into_iter().map(|path| Candidate { path, is_named: false }));
    }
    Ok(candidates)
}

/// Imports one file after another, and numbers their ranks through.
struct Importer<'a> {
    options: &'a Options,
    progress: &'a Progress,
    cache: ImportCache,
    paths: Vec<PathBuf>,
    imports: Vec<Import>,
    /// The canonical paths of the sources so far. A file that is given twice is imported once.
    seen: Vec<PathBuf>,
    next_rank: u32,
}

impl<'a> Importer<'a> {
    fn new(options: &'a Options, progress: &'a Progress) -> Self {
        Self {
            options,
            progress,
            cache: ImportCache::new(options),
            paths: Vec::new(),
            imports: Vec::new(),
            seen: Vec::new(),
            next_rank: 0,
        }
    }

    fn add(&mut self, path: &Path, is_last: bool) -> Result<(), Error> {
        let Some(format) = format_of(path)? else {
            self.paths.push(path.into());
            return Ok(());
        };
        let canonical = path.canonicalize().map_err(Error::io(path))?;
        if self.seen.contains(&canonical) {
            return Ok(());
        }
        let input = Input { path, first_rank: self.next_rank, progress: self.progress };
        let trace = self.cache.find_or_import(&input, &canonical, format)?;
        if !is_last {
            let ranks = Run::read_native(&[&trace], self.options)?.processes().len();
            self.next_rank = self.next_rank.saturating_add(ranks as u32);
        }
        self.paths.push(trace.clone());
        self.imports.push(Import { trace, source: path.into() });
        self.seen.push(canonical);
        Ok(())
    }
}
