//! Naming the addresses in traces, whose binaries may since have changed or gone.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trace_core::samples::{Binary, SourceFrame};

use crate::elf::ElfFile;
use crate::options::Options;
use crate::python;
use crate::resolver::{Detail, Resolver};

/// What was found of a binary that a trace mentions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The binary, or at least its debug file.
    Found(Detail),
    /// No file is at the binary's path.
    Missing,
    /// Another build is at the binary's path.
    Changed,
    /// The file at the binary's path cannot be read, for this reason.
    Unreadable(String),
}

/// Names addresses for any number of processes and threads. Each binary is opened once, and each address named once.
#[derive(Default)]
pub struct Symbolizer {
    options: Options,
    binaries: Mutex<HashMap<Binary, SharedSlot>>,
}

/// A binary has a lock of its own, so that different ones are read in parallel. It is empty until the first search.
type SharedSlot = Arc<Mutex<Option<Result<OpenBinary, Finding>>>>;

struct OpenBinary {
    resolver: Resolver,
    frames_by_address: HashMap<u64, Vec<SourceFrame>>,
}

impl Symbolizer {
    /// A symbolizer that searches and spends as `options` say.
    pub fn new(options: Options) -> Self {
        Self { options, binaries: Mutex::default() }
    }

    /// For each address its frames, outermost first, with inlined functions, files and lines.
    ///
    /// Gives nothing if neither this build of the binary nor its debug file can be found, or if there is nothing to
    /// add to [`ElfFile::function_name`].
    pub fn name_addresses(&self, binary: &Binary, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        if binary.id == python::SOURCE_ID {
            return None;
        }
        self.with_binary(binary, |open| open.name_addresses(addresses)).ok()?
    }

    /// What can be found of a binary.
    pub fn finding(&self, binary: &Binary) -> Finding {
        match self.with_binary(binary, |open| open.resolver.detail()) {
            Ok(detail) => Finding::Found(detail),
            Err(finding) => finding,
        }
    }

    fn with_binary<R>(&self, binary: &Binary, act: impl FnOnce(&mut OpenBinary) -> R) -> Result<R, Finding> {
        let shared = lock(&self.binaries).entry(binary.clone()).or_default().clone();
        let mut slot = lock(&shared);
        if matches!(&*slot, Some(Ok(open)) if !open.resolver.is_intact()) {
            *slot = None;
        }
        match slot.get_or_insert_with(|| self.open(binary)) {
            Ok(open) => Ok(act(open)),
            Err(finding) => Err(finding.clone()),
        }
    }

    fn open(&self, binary: &Binary) -> Result<OpenBinary, Finding> {
        let resolver = match open_same_build(binary) {
            Ok(file) => Resolver::new(file, self.options.clone()),
            Err(finding) => Resolver::of_debug_file(binary, self.options.clone()).ok_or(finding)?,
        };
        Ok(OpenBinary { resolver, frames_by_address: HashMap::new() })
    }
}

fn open_same_build(binary: &Binary) -> Result<ElfFile, Finding> {
    match ElfFile::open(binary.path.as_ref()) {
        Ok(file) if file.binary().id == binary.id => Ok(file),
        Ok(_) => Err(Finding::Changed),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Finding::Missing),
        Err(error) => Err(Finding::Unreadable(error.to_string())),
    }
}

impl OpenBinary {
    fn name_addresses(&mut self, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        if !self.resolver.knows_more_than_binary() {
            return None;
        }
        // In rising order, the addresses of one compilation unit come together.
        let mut new = addresses.to_vec();
        new.retain(|address| !self.frames_by_address.contains_key(address));
        new.sort_unstable();
        new.dedup();
        for address in new {
            if !self.resolver.is_intact() {
                return None;
            }
            self.frames_by_address.insert(address, self.resolver.frames(address));
        }
        self.resolver.raise_budget();
        addresses.iter().map(|address| self.frames_by_address.get(address).cloned()).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
