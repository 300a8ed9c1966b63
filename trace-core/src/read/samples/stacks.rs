//! One process's call stacks: from a path's id to its functions and lines.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::Malformed;
use crate::format::stacks::{NamedAddress, StackTables, append_symbols};
use crate::samples::{AddressId, Binary, CodeAddress, PathId, PathStep, SourceFrame};

/// A path with more frames, inlined ones included, is cut. The sampler's copy of a stack holds far fewer.
const MAX_PATH_FRAMES: usize = 8192;
/// The functions between a thread's entry point and the program's own code are no more than this.
const MAX_STARTUP_FRAMES: usize = 2;
const STARTUP_FUNCTIONS: [&str; 3] = ["__libc_start", "start_thread", "generic_start_main"];

/// A function that says which functions each of a binary's addresses is in, unless it cannot find that binary.
pub type Namer<'a> = dyn Fn(&Binary, &[u64]) -> Option<Vec<Vec<SourceFrame>>> + Sync + 'a;

/// A function, by its index in [`Stacks::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionId(pub u32);

impl FunctionId {
    /// `[cut]`, which stands for the callers that a cut stack lacks.
    pub const CUT: Self = Self(0);
    /// `[lost]`, which is the whole stack of a sample that was lost.
    pub const LOST: Self = Self(1);
}

/// A sampled function. Equal values in two processes are one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Function {
    /// The name as users see it. Code with no symbol is `FILE+0xADDRESS`.
    pub name: Arc<str>,
    /// The path of the executable or library, or nothing.
    pub binary: Arc<str>,
    /// The source file, or nothing.
    pub file: Arc<str>,
}

/// One step of a sampled stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StackFrame {
    /// The function.
    pub function: FunctionId,
    /// The source file of the line, or nothing.
    pub file: Arc<str>,
    /// The line that was running, or that made the call to the next frame; 0 if it is unknown.
    pub line: u32,
    /// Whether the compiler inlined the function into the frame before.
    pub is_inlined: bool,
}

impl StackFrame {
    fn without_line(function: FunctionId) -> Self {
        Self { function, file: Arc::default(), line: 0, is_inlined: false }
    }
}

/// The paths of one process's samples.
pub struct Stacks {
    binaries: Table<Binary>,
    /// The path of each of the binaries again, for its functions to share.
    binary_paths: Vec<Arc<str>>,
    addresses: Table<CodeAddress>,
    /// For each of the addresses, the functions that it is in, outermost first. An address whose binary is lost has none.
    frames_by_address: Vec<Vec<StackFrame>>,
    paths: Table<PathStep>,
    functions: Vec<Function>,
    function_ids: HashMap<Function, FunctionId>,
}

impl Default for Stacks {
    fn default() -> Self {
        let placeholder = |name: &str| Function { name: name.into(), ..Function::default() };
        Self {
            binaries: Table::starting_at(0),
            binary_paths: Vec::new(),
            addresses: Table::starting_at(0),
            frames_by_address: Vec::new(),
            paths: Table::starting_at(PathId::FIRST.0),
            functions: vec![placeholder("[cut]"), placeholder("[lost]")],
            function_ids: HashMap::new(),
        }
    }
}

impl Stacks {
    /// Every function, each at its id. Some may be on no sample's path.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The function with an id that these stacks gave.
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// The executables and libraries that the stacks go through.
    pub fn binaries(&self) -> &[Binary] {
        self.binaries.items()
    }

    /// The frames of a path, outermost first, with inlined functions. There is at least one.
    ///
    /// A cut stack starts with [`FunctionId::CUT`]. A whole one starts with `main` or its thread's function: the
    /// entry point and the C library's start-up code are left out.
    pub fn frames(&self, path: PathId) -> Vec<StackFrame> {
        let mut addresses = Vec::new();
        let mut path = path;
        let mut frame_count = 0;
        while frame_count < MAX_PATH_FRAMES
            && let Some((caller, of_address)) = self.step(path)
        {
            addresses.push(of_address);
            frame_count += of_address.len();
            path = caller;
        }
        if addresses.is_empty() {
            return vec![StackFrame::without_line(FunctionId::LOST)];
        }
        addresses.reverse();
        let mut frames = Vec::new();
        let mut skipped = 0;
        if path == PathId::ROOT {
            skipped = self.startup_len(&addresses);
        } else {
            frames.push(StackFrame::without_line(FunctionId::CUT));
        }
        for of_address in &addresses[skipped..] {
            frames.extend_from_slice(of_address);
        }
        frames
    }

    /// A path's caller and the frames of its innermost address, if those are known.
    fn step(&self, path: PathId) -> Option<(PathId, &[StackFrame])> {
        let step = self.paths.get(path.0)?;
        let frames = &self.frames_by_address[self.addresses.index_of(step.address.0)?];
        // A caller is defined before its callee, so a damaged file cannot make a circle.
        let caller = if step.caller < path { step.caller } else { PathId::CUT };
        (!frames.is_empty()).then_some((caller, frames))
    }

