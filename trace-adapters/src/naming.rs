//! From what compilers call a function to what users do.

use cpp_demangle::DemangleOptions;

use crate::symbols::Place;

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn demangle(symbol: &[u8]) -> Vec<u8> {
    demangle_with(symbol, DemangleOptions::new())
}

/// The name of the C++ type that `typeid` calls this, if it is wholly such a name.
pub fn demangle_type(mangled: &[u8]) -> Option<String> {
    let symbol = [b"_ZTS", mangled.strip_prefix(b"*").unwrap_or(mangled)].concat();
    let (parsed, []) = cpp_demangle::Symbol::with_tail(&symbol).ok()? else { return None };
    Some(parsed.demangle().ok()?.strip_prefix("typeinfo name for ")?.into())
}

/// `omp for in relax (grid.c:42)`, or without lines `omp for in relax+0x2a`.
pub fn construct_name(title: &str, place: &Place) -> Vec<u8> {
    let has = |part: &[u8]| place.function.windows(part.len()).any(|window| window == part);
    // Compilers move a region's body into a function of its own. GCC's starts with its parent's name.
    let parent =
        place.function.split(|&byte| byte == b'.').next().filter(|_| has(b"._omp_fn") && place.line > 0);
    let function = demangle_with(parent.unwrap_or(&place.function), DemangleOptions::new().no_params());
    let source = [b"(", file_name(&place.file), format!(":{})", place.line).as_bytes()].concat();
    let rest = match (place.line, place.offset) {
        (0, Some(offset)) => [b"in ", &function[..], format!("+{offset:#x}").as_bytes()].concat(),
        (0, None) => [b"in ", &function[..]].concat(),
        _ if has(b"omp_outlined") || has(b"omp_task_entry") => source,
        _ => [b"in ", &function[..], b" ", &source].concat(),
    };
    [title.as_bytes(), b" ", &rest].concat()
}

fn demangle_with(symbol: &[u8], options: DemangleOptions) -> Vec<u8> {
    let rust = || {
        // Older Rust symbols look like C++ ones, but for the hash at their end.
        let text =
            str::from_utf8(symbol).ok().filter(|text| text.starts_with("_R") || text.contains("17h"))?;
        Some(format!("{:#}", rustc_demangle::try_demangle(text).ok()?))
    };
    let cpp = || {
        let options = options.no_return_type();
        // Where the types in a signature defeat the parser, the name before them is still of use.
        let (parsed, _) =
            symbol.starts_with(b"_Z").then(|| cpp_demangle::Symbol::with_tail(symbol).ok())??;
        parsed.demangle_with_options(&options).ok()
    };
    rust().or_else(cpp).map_or_else(|| symbol.into(), String::into_bytes)
}

/// A function's name with its namespaces and classes, from `__func__` and `__PRETTY_FUNCTION__`.
///
/// A lambda has no name, so it gets its line.
pub fn qualified(plain: &[u8], pretty: &[u8], line: i32) -> Vec<u8> {
    let has = |part: &[u8]| pretty.windows(part.len()).any(|window| window == part);
    let is_lambda =
        plain == b"operator()" && (has(b"<lambda(") || has(b"(anonymous class)") || has(b"(lambda"));
    if is_lambda {
        let around = pretty.split(|&byte| byte == b'(').next().unwrap_or_default();
        let around =
            around.rsplit(|&byte| byte == b' ').next().filter(|name| !name.is_empty() && name != b"<lambda");
        return [around.unwrap_or_default(), format!("::lambda at line {line}").as_bytes()].concat();
    }
    let (mut start, mut depth) = (0, 0_usize);
    for (at, &byte) in pretty.iter().enumerate() {
        let is_name = depth == 0 && (at == start || pretty[..at].ends_with(b"::"));
        if let Some(rest) = pretty[at..].strip_prefix(plain).filter(|_| is_name)
            && matches!(rest.first(), None | Some(b'('))
        {
            let name = &pretty[start..at + plain.len()];
            let unnamed = [&b"{anonymous}::"[..], b"(anonymous namespace)::"];
            return unnamed.iter().find_map(|space| name.strip_prefix(*space)).unwrap_or(name).into();
        }
        match byte {
            b'<' | b'(' | b'{' => depth += 1,
            b'>' | b')' | b'}' => depth = depth.saturating_sub(1),
            b' ' | b'*' | b'&' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    pretty.into()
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
            ("f", "f"),
            ("_Z_oo", "_Z_oo"),
        ];
        for (symbol, name) in cases {
            assert_eq!(super::demangle(symbol.as_bytes()), name.as_bytes(), "{symbol}");
        }
    }

    #[test]
    fn only_whole_types_are_demangled() {
        let names = ["N4grid5RelaxIdEE", "5Relax", "Norm", "3d stencil"]
            .map(|label| super::demangle_type(label.as_bytes()));
        assert_eq!(names, [Some("grid::Relax<double>".into()), Some("Relax".into()), None, None]);
    }

    #[test]
    fn functions_keep_their_scopes_and_lose_their_types() {
        let cases = [
            ("solve", "solve", "solve"),
            ("solve", "const char* solve(int)", "solve"),
            ("get", "std::map<int, get> *ns::Box<T, 2>::get(int) const [with T = int]", "ns::Box<T, 2>::get"),
            ("Grid", "Grid::Grid(int)", "Grid::Grid"),
            ("~Grid", "virtual Grid::~Grid()", "Grid::~Grid"),
            ("operator<", "bool A::operator<(const A &)", "A::operator<"),
            ("operator()", "void A::operator()(int)", "A::operator()"),
            ("f", "void (anonymous namespace)::f()", "f"),
            ("f", "void {anonymous}::A::f()", "A::f"),
            ("operator()", "main()::<lambda(int)>", "main::lambda at line 7"),
            ("operator()", "auto main(int)::(anonymous class)::operator()() const", "main::lambda at line 7"),
        ];
        for (plain, pretty, name) in cases {
            assert_eq!(str::from_utf8(&super::qualified(plain.as_bytes(), pretty.as_bytes(), 7)), Ok(name));
        }
    }
}
