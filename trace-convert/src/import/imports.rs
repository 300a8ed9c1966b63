//! Replacing each foreign trace among some paths with its import.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trace_core::read::problem::{Problem, ProblemKind, ProblemPlace};
use trace_core::read::{self, Import, Options, Run};

use super::cache::ImportCache;
use super::cautions;
use super::detect::{Format, format_of, is_named_like_a_trace};
use super::discover::foreign_traces_in;
use super::input::Input;
use super::repeats::Outline;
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
        let candidates = candidates_among(paths)?;
        let is_alone = candidates.len() == 1;
        let mut importer = Importer::new(options, progress);
        let mut failures = Vec::new();
        for Candidate { path, is_named } in candidates {
            let outcome = importer.add(&path, is_alone);
            progress.end();
            match outcome {
                Ok(()) => {}
                Err(error) if is_named => return Err(error),
                Err(error) => failures.push(FailedImport { path, error }),
            }
        }
        importer.join_cycles();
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
            problems: traces.map(FailedImport::into_problem).chain(importer.copies).collect(),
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
fn candidates_among(paths: &[impl AsRef<Path>]) -> Result<Vec<Candidate>, Error> {
    let mut candidates = Vec::new();
    for path in paths {
        let path = path.as_ref();
        let found = if path.is_dir() { foreign_traces_in(path)? } else { Vec::new() };
        if found.is_empty() {
            candidates.push(Candidate { path: path.into(), is_named: true });
        }
        candidates.extend(found.into_iter().map(|path| Candidate { path, is_named: false }));
    }
    Ok(candidates)
}

/// One file of Chrome JSON.
struct JsonFile {
    import: Import,
    canonical: PathBuf,
    outline: Outline,
}

/// The files of JSON that hold the same processes. There are several only for the cycles of PyTorch's profiler.
struct Cycles {
    first_rank: u32,
    files: Vec<JsonFile>,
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
    json_files: Vec<Cycles>,
    /// A problem for each file that is left out, since another has the same events.
    copies: Vec<Problem>,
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
            json_files: Vec::new(),
            copies: Vec::new(),
        }
    }

    fn add(&mut self, path: &Path, is_alone: bool) -> Result<(), Error> {
        let Some(format) = format_of(path)? else {
            self.paths.push(path.into());
            return Ok(());
        };
        let canonical = path.canonicalize().map_err(Error::io(path))?;
        if self.seen.contains(&canonical) {
            return Ok(());
        }
        let first_rank = self.next_rank;
        let input = Input { path, later_files: &[], first_rank, progress: self.progress };
        let trace = self.cache.find_or_import(&input, &canonical, format)?;
        self.seen.push(canonical.clone());
        let import = Import { trace, source: path.into() };
        if is_alone {
            self.keep(import);
            return Ok(());
        }
        let outline = Outline::of(&Run::read_native(&[&import.trace], self.options)?);
        if format != Format::Chrome {
            self.next_rank = first_rank.saturating_add(outline.process_count() as u32);
            self.keep(import);
            return Ok(());
        }
        self.add_json(JsonFile { import, canonical, outline });
        Ok(())
    }

    fn keep(&mut self, import: Import) {
        self.paths.push(import.trace.clone());
        self.imports.push(import);
    }

    fn add_json(&mut self, file: JsonFile) {
        if self.json_files.iter().flat_map(|cycles| &cycles.files).any(|known| known.outline == file.outline)
        {
            self.copies
                .push(Problem::new(ProblemKind::DuplicateProcesses, ProblemPlace::File(file.import.source)));
            return;
        }
        let is_of_same_process = |cycles: &&mut Cycles| {
            cycles.files.iter().all(|known| known.outline.is_other_cycle_than(&file.outline))
        };
        if let Some(cycles) = self.json_files.iter_mut().find(is_of_same_process) {
            cycles.files.push(file);
            return;
        }
        let first_rank = self.next_rank;
        self.next_rank = first_rank.saturating_add(file.outline.process_count() as u32);
        self.json_files.push(Cycles { first_rank, files: vec![file] });
    }

    /// Keeps the files of JSON. Those of one process are imported again as one, or stay apart if that fails.
    fn join_cycles(&mut self) {
        for Cycles { first_rank, mut files } in std::mem::take(&mut self.json_files) {
            files.sort_by_key(|file| file.outline.start());
            let later_files: Vec<PathBuf> = files[1..].iter().map(|file| file.canonical.clone()).collect();
            let path = &files[0].import.source;
            let input = Input { path, later_files: &later_files, first_rank, progress: self.progress };
            if !later_files.is_empty()
                && let Ok(trace) = self.cache.find_or_import(&input, &files[0].canonical, Format::Chrome)
            {
                files[0].import.trace = trace;
                files.truncate(1);
            }
            self.progress.end();
            for file in files {
                self.keep(file.import);
            }
        }
    }
}
