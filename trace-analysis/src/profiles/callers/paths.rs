//! The call paths of many processes' call sites, each stored once.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_core::NameId;
use trace_core::read::Names;

/// A longer path is cut. The recorder's own limit keeps real paths far shorter.
const MAX_PATH_STEPS: usize = 4096;
const CUT: &str = "[cut]";

/// A function, and the place in it of one of its calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallSite {
    /// The function. `[cut]` stands for the callers that a path lacks.
    pub function: String,
    /// The function's source file, or else its binary.
    pub file: String,
    /// The line of the call, or 0.
    pub line: u32,
}

/// A path in a [`PathTable`]. Its number is higher than its caller's.
pub type PathNumber = u32;

/// A path, as its caller's path and one more call site.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct PathStep {
    caller: Option<PathNumber>,
    site: Arc<CallSite>,
}

/// Numbers paths by what their call sites are called, which is the same in every process.
#[derive(Default, Serialize, Deserialize)]
pub struct PathTable {
    numbers: BTreeMap<PathStep, PathNumber>,
}

/// A [`PathTable`] that is only read any more.
pub struct PathList {
    /// By number.
    steps: Vec<PathStep>,
}

impl PathTable {
    fn number_of(&mut self, step: PathStep) -> PathNumber {
        let unused = self.numbers.len() as PathNumber;
        *self.numbers.entry(step).or_insert(unused)
    }

    /// Adds the path of a call site. `known` remembers the paths of the process that has these names.
    pub fn add(
        &mut self,
        names: &Names,
        site: NameId,
        known: &mut FxHashMap<NameId, PathNumber>,
    ) -> PathNumber {
        let mut path = None;
        let mut new_sites = Vec::new();
        for name in names.call_path(site) {
            path = known.get(&name.id).copied();
            if path.is_some() {
                break;
            }
            new_sites.push(name);
        }
        for name in new_sites.into_iter().rev() {
            let site = CallSite { function: name.text.clone(), file: name.file.clone(), line: name.line };
            let number = self.number_of(PathStep { caller: path, site: Arc::new(site) });
            known.insert(name.id, number);
            path = Some(number);
        }
        path.expect("a call path has at least its call site")
    }

    /// Adds the paths of another table, and gives this table's number for each of its numbers.
    pub fn merge(&mut self, other: Self) -> Vec<PathNumber> {
        let mut own_numbers: Vec<PathNumber> = Vec::new();
        for PathStep { caller, site } in other.into_list().steps {
            let caller = caller.map(|caller| own_numbers[caller as usize]);
            own_numbers.push(self.number_of(PathStep { caller, site }));
        }
        own_numbers
    }

    pub fn into_list(self) -> PathList {
        let mut numbered: Vec<(PathStep, PathNumber)> = self.numbers.into_iter().collect();
        numbered.sort_unstable_by_key(|&(_, number)| number);
        PathList { steps: numbered.into_iter().map(|(step, _)| step).collect() }
    }
}

impl PathList {
    /// The innermost call site of a path.
    pub fn site(&self, path: PathNumber) -> &CallSite {
        &self.steps[path as usize].site
    }

    /// The call sites of a path, outermost first.
    pub fn sites(&self, path: PathNumber) -> Vec<Arc<CallSite>> {
        let mut sites = Vec::new();
        let mut next = Some(path);
        while let Some(path) = next {
            if sites.len() == MAX_PATH_STEPS {
                sites.push(Arc::new(CallSite { function: CUT.into(), ..CallSite::default() }));
                break;
            }
            let step = &self.steps[path as usize];
            sites.push(Arc::clone(&step.site));
            next = step.caller;
        }
        sites.reverse();
        sites
    }
}
