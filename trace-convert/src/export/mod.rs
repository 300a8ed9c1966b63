//! Writing a run in another format. Nothing that exists is replaced, and a file appears whole or not at all.

mod chrome;
mod folded;
mod otf2;
mod parquet;
mod perfetto;
mod pieces;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use trace_analysis::{Ranks, Scope};
use trace_core::LocalNs;
use trace_core::read::{self, Options, Run};

use crate::{Error, cut};

/// What the name of an output may end in.
const ENDINGS: [&str; 7] = [".rtrace", ".otf2", ".json", ".json.gz", ".pftrace", ".folded", ".parquet"];

/// The first clock's reading when the run starts. Formats whose times need not start at 0 keep it.
pub fn origin(run: &Run) -> LocalNs {
    run.processes().first().map_or(0, |process| process.local_from_run(0))
}

/// Whether no events are known to be missing.
pub fn is_complete(run: &Run) -> bool {
    !run.problems().iter().any(|problem| problem.incomplete)
}

fn write_file(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
    write(&mut out)?;
    out.flush()
}

/// Writes what `scope` holds of `run` in the format that the name of `output` ends in. Returns all that it made.
pub fn convert(run: &Run, scope: &Scope, output: &Path) -> Result<Vec<PathBuf>, Error> {
    let name = Path::new(output.file_name().unwrap_or_default());
    let lower = name.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    let is_ending = |ending: &&str| lower.len() > ending.len() && lower.ends_with(ending.as_bytes());
    let Some(ending) = ENDINGS.into_iter().find(is_ending) else {
        return Err(Error::new(output, format!("the name must end in one of {}", ENDINGS.join(", "))));
    };
    let others = match ending {
        ".otf2" => crate::otf2::beside(name).into(),
        ".parquet" => vec![name.with_extension("messages.parquet")],
        _ => Vec::new(),
    };
    // The named file comes last, so that it is never there without the others.
    let names = [others, vec![name.into()]].concat();
    let made = Vec::from_iter(names.iter().map(|name| output.with_file_name(name)));
    let refuse_taken = || match made.iter().rfind(|path| path.symlink_metadata().is_ok()) {
        Some(taken) if taken == output => {
            Err(Error::new(taken, "this exists already, and rtrace replaces no trace"))
        }
        Some(taken) => Err(Error::new(
            taken,
            format!("this exists already, and would be a part of {}; choose another name", name.display()),
        )),
        None => Ok(()),
    };
    refuse_taken()?;
    let (folder, failed) = (
        output.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new(".")),
        Error::io(output),
    );
    folder.metadata().map_err(&failed)?;
    let scratch = tempfile::Builder::new().prefix(".rtrace-convert-").tempdir_in(folder).map_err(&failed)?;

    let is_whole = scope.from.or(scope.to).is_none() && scope.ranks == Ranks::default();
    let piece = if is_whole {
        None
    } else {
        let path = scratch.path().join(".piece");
        cut::write(run, scope, &File::create_new(&path).map_err(&failed)?, folder)?;
        Some(Run::open(&[path], &Options::default())?)
    };
    let (run, path) = (piece.as_ref().unwrap_or(run), &scratch.path().join(name));
    match ending {
        ".rtrace" => Ok(read::merge(run, path)?),
        ".otf2" => otf2::write(run, path),
        ".json" => write_file(path, |out| chrome::write(run, out)),
        ".json.gz" => write_file(path, |out| {
            let mut packed = BufWriter::with_capacity(1 << 18, GzEncoder::new(out, Compression::new(2)));
            chrome::write(run, &mut packed)?;
            packed.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
        }),
        ".pftrace" => write_file(path, |out| perfetto::write(run, out)),
        ".folded" => write_file(path, |out| folded::write(run, out)),
        _ => write_file(path, |out| parquet::write_spans(run, out)).and_then(|()| {
            write_file(&scratch.path().join(&names[0]), |out| parquet::write_messages(run, out))
        }),
    }
    .map_err(&failed)?;
    refuse_taken()?;
    names
        .iter()
        .zip(&made)
        .try_for_each(|(name, to)| fs::rename(scratch.path().join(name), to))
        .map_err(failed)?;
    Ok(made.into_iter().rev().collect())
}
