//! A sample's stack and an MPI call's path in one form, as a list of steps from the outermost function on.

use std::sync::Arc;

use trace_core::NameId;
use trace_core::read::{Names, Stacks};
use trace_core::samples::PathId;

/// Code that has no symbol is named by its binary, this text, and an offset.
pub const OFFSET_MARK: &str = "+0x";
/// The one step that stands for any number of rtrace's own frames.
const TRACER_STEP: &str = "[rtrace]";
/// How the names of rtrace's libraries start.
const TRACER_FILES: [&str; 2] = ["librtrace.", "librtrace-mpi."];
/// How the names of OpenMP runtimes, and of their source files, start.
const OPENMP_FILES: [&str; 5] = ["libomp.", "libiomp5.", "libgomp.", "libgomp-", "kmp_"];
/// How the functions of OpenMP runtimes start.
const OPENMP_FUNCTIONS: [&str; 2] = ["__kmp", "GOMP_"];

/// Whose code a step is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The program, or any of its libraries but the next.
    Program,
    OpenMpRuntime,
    Tracer,
}

impl Owner {
    /// The owner of the function called `name`, which is in the binary or source file at `path`.
    fn of(name: &str, path: &str) -> Self {
        let starts_with_any =
            |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let file = file_name(path);
        if starts_with_any(file, &TRACER_FILES) {
            Self::Tracer
        } else if starts_with_any(file, &OPENMP_FILES) || starts_with_any(name, &OPENMP_FUNCTIONS) {
            Self::OpenMpRuntime
        } else {
            Self::Program
        }
    }
}

/// One function on a stack.
pub struct Step {
    pub function: Arc<str>,
    /// The source file of `line`, or nothing.
    pub file: Arc<str>,
    /// The line that was running or that made the next call, or 0.
    pub line: u32,
    pub owner: Owner,
}

/// The last part of a path in the file system.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Makes the steps of one process's stacks and call paths.
pub struct StepSource<'a> {
    names: &'a Names,
    stacks: Stacks,
    /// By function of `stacks`.
    owners: Vec<Owner>,
    /// Whether the process recorded the callers of its call sites.
    has_call_paths: bool,
}

impl<'a> StepSource<'a> {
    pub fn new(names: &'a Names, stacks: Stacks) -> Self {
        let owners = stacks.functions().iter().map(|it| Owner::of(&it.name, &it.binary)).collect();
        let has_call_paths = names.all().iter().any(|name| name.caller != NameId::NONE);
        Self { names, stacks, owners, has_call_paths }
    }

    /// The steps of a sample's stack.
    pub fn of_stack(&self, path: PathId) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for frame in self.stacks.frames(path) {
            let owner = self.owners[frame.function.0 as usize];
            if owner != Owner::Tracer {
                let function = self.stacks.function(frame.function).name.clone();
                steps.push(Step { function, file: frame.file, line: frame.line, owner });
            } else if steps.last().is_none_or(|last| last.owner != Owner::Tracer) {
                steps.push(Step { function: TRACER_STEP.into(), file: Arc::default(), line: 0, owner });
            }
        }
        steps
    }

    /// The steps that lead to a call from `site`, unless only the caller is known.
    pub fn of_call_path(&self, site: NameId) -> Option<Vec<Step>> {
        let caller = self.names.get(site);
        // The path of a call from `main` is whole without any further caller.
        if !self.has_call_paths && caller.text != "main" {
            return None;
        }
        let mut sites: Vec<_> = self.names.call_path(site).collect();
        // A nameless site is an address. The site after it is the function that holds the address.
        if sites.len() > 1 && caller.text.contains(OFFSET_MARK) {
            sites.remove(0);
        }
        let steps = sites.into_iter().rev().map(|site| Step {
            function: site.text.as_str().into(),
            file: site.file.as_str().into(),
            line: site.line,
            owner: Owner::of(&site.text, &site.file),
        });
        Some(steps.collect())
    }
}
