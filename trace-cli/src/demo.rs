//! `rtrace demo`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use trace_analysis::Scope;

use crate::args::{Profile, Render, RunArgs, ScopeArgs, Theme, View};
use crate::output::{say, typed_path};
use crate::record::Recording;
use crate::{profile, view};

/// The program that the demo records: this command again, running the sample solver.
pub fn solve() -> Result<()> {
    let solution = trace_sample_solver::solve(&Default::default()).map_err(|cause| anyhow!(cause))?;
    Ok(writeln!(io::stdout(), "{solution}")?)
}

pub fn run() -> Result<()> {
    let words = [std::env::current_exe()?.into(), "demo-solver".into()];
    let (status, traces) = Recording::new(&words, Path::new("rtrace-demo"), &Default::default())?.run()?;
    ensure!(status.success(), "the sample solver failed ({status})");
    let trace = traces.first().context("the sample solver left no trace")?;
    say(&format!("recorded {}", typed_path(trace)));
    let run = || RunArgs { paths: vec![trace.clone()], run: None };
    if view::can_show_window() {
        match view::view(&View { run: run(), scope: ScopeArgs::default(), theme: None }) {
            Ok(()) => return Ok(()),
            Err(error) => say(&format!("{error:#}")),
        }
    }
    writeln!(io::stdout())?;
    profile::print_table(&trace_analysis::profile(&run().open()?, &Scope::default()), Profile::TOP)?;
    if cfg!(feature = "viewer") {
        let output = trace.with_extension("png");
        let scope = ScopeArgs::default();
        view::render(&Render {
            run: run(),
            output,
            scope,
            width: Render::WIDTH,
            height: None,
            theme: Theme::Dark,
        })?;
    }
    Ok(())
}
