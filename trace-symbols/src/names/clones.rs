//! The symbols of the copies and parts that optimisers make of a function, such as `solve.constprop.0.cold`.

/// What optimisers add to a symbol, each after a dot, and perhaps before a dot and a number.
const SUFFIXES: [&[u8]; 6] = [b".cold", b".constprop", b".isra", b".localalias", b".part", b".specialized"];

/// The symbol of the function that this one is a clone of, or else `symbol` itself.
pub fn original(symbol: &[u8]) -> &[u8] {
    let mut symbol = symbol;
    loop {
        let unnumbered = without_number(symbol);
        match SUFFIXES.iter().find_map(|suffix| unnumbered.strip_suffix(*suffix)) {
            Some(shorter) if !shorter.is_empty() => symbol = shorter,
            _ => return symbol,
        }
    }
}

/// Whether the symbol is that of a clone.
pub fn is_clone(symbol: &[u8]) -> bool {
    original(symbol).len() < symbol.len()
}

fn without_number(symbol: &[u8]) -> &[u8] {
    let digits = symbol.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match symbol[..symbol.len() - digits].strip_suffix(b".") {
        Some(unnumbered) if digits > 0 => unnumbered,
        _ => symbol,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_suffixes_of_clones_go() {
        let cases = [
            ("solve.cold", "solve"),
            ("solve.cold.12", "solve"),
            ("_Z5solvev.constprop.0.isra.0.cold", "_Z5solvev"),
            ("solve._omp_fn.1.part.0", "solve._omp_fn.1"),
            ("solve.lto_priv.0", "solve.lto_priv.0"),
            ("_ZN14a..part..cold17h0123456789abcdefE", "_ZN14a..part..cold17h0123456789abcdefE"),
            ("wave.0", "wave.0"),
            (".cold", ".cold"),
            ("", ""),
        ];
        for (symbol, original) in cases {
            assert_eq!(super::original(symbol.as_bytes()), original.as_bytes(), "{symbol}");
        }
    }
}
