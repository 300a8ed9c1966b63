//! Which files in a directory make up a run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Error;
use super::file_names::{
    has_extension, is_sampler_file, is_time_table, is_under_recorder, tag_in_name, tag_of_recorder,
};
use super::jobs::{self, JobPart, LauncherJob, job_of};
use super::problem::{Problem, ProblemKind, ProblemLog, ProblemPlace, wording};
use super::scan::{self, FIRST_FRAME};
use super::source::Source;
use super::time_table;
use crate::format::Definition;
use crate::format::frame::FrameKind;
use crate::model::meta;
use crate::text::run_tag;

/// Which run to open in a directory that holds several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pick {
    /// The run that began last.
    #[default]
    Newest,
    /// All runs, side by side.
    All,
    /// The run with this id or tag.
    Run(String),
}

impl Pick {
    /// The problem that processes with these run ids are not of one run, unless all runs were asked for.
    pub fn mixed_runs<'a>(&self, run_ids: impl Iterator<Item = &'a str>) -> Option<Problem> {
        let jobs: BTreeSet<&str> = run_ids.map(job_of).filter(|job| !job.is_empty()).collect();
        if jobs.len() <= 1 || *self == Self::All {
            return None;
        }
        Some(Problem::new(ProblemKind::MixedRuns, ProblemPlace::Run).with_count(jobs.len() as u64))
    }
}

/// One file of a run. It may turn out to be unreadable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFile {
    /// Where the file is.
    pub path: PathBuf,
    /// Whether the user named the file, rather than its directory.
    pub is_named: bool,
}

/// The files that some paths stand for.
pub struct RunFiles {
    /// Each file once.
    pub files: Vec<RunFile>,
    /// What users should know about the choice of files.
    pub problems: Vec<Problem>,
}

impl RunFiles {
    /// Takes each named file as it is, and from each directory the files of one run.
    pub fn find(paths: &[impl AsRef<Path>], pick: &Pick) -> Result<Self, Error> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let problems = ProblemLog::default();
        let mut files = Vec::new();
        for &path in &paths {
            // A shell's glob brings the rings along with their trace.
            if has_extension(path, "rings") && paths.contains(&path.with_extension("").as_path()) {
                continue;
            }
            if path.is_dir() {
                for found in files_of_picked_run(path, pick, &problems)? {
                    files.push(RunFile { path: found, is_named: false });
                }
            } else {
                files.push(RunFile { path: path.into(), is_named: true });
            }
        }
        let mut seen = HashSet::new();
        files.retain(|file| match file.path.canonicalize() {
            Ok(canonical) => seen.insert(canonical),
            Err(_) => true,
        });
        Ok(Self { files, problems: problems.list() })
    }
}

/// The files that the writer made in `dir` for the run with this id, and for the jobs launched inside that run.
pub fn files_of_run(dir: &Path, run: &str) -> Result<Vec<PathBuf>, Error> {
    let tag = run_tag(run);
    let mut paths = traces_in(dir)?;
    paths.retain(|path| tag_in_name(path) == Some(&tag) || is_under_recorder(path, &tag));
    Ok(paths)
}

/// Whether `dir` is known to hold neither traces nor time tables. That opens none of its files.
pub fn lacks_traces(dir: &Path) -> bool {
    traces_in(dir).is_ok_and(|paths| paths.is_empty())
}

