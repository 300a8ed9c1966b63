//! Looking into the scripts that a command line names, where a launcher may be.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Only this much of a script is searched.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The word, and after it the text of the script that it names, if it names one.
pub fn word_and_script(word: &OsStr) -> String {
    let mut text = word.to_string_lossy().into_owned();
    if let Some(script) = read_script(word) {
        text.push('\n');
        text.push_str(&String::from_utf8_lossy(&script));
    }
    text
}

/// The start of the file at `path`, if that begins with `#!` or its name ends with `.sh`.
fn read_script(path: &OsStr) -> Option<Vec<u8>> {
    // Opening a pipe or a device might block, or take input from the program.
    if !Path::new(path).is_file() {
        return None;
    }
    let mut file = File::open(path).ok()?;
    let mut bytes = vec![0; 2];
    let has_interpreter = file.read_exact(&mut bytes).is_ok() && bytes == b"#!";
    if !has_interpreter && !path.as_encoded_bytes().ends_with(b".sh") {
        return None;
    }
    // What was read before an error is still worth searching.
    let _ = file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes);
    Some(bytes)
}
