//! Moving the calls on files of processes that had no trace into their run.
//!
//! Such a process appends its [`FileTotals`] to a *journal* as it ends. A journal is frames with no file header.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use zerocopy::IntoBytes;

use super::seal::{Addition, add_to_sealed, seal_new_file};
use crate::files::{FileTotals, journal_name_start};
use crate::format::Definition;
use crate::format::frame::{self, FileHeader, FrameKind};
use crate::model::meta;
use crate::read::source::Source;
use crate::read::{Error, is_sampler_file, scan};

/// The journals of one `rtrace record`, summed up.
pub struct Journals {
    paths: Vec<PathBuf>,
    totals: Vec<FileTotals>,
}

impl Journals {
    /// Reads the journals in `directory` of the recorder with this mark, if there are any.
    pub fn read(directory: &Path, recorder: &str) -> Result<Option<Self>, Error> {
        let name_start = journal_name_start(recorder);
        let mut paths = Vec::new();
        let mut sums = BTreeMap::new();
        for entry in directory.read_dir().map_err(Error::io(directory))?.flatten() {
            if !entry.file_name().as_encoded_bytes().starts_with(name_start.as_bytes()) {
                continue;
            }
            let path = entry.path();
            for listed in scan::walk(&Source::file(&path), 0).map_err(Error::io(&path))?.frames {
                let Ok(totals) = FileTotals::parse(&listed.head) else { continue };
                let key = (totals.path.clone(), totals.rank, totals.role, totals.size_class());
                sums.entry(key).and_modify(|sum: &mut FileTotals| sum.add(&totals)).or_insert(totals);
            }
            paths.push(path);
        }
        Ok(if paths.is_empty() { None } else { Some(Self { paths, totals: sums.into_values().collect() }) })
    }

    /// Adds the totals to the first of `traces` that can take them within `limit` bytes, and removes the journals.
    pub fn fold_into(self, traces: &[PathBuf], limit: u64) -> Result<(), Error> {
        let mut frames = Vec::new();
        for totals in &self.totals {
            totals.append(&mut frames, 0);
        }
        let is_trace =
            |path: &&PathBuf| !is_sampler_file(path) && path.extension() == Some("rtrace".as_ref());
        let mut is_added = false;
        for trace in traces.iter().filter(is_trace) {
            is_added = add_to_sealed(trace, limit, |out| out.write_all(&frames))? == Addition::Done;
            if is_added {
                break;
            }
        }
        for path in &self.paths {
            fs::remove_file(path).map_err(Error::io(path))?;
        }
        if is_added {
            return Ok(());
        }
        Err(Error::io(&self.paths[0])(io::Error::other("no trace is sealed and has room for its counts")))
    }
}

/// Fills the new file at `path` with the sealed trace of a process that has no events.
pub fn write_empty_trace(
    mut file: File,
    path: &Path,
    process: &meta::Process,
    exit: Option<meta::Exit>,
    is_finished: bool,
) -> Result<(), Error> {
    let mut frames = FileHeader::new(RandomState::new().hash_one(0)).as_bytes().to_vec();
    process.append(&mut frames, 0);
    if let Some(exit) = exit {
        exit.append(&mut frames, 0);
    }
    if is_finished {
        frame::append(&mut frames, FrameKind::End, 0, &[], &[]);
    }
    file.write_all(&frames).map_err(Error::io(path))?;
    seal_new_file(path)
}
