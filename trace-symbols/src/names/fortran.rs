//! Demangling the names of Fortran procedures, as gfortran, Intel's compilers and Flang write them.

use super::clones;

/// The suffixes after a dot that stay in the name, since they tell one function from another.
const KEPT_SUFFIXES: [&str; 3] = ["_omp_fn", "lto_priv", "llvm"];
/// The extensions of Fortran's source files, in either case.
const EXTENSIONS: [&str; 9] = ["f", "for", "fpp", "ftn", "f77", "f90", "f95", "f03", "f08"];
/// What the main program is called, since no symbol holds its own name.
pub(crate) const MAIN_PROGRAM: &str = "MAIN";

/// Whose rules apply to symbols that a C function could have too, such as `report_`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// `ifort` and `ifx`.
    Intel,
    /// gfortran and Flang.
    Other,
}

/// The compiler that a symbol in a binary gives away, if it shows that the binary holds Fortran.
pub fn compiler_of(symbol: &[u8]) -> Option<Compiler> {
    const INTEL_RUNTIME: &[&str] =
        &["for_set_reentrancy", "for_write_seq", "for_read_seq", "for_alloc_allocatable"];
    const OTHER_RUNTIMES: &[&str] = &["_gfortran_", "_FortranA", "MAIN__"];
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| symbol.starts_with(start.as_bytes()));
    if starts_with_any(INTEL_RUNTIME) {
        Some(Compiler::Intel)
    } else if starts_with_any(OTHER_RUNTIMES) {
        Some(Compiler::Other)
    } else {
        None
    }
}

/// Whether a file's extension is one of Fortran's.
pub fn is_source_file(path: &[u8]) -> bool {
    let Some(dot) = path.iter().rposition(|&byte| byte == b'.') else { return false };
    EXTENSIONS.iter().any(|extension| path[dot + 1..].eq_ignore_ascii_case(extension.as_bytes()))
}

/// The name of the procedure with this symbol, if it is Fortran's.
///
/// `compiler` is asked only about a symbol that could be C's. It gives nothing unless the code is Fortran.
pub fn demangle(symbol: &[u8], compiler: impl FnOnce() -> Option<Compiler>) -> Option<String> {
    let (procedure, suffix) = split_suffix(str::from_utf8(clones::original(symbol)).ok()?);
    let name = match unambiguous_name(procedure) {
        Some(name) => name,
        None => ambiguous_name(procedure, compiler)?,
    };
    Some(name + suffix)
}

/// Where the first of `suffixes` starts, with its dot.
fn find_suffix(symbol: &str, suffixes: &[&str]) -> Option<usize> {
    for (dot, _) in symbol.match_indices('.') {
        let word = symbol[dot + 1..].split('.').next().unwrap_or_default();
        if suffixes.contains(&word) {
            return Some(dot);
        }
    }
    None
}

/// The procedure's own symbol, and the suffix that its name keeps.
fn split_suffix(symbol: &str) -> (&str, &str) {
    symbol.split_at(find_suffix(symbol, &KEPT_SUFFIXES).unwrap_or(symbol.len()))
}

/// Whether `text` is a Fortran name as compilers write them: in lower case.
fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '$';
    text.starts_with(|c: char| c.is_ascii_lowercase()) && text.chars().all(is_allowed)
}

/// Demangles the symbols that C reserves.
fn unambiguous_name(symbol: &str) -> Option<String> {
    if symbol == "MAIN__" || symbol == "_QQmain" {
        return Some(MAIN_PROGRAM.into());
    }
    if let Some(scopes) = symbol.strip_prefix("_Q") {
        return flang_name(scopes);
    }
    // gfortran writes `__module_MOD_procedure`, or `__module.submodule_MOD_procedure`.
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    if !module.split('.').all(is_name) {
        return None;
    }
    Some(format!("{}::{procedure}", module.replace('.', "::")))
}

/// Flang puts a capital before each name: `M` for a module, `S` a submodule, `F` a host, and `P` the procedure.
fn flang_name(scopes: &str) -> Option<String> {
    if !scopes.starts_with(['M', 'F', 'P']) {
        return None;
    }
    let (outer, procedure) = scopes.rsplit_once('P')?;
    // The main program is a host with no name.
    let mut names: Vec<&str> = outer.split(['M', 'S', 'F']).filter(|name| !name.is_empty()).collect();
    names.push(procedure);
    names.iter().all(|name| is_name(name)).then(|| names.join("::"))
}

/// Demangles the symbols that a C function could have too, if `compiler` says that the code is Fortran.
fn ambiguous_name(symbol: &str, compiler: impl FnOnce() -> Option<Compiler>) -> Option<String> {
    // gfortran numbers an internal procedure, as in `edge.0`.
    if let Some((name, number)) = symbol.split_once('.')
        && is_name(name)
        && number.parse::<u32>().is_ok()
    {
        return compiler().is_some().then(|| name.into());
    }
    let name = symbol.strip_suffix('_')?;
    // Intel's compilers write `module_mp_procedure_`, `module.submodule_mp_procedure_` and `host_IP_internal_`.
    let scoped = name.replacen("_mp_", "::", 1).replace("_IP_", "::").replace('.', "::");
    if !scoped.split("::").all(is_name) {
        return None;
    }
    match compiler()? {
        Compiler::Intel => Some(scoped),
        Compiler::Other => is_name(name).then(|| name.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::{Compiler, demangle};

    #[test]
    fn each_compilers_symbols_are_demangled() {
        let cases = [
            (None, "__sea_MOD_tide", "sea::tide"),
            (None, "__sea.deep_MOD_tide", "sea::deep::tide"),
            (None, "__sea_MOD_tide.constprop.0.isra.0", "sea::tide"),
            (None, "__sea_MOD_tide._omp_fn.1", "sea::tide._omp_fn.1"),
            (None, "MAIN__", "MAIN"),
            (Some(Compiler::Other), "wave.12", "wave"),
            (Some(Compiler::Other), "wave.0.cold", "wave"),
            (Some(Compiler::Other), "print_it_.part.0", "print_it"),
            (Some(Compiler::Other), "get_mp_size_", "get_mp_size"),
            (Some(Compiler::Intel), "sea_mp_tide_", "sea::tide"),
            (Some(Compiler::Intel), "sea.deep_mp_tide_", "sea::deep::tide"),
            (Some(Compiler::Intel), "tide_IP_wave_", "tide::wave"),
            (None, "_QPprint_it", "print_it"),
            (None, "_QMseaPtide", "sea::tide"),
            (None, "_QMseaSdeepFtidePwave", "sea::deep::tide::wave"),
            (None, "_QFPwave", "wave"),
            (None, "_QQmain", "MAIN"),
        ];
        for (compiler, symbol, name) in cases {
            assert_eq!(demangle(symbol.as_bytes(), || compiler).as_deref(), Some(name), "{symbol}");
        }
    }

    #[test]
    fn other_symbols_are_left_alone() {
        for symbol in ["tide_", "wave.0", "sea_mp_tide_", "_QueuePush"] {
            assert_eq!(demangle(symbol.as_bytes(), || None), None, "{symbol}");
        }
        for symbol in ["tide", "Tide_", "_", "tide.part.0", "_Z4tidev", "MPI_Send_"] {
            assert_eq!(demangle(symbol.as_bytes(), || Some(Compiler::Other)), None, "{symbol}");
        }
    }
}
