//! Demangling C++ and Rust symbols. Fortran's need knowledge of their module: see [`super::fortran`].

use cpp_demangle::DemangleOptions;

/// What users call the function with this symbol. A symbol that is not mangled stays as it is.
pub fn demangle(symbol: &[u8]) -> Vec<u8> {
    match demangle_rust(symbol).or_else(|| demangle_cpp(symbol)) {
        Some(name) => name.into_bytes(),
        None => symbol.into(),
    }
}

/// A function's name without the types of its parameters. `f(int) [clone .suffix]` becomes `f.suffix`.
pub fn without_parameters(name: &[u8]) -> Vec<u8> {
    let Ok(name) = str::from_utf8(name) else { return name.into() };
    let (signature, clones) = name.split_once(" [clone ").unwrap_or((name, ""));
    let suffix = clones.replace("] [clone ", "");
    [before_parameters(signature).unwrap_or(signature), suffix.trim_end_matches(']')].concat().into_bytes()
}

fn before_parameters(signature: &str) -> Option<&str> {
    let (inside, qualifiers) = signature.rsplit_once(')')?;
    if !qualifiers.split_whitespace().all(|word| matches!(word, "const" | "volatile" | "&" | "&&")) {
        return None;
    }
    let mut depth = 1;
    for (position, bracket) in inside.rmatch_indices(['(', ')']) {
        depth += if bracket == ")" { 1 } else { -1 };
        if depth == 0 {
            return Some(&inside[..position]).filter(|name| !name.ends_with("::operator"));
        }
    }
    None
}

/// The name of the C++ type that `typeid` calls `mangled`, if that is wholly such a name.
pub fn demangle_type(mangled: &[u8]) -> Option<String> {
    // GCC puts a star before the name of a type that is local to its file.
    let mangled = mangled.strip_prefix(b"*").unwrap_or(mangled);
    let type_name_symbol = [b"_ZTS", mangled].concat();
    let (parsed, tail) = cpp_demangle::Symbol::with_tail(&type_name_symbol).ok()?;
    if !tail.is_empty() {
        return None;
    }
    let description = parsed.demangle().ok()?;
    description.strip_prefix("typeinfo name for ").map(String::from)
}

fn demangle_rust(symbol: &[u8]) -> Option<String> {
    let symbol = str::from_utf8(symbol).ok()?;
    // Older Rust symbols look like C++ ones, but for the hash at their end.
    let may_be_rust = symbol.starts_with("_R") || symbol.contains("17h");
    if !may_be_rust {
        return None;
    }
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    // The alternate form leaves the hash out.
    Some(format!("{name:#}"))
}

fn demangle_cpp(symbol: &[u8]) -> Option<String> {
    if !symbol.starts_with(b"_Z") {
        return None;
    }
    // Where the types in a signature defeat the parser, the name before them is still of use.
    let (parsed, _tail) = cpp_demangle::Symbol::with_tail(symbol).ok()?;
    parsed.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn demangles_cpp_and_rust_and_leaves_c_alone() {
        let cases = [
            ("_ZN4grid5relaxEid", "grid::relax(int, double)"),
            ("_ZN4grid5relax17h0123456789abcdefE", "grid::relax"),
            (
                "_ZSt14__relocate_a_1IiiENSt9enable_ifIXsrSt24__is_bitwise_relocatableIT_vE5valueEPS2_E4typeES4_S4_S4_RSaIT0_E",
                "std::__relocate_a_1<int, int>",
            ),
            ("_Z5relaxi._omp_fn.0", "relax(int) [clone ._omp_fn.0]"),
            ("f", "f"),
            ("_Z_oo", "_Z_oo"),
        ];
        for (symbol, name) in cases {
            assert_eq!(super::demangle(symbol.as_bytes()), name.as_bytes(), "{symbol}");
        }
    }

    #[test]
    fn only_a_functions_own_parameters_are_taken_off() {
        let cases = [
            ("grid::relax(void (*)(int), double) const &", "grid::relax"),
            ("relax(int) [clone ._omp_fn.0]", "relax._omp_fn.0"),
            ("Grid::operator()(int)", "Grid::operator()"),
            ("Grid::operator()", "Grid::operator()"),
            ("(anonymous namespace)::relax", "(anonymous namespace)::relax"),
            ("relax", "relax"),
        ];
        for (name, short) in cases {
            assert_eq!(super::without_parameters(name.as_bytes()), short.as_bytes(), "{name}");
        }
    }

    #[test]
    fn only_whole_types_are_demangled() {
        let cases = [
            ("N4grid5RelaxIdEE", Some("grid::Relax<double>")),
            ("5Relax", Some("Relax")),
            ("Norm", None),
            ("3d stencil", None),
        ];
        for (label, name) in cases {
            assert_eq!(super::demangle_type(label.as_bytes()).as_deref(), name, "{label}");
        }
    }
}