/// The traces in `dir`, and the time tables that have no trace beside them.
fn traces_in(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    for entry in dir.read_dir().map_err(Error::io(dir))? {
        let entry = entry.map_err(Error::io(dir))?;
        let path = entry.path();
        // The listing itself tells of plain files, which spares a parallel file system a question for each.
        let is_dir = || !entry.file_type().is_ok_and(|kind| kind.is_file()) && path.is_dir();
        let is_lone_table =
            is_time_table(&path) && !path.with_extension("").with_extension("rtrace").exists();
        if (is_lone_table || has_extension(&path, "rtrace")) && !is_dir() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The file's first process, unless the file is too damaged to say.
fn first_process(path: &Path) -> Option<meta::Process> {
    if is_time_table(path) {
        let table = time_table::read(path).ok()??;
        return Some(table.process);
    }
    let source = Source::file(path);
    scan::file_header(path, &source).ok()?;
    let len = source.len().ok()?;
    let first = scan::frame_at(&source, FIRST_FRAME, len).ok()??;
    if first.frame.header.kind() != Ok(FrameKind::Process) {
        return None;
    }
    meta::Process::parse(&first.head).ok()
}

/// A directory's files, sorted into runs.
struct SortedFiles {
    /// The runs, newest first.
    runs: Vec<LauncherJob>,
    /// The files that are too damaged to say which run they are of.
    unidentified: Vec<PathBuf>,
}

fn sort_into_runs(paths: &[PathBuf]) -> SortedFiles {
    let mut parts: BTreeMap<String, JobPart> = BTreeMap::new();
    let mut unidentified = Vec::new();
    for path in paths {
        let Some(process) = first_process(path) else {
            unidentified.push(path.clone());
            continue;
        };
        let started = process.started_unix_ns;
        let new_part = |id: &String| JobPart { id: id.clone(), started, ..JobPart::default() };
        let part = parts.entry(process.run).or_insert_with_key(new_part);
        part.ranks.insert(process.rank);
        part.started = part.started.min(started);
        part.files.push(path.clone());
    }
    let mut runs = jobs::join(parts.into_values().collect());
    hand_samples_to_inner_jobs(&mut runs);
    runs.sort_by_key(|run| Reverse(run.started()));
    SortedFiles { runs, unidentified }
}

/// A job that was launched under `rtrace record` may have an id of its own, which the sampler does not know. Each
/// file that has only samples goes to such jobs too, and a run that then has nothing else is dropped.
fn hand_samples_to_inner_jobs(runs: &mut Vec<LauncherJob>) {
    let files_of =
        |run: &LauncherJob| run.parts.iter().flat_map(|part| part.files.clone()).collect::<Vec<_>>();
    let mut sampler_files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    let all_files: Vec<PathBuf> = runs.iter().flat_map(files_of).collect();
    let outer_tags: HashSet<&str> = all_files.iter().filter_map(|path| tag_of_recorder(path)).collect();
    for path in &all_files {
        if let Some(tag) = tag_in_name(path)
            && outer_tags.contains(tag)
            && has_only_samples(path)
        {
            sampler_files.entry(tag.into()).or_default().push(path.clone());
        }
    }
    let mut handed_on = HashSet::new();
    for run in runs.iter_mut() {
        let files = files_of(run);
        let recorder_tags: BTreeSet<&str> = files.iter().filter_map(|path| tag_of_recorder(path)).collect();
        for path in recorder_tags.into_iter().filter_map(|tag| sampler_files.get(tag)).flatten() {
            run.parts[0].files.push(path.clone());
            handed_on.insert(path);
        }
    }
    runs.retain(|run| !files_of(run).iter().all(|path| handed_on.contains(path)));
}

/// Whether a file is a sampler's own, or a trace that folding has made for a process with no trace.
fn has_only_samples(path: &Path) -> bool {
    if is_sampler_file(path) {
        return true;
    }
    let source = Source::file(path);
    let Ok(header) = scan::file_header(path, &source) else { return false };
    let directory = header.directory.get();
    let has_no_track = |listing: scan::Listing| {
        listing.frames.iter().all(|listed| listed.frame.header.kind() != Ok(FrameKind::Track))
    };
    directory != 0 && scan::list(&source, directory).is_ok_and(has_no_track)
}

fn tag_of(run: &LauncherJob) -> String {
    run_tag(&run.parts[0].id)
}

fn tags_of(runs: &[LauncherJob]) -> Vec<String> {
    runs.iter().map(tag_of).collect()
}

/// The index of the first of `runs` that has `wanted` as its id or tag.
fn find_run(runs: &[LauncherJob], wanted: &str) -> Option<usize> {
    let is_called_so = |part: &JobPart| part.id == wanted || run_tag(&part.id) == wanted;
    if let Some(index) = runs.iter().position(|run| run.parts.iter().any(is_called_so)) {
        return Some(index);
    }
    // `rtrace record` prints its own tag, which a job that was launched inside it may not have.
    let was_recorded_so = |part: &JobPart| part.files.iter().any(|path| is_under_recorder(path, wanted));
    runs.iter().position(|run| run.parts.iter().any(was_recorded_so))
}

/// The files of the run that `pick` chooses in `dir`. Some may turn out to be unreadable.
fn files_of_picked_run(dir: &Path, pick: &Pick, problems: &ProblemLog) -> Result<Vec<PathBuf>, Error> {
    let paths = traces_in(dir)?;
    if paths.is_empty() {
        return Err(Error::NoTraces(dir.into()));
    }
    let SortedFiles { mut runs, mut unidentified } = sort_into_runs(&paths);
    if runs.is_empty() {
        return Ok(paths);
    }
    let chosen = match pick {
        Pick::All => return Ok(paths),
        Pick::Newest => 0,
        Pick::Run(wanted) => find_run(&runs, wanted).ok_or_else(|| Error::NoSuchRun {
            path: dir.into(),
            wanted: wanted.clone(),
            known: wording::tag_list(&tags_of(&runs)),
        })?,
    };
    let run_count = runs.len() as u64;
    let run = runs.remove(chosen);
    if *pick == Pick::Newest && run_count > 1 {
        let kind = ProblemKind::SeveralRuns { newest_tag: tag_of(&run), other_tags: tags_of(&runs) };
        problems.add(Problem::new(kind, ProblemPlace::Directory(dir.into())).with_count(run_count));
    }
    // A file too damaged to say whose it is counts as this run's, unless its name says otherwise.
    let is_own_tag = |tag: &str| run.parts.iter().any(|part| run_tag(&part.id) == tag);
    unidentified.retain(|path| tag_in_name(path).is_none_or(is_own_tag));
    let identified = run.parts.into_iter().flat_map(|part| part.files);
    Ok(identified.chain(unidentified).collect())
}