    /// How many of a whole stack's outermost addresses only start the thread. The innermost address never counts.
    fn startup_len(&self, addresses: &[&[StackFrame]]) -> usize {
        let is_startup = |frames: &&&[StackFrame]| {
            let function = self.function(frames[0].function);
            let is_nameless_libc = function.name.starts_with("libc.so") || function.name.starts_with("libc-");
            is_nameless_libc || STARTUP_FUNCTIONS.iter().any(|start| function.name.starts_with(start))
        };
        let after_entry_point = addresses[1..].iter().take(MAX_STARTUP_FRAMES).take_while(is_startup).count();
        (1 + after_entry_point).min(addresses.len() - 1)
    }

    /// Asks `namer` about every address, and takes its answers. Returns those that differ from what was known.
    pub(crate) fn rename(&mut self, namer: &Namer) -> Vec<NamedAddress> {
        let mut by_binary: BTreeMap<u32, (Vec<AddressId>, Vec<u64>)> = BTreeMap::new();
        for (id, code) in self.addresses.ids().zip(self.addresses.items()) {
            let (ids, addresses) = by_binary.entry(code.binary).or_default();
            ids.push(AddressId(id));
            addresses.push(code.address);
        }
        let mut changed = Vec::new();
        for (binary, (ids, addresses)) in by_binary {
            let Some(binary) = self.binaries.get(binary) else { continue };
            for (id, frames) in ids.into_iter().zip(namer(binary, &addresses).unwrap_or_default()) {
                if !frames.is_empty() && frames != self.source_frames(id) {
                    changed.push((id, frames));
                }
            }
        }
        self.set_names(&changed);
        changed
    }

    /// Appends the frames that define all of these stacks.
    pub(super) fn append_to(&self, out: &mut Vec<u8>, process: u32) {
        let counts =
            [self.binaries.stretch_count(), self.addresses.stretch_count(), self.paths.stretch_count()];
        for number in 0..counts.into_iter().max().unwrap_or(0) {
            let mut tables = StackTables {
                binaries: self.binaries.stretch(number),
                addresses: self.addresses.stretch(number),
                paths: self.paths.stretch(number),
            };
            tables.flush_into(out, process);
        }
        let ids = self.addresses.ids().map(AddressId);
        append_symbols(out, process, ids.map(|id| (id, self.source_frames(id))));
    }

    fn source_frames(&self, address: AddressId) -> Vec<SourceFrame> {
        let Some(index) = self.addresses.index_of(address.0) else { return Vec::new() };
        let source_frame = |frame: &StackFrame| {
            let function = self.function(frame.function);
            SourceFrame {
                function: function.name.clone(),
                function_file: function.file.clone(),
                file: frame.file.clone(),
                line: frame.line,
            }
        };
        self.frames_by_address[index].iter().map(source_frame).collect()
    }

    /// Takes in all of one stacks frame, or none of it.
    pub(super) fn add_tables(&mut self, tables: StackTables) -> Result<(), Malformed> {
        self.binaries.check_next(&tables.binaries)?;
        self.addresses.check_next(&tables.addresses)?;
        self.paths.check_next(&tables.paths)?;
        for binary in &tables.binaries.items {
            self.binary_paths.push(binary.path.as_str().into());
        }
        self.binaries.extend(tables.binaries);
        self.addresses.extend(tables.addresses);
        self.frames_by_address.resize(self.addresses.items().len(), Vec::new());
        self.paths.extend(tables.paths);
        Ok(())
    }

    /// Says which functions some addresses are in. An address that is not defined is passed over.
    pub(super) fn set_names(&mut self, named: &[NamedAddress]) {
        // Many addresses share one long text, which is hashed only once if it is known by its place in memory.
        let mut ids_by_place = HashMap::new();
        for (address, frames) in named {
            let Some(index) = self.addresses.index_of(address.0) else { continue };
            let Some(binary) = self.binaries.index_of(self.addresses.items()[index].binary) else { continue };
            let mut stack_frames = Vec::with_capacity(frames.len());
            for frame in frames {
                let place = (frame.function.as_ptr(), frame.function_file.as_ptr(), binary);
                let function = *ids_by_place.entry(place).or_insert_with(|| {
                    self.id_of(frame.function.clone(), binary, frame.function_file.clone())
                });
                let is_inlined = !stack_frames.is_empty();
                stack_frames.push(StackFrame {
                    function,
                    file: frame.file.clone(),
                    line: frame.line,
                    is_inlined,
                });
            }
            self.frames_by_address[index] = stack_frames;
        }
    }

    /// Names each address that no symbols frame has named, by its binary and its number.
    pub(super) fn name_the_rest(&mut self) {
        for index in 0..self.frames_by_address.len() {
            let code = self.addresses.items()[index];
            if self.frames_by_address[index].is_empty()
                && let Some(binary) = self.binaries.index_of(code.binary)
            {
                let file_name = self.binary_paths[binary].rsplit('/').next().unwrap_or_default();
                let name = format!("{}+{:#x}", crate::text::brief(file_name, 255), code.address);
                let function = self.id_of(name.into(), binary, Arc::default());
                self.frames_by_address[index] = vec![StackFrame::without_line(function)];
            }
        }
    }

    /// The id of a function. `binary` is an index in [`Stacks::binaries`].
    fn id_of(&mut self, name: Arc<str>, binary: usize, file: Arc<str>) -> FunctionId {
        let function = Function { name, binary: self.binary_paths[binary].clone(), file };
        *self.function_ids.entry(function).or_insert_with_key(|function| {
            self.functions.push(function.clone());
            FunctionId(self.functions.len() as u32 - 1)
        })
    }
}
