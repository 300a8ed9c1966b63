//! The request for a sampled function's source file, with the time on each line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trace_analysis::profiles::functions;
use trace_analysis::{FunctionProfile, SampledFunction, SampledLine, Scope};

use super::context::Context;
use crate::failure::Failure;
use crate::query::{SourceLines, read_lines};

/// The answer has this many lines of the file before the function's hottest line, and as many after.
const REACH_LINES: u32 = 10_000;

/// Asks for the source of one sampled function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceProfile {
    /// The part of the run to count.
    pub scope: Scope,
    /// The function's name. If no function has it, the hottest one is taken.
    pub function: Option<String>,
}

/// The running time on one source line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineTime {
    /// The time in the line's own code.
    pub self_ns: u64,
    /// The time in the line and in what it calls.
    pub total_ns: u64,
}

/// A function's source file, with the time on its lines.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AnnotatedSource {
    /// The time that one sample stands for. It is 0 if nothing in the scope was sampled.
    pub period_ns: u64,
    /// The function, unless the scope has no samples.
    pub function: Option<SampledFunction>,
    /// The file and the number of the function's hottest line, if it has lines.
    pub hottest_line: Option<(Arc<str>, u32)>,
    /// The time on each line of that file that has any, whichever function the line is in.
    pub times: BTreeMap<u32, LineTime>,
    /// The lines of that file. There are none if it cannot be read, or is too short to be the file that was compiled.
    pub text: SourceLines,
}

impl SourceProfile {
    pub(super) fn answer(&self, context: &Context) -> Result<AnnotatedSource, Failure> {
        let profile = functions(context.run, &self.scope)?;
        let mut source = AnnotatedSource { period_ns: profile.period_ns, ..AnnotatedSource::default() };
        let Some(function) = self.choose_function(&profile) else { return Ok(source) };
        source.function = Some(function.clone());
        let own_lines = profile.lines.iter().filter(|row| row.function == function.function && row.line > 0);
        let Some(hottest) = own_lines.max_by_key(|row| (row.total_ns, row.self_ns)) else {
            return Ok(source);
        };

        source.hottest_line = Some((hottest.file.clone(), hottest.line));
        source.times = times_in_file(&profile.lines, &hottest.file);
        let wanted = hottest.line.saturating_sub(REACH_LINES)..=hottest.line.saturating_add(REACH_LINES);
        source.text = read_lines(Path::new(&*hottest.file), wanted, hottest.line).unwrap_or_default();
        Ok(source)
    }

    fn choose_function<'a>(&self, profile: &'a FunctionProfile) -> Option<&'a SampledFunction> {
        // The rows without a binary stand for time whose code is unknown.
        let mut with_code = profile.functions.iter().filter(|row| !row.function.binary.is_empty());
        let named = with_code.clone().filter(|row| Some(&*row.function.name) == self.function.as_deref());
        named.max_by_key(|row| row.total_ns).or_else(|| with_code.next())
    }
}

fn times_in_file(lines: &[SampledLine], file: &str) -> BTreeMap<u32, LineTime> {
    let mut times: BTreeMap<u32, LineTime> = BTreeMap::new();
    for row in lines.iter().filter(|row| &*row.file == file && row.line > 0 && row.total_ns > 0) {
        let time = times.entry(row.line).or_default();
        time.self_ns = time.self_ns.saturating_add(row.self_ns);
        // Two functions on one line, such as a lambda and its maker, may be on one stack. A sum would count it twice.
        time.total_ns = time.total_ns.max(row.total_ns).max(time.self_ns);
    }
    times
}
