//! Opening any run: other formats are imported once, into the user's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use trace_core::read::{self, Files, Options, Problem, Run};
use trace_core::text::{natural_order, stable_hash};

use crate::formats::{self, Format};
use crate::import::{self, Job};
use crate::sink::Sink;
use crate::{Error, Progress, cautions, otf2};

/// It must rise whenever an import would come out differently.
const IMPORTER: u32 = 3;
/// Past this many bytes, the imports that have gone unused the longest are removed.
const BUDGET: u64 = 4 << 30;
/// One that was used within this time may be open in a window, and stays.
const IN_USE: Duration = Duration::from_secs(24 * 3600);

/// Opens files and directories of any format as one run, with its clocks corrected.
pub fn open(paths: &[impl AsRef<Path>], options: &Options, progress: &Progress) -> Result<Run, Error> {
    Native::of(paths, options, progress)?.adopted_by(|paths| trace_analysis::open(paths, options))
}

/// Some paths, with an import in place of each that is in another format.
#[derive(Default)]
pub struct Native {
    /// What to open.
    pub paths: Vec<PathBuf>,
    /// Files in a directory that could not be imported.
    pub problems: Vec<Problem>,
    /// Each import, and the file that it was made from.
    sources: Vec<(PathBuf, PathBuf)>,
    /// Where they are, if the cache cannot be written.
    scratch: Option<TempDir>,
}

/// The traces of other formats in a directory that holds none of ours.
fn foreign_in(dir: &Path, options: &Options) -> Result<Vec<PathBuf>, Error> {
    if !matches!(Files::of(&[dir], &options.pick), Err(read::Error::NoTraces(_))) {
        return Ok(Vec::new());
    }
    let mut paths: Vec<_> =
        dir.read_dir().map_err(Error::io(dir))?.flatten().map(|entry| entry.path()).collect();
    paths.sort_by_cached_key(|path| (natural_order(path.as_os_str().as_encoded_bytes()), path.clone()));
    let found: Vec<_> = paths.into_iter().map(|path| (formats::of(&path), path)).collect();
    let with = |wanted: &[Format]| {
        let is_wanted = |format: &Result<_, _>| matches!(format, Ok(Some(format)) if wanted.contains(format));
        Vec::from_iter(found.iter().filter(|(format, _)| is_wanted(format)).map(|(_, path)| path.clone()))
    };
    match &with(&[Format::Otf2])[..] {
        [] => {}
        [anchor] => return Ok(vec![anchor.clone()]),
        [first, ..] => {
            return Err(Error::new(
                dir,
                format!("this holds several OTF2 archives; name one, such as {}", first.display()),
            ));
        }
    }
    let mut traces = with(&[Format::Chrome, Format::Nsys]);
    // These fail, and say why.
    let is_refused = |(format, path): &&(Result<_, _>, PathBuf)| {
        format.is_err() && (traces.is_empty() || formats::is_named_like_a_trace(path))
    };
    let refused = Vec::from_iter(found.iter().filter(is_refused).map(|(_, path)| path.clone()));
    traces.extend(refused);
    Ok(traces)
}

