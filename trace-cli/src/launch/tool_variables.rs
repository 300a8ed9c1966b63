//! What the user has already put in the variables through which libraries are loaded.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use trace_writer::adapter::options::{Adapter, Loading};

use super::library::{LIBRARY, MPI_LIBRARY};
use super::nccl_plugins;

/// Another tool, which the user has named where a runtime takes only one.
pub struct OtherTool {
    /// The variable that names the tool.
    pub variable: &'static str,
    pub path: PathBuf,
}

/// The other tool that holds the place of this adapter, if there is one.
pub fn other_tool(adapter: &Adapter) -> Option<OtherTool> {
    let Loading::ToolVariable { variable, legacy } = adapter.loading else { return None };
    if variable == nccl_plugins::VARIABLE && env::var_os(variable).is_none() {
        return Some(OtherTool { variable, path: nccl_plugins::default_profiler()? });
    }
    other_tool_in(variable).or_else(|| other_tool_in(legacy?.variable))
}

fn other_tool_in(variable: &'static str) -> Option<OtherTool> {
    let path = env::var_os(variable)?;
    if path.is_empty() || is_rtrace_library(path.as_bytes()) {
        return None;
    }
    Some(OtherTool { variable, path: path.into() })
}

/// The list of libraries in `variable`, less what an outer `rtrace record` has put there, and then `added`.
///
/// Any of `separators` splits the inherited list, and the first joins the new one.
pub fn extended_list(variable: &str, separators: &[u8], added: &[PathBuf]) -> OsString {
    let inherited = env::var_os(variable).unwrap_or_default();
    let mut items: Vec<&[u8]> = inherited.as_bytes().split(|byte| separators.contains(byte)).collect();
    items.retain(|item| !item.is_empty() && !is_rtrace_library(item));
    items.extend(added.iter().map(|path| path.as_os_str().as_bytes()));
    OsStr::from_bytes(&items.join(&separators[0])).into()
}

fn is_rtrace_library(path: &[u8]) -> bool {
    path.ends_with(LIBRARY.as_bytes()) || path.ends_with(MPI_LIBRARY.as_bytes())
}
