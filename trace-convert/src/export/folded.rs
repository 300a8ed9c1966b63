//! Folded stacks, for flame graphs: each call path with its own nanoseconds over all ranks.
//!
//! A region's exclusive time is divided between the frames that were sampled in it and the region itself, so no time
//! counts twice.

use std::io::{self, Write};

use trace_analysis::profiles::tree;
use trace_analysis::{Scope, View};
use trace_core::read::Run;
use trace_core::text::printable;

pub fn write(run: &Run, mut out: impl Write) -> io::Result<()> {
    let tree = tree(run, &Scope::default(), View::TopDown).map_err(io::Error::other)?;
    let mut path = Vec::new();
    for node in tree.nodes {
        path.truncate(node.depth);
        // The format has no way to escape its separator.
        path.push(printable(&node.frame.label()).replace(';', ":"));
        if node.own_width_ns > 0 {
            writeln!(out, "{} {}", path.join(";"), node.own_width_ns)?;
        }
    }
    Ok(())
}
