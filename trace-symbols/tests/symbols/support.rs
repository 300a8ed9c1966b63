//! Building programs in a scratch folder, and asking binutils about them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use trace_core::samples::{Binary, SourceFrame};
use trace_symbols::{ElfFile, Options, Symbolizer};

/// The folder of the programs' sources.
pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

/// A scratch folder, in which commands run.
pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a line of shell, in which `$SRC` is the folder of the sources, and returns its output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-ec", line]).env("SRC", PROGRAMS).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn open(&self, name: &str) -> ElfFile {
        ElfFile::open(&self.path(name)).unwrap()
    }

    pub fn binary(&self, name: &str) -> Binary {
        self.open(name).binary()
    }

    /// The symbols of a file's code as `nm` lists them, each with its addresses.
    pub fn symbols(&self, name: &str) -> Vec<(String, Range<u64>)> {
        let hex = |text| u64::from_str_radix(text, 16).unwrap();
        let mut symbols = Vec::new();
        for line in self.run(&format!("nm --portability --defined-only {name}")).lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            if ["t", "T", "W"].contains(&fields[1]) {
                let start = hex(fields[2]);
                symbols.push((fields[0].into(), start..start + fields.get(3).map_or(0, |len| hex(len))));
            }
        }
        symbols
    }

    /// The addresses of the one symbol that is `symbol`, or with a final `*` starts with it.
    #[track_caller]
    pub fn addresses_of(&self, name: &str, symbol: &str) -> Range<u64> {
        let matches =
            |found: &str| symbol.strip_suffix('*').map_or(found == symbol, |it| found.starts_with(it));
        let found = self.symbols(name).into_iter().find(|(found, _)| matches(found));
        found.unwrap_or_else(|| panic!("{name} has no {symbol}")).1
    }

    /// Options in which the system's folder is `system` in this folder, and the user has named none.
    pub fn isolated(&self, options: Options) -> Options {
        Options { folders: Vec::new(), system_folder: self.path("system"), ..options }
    }

    /// The frames of some addresses, from a symbolizer that reads all that it finds.
    pub fn frames(&self, binary: &Binary, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        Symbolizer::new(self.isolated(Options::thorough())).name_addresses(binary, addresses)
    }
}

/// The frames at the label `planted` in `layers.c`, as the comments in its source give them.
pub fn planted_frames() -> Vec<SourceFrame> {
    let frame = |function: &str, file: &str, comment: &str| {
        let path = Path::new(PROGRAMS).join(file);
        let source = fs::read_to_string(&path).unwrap();
        let index = source.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap();
        let file = path.to_str().unwrap();
        SourceFrame {
            function: function.into(),
            function_file: file.into(),
            file: file.into(),
            line: index as u32 + 1,
        }
    };
    vec![
        frame("outer", "layers.c", "outer calls middle"),
        frame("middle", "layers.c", "middle calls innermost"),
        frame("innermost", "include/layers.h", "innermost works"),
    ]
}

/// The names of an address's frames.
pub fn names(frames: &[SourceFrame]) -> Vec<&str> {
    frames.iter().map(|frame| &*frame.function).collect()
}
