//! The name of the function that a macro of `rtrace.h` stands in, from the strings that the compiler gives it.

use crate::runtime::bytes::{before_first, contains};

/// A function's name with its namespaces and classes, and without its types.
///
/// `plain` is the function's `__func__`, and `pretty` its `__PRETTY_FUNCTION__`. A lambda has no name, so it gets its line.
pub fn qualified_name(plain: &[u8], pretty: &[u8], line: i32) -> Vec<u8> {
    if is_lambda(plain, pretty) {
        return lambda_name(pretty, line);
    }
    match find_qualified_name(plain, pretty) {
        Some(name) => without_anonymous_namespace(name).into(),
        None => pretty.into(),
    }
}

fn is_lambda(plain: &[u8], pretty: &[u8]) -> bool {
    const SIGNS_OF_LAMBDA: [&[u8]; 3] = [b"<lambda(", b"(anonymous class)", b"(lambda"];
    plain == b"operator()" && SIGNS_OF_LAMBDA.iter().any(|sign| contains(pretty, sign))
}

fn lambda_name(pretty: &[u8], line: i32) -> Vec<u8> {
    let before_parameters = before_first(pretty, b'(');
    let last_word = before_parameters.rsplit(|&byte| byte == b' ').next().unwrap_or_default();
    let enclosing_function = if last_word == b"<lambda" { b"" } else { last_word };
    [enclosing_function, format!("::lambda at line {line}").as_bytes()].concat()
}

/// The word of `pretty` that ends in the function's own name, outside all brackets and before its parameters.
fn find_qualified_name<'a>(plain: &[u8], pretty: &'a [u8]) -> Option<&'a [u8]> {
    let mut word_start = 0;
    let mut bracket_depth = 0_usize;
    for (position, &byte) in pretty.iter().enumerate() {
        let starts_name =
            bracket_depth == 0 && (position == word_start || pretty[..position].ends_with(b"::"));
        if starts_name
            && let Some(after_name) = pretty[position..].strip_prefix(plain)
            && matches!(after_name.first(), None | Some(b'('))
        {
            return Some(&pretty[word_start..position + plain.len()]);
        }
        match byte {
            b'<' | b'(' | b'{' => bracket_depth += 1,
            b'>' | b')' | b'}' => bracket_depth = bracket_depth.saturating_sub(1),
            b' ' | b'*' | b'&' if bracket_depth == 0 => word_start = position + 1,
            _ => {}
        }
    }
    None
}

fn without_anonymous_namespace(name: &[u8]) -> &[u8] {
    /// As GCC writes it, and as clang does.
    const SPELLINGS: [&[u8]; 2] = [b"{anonymous}::", b"(anonymous namespace)::"];
    SPELLINGS.iter().find_map(|spelling| name.strip_prefix(*spelling)).unwrap_or(name)
}

#[cfg(test)]
mod tests {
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
            let qualified = super::qualified_name(plain.as_bytes(), pretty.as_bytes(), 7);
            assert_eq!(str::from_utf8(&qualified), Ok(name));
        }
    }
}
