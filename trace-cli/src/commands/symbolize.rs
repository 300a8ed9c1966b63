//! `rtrace symbolize`, which names a run's samples again from the debugging information that is here now.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use clap::Args;
use trace_core::read::{RunFiles, is_sampler_file};
use trace_core::rewrite;
use trace_core::samples::{Binary, SourceFrame};
use trace_report::page::{Page, RowLimit};
use trace_report::table::{Table, TableBuilder, Unit};
use trace_report::units::count;
use trace_symbols::{Detail, Finding, Options, Symbolizer};

use crate::args::{Format, FormatArgs, RunArgs};
use crate::output::{self, say};

pub const EXAMPLES: &str = "\
Examples:
  rtrace symbolize run
  rtrace symbolize run --debug-path build/debug";

#[derive(Args)]
pub struct SymbolizeArgs {
    #[command(flatten)]
    run: RunArgs,
    /// A folder of debug files to search first, before those in RTRACE_DEBUG_PATH. May be repeated
    #[arg(long, value_name = "DIR")]
    debug_path: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &SymbolizeArgs) -> Result<ExitCode> {
    for folder in &args.debug_path {
        anyhow::ensure!(folder.is_dir(), "--debug-path: {} is no folder", folder.display());
    }
    let found = RunFiles::find(&args.run.paths, &args.run.options().pick)?;
    output::warn(&found.problems);
    let mut paths: Vec<&Path> = found.files.iter().map(|file| file.path.as_path()).collect();
    paths.retain(|path| !path.to_string_lossy().ends_with(".times.txt"));

    let mut options = Options::thorough();
    options.folders.splice(..0, args.debug_path.iter().cloned());
    let naming = Naming { symbolizer: Symbolizer::new(options), binaries: Mutex::default() };
    let mut renamed = 0;
    let mut errors = Vec::new();
    output::with_progress("reading debugging information", || {
        for path in paths.iter().filter(|path| !is_sampler_file(path)) {
            match rewrite::rename_addresses(path, &|binary, addresses| naming.name(binary, addresses)) {
                Ok(count) => renamed += count as u64,
                Err(error) => errors.push(format!("{:#}", anyhow::Error::from(error))),
            }
        }
    });
    if paths.iter().any(|path| is_sampler_file(path)) {
        errors.push(format!(
            "some samples are still in the sampler's own file, since the job is running or was killed; \
             to name them: rtrace merge {} -o job.rtrace && rtrace symbolize job.rtrace",
            args.run.typed()
        ));
    }

    let rows = naming.into_rows();
    match args.format.chosen() {
        Format::Json => output::print_json(&summary(&rows, renamed))?,
        Format::Csv => output::print_csv(&binaries(&rows))?,
        Format::Text if rows.is_empty() && !errors.is_empty() => {}
        Format::Text => output::print_page(&page(&rows, renamed))?,
    }
    for error in &errors {
        say(error);
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Names addresses, and keeps count for each binary.
struct Naming {
    symbolizer: Symbolizer,
    /// By the binary's path and id.
    binaries: Mutex<BTreeMap<(String, String), Addresses>>,
}

/// The different addresses that the run has in one binary.
#[derive(Default)]
struct Addresses {
    all: HashSet<u64>,
    with_lines: HashSet<u64>,
}

/// What became of one binary.
struct Row {
    binary: Binary,
    finding: Finding,
    addresses: u64,
    with_lines: u64,
}

impl Naming {
    fn name(&self, binary: &Binary, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        // Code that had no file, such as the vDSO, has its name in square brackets. Python's is named in full.
        if binary.path.starts_with('[') || binary.id == trace_symbols::python::SOURCE_ID {
            return None;
        }
        let named = self.symbolizer.name_addresses(binary, addresses);
        let mut binaries = self.binaries.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = binaries.entry((binary.path.clone(), binary.id.clone())).or_default();
        seen.all.extend(addresses);
        for (&address, frames) in addresses.iter().zip(named.iter().flatten()) {
            if frames.iter().any(|frame| frame.line != 0) {
                seen.with_lines.insert(address);
            }
        }
        named
    }

    fn into_rows(self) -> Vec<Row> {
        let mut rows = Vec::new();
        for ((path, id), seen) in self.binaries.into_inner().unwrap_or_else(PoisonError::into_inner) {
            let binary = Binary { path, id };
            let finding = self.symbolizer.finding(&binary);
            let addresses = seen.all.len() as u64;
            rows.push(Row { binary, finding, addresses, with_lines: seen.with_lines.len() as u64 });
        }
        rows
    }
}

fn status(finding: &Finding) -> &'static str {
    match finding {
        Finding::Found(Detail::Lines(_)) => "lines",
        Finding::Found(_) => "symbols",
        Finding::Missing => "missing",
        Finding::Changed => "changed",
        Finding::Unreadable(_) => "unreadable",
    }
}

fn explanation(row: &Row) -> String {
    match &row.finding {
        Finding::Found(Detail::Lines(path)) if *path == row.binary.path => "lines, in the binary".into(),
        Finding::Found(Detail::Lines(path)) => format!("lines, in {path}"),
        Finding::Found(Detail::Symbols) => "no debugging information".into(),
        Finding::Found(Detail::TooLarge) => "debugging information that is too large to inflate".into(),
        Finding::Found(Detail::Unreadable(path)) => format!("damaged debugging information, in {path}"),
        Finding::Found(Detail::NoSupplement(path)) => format!("debugging information that also needs {path}"),
        Finding::Missing => "no such file".into(),
        Finding::Changed => "another build than was recorded".into(),
        Finding::Unreadable(cause) => format!("a file that cannot be read: {cause}"),
    }
}

fn binaries(rows: &[Row]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(rows);
    table.column("path", "Binary", Unit::Text, |row| row.binary.path.as_str());
    table.column("id", "Build", Unit::Text, |row| row.binary.id.as_str());
    table.column("addresses", "Addresses", Unit::Count, |row| row.addresses);
    table.column("with_lines", "With lines", Unit::Count, |row| row.with_lines);
    table.column("status", "Status", Unit::Text, |row| status(&row.finding));
    table.column("text", "Found", Unit::Text, explanation);
    table.build().showing(&["addresses", "with_lines", "path", "text"])
}

fn summary(rows: &[Row], renamed: u64) -> Table<'_> {
    let mut table = TableBuilder::record(renamed);
    table.column("renamed", "Renamed", Unit::Count, |renamed| renamed);
    table.nested("binaries", "Binaries", binaries(rows));
    table.build()
}

fn page(rows: &[Row], renamed: u64) -> Page<'_> {
    let mut page = Page::default();
    if rows.is_empty() {
        page.line("The run has no samples to name.");
        return page;
    }
    page.top_rows(binaries(rows), RowLimit::from_top(0), "binaries");
    page.end_paragraph();
    page.line(format!("Addresses that got new names or lines, summed over processes: {}", count(renamed)));
    if rows.iter().any(|row| !matches!(row.finding, Finding::Found(Detail::Lines(_)))) {
        page.line(
            "A binary with no lines here keeps the names that it had. Install its debug package, or give",
        );
        page.line("the folder of its debug file with --debug-path.");
    }
    page
}
