//! The formats that can be written, and the files of each.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use trace_core::read::Run;
use trace_core::rewrite;

use super::{chrome, folded, otf2, parquet, perfetto, speedscope};
use crate::error::Error;

const WRITE_BUFFER_BYTES: usize = 1 << 18;
/// A quick level, since traces are large.
const GZIP_LEVEL: u32 = 2;

#[derive(Clone, Copy)]
pub enum OutputFormat {
    Native,
    Otf2,
    Chrome,
    GzippedChrome,
    Perfetto,
    Folded,
    Speedscope,
    /// The table of spans, with the others beside it.
    Parquet,
    Messages,
    Samples,
    Counters,
}

/// What the name of an output may end in. An ending comes before any that is a part of it.
const ENDINGS: [(&str, OutputFormat); 11] = [
    (".rtrace", OutputFormat::Native),
    (".otf2", OutputFormat::Otf2),
    (".speedscope.json", OutputFormat::Speedscope),
    (".json", OutputFormat::Chrome),
    (".json.gz", OutputFormat::GzippedChrome),
    (".pftrace", OutputFormat::Perfetto),
    (".folded", OutputFormat::Folded),
    (".messages.parquet", OutputFormat::Messages),
    (".samples.parquet", OutputFormat::Samples),
    (".counters.parquet", OutputFormat::Counters),
    (".parquet", OutputFormat::Parquet),
];

impl OutputFormat {
    pub fn endings() -> Vec<&'static str> {
        ENDINGS.iter().map(|&(ending, _)| ending).collect()
    }

    /// The format whose ending a file name has, after at least one other character.
    pub fn of_name(name: &Path) -> Option<Self> {
        let name = name.as_os_str().as_encoded_bytes().to_ascii_lowercase();
        for (ending, format) in ENDINGS {
            if name.len() > ending.len() && name.ends_with(ending.as_bytes()) {
                return Some(format);
            }
        }
        None
    }

    /// The other files and folders that an output at `path` has beside it.
    pub fn companions(self, path: &Path, has_samples: bool) -> Vec<PathBuf> {
        match self {
            Self::Otf2 => vec![crate::otf2::definitions_path(path), crate::otf2::locations_folder(path)],
            Self::Parquet if has_samples => {
                ["states", "samples", "messages"].map(|table| table_path(path, table)).into()
            }
            Self::Parquet => vec![table_path(path, "messages")],
            _ => Vec::new(),
        }
    }

    /// Writes `run` at `path`, and the companions beside it. Errors name `shown_path`.
    pub fn write(self, run: &Run, has_samples: bool, path: &Path, shown_path: &Path) -> Result<(), Error> {
        let outcome = match self {
            Self::Native => return Ok(rewrite::merge(run, path)?),
            Self::Otf2 => otf2::write(run, path),
            Self::Chrome => write_file(path, |out| chrome::write(run, out)),
            Self::GzippedChrome => write_file(path, |out| write_gzipped_chrome(run, out)),
            Self::Perfetto => write_file(path, |out| perfetto::write(run, out)),
            Self::Folded => write_file(path, |out| folded::write(run, out)),
            Self::Speedscope => write_file(path, |out| speedscope::write(run, out)),
            Self::Messages => write_file(path, |out| parquet::write_messages(run, out)),
            Self::Samples => write_file(path, |out| parquet::write_samples(run, out)),
            Self::Counters => write_file(path, |out| parquet::write_counters(run, out)),
            Self::Parquet => write_parquet_tables(run, has_samples, path),
        };
        outcome.map_err(Error::io(shown_path))
    }
}

fn table_path(spans_path: &Path, table: &str) -> PathBuf {
    spans_path.with_extension(format!("{table}.parquet"))
}

fn write_file(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, File::create_new(path)?);
    write(&mut out)?;
    out.flush()
}

fn write_gzipped_chrome(run: &Run, out: impl Write) -> io::Result<()> {
    let encoder = GzEncoder::new(out, Compression::new(GZIP_LEVEL));
    let mut buffered = BufWriter::with_capacity(WRITE_BUFFER_BYTES, encoder);
    chrome::write(run, &mut buffered)?;
    let encoder = buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
    encoder.finish()?;
    Ok(())
}

fn write_parquet_tables(run: &Run, has_samples: bool, path: &Path) -> io::Result<()> {
    write_file(path, |out| parquet::write_spans(run, out))?;
    if has_samples {
        write_file(&table_path(path, "samples"), |out| parquet::write_samples(run, out))?;
        write_file(&table_path(path, "states"), |out| parquet::write_states(run, out))?;
    }
    write_file(&table_path(path, "messages"), |out| parquet::write_messages(run, out))
}
