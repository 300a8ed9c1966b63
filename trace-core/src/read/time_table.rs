//! Reading a time table's file.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::Utf8Error;

use super::error::Error;
use crate::format::time_table::{TITLE, TimeTable};

/// Enough of a file's start to hold a byte order mark and the title.
const TITLE_PROBE_LEN: u64 = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The time table in the file at `path`, or `None` if that is some other kind of file.
pub fn read(path: &Path) -> Result<Option<TimeTable>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut file = File::open(path).map_err(Error::io(path))?;
    let mut bytes = Vec::new();
    (&mut file).take(TITLE_PROBE_LEN).read_to_end(&mut bytes).map_err(Error::io(path))?;
    let start = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    if !start.starts_with(TITLE.as_bytes()) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes).map_err(Error::io(path))?;
    let text = text_of(&bytes).map_err(|cause| Error::TableNotUtf8 { path: path.into(), cause })?;
    let table = TimeTable::parse(text).map_err(|cause| Error::Table { path: path.into(), cause })?;
    Ok(Some(table))
}

/// The bytes as text. A file that was cut within a character loses only its last line.
fn text_of(bytes: &[u8]) -> Result<&str, Utf8Error> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Ok(text);
    }
    let whole_lines = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    str::from_utf8(&bytes[..whole_lines])
}
