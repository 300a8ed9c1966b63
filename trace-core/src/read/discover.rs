//! Which files in a directory make up a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::error::Problems;
use super::scan::{self, FIRST_FRAME};
use super::source::Source;
use super::{Error, Problem, table};
use crate::frame::FrameKind;
use crate::meta::{self, Definition};
use crate::text::{HOST_PART_RUN, run_tag};
use crate::times;
use serde::{Deserialize, Serialize};

/// Which run to open in a directory that holds several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pick {
    /// The one that began last.
    #[default]
    Newest,
    /// All of them, side by side.
    All,
    /// The one with this id or tag.
    Run(String),
}

impl Pick {
    /// Says so if the processes with these run ids are not of one run, and not all runs were asked for.
    pub fn warning<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Option<String> {
        let runs = ids.map(job_of).filter(|run| !run.is_empty()).collect::<BTreeSet<_>>().len();
        (runs > 1 && *self != Self::All)
            .then(|| format!("these files are from {runs} separate runs, and are taken as one"))
    }
}

/// The files that some paths stand for.
pub struct Files {
    /// Each file once, and whether it was named rather than found in a directory. Some may be unreadable.
    pub files: Vec<(PathBuf, bool)>,
    /// What users should know about the choice.
    pub problems: Vec<Problem>,
}

impl Files {
    /// Takes files as they are, and from each directory those of one run.
    pub fn of(paths: &[impl AsRef<Path>], pick: &Pick) -> Result<Self, Error> {
        let (mut files, mut seen, problems) = (Vec::new(), HashSet::new(), Problems::default());
        for path in paths.iter().map(AsRef::as_ref) {
            // A shell's glob brings the rings along with their trace.
            let is_named = |trace: PathBuf| paths.iter().any(|other| other.as_ref() == trace);
            if path.extension().is_some_and(|extension| extension == "rings")
                && is_named(path.with_extension(""))
            {
                continue;
            }
            if path.is_dir() {
                files.extend(choose(path, pick, &problems)?.into_iter().map(|file| (file, false)));
            } else {
                files.push((path.to_owned(), true));
            }
        }
        files.retain(|(path, _)| path.canonicalize().map_or(true, |path| seen.insert(path)));
        Ok(Self { files, problems: problems.list() })
    }
}

#[derive(Default)]
struct Found {
    /// Its id, or one for each host.
    ids: Vec<String>,
    started: Option<u64>,
    ranks: BTreeSet<u32>,
    files: Vec<PathBuf>,
}

/// The hosts of one job start within this many nanoseconds, by their own dates.
const LAUNCH_NS: u64 = 600_000_000_000;

/// What the ids of a job's hosts have in common, where its launcher gives each host another.
pub fn job_of(run: &str) -> &str {
    run.strip_prefix(HOST_PART_RUN).and_then(|rest| rest.split_once('/')).map_or(run, |(job, _)| job)
}

/// Makes one run of the hosts of a job. Jobs may share a name, but not with other ranks at one time.
fn join_hosts(mut parts: Vec<Found>) -> Vec<Found> {
    parts.sort_by_key(|part| part.started);
    let mut runs: Vec<Found> = Vec::new();
    for part in parts {
        let is_rest_of = |run: &&mut Found| {
            job_of(&run.ids[0]) == job_of(&part.ids[0])
                && run.ranks.is_disjoint(&part.ranks)
                && run.started.zip(part.started).is_some_and(|(one, other)| one.abs_diff(other) < LAUNCH_NS)
        };
        match runs.iter_mut().rev().find(is_rest_of) {
            Some(run) => {
                run.ids.extend(part.ids);
                run.ranks.extend(part.ranks);
                run.files.extend(part.files);
            }
            None => runs.push(part),
        }
    }
    runs
}

fn is_table(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(times::SUFFIX.as_bytes())
}

