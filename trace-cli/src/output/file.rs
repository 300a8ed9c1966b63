//! Results in a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Replaces an earlier file only with a whole new one, and never writes through a link.
pub fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().make_in(folder_of(path)?, |path| File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// The folder that `path` is in. If the folder is missing, the error says so without naming a temporary file.
pub fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    folder.metadata()?;
    Ok(folder)
}
