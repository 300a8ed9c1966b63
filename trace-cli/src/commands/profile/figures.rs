//! The result of each kind of profile, and how it is printed.

use std::io::{self, Write};

use trace_analysis::{
    Caller, DeviceSummary, FileUse, FilterSuggestion, FlatProfile, FunctionProfile, LockProfile, ThreadTime,
    Tree, View,
};
use trace_report::table::{Direction, Table};
use trace_report::{pages, tables};

use super::args::{ProfileArgs, RegionOrder};
use crate::args::Format;
use crate::output;

/// The result for one [`ProfileKind`](super::args::ProfileKind).
pub enum Figures {
    /// The time by kind, the functions, the regions, and the callers of MPI if those are to follow them.
    Regions {
        flat: FlatProfile,
        sampled: FunctionProfile,
        callers: Vec<Caller>,
    },
    /// The functions, and the time of which they have their shares.
    Functions(FunctionProfile, ThreadTime),
    /// The lines, and the time of which they have their shares.
    Lines(FunctionProfile, ThreadTime),
    Tree {
        tree: Tree,
        view: View,
    },
    Files(Vec<FileUse>),
    Locks(LockProfile),
    Callers(Vec<Caller>),
    Devices(Vec<DeviceSummary>),
    FilterSuggestion(FilterSuggestion),
}

impl Figures {
    pub fn print(&self, args: &ProfileArgs) -> io::Result<()> {
        match self {
            Self::Regions { flat, sampled, callers } => print_regions(flat, sampled, callers, args),
            Self::Functions(sampled, time) => print_functions(sampled, time, args),
            Self::Lines(sampled, time) => print_lines(sampled, time, args),
            Self::Tree { tree, view } => print_tree(tree, *view, args),
            Self::Files(files) => print_files(files, args),
            Self::Locks(locks) => print_locks(locks, args),
            Self::Callers(callers) => print_callers(callers, args),
            Self::Devices(devices) => print_devices(devices, args),
            Self::FilterSuggestion(suggestion) => print_filter_suggestion(suggestion, args),
        }
    }
}

fn print_regions(
    flat: &FlatProfile,
    sampled: &FunctionProfile,
    callers: &[Caller],
    args: &ProfileArgs,
) -> io::Result<()> {
    let unsorted = tables::regions_with_shares(&flat.regions, &flat.time);
    let table = match args.sort {
        RegionOrder::Exclusive => unsorted.sorted_by("exclusive_ns", Direction::Descending),
        RegionOrder::Inclusive => unsorted.sorted_by("inclusive_ns", Direction::Descending),
        RegionOrder::Calls => unsorted.sorted_by("calls", Direction::Descending),
        RegionOrder::Name => unsorted.sorted_by("name", Direction::Ascending),
    };
    match args.format.chosen() {
        Format::Text => {
            output::print_page(&pages::profile(&flat.time, sampled, table, callers, args.row_limit()))
        }
        Format::Json => output::print_json(&tables::profile(&flat.time, sampled, table)),
        Format::Csv => {
            if flat.regions.is_empty() && !sampled.functions.is_empty() {
                output::say("this run has no regions; add --functions for its sampled functions");
            }
            output::print_csv(&table)
        }
    }
}

fn print_functions(sampled: &FunctionProfile, time: &ThreadTime, args: &ProfileArgs) -> io::Result<()> {
    if args.format.chosen() == Format::Text {
        return output::print_page(&pages::functions(sampled, time, args.row_limit()));
    }
    export_sampled(sampled, tables::functions(sampled, time.awake_ns()), "functions", args)
}

fn print_lines(sampled: &FunctionProfile, time: &ThreadTime, args: &ProfileArgs) -> io::Result<()> {
    if args.format.chosen() == Format::Text {
        return output::print_page(&pages::lines(sampled, time, args.row_limit()));
    }
    export_sampled(sampled, tables::lines(sampled, time.awake_ns()), "lines", args)
}

/// Prints a table of `sampled` as CSV, or under `key` as JSON.
fn export_sampled(
    sampled: &FunctionProfile,
    table: Table,
    key: &'static str,
    args: &ProfileArgs,
) -> io::Result<()> {
    output::say_all(&pages::functions_notes(sampled));
    if args.format.chosen() == Format::Csv {
        return output::print_csv(&table);
    }
    output::print_json(&table.under_key(key))
}

fn print_tree(tree: &Tree, view: View, args: &ProfileArgs) -> io::Result<()> {
    output::say_all(&pages::tree_notes(tree));
    let levels = args.printed_levels();
    let nodes = || tables::tree_nodes(tree, view).with_rows(tables::tree_rows_within(tree, levels));
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::tree(tree, view, levels, args.row_limit())),
        Format::Json => output::print_large_json(&tables::tree(tree, nodes())),
        Format::Csv => output::print_csv(&nodes()),
    }
}

fn print_files(files: &[FileUse], args: &ProfileArgs) -> io::Result<()> {
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::files(files, args.row_limit())),
        Format::Json => output::print_json(&tables::files(files).under_key("files")),
        Format::Csv => output::print_csv(&tables::files(files)),
    }
}

fn print_locks(locks: &LockProfile, args: &ProfileArgs) -> io::Result<()> {
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::locks(locks, args.row_limit())),
        Format::Json => output::print_json(&tables::lock_profile(locks)),
        Format::Csv => output::print_csv(&tables::locks(&locks.contended)),
    }
}

fn print_callers(callers: &[Caller], args: &ProfileArgs) -> io::Result<()> {
    match args.format.chosen() {
        Format::Text => output::print_page(&pages::callers(callers, args.row_limit())),
        Format::Json => output::print_json(&tables::callers_with_paths(callers).under_key("callers")),
        Format::Csv => output::print_csv(&tables::callers(callers)),
    }
}

fn print_devices(devices: &[DeviceSummary], args: &ProfileArgs) -> io::Result<()> {
    if args.format.chosen() == Format::Json {
        return output::print_json(&tables::devices(devices).under_key("devices"));
    }
    output::say_all(&pages::devices_notes(devices));
    output::print_page(&pages::devices(devices, args.row_limit()))
}

/// As text, the filter is alone on standard output, so that a shell can put it into `RTRACE`.
fn print_filter_suggestion(suggestion: &FilterSuggestion, args: &ProfileArgs) -> io::Result<()> {
    if args.format.chosen() == Format::Json {
        return output::print_json(&tables::filter_suggestion(suggestion));
    }
    output::say_all(&pages::filter_suggestion_notes(suggestion));
    if !suggestion.excluded.is_empty() {
        writeln!(io::stdout(), "{}", suggestion.filter)?;
    }
    Ok(())
}
