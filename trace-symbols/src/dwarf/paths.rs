//! The paths of source files.

use addr2line::gimli::UnitRef;

use super::sections::Slice;

/// The path of the file with this index in a unit's line table.
pub fn file_of_index(unit: UnitRef<Slice>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    // Before DWARF 5, the first index stands for no file.
    if index == 0 && header.version() < 5 {
        return None;
    }
    let file = header.file(index)?;
    let mut parts = vec![unit.comp_dir];
    if file.directory_index() != 0 {
        parts.push(file.directory(header).and_then(|folder| unit.attr_string(folder).ok()));
    }
    parts.push(Some(unit.attr_string(file.path_name()).ok()?));
    let mut path = String::new();
    for part in parts.into_iter().flatten() {
        if part.starts_with(b"/") {
            path.clear();
        } else if !path.is_empty() {
            path.push('/');
        }
        path.push_str(&String::from_utf8_lossy(part.slice()));
    }
    Some(normalize(&path))
}

/// Takes `.` and `..` out of a path, so that a header has one path whichever folder it was included from.
pub fn normalize(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn dots_are_taken_out() {
        let cases = [
            ("/build/obj/../src/./grid.h", "/build/src/grid.h"),
            ("./malloc/./malloc.c", "malloc/malloc.c"),
            ("a/../../../b//c.c", "../../b/c.c"),
            ("", ""),
        ];
        for (path, normal) in cases {
            assert_eq!(super::normalize(path), normal);
        }
    }
}
