//! From a symbol to the name that users know.

pub mod clones;
pub mod demangle;
pub mod fortran;

/// What users call the function with this symbol. A clone has the name of its original.
///
/// `fortran_compiler` is asked only about a symbol that could be either C's or Fortran's.
pub fn function_name(symbol: &[u8], fortran_compiler: impl FnOnce() -> Option<fortran::Compiler>) -> Vec<u8> {
    match fortran::demangle(symbol, fortran_compiler) {
        Some(name) => name.into_bytes(),
        None => demangle::demangle(clones::original(symbol)),
    }
}
