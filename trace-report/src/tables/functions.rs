//! The sampled time in each function and on each source line. Shares are of `awake_ns`, which is all thread time.

use std::collections::HashMap;

use trace_analysis::profiles::{Counted, CounterTotal, FEW_SAMPLES};
use trace_analysis::{FunctionProfile, SampledFunction, SampledLine};
use trace_core::read::Function;
use trace_core::samples::Helpers;
use trace_core::text::brief;

use crate::table::{Table, TableBuilder, Unit};
use crate::units::{count, percent};
use crate::wording::{distinct_short_names, file_name, short_function_name};

/// What stands in for a figure that has too few samples.
const TOO_FEW: &str = "too few";
/// People see this many characters of the name of a binary or a source file.
const LONGEST_FILE_NAME: usize = 28;
/// Among this many of the hottest functions, no two have the same short name.
const ROWS_TOLD_APART: usize = 60;

/// A row for each function. Each counter adds a column `counter_NAME`, and cycles with instructions add `ipc`.
pub fn functions(profile: &FunctionProfile, awake_ns: u64) -> Table<'_> {
    let mut table = TableBuilder::of_slice(&profile.functions);
    table.column("name", "Name", Unit::Text, |row| &*row.function.name);
    table.column("binary", "Binary", Unit::Text, |row| &*row.function.binary);
    table.column("file", "File", Unit::Text, |row| &*row.function.file);
    table.column("samples", "Samples", Unit::Count, |row| row.samples);
    table.column("total_ns", "Total", Unit::Nanoseconds, |row| row.total_ns).estimated();
    add_self_time(&mut table, profile, awake_ns, |row| row.self_ns);
    table.column("inlined", "Inlined", Unit::Flag, |row| row.is_inlined);
    table.derived("binary_name", "Binary", Unit::Text, |row| binary_name(&row.function));
    // The viewer makes this table in each redraw, so only the rows that people read are told apart.
    let hottest = profile.functions.iter().take(ROWS_TOLD_APART);
    let short_names = distinct_short_names(hottest.map(|row| &*row.function.name));
    table.derived("label", "Function", Unit::Text, move |row| function_label(row, &short_names));

    let counter_keys = add_counters(&mut table, profile);
    let mut shown = vec!["self_ns", "share", "error", "total_ns"];
    shown.extend(counter_keys.iter().map(String::as_str));
    shown.extend(["binary_name", "label"]);
    table.build().showing(&shown)
}

/// A row for each source line, and one for each function's code that has no line.
pub fn lines(profile: &FunctionProfile, awake_ns: u64) -> Table<'_> {
    let mut table = TableBuilder::of_slice(&profile.lines);
    table.column("file", "File", Unit::Text, |row| &*row.file);
    table.column("line", "Line", Unit::Number, |row| row.line);
    table.column("function", "Function", Unit::Text, |row| &*row.function.name);
    table.column("binary", "Binary", Unit::Text, |row| &*row.function.binary);
    table.column("samples", "Samples", Unit::Count, |row| row.samples);
    table.column("total_ns", "Total", Unit::Nanoseconds, |row| row.total_ns).estimated();
    add_self_time(&mut table, profile, awake_ns, |row| row.self_ns);
    table.derived("place", "Line", Unit::Text, place_of_line);
    table.derived("label", "Function", Unit::Text, |row| short_function_name(&row.function.name));
    table.build().showing(&["self_ns", "share", "error", "place", "label"])
}

/// A row for each counter that was sampled.
pub fn counters(counters: &[CounterTotal]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(counters);
    table.column("name", "Counter", Unit::Text, |counter| &counter.name);
    table.column("samples", "Samples", Unit::Count, |counter| counter.counted.samples);
    table.column("count", "Count", Unit::Count, |counter| counter.counted.count).estimated();
    table.build()
}

/// A row for each program whose processes were only counted.
pub fn helpers(helpers: &[Helpers]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(helpers);
    table.column("program", "Program", Unit::Text, |helpers| &helpers.program);
    table.column("processes", "Processes", Unit::Count, |helpers| helpers.processes);
    table.column("running_ns", "Running", Unit::Nanoseconds, |helpers| helpers.running_ns);
    table.build()
}

/// Adds the self time with its error, and both as shares for people.
fn add_self_time<'a, Row>(
    table: &mut TableBuilder<'a, &'a Row>,
    profile: &'a FunctionProfile,
    awake_ns: u64,
    self_ns: fn(&Row) -> u64,
) {
    let share = move |ns: u64| ns as f64 / awake_ns.max(1) as f64;
    table.column("self_ns", "Self", Unit::Nanoseconds, self_ns).estimated();
    table.column("self_error_ns", "Error", Unit::Nanoseconds, move |row| profile.error_ns(self_ns(row)));
    table.derived("share", "Share", Unit::Share, move |row| share(self_ns(row))).estimated();
    table.derived("error", "Error", Unit::Text, move |row| {
        if profile.has_too_few_samples(self_ns(row)) {
            return TOO_FEW.to_owned();
        }
        format!("±{}", percent(share(profile.error_ns(self_ns(row)))))
    });
}

/// Adds the columns of the counters, and returns the keys of those for people.
fn add_counters<'a>(
    table: &mut TableBuilder<'a, &'a SampledFunction>,
    profile: &'a FunctionProfile,
) -> Vec<String> {
    let mut shown = Vec::new();
    for (index, counter) in profile.counters.iter().enumerate() {
        let counted = move |row: &SampledFunction| row.counts.get(index).copied().unwrap_or_default();
        let key = format!("counter_{}", counter.name);
        table.column(key, counter.name.clone(), Unit::Count, move |row| counted(row).count).estimated();
        let key = format!("shown_{}", counter.name);
        table.derived(key.clone(), counter.name.clone(), Unit::Text, move |row| count_in_words(counted(row)));
        shown.push(key);
    }
    if profile.has_instructions_per_cycle() {
        let ipc = move |row| profile.instructions_per_cycle(row);
        table.column("ipc", "IPC", Unit::Ratio, ipc).estimated().show_missing_as(TOO_FEW);
        shown.push("ipc".into());
    }
    shown
}

fn count_in_words(counted: Counted) -> String {
    match counted.samples {
        0 => "-".into(),
        1..FEW_SAMPLES => TOO_FEW.into(),
        _ => format!("~{}", count(counted.count)),
    }
}

fn function_label(row: &SampledFunction, short_names: &HashMap<&str, String>) -> String {
    let name = &*row.function.name;
    let remark = if row.is_inlined { " (inlined)" } else { "" };
    short_names.get(name).cloned().unwrap_or_else(|| short_function_name(name)) + remark
}

fn binary_name(function: &Function) -> String {
    brief(file_name(&function.binary), LONGEST_FILE_NAME)
}

fn place_of_line(row: &SampledLine) -> String {
    if row.line == 0 {
        return format!("{} (no lines)", binary_name(&row.function));
    }
    format!("{}:{}", brief(file_name(&row.file), LONGEST_FILE_NAME), row.line)
}
