//! Telling formats by their content.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::{Error, otf2};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Chrome,
    Otf2,
    Nsys,
}

/// Whether a file is worth offering as a trace, by its name alone.
pub fn is_named_like_a_trace(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    [".rtrace", ".otf2", ".json", ".json.gz", ".jsonl", ".sqlite"]
        .iter()
        .any(|ending| name.ends_with(ending.as_bytes()))
}

/// The text in `bytes` as UTF-8, unpacked if it is gzipped, and without a byte-order mark.
pub fn text_of<'a>(bytes: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let mut bytes = BufReader::with_capacity(1 << 16, bytes);
    let unpacked: Box<dyn Read> = if bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked))
}

/// The format of a file. Nothing if it may be our own, or is none that we know.
pub fn of(path: &Path) -> Result<Option<Format>, Error> {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Ok(None) };
    let mut start = Vec::new();
    file.take(64).read_to_end(&mut start).map_err(Error::io(path))?;
    let is = |ending: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    if start.get(2..7) == Some(otf2::MAGIC) {
        return Ok(Some(Format::Otf2));
    } else if start.starts_with(b"SQLite format 3\0") {
        return Ok(Some(Format::Nsys));
    } else if start.starts_with(&[otf2::CHUNK, otf2::LITTLE_ENDIAN]) {
        return Err(Error::new(path, "this is one part of an OTF2 archive; open the archive's .otf2 file"));
    } else if start.starts_with(b"NVIDIA Tegra Profiler Report") || is("nsys-rep") || is("qdrep") {
        let name = path.to_string_lossy().replace('\'', r"'\''");
        let cause = format!(
            "only Nsight Systems reads its reports. Run `nsys export --type sqlite '{name}'`, and open the .sqlite file"
        );
        return Err(Error::new(path, cause));
    }
    // A read may fail part of the way, and the import then says why.
    let mut text = Vec::new();
    let _ = File::open(path).and_then(text_of).and_then(|all| all.take(1 << 16).read_to_end(&mut text));
    match text.trim_ascii_start() {
        [b'[' | b'{', 0, ..] | [0, b'[' | b'{', ..] => {
            Err(Error::new(path, "this is UTF-16 or UTF-32 with no byte-order mark; save it as UTF-8"))
        }
        [b'[' | b'{', ..] => Ok(Some(Format::Chrome)),
        _ if start.starts_with(&[0x1f, 0x8b]) => {
            Err(Error::new(path, "this is gzipped, and does not start as JSON does; unpack it first"))
        }
        [_, ..] if is("json") || is("jsonl") => {
            Err(Error::new(path, "line 1, column 1: Chrome JSON starts with [ or {"))
        }
        _ => Ok(None),
    }
}
