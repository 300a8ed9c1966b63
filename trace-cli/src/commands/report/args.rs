//! The arguments of `rtrace report`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::args::RunArgs;
use crate::output;

pub const EXAMPLES: &str = "\
Examples:
  rtrace report run -o run.html                     one page to mail or print
  rtrace report n1 n2 n4 n8 -o scaling.html         a strong scaling study
  rtrace report n1 n8 n64 --weak -o scaling.html    the problem grows with the size";

#[derive(Args)]
pub struct ReportArgs {
    /// A run, as a directory or a file. Several runs make a scaling study
    #[arg(required = true, value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    pub output: PathBuf,
    /// Which run, in a directory with several [default: the newest]. Give several tags for a scaling study
    #[arg(long = "run", value_name = "TAG")]
    tags: Vec<String>,
    /// Take all RUNs as the files of one run, as other commands do
    #[arg(long)]
    one_run: bool,
    /// Study weak scaling, in which each worker has the same work in every run [default: strong scaling]
    #[arg(long)]
    pub weak: bool,
    /// The size of each run, in their order [default: its ranks, OpenMP threads or devices]
    #[arg(long, value_name = "N,N,...", value_delimiter = ',')]
    pub sizes: Vec<NonZeroUsize>,
    /// Draw the timeline by kind of call alone, as a build without the viewer does
    #[arg(long)]
    pub plain_timeline: bool,
}

impl ReportArgs {
    /// The arguments of each run.
    pub fn runs(&self) -> Result<Vec<RunArgs>> {
        if self.tags.is_empty() {
            let paths_per_run = if self.one_run { self.paths.len() } else { 1 };
            let runs = self.paths.chunks(paths_per_run);
            return Ok(runs.map(|paths| RunArgs { paths: paths.to_vec(), run: None }).collect());
        }
        ensure!(
            self.one_run || self.paths.len() == 1,
            "--run picks runs from one directory, so give only that"
        );
        Ok(self
            .tags
            .iter()
            .map(|tag| RunArgs { paths: self.paths.clone(), run: Some(tag.clone()) })
            .collect())
    }

    /// Fails if the page has no place to go, or would replace an input. The analyses may take long, so this comes first.
    pub fn check_output(&self) -> Result<()> {
        let name = self.output.display();
        let extension = self.output.extension().unwrap_or_default();
        let is_named_well = extension.eq_ignore_ascii_case("html") || extension.eq_ignore_ascii_case("htm");
        ensure!(is_named_well, "{name}: the page's name must end in .html");
        output::folder_of(&self.output).with_context(|| format!("cannot write {name}"))?;
        if let Ok(existing) = self.output.canonicalize() {
            let is_input =
                self.paths.iter().any(|path| path.canonicalize().is_ok_and(|path| path == existing));
            ensure!(!is_input, "{name} is one of the runs; give the page another name");
        }
        Ok(())
    }
}
