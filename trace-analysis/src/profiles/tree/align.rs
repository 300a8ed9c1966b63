//! Lining up a call stack with the regions that are open around it.
//!
//! ```text
//! stack:    main   solve   __kmpc_fork_call   __kmp_invoke_microtask   solve.omp_outlined   relax
//! regions:  main           omp parallel
//! inside:                                                              solve.omp_outlined   relax
//! ```
//!
//! The answer follows from the one stack and its regions, and never from other samples. So all ranks agree on it,
//! however few samples each has, and so do two runs.

use std::ops::Range;

use trace_core::meta::Name;
use trace_core::{Category, Role};

use super::steps::{Owner, Step, file_name};

/// Where on a stack its regions were entered.
pub struct Alignment {
    /// For each region, the steps that lead to it from the region before.
    pub leading_to: Vec<Range<usize>>,
    /// The first step within the innermost region.
    pub inside_from: usize,
}

/// Lines up `steps` with `regions`. Both start with the outermost. A region that cannot be found on the stack counts as
/// entered right after the region before.
pub fn align(regions: &[&Name], steps: &[Step]) -> Alignment {
    let mut leading_to = Vec::with_capacity(regions.len());
    let mut from = 0;
    for region in regions {
        let own = own_steps(region, steps, from).unwrap_or(from..from);
        leading_to.push(from..own.start);
        from = own.end;
    }
    Alignment { leading_to, inside_from: from }
}

/// Whether a region is a call into a runtime, whose frames say nothing about the program.
pub fn is_runtime_call(category: Category) -> bool {
    category != Category::User
}

/// A hooked function's name without what tells it from its homonyms: `setup` for `setup (a.c)`.
pub fn without_qualifier(region: &str) -> Option<&str> {
    Some(region.strip_suffix(')')?.rsplit_once(" (")?.0)
}

/// The steps at `from` or later that `region` stands for. If it stands for none, the range is empty and marks its place.
fn own_steps(region: &Name, steps: &[Step], from: usize) -> Option<Range<usize>> {
    let first_from = |from: usize, is_wanted: &dyn Fn(&Step) -> bool| {
        (from..steps.len()).find(|&index| is_wanted(&steps[index]))
    };
    let function = without_qualifier(&region.text);
    let has_its_name = |step: &Step| {
        *step.function == region.text || Some(&*step.function) == function || is_python_call(region, step)
    };

    if is_runtime_call(region.category) {
        let entry = first_from(from, &|step| step.owner != Owner::Program || has_its_name(step))?;
        return Some(entry..entry);
    }
    // The runtime calls the body of a parallel region or a task, on the thread that starts it as on any other.
    if matches!(region.meaning.role, Role::Parallel | Role::Teams | Role::Task) {
        // With libgomp, rtrace's wrappers lie on both sides of the runtime's frames.
        let runtime = first_from(from, &|step| step.owner == Owner::OpenMpRuntime)?;
        let entry =
            if runtime > from && steps[runtime - 1].owner == Owner::Tracer { runtime - 1 } else { runtime };
        let body = first_from(entry, &|step| step.owner == Owner::Program);
        return Some(entry..body.unwrap_or(steps.len()));
    }
    if let Some(hooked) = first_from(from, &has_its_name) {
        return Some(hooked..hooked + 1);
    }
    // The innermost step stays within the region, so that no sample loses its function.
    let inside = (holder_of(region, steps, from)? + 1).min(steps.len() - 1);
    Some(inside..inside)
}

/// Whether `region` is a call of the Python function of `step`. Its name has the function's module too.
fn is_python_call(region: &Name, step: &Step) -> bool {
    let module = region.text.strip_suffix(&*step.function);
    module.is_some_and(|module| module.ends_with('.')) && step.line != 0 && *step.file == region.file
}

/// The step at `from` or later whose function holds the annotation or construct `region`.
///
/// While the region is open, that function is at or past the region's line. Any other function of the file is before
/// that line or farther past it.
fn holder_of(region: &Name, steps: &[Step], from: usize) -> Option<usize> {
    if region.line == 0 {
        return None;
    }
    let is_past_line =
        |step: &Step| step.line >= region.line && file_name(&step.file) == file_name(&region.file);
    let nearest = steps.iter().filter(|step| is_past_line(step)).min_by_key(|step| step.line)?;
    (from..steps.len())
        .find(|&index| steps[index].function == nearest.function && is_past_line(&steps[index]))
}
