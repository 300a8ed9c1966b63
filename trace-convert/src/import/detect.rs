//! Telling formats by their content.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::error::Error;
use crate::otf2;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const NSYS_REPORT_MAGIC: &[u8] = b"NVIDIA Tegra Profiler Report";
/// Every magic number is within this many bytes of a file's start.
const MAGIC_BYTES: u64 = 64;
/// JSON's first bracket is looked for within this many bytes of text.
const JSON_START_BYTES: u64 = 1 << 16;
const READ_BUFFER_BYTES: usize = 1 << 16;

/// A format that can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Chrome,
    Otf2,
    Nsys,
}

/// Whether a file is worth offering as a trace, by its name alone.
pub fn is_named_like_a_trace(path: &Path) -> bool {
    const ENDINGS: [&str; 6] = [".rtrace", ".otf2", ".json", ".json.gz", ".jsonl", ".sqlite"];
    let name = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// The text in `bytes` as UTF-8, unpacked if it is gzipped, and without a byte-order mark.
pub fn decode_text<'a>(bytes: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let mut bytes = BufReader::with_capacity(READ_BUFFER_BYTES, bytes);
    let unpacked: Box<dyn Read> = if bytes.fill_buf()?.starts_with(GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked))
}

/// The format of a file. `None` if it may be our own, or is none that we know.
///
/// A file that is recognised and cannot be imported is an error, which says what to do instead.
pub fn format_of(path: &Path) -> Result<Option<Format>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let Ok(file) = File::open(path) else { return Ok(None) };
    let mut start = Vec::new();
    file.take(MAGIC_BYTES).read_to_end(&mut start).map_err(Error::io(path))?;

    if matches!(&start[..], [_, _, rest @ ..] if rest.starts_with(otf2::MAGIC)) {
        return Ok(Some(Format::Otf2));
    }
    if start.starts_with(SQLITE_MAGIC) {
        return Ok(Some(Format::Nsys));
    }
    if start.starts_with(&[otf2::CHUNK, otf2::LITTLE_ENDIAN]) {
        return Err(Error::at(path, "this is one part of an OTF2 archive; open the archive's .otf2 file"));
    }
    if start.starts_with(NSYS_REPORT_MAGIC) || has_extension(path, &["nsys-rep", "qdrep"]) {
        let name = path.to_string_lossy().replace('\'', r"'\''");
        let cause = format!(
            "only Nsight Systems reads its reports. Run `nsys export --type sqlite '{name}'`, and open the .sqlite file"
        );
        return Err(Error::at(path, cause));
    }
    format_of_text(path, start.starts_with(GZIP_MAGIC))
}

fn format_of_text(path: &Path, is_gzipped: bool) -> Result<Option<Format>, Error> {
    let mut start = Vec::new();
    if let Ok(text) = File::open(path).and_then(decode_text) {
        // A read may fail part of the way, and the import then says why.
        let _ = text.take(JSON_START_BYTES).read_to_end(&mut start);
    }
    let refusal = match start.trim_ascii_start() {
        [b'[' | b'{', 0, ..] | [0, b'[' | b'{', ..] => {
            "this is UTF-16 or UTF-32 with no byte-order mark; save it as UTF-8"
        }
        [b'[' | b'{', ..] => return Ok(Some(Format::Chrome)),
        _ if is_gzipped => "this is gzipped, and does not start as JSON does; unpack it first",
        [_, ..] if has_extension(path, &["json", "jsonl"]) => {
            "line 1, column 1: Chrome JSON starts with [ or {"
        }
        _ => return Ok(None),
    };
    Err(Error::at(path, refusal))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(own) = path.extension() else { return false };
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}
