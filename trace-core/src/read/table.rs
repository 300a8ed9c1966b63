//! Opening a time table as a process that has totals and no events.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Error;
use crate::times::{TITLE, TimeTable};

/// The table in the file at `path`, unless that is some other kind of file.
pub fn read(path: &Path) -> Result<Option<TimeTable>, Error> {
    let io = Error::io(path);
    if !path.is_file() {
        return Ok(None);
    }
    let (mut file, mut bytes) = (File::open(path).map_err(&io)?, Vec::new());
    (&mut file).take(64).read_to_end(&mut bytes).map_err(&io)?;
    if !bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).starts_with(TITLE.as_bytes()) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes).map_err(&io)?;
    // A cut may fall within a character, and then costs only the last line.
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let text = str::from_utf8(&bytes).or_else(|_| str::from_utf8(&bytes[..whole]));
    let table =
        text.map_err(|cause| format!("a time table must be UTF-8: {cause}")).and_then(TimeTable::parse);
    table.map(Some).map_err(|cause| Error::Table { path: path.into(), cause })
}
