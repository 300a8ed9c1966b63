//! Making the names of functions and files short enough for a table.

use std::collections::{BTreeSet, HashMap};

use trace_core::text::brief;

/// A longer name loses the contents of its brackets, from the innermost on.
const COMFORTABLE_CHARS: usize = 72;
/// A name that is longer than this even then is cut.
const MOST_CHARS: usize = 110;
/// Brackets that are nested deeper than this are the first to be emptied.
const DEEPEST_KEPT: usize = 2;

/// So many characters show where two long names differ.
const DIFFERENCE_CHARS: usize = 32;

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A function's name, with `…` for as many of its template arguments and parameters as it takes to fit a table.
pub fn short_function_name(name: &str) -> String {
    let mut short = name.to_owned();
    for depth in (0..=DEEPEST_KEPT).rev() {
        if short.chars().count() <= COMFORTABLE_CHARS {
            break;
        }
        short = emptied_below(name, depth);
    }
    brief(&short, MOST_CHARS)
}

/// Ever shorter forms of a name, for a box that may be too narrow for it. The first is the name as a table has it.
///
/// What tells least goes first: `MPI_` and template arguments, then parameters, then the outer scopes one by one.
pub fn shorter_labels(name: &str) -> Vec<String> {
    // No box has room for more, and a name may be megabytes long.
    const LONGEST_READ: usize = 4000;
    let name = &name[..name.floor_char_boundary(LONGEST_READ)];
    if !name.contains(['<', '(', ':', '+']) {
        let without_prefix = name.strip_prefix("MPI_").filter(|rest| !rest.is_empty());
        return [name].into_iter().chain(without_prefix).map(String::from).collect();
    }
    let emptied = emptied_below(name.strip_prefix("void ").unwrap_or(name), 0);
    let without_templates = emptied.replace("<…>", "");
    let mut labels = vec![short_function_name(name), without_templates.clone()];
    let plain = without_trait(without_parameters(&without_templates));
    let mut rest = Some(plain.as_str());
    while let Some(label) = rest {
        labels.push(label.into());
        rest = without_first_scope(label);
    }
    labels.dedup();
    labels
}

/// A name whose brackets have been emptied, without the list of parameters that ends it.
fn without_parameters(name: &str) -> &str {
    let without_const = name.strip_suffix(" const").unwrap_or(name);
    let before_list = without_const.strip_suffix("(…)").or(without_const.strip_suffix("()"));
    // Words before a bracket, as in "Memcpy HtoD (Pinned -> Device)", are no function's name, but shorten the same way.
    before_list.map(str::trim_end).filter(|before| !before.is_empty()).unwrap_or(name)
}

/// Rust's `<Type as Trait>::method` as `Type::method`. Any other name stays as it is.
fn without_trait(name: &str) -> String {
    if let Some((subject, method)) = name.strip_prefix('<').and_then(|rest| rest.split_once(">::")) {
        let (own_type, _) = subject.split_once(" as ").unwrap_or((subject, ""));
        return format!("{own_type}::{method}");
    }
    name.into()
}

/// A function's name without its outermost namespace or class, if it has one. Nameless code loses its binary.
fn without_first_scope(name: &str) -> Option<&str> {
    if let Some(plus) = name.rfind("+0x") {
        return Some(&name[plus + 1..]);
    }
    let (scope, rest) = name.split_once("::")?;
    // The colons may be within the brackets that open a name of Rust's.
    let is_closed = |open: char, close: char| scope.matches(open).count() == scope.matches(close).count();
    (is_closed('<', '>') && is_closed('(', ')') && !rest.is_empty()).then_some(rest)
}

/// The short form of each of `names`. Those that would look alike, as a template's instances do, add where they differ.
pub fn distinct_short_names<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, String> {
    let mut by_short_name = HashMap::<String, BTreeSet<&str>>::new();
    for name in names {
        by_short_name.entry(short_function_name(name)).or_default().insert(name);
    }
    let mut short_names = HashMap::new();
    for (short, alike) in by_short_name {
        let alike = Vec::from_iter(alike);
        for (index, &name) in alike.iter().enumerate() {
            // In sorted order, the name that shares the longest start with this one is beside it.
            let neighbours =
                [index.checked_sub(1).map(|before| alike[before]), alike.get(index + 1).copied()];
            let label =
                match neighbours.into_iter().flatten().map(|other| first_difference(name, other)).max() {
                    Some(at) => format!("{short} […{}]", brief(&name[at..], DIFFERENCE_CHARS)),
                    None => short.clone(),
                };
            short_names.insert(name, label);
        }
    }
    short_names
}