impl Native {
    /// Imports those of `paths` that need it. A file in a directory may fail, provided that another opens.
    pub fn of(paths: &[impl AsRef<Path>], options: &Options, progress: &Progress) -> Result<Self, Error> {
        let (mut native, mut files, mut errors) = (Self::default(), Vec::new(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            let within = if path.is_dir() { foreign_in(path, options)? } else { Vec::new() };
            files.extend(within.is_empty().then(|| (path.to_owned(), true)));
            files.extend(within.into_iter().map(|path| (path, false)));
        }
        let (mut first_rank, mut seen) = (0, Vec::new());
        for (index, (path, is_named)) in files.iter().enumerate() {
            let imported = formats::of(path).and_then(|format| {
                let Some(format) = format else {
                    native.paths.push(path.clone());
                    return Ok(());
                };
                let whole = path.canonicalize().map_err(Error::io(path))?;
                if !seen.contains(&whole) {
                    let import =
                        native.import(&Job { path, first_rank, progress }, &whole, format, options)?;
                    if index + 1 < files.len() {
                        let ranks = Run::open(&[&import], options)?.processes().len();
                        first_rank = first_rank.saturating_add(ranks as u32);
                    }
                    native.sources.push((import.clone(), path.clone()));
                    native.paths.push(import);
                    seen.push(whole);
                }
                Ok(())
            });
            progress.begin(0);
            match imported {
                Err(error) if *is_named => return Err(error),
                // A log may start with a bracket too.
                Err(error) => errors.push((formats::is_named_like_a_trace(path), error)),
                Ok(()) => {}
            }
        }
        if native.paths.is_empty() && !errors.is_empty() {
            return Err(errors.swap_remove(errors.iter().position(|error| error.0).unwrap_or(0)).1);
        }
        errors.retain(|error| error.0);
        native.problems.extend(errors.into_iter().map(|(_, error)| match error {
            // Build folders have other JSON too.
            Error::NoEvents(path) => Problem {
                text: format!("{}: this JSON is no trace, and is left out", path.display()),
                incomplete: false,
            },
            _ => Problem { text: error.to_string(), incomplete: true },
        }));
        Ok(native)
    }

    /// A sentence for each damage in the files that were imported.
    pub fn damage(&self) -> Result<Vec<String>, Error> {
        let mut all = Vec::new();
        for (import, source) in &self.sources {
            all.extend(
                read::damage_in_source(import)?.iter().map(|text| format!("{}: {text}", source.display())),
            );
        }
        Ok(all)
    }

    /// The run that `open` makes of its paths.
    pub fn adopted_by(
        mut self,
        open: impl FnOnce(&[PathBuf]) -> Result<Run, read::Error>,
    ) -> Result<Run, Error> {
        let mut run = open(&self.paths)?;
        self.problems.extend(cautions::of(&run));
        run.adopt(self.sources, self.problems, Box::new(self.scratch));
        Ok(run)
    }

    fn import(
        &mut self,
        job: &Job,
        whole: &Path,
        format: Format,
        options: &Options,
    ) -> Result<PathBuf, Error> {
        let parts = if format == Format::Otf2 { otf2::parts_of(whole) } else { vec![whole.into()] };
        let stamps =
            Vec::from_iter(parts.iter().map(|part| (part, part.metadata().map(|about| stamp(&about)).ok())));
        let key = format!("{} {IMPORTER} {} {stamps:?}", env!("CARGO_PKG_VERSION"), job.first_rank);
        let name = format!("{:016x}.rtrace", stable_hash(key.as_bytes()));
        let cache = options.cache.as_ref().map(|dir| dir.with_file_name("imports"));
        if let Some(earlier) = cache.as_ref().map(|dir| dir.join(&name)).filter(|path| path.is_file()) {
            let _ = File::open(&earlier).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(earlier);
        }
        let create = |dir: &Path| tempfile::Builder::new().prefix(".importing-").tempfile_in(dir);
        let cached =
            cache.and_then(|dir| Some((fs::create_dir_all(&dir).and_then(|()| create(&dir)).ok()?, dir)));
        let (file, dir) = match cached {
            Some(cached) => cached,
            None => {
                let temporary = std::env::temp_dir();
                let scratch =
                    self.scratch.take().map_or_else(TempDir::new, Ok).map_err(Error::io(&temporary))?;
                let dir = self.scratch.insert(scratch).path().to_owned();
                (create(&dir).map_err(Error::io(&dir))?, dir)
            }
        };
        prune(&dir);
        let sink = Sink::new(file.as_file(), &dir);
        import::import(job, format, &sink)?;
        sink.finish()?;
        file.persist(dir.join(&name)).map_err(|lost| Error::new(&dir, lost.error))?;
        Ok(dir.join(name))
    }
}

/// What changes when a file does. A copy may keep its time of modification, but not its time of change.
fn stamp(about: &fs::Metadata) -> impl std::fmt::Debug + use<> {
    #[cfg(unix)]
    let changed =
        (std::os::unix::fs::MetadataExt::ctime(about), std::os::unix::fs::MetadataExt::ctime_nsec(about));
    #[cfg(not(unix))]
    let changed = about.created().ok();
    (about.len(), about.modified().ok(), changed)
}

fn prune(dir: &Path) {
    let about = |entry: fs::DirEntry| {
        let about = entry.metadata().ok()?;
        Some((about.modified().ok()?.elapsed().unwrap_or_default(), about.len(), entry.path()))
    };
    let mut files = Vec::from_iter(dir.read_dir().into_iter().flatten().flatten().filter_map(about));
    files.sort();
    let mut kept = 0;
    for (age, bytes, path) in files {
        kept += bytes;
        // One with another ending is left from an import that was killed.
        if age > IN_USE && (kept > BUDGET || path.extension().is_none_or(|ending| ending != "rtrace")) {
            let _ = fs::remove_file(path);
        }
    }
}
