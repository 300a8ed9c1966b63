//! The names under which each call of the table is reached.
//!
//! The command's build script also includes this file, to make the preloaded library from it. That
//! library holds only a stub for each name, which passes the name's number on to `librtrace`.

/// How the names of one call are spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `MPI_Send`, or with `profiling` `PMPI_Send`, and either with `_c` if it is `large`.
    C { profiling: bool, large: bool },
    /// `mpi_send`, and then this.
    Fortran(&'static str),
}

/// A name's number is its call's line among [`rows`] times the length of this, plus its place here.
pub const FORMS: [Form; 11] = [
    Form::C { profiling: false, large: false },
    Form::C { profiling: true, large: false },
    Form::C { profiling: false, large: true },
    Form::C { profiling: true, large: true },
    Form::Fortran("_"),
    Form::Fortran("__"),
    Form::Fortran("_cptr_"),
    Form::Fortran("_f08_"),
    Form::Fortran("_f08ts_"),
    Form::Fortran("_f08_large_"),
    Form::Fortran("_f08ts_large_"),
];

/// The bytes from one stub to the next.
pub const STUB_BYTES: usize = 16;

/// One line of the table.
#[derive(Clone, Copy)]
pub struct Row {
    /// Without `MPI_`.
    pub name: &'static str,
    /// Whether a library may lack it.
    optional: bool,
    /// The rest of the line.
    #[allow(dead_code, reason = "the build script needs only the names")]
    pub words: &'static str,
}

pub fn rows() -> impl Iterator<Item = Row> {
    let lines = include_str!("calls.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).map(|(name, words)| Row {
        name: name.trim_end_matches('?'),
        optional: name.ends_with('?'),
        words,
    })
}

impl Row {
    pub fn symbol(self, form: Form) -> String {
        match form {
            Form::C { profiling, large } => {
                format!(
                    "{}MPI_{}{}",
                    if profiling { "P" } else { "" },
                    self.name,
                    if large { "_c" } else { "" }
                )
            }
            Form::Fortran(end) => format!("mpi_{}{end}", self.name.to_ascii_lowercase()),
        }
    }

    /// Whether the preloaded library defines this name.
    pub fn is_exported(self, form: Form) -> bool {
        match form {
            Form::C { large, .. } => !large && !self.optional,
            Form::Fortran("_cptr_") => self.name.starts_with("Win_allocate"),
            Form::Fortran(_) => true,
        }
    }
}