/// The start of the first word of `name` that differs from `other`.
fn first_difference(name: &str, other: &str) -> usize {
    let same = name.chars().zip(other.chars()).take_while(|(own, others)| own == others);
    let same_bytes = same.map(|(own, _)| own.len_utf8()).sum();
    name[..same_bytes].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()
}

/// `name` with `…` for all that is inside more than `kept_depth` brackets.
fn emptied_below(name: &str, kept_depth: usize) -> String {
    let mut short = String::new();
    let mut depth: usize = 0;
    for (at, c) in name.char_indices() {
        let (before, rest) = name.split_at(at);
        // The bracket that opens Rust's `<Type as Trait>::method` holds the name's subject, and so does a namespace.
        let is_part_of_name =
            at == 0 || ends_in_operator(before) || rest.starts_with("(anonymous namespace)");
        let opens = matches!(c, '<' | '(') && !is_part_of_name;
        let closes = match c {
            '>' => !before.ends_with('-') && !ends_in_operator(before),
            ')' => !before.ends_with("(anonymous namespace") && !before.ends_with("operator("),
            _ => false,
        };
        if closes {
            depth = depth.saturating_sub(1);
        }
        if depth <= kept_depth {
            short.push(c);
        } else if !short.ends_with('…') {
            short.push('…');
        }
        if opens {
            depth += 1;
        }
    }
    short
}

/// Whether a bracket after `text` is part of an operator's name, as in `operator()` or `operator<<`.
fn ends_in_operator(text: &str) -> bool {
    text.strip_suffix(['<', '>']).unwrap_or(text).ends_with("operator")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_loses_what_tells_least_first() {
        assert_eq!(shorter_labels("MPI_Allreduce"), ["MPI_Allreduce", "Allreduce"]);
        assert_eq!(shorter_labels("MPI_"), ["MPI_"]);
        assert_eq!(
            shorter_labels("void at::native::fill<float, std::array<int, 3> >(int, float)"),
            [
                "void at::native::fill<float, std::array<int, 3> >(int, float)",
                "at::native::fill(…)",
                "at::native::fill",
                "native::fill",
                "fill"
            ]
        );
        assert_eq!(shorter_labels("libm.so.6+0x1f0"), ["libm.so.6+0x1f0", "0x1f0"]);
        assert_eq!(
            shorter_labels("<iter::Zip<A, B> as iter::Iterator>::next")[1..],
            ["<iter::Zip as iter::Iterator>::next", "iter::Zip::next", "Zip::next", "next"]
        );
        assert_eq!(shorter_labels("(idle)"), ["(idle)"]);
    }

    #[test]
    fn instances_of_a_template_say_where_they_differ() {
        let padding = "Padding".repeat(12);
        let names = ["float", "double", "dual"].map(|scalar| format!("step<{padding}, {scalar}>(int)"));
        let short = distinct_short_names(names.iter().map(String::as_str).chain(["main"]));
        assert_eq!(short[&*names[0]], "step<…>(…) […float>(int)]");
        assert_eq!(short[&*names[1]], "step<…>(…) […double>(int)]");
        assert_eq!(short[&*names[2]], "step<…>(…) […dual>(int)]");
        assert_eq!(short["main"], "main");
    }

    #[test]
    fn a_long_name_keeps_what_tells_it_apart() {
        let long = "std::vector<std::pair<int, double>, std::allocator<std::pair<int, double> > >";
        let cases = [
            ("PairLJCut::compute(int, int)".to_owned(), "PairLJCut::compute(int, int)"),
            (format!("{long}::size() const"), "std::vector<std::pair<…>, std::allocator<…> >::size() const"),
            (
                format!("(anonymous namespace)::Solver<{long}>::operator()({long} const&, int)"),
                "(anonymous namespace)::Solver<…>::operator()(…)",
            ),
            (
                format!("operator<<(std::ostream&, {long} const&)"),
                "operator<<(std::ostream&, std::vector<…> const&)",
            ),
            (
                format!("<Wrapper<{long}> as core::ops::Drop>::drop"),
                "<Wrapper<std::vector<…>> as core::ops::Drop>::drop",
            ),
        ];
        for (name, short) in cases {
            assert_eq!(short_function_name(&name), short);
        }
        assert_eq!(short_function_name(&"é".repeat(500)), "é".repeat(MOST_CHARS) + "…");
    }
}
