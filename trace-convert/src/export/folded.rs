//! Folded stacks, for flame graphs: each call path with its exclusive nanoseconds over all ranks.

use std::io::{self, Write};

use trace_analysis::{Scope, View, tree};
use trace_core::read::Run;
use trace_core::text::printable;

pub fn write(run: &Run, mut out: impl Write) -> io::Result<()> {
    let mut path = Vec::new();
    for node in tree(run, &Scope::default(), View::TopDown).nodes {
        path.truncate(node.depth);
        // The format has no way to escape its separator.
        path.push(printable(&node.frame.label()).replace(';', ":"));
        if node.exclusive_ns.sum > 0 {
            writeln!(out, "{} {}", path.join(";"), node.exclusive_ns.sum)?;
        }
    }
    Ok(())
}
