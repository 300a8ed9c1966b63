//! The places from which MPI is called, and the call paths that lead to them.

use std::sync::Arc;

use trace_analysis::Caller;
use trace_analysis::profiles::{CallSite, CallerPath};

use crate::table::{Direction, Table, TableBuilder, Unit};
use crate::wording::{file_name, short_function_name};

/// A row for each call site and the MPI function that it calls.
pub fn callers(callers: &[Caller]) -> Table<'_> {
    caller_columns(callers).build().showing(&["total_ns", "calls", "name", "call_site"])
}

/// The rows of [`callers`], each with a table of its call paths.
pub fn callers_with_paths(callers: &[Caller]) -> Table<'_> {
    let mut table = caller_columns(callers);
    table.column("paths", "Call paths", Unit::Table, |caller| paths_of_caller(&caller.paths));
    table.build()
}

/// A row for each call path of every caller, from the most time, for people.
pub fn caller_paths(callers: &[Caller]) -> Table<'_> {
    let paths = callers.iter().flat_map(|caller| caller.paths.iter().map(move |path| (caller, path)));
    let mut table = TableBuilder::of_items(paths);
    table.column("total_ns", "Time", Unit::Nanoseconds, |(_, path)| path.total_ns);
    table.column("calls", "Calls", Unit::Count, |(_, path)| path.calls);
    table.column("name", "Call", Unit::Text, |(caller, _)| &caller.region);
    table.column("path", "Call path", Unit::Text, |(_, path)| path_text(path));
    table.build().sorted_by("total_ns", Direction::Descending)
}

fn caller_columns(callers: &[Caller]) -> TableBuilder<'_, &Caller> {
    let mut table = TableBuilder::of_slice(callers);
    table.column("name", "Call", Unit::Text, |caller| &caller.region);
    table.column("function", "Function", Unit::Text, |caller| &caller.function);
    table.column("file", "File", Unit::Text, |caller| &caller.file);
    table.column("line", "Line", Unit::Number, |caller| caller.line);
    table.column("calls", "Calls", Unit::Count, |caller| caller.calls);
    table.column("total_ns", "Time", Unit::Nanoseconds, |caller| caller.total_ns);
    table.derived("call_site", "Called from", Unit::Text, |caller| {
        call_site_text(&caller.function, &caller.file, caller.line)
    });
    table
}

fn paths_of_caller(paths: &[CallerPath]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(paths);
    table.column("calls", "Calls", Unit::Count, |path| path.calls);
    table.column("total_ns", "Time", Unit::Nanoseconds, |path| path.total_ns);
    table.column("path", "Call path", Unit::Table, |path| sites_of_path(&path.sites));
    table.build()
}

fn sites_of_path(sites: &[Arc<CallSite>]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(sites);
    table.column("function", "Function", Unit::Text, |site| &site.function);
    table.column("file", "File", Unit::Text, |site| &site.file);
    table.column("line", "Line", Unit::Number, |site| site.line);
    table.build()
}

fn path_text(path: &CallerPath) -> String {
    let texts: Vec<String> = path
        .sites
        .iter()
        .map(|site| call_site_text(&short_function_name(&site.function), &site.file, site.line))
        .collect();
    texts.join(" > ")
}

/// The calling function, with its file's name and the line if those are known.
fn call_site_text(function: &str, file: &str, line: u32) -> String {
    if line == 0 {
        return function.to_owned();
    }
    format!("{function} ({}:{line})", file_name(file))
}
