//! The names under which each call of the table is reached.
//!
//! The command's build script also includes this file, to make the preloaded library from it. That
//! library holds a stub for each name, which passes the name's number on to `librtrace`.

/// The bytes from one stub to the next.
pub const STUB_BYTES: usize = 16;
/// A stub's number fits in so many bits.
pub const STUB_NUMBER_BITS: u32 = 12;

/// One way in which a call's name is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `MPI_Send`. With `is_profiling` it starts with `P`, and with `is_large` it ends in `_c` and has 64-bit counts.
    C { is_profiling: bool, is_large: bool },
    /// `mpi_send`, and then this suffix.
    Fortran(&'static str),
}

const SPELLINGS: [Spelling; 11] = [
    Spelling::C { is_profiling: false, is_large: false },
    Spelling::C { is_profiling: true, is_large: false },
    Spelling::C { is_profiling: false, is_large: true },
    Spelling::C { is_profiling: true, is_large: true },
    Spelling::Fortran("_"),
    Spelling::Fortran("__"),
    Spelling::Fortran("_cptr_"),
    Spelling::Fortran("_f08_"),
    Spelling::Fortran("_f08ts_"),
    Spelling::Fortran("_f08_large_"),
    Spelling::Fortran("_f08ts_large_"),
];

/// One line of `calls.txt`.
#[derive(Clone, Copy)]
pub struct TableLine {
    /// The call's C name, without `MPI_`.
    pub name: &'static str,
    /// The rest of the line.
    pub words: &'static str,
}

impl TableLine {
    /// The call's name in the trace, such as `MPI_Send`.
    pub fn function(self) -> String {
        format!("MPI_{}", self.name)
    }
}

pub fn table_lines() -> impl Iterator<Item = TableLine> {
    let lines = include_str!("calls.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| {
        let (name, words) = line.split_once(' ')?;
        Some(TableLine { name: name.trim_end_matches('?'), words })
    })
}

/// One spelling of one call's name. Each has a stub.
#[derive(Clone, Copy)]
pub struct StubName {
    pub line: TableLine,
    pub spelling: Spelling,
}

/// Every name, in the order of the stubs' numbers.
pub fn stub_names() -> impl Iterator<Item = StubName> {
    table_lines().flat_map(|line| SPELLINGS.map(|spelling| StubName { line, spelling }))
}

impl StubName {
    /// The name as the loader knows it.
    pub fn symbol(self) -> String {
        let name = self.line.name;
        match self.spelling {
            Spelling::C { is_profiling, is_large } => {
                let prefix = if is_profiling { "PMPI_" } else { "MPI_" };
                let suffix = if is_large { "_c" } else { "" };
                format!("{prefix}{name}{suffix}")
            }
            Spelling::Fortran(suffix) => format!("mpi_{}{suffix}", name.to_ascii_lowercase()),
        }
    }
}