/// The traces in `dir`, and the time tables that have no trace beside them.
fn traces_in(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    for entry in dir.read_dir().map_err(Error::io(dir))? {
        let path = entry.map_err(Error::io(dir))?.path();
        let alone = is_table(&path) && !path.with_extension("").with_extension("rtrace").exists();
        if (alone || path.extension().is_some_and(|extension| extension == "rtrace")) && !path.is_dir() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The file's first process, unless that frame is damaged.
fn identify(path: &Path) -> Result<Option<meta::Process>, Error> {
    if is_table(path) {
        return Ok(table::read(path)?.map(|table| table.process));
    }
    let source = Source::file(path);
    scan::file_header(path, &source)?;
    let first =
        source.len().and_then(|len| scan::frame_at(&source, FIRST_FRAME, len)).map_err(Error::io(path))?;
    let first = first.filter(|first| first.frame.header.kind() == Ok(FrameKind::Process));
    Ok(first.and_then(|first| meta::Process::parse(&first.head).ok()))
}

/// The tag in a name as the writer makes them: `prefix.tag.rank.pid.rtrace`.
pub(super) fn tag_in_name(path: &Path) -> Option<&str> {
    let tag = path.file_name()?.to_str()?.rsplit('.').nth(if is_table(path) { 4 } else { 3 })?;
    (tag.len() == 8 && tag.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(tag)
}

/// The files that the writer made in `dir` for the run with this id.
pub fn files_of_run(dir: &Path, run: &str) -> Result<Vec<PathBuf>, Error> {
    let tag = run_tag(run);
    let mut paths = traces_in(dir)?;
    paths.retain(|path| tag_in_name(path) == Some(&tag));
    Ok(paths)
}

/// The files of the chosen run in `dir`. Some may turn out to be unreadable.
fn choose(dir: &Path, pick: &Pick, problems: &Problems) -> Result<Vec<PathBuf>, Error> {
    let paths = traces_in(dir)?;
    if paths.is_empty() {
        return Err(Error::NoTraces(dir.into()));
    }
    let mut runs: BTreeMap<String, Found> = BTreeMap::new();
    let mut unknown = Vec::new();
    for path in &paths {
        match identify(path) {
            Ok(Some(process)) => {
                let run = runs.entry(process.run).or_default();
                run.ranks.insert(process.rank);
                run.started = run.started.into_iter().chain([process.started_unix_ns]).min();
                run.files.push(path.clone());
            }
            _ => unknown.push(path.clone()),
        }
    }
    let mut runs = join_hosts(runs.into_iter().map(|(id, run)| Found { ids: vec![id], ..run }).collect());
    runs.sort_by_key(|run| std::cmp::Reverse(run.started));
    let tags = |runs: &[Found]| {
        let shown: Vec<String> = runs.iter().take(8).map(|run| run_tag(&run.ids[0])).collect();
        shown.join(", ") + if runs.len() > 8 { ", …" } else { "" }
    };
    let chosen = match pick {
        _ if runs.is_empty() => return Ok(paths),
        Pick::All => return Ok(paths),
        Pick::Newest => 0,
        Pick::Run(wanted) => {
            let is_wanted = |id: &String| id == wanted || run_tag(id) == *wanted;
            runs.iter().position(|run| run.ids.iter().any(is_wanted)).ok_or_else(|| Error::NoSuchRun {
                path: dir.into(),
                wanted: wanted.clone(),
                known: tags(&runs),
            })?
        }
    };
    let mut run = runs.remove(chosen);
    let tag = run_tag(&run.ids[0]);
    if *pick == Pick::Newest && !runs.is_empty() {
        let text = format!(
            "{} holds {} runs, and this is the newest ({tag}); pick another with --run ({}), or all with --run all",
            dir.display(),
            runs.len() + 1,
            tags(&runs)
        );
        problems.add(text, false);
    }
    // A file too damaged to say whose it is counts as this run's, unless its name says otherwise.
    let is_own = |other: &str| run.ids.iter().any(|id| run_tag(id) == other);
    run.files.extend(unknown.into_iter().filter(|path| tag_in_name(path).is_none_or(is_own)));
    Ok(run.files)
}
