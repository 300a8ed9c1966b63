//! Extending the lists that launchers take in their options and variables.

use std::ffi::{OsStr, OsString};

/// `list`, which may be empty, with `items` added at its end.
pub fn appended(list: &OsStr, separator: &str, items: &[impl AsRef<OsStr>]) -> OsString {
    let mut list = list.to_owned();
    for item in items {
        if !list.is_empty() {
            list.push(separator);
        }
        list.push(item);
    }
    list
}
