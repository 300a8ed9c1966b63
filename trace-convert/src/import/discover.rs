//! Finding other tools' traces in a directory.

use std::path::{Path, PathBuf};

use trace_core::read::lacks_traces;
use trace_core::text::natural_order;

use super::detect::{Format, format_of, is_named_like_a_trace};
use crate::error::Error;

/// The files to import from `dir`. There are none if it holds traces of our own.
pub fn foreign_traces_in(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    if !lacks_traces(dir) {
        return Ok(Vec::new());
    }
    let entries = dir.read_dir().map_err(Error::io(dir))?;
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort_by_cached_key(|path| (natural_order(path.as_os_str().as_encoded_bytes()), path.clone()));

    let mut anchors = Vec::new();
    let mut traces = Vec::new();
    let mut refused = Vec::new();
    for path in paths {
        match format_of(&path) {
            Ok(Some(Format::Otf2)) => anchors.push(path),
            Ok(Some(Format::Chrome | Format::Nsys)) => traces.push(path),
            Ok(None) => {}
            Err(_) => refused.push(path),
        }
    }
    if let [first, _, ..] = &anchors[..] {
        let cause = format!("this holds several OTF2 archives; name one, such as {}", first.display());
        return Err(Error::at(dir, cause));
    }
    if !anchors.is_empty() {
        return Ok(anchors);
    }
    // Importing a refused file fails, and so tells the user why it is not in the run.
    if !traces.is_empty() {
        refused.retain(|path| is_named_like_a_trace(path));
    }
    traces.extend(refused);
    Ok(traces)
}
