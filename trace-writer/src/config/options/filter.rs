//! Which regions to record, by name.

use wildcard::Wildcard;

type Glob = Wildcard<'static, char>;

/// The `include` and `exclude` options.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    included: Vec<Glob>,
    excluded: Vec<Glob>,
}

impl Filter {
    /// Adds a comma-separated list to the globs to record. `None` if the list holds no valid globs.
    pub(super) fn include(&mut self, list: &str) -> Option<()> {
        self.included.extend(parse_globs(list)?);
        Some(())
    }

    /// Adds a comma-separated list to the globs to leave out. `None` if the list holds no valid globs.
    pub(super) fn exclude(&mut self, list: &str) -> Option<()> {
        self.excluded.extend(parse_globs(list)?);
        Some(())
    }

    /// Whether to record this region. A C++ function also answers to its name without its parameters.
    pub(crate) fn admits(&self, name: &str) -> bool {
        self.admits_any(&[name])
    }

    /// Whether to record a region that answers to all of these names.
    pub(crate) fn admits_any(&self, names: &[&str]) -> bool {
        let is_included = self.included.is_empty() || any_matches(&self.included, names);
        is_included && (self.excluded.is_empty() || !any_matches(&self.excluded, names))
    }
}

/// The globs in a comma-separated list. `None` if there are none, or if one is invalid.
fn parse_globs(list: &str) -> Option<Vec<Glob>> {
    let mut globs = Vec::new();
    for pattern in split_patterns(list) {
        let pattern = pattern.trim();
        if !pattern.is_empty() {
            globs.push(Wildcard::from_owned(pattern.chars().collect()).ok()?);
        }
    }
    if globs.is_empty() { None } else { Some(globs) }
}

/// Splits a list at its commas. A backslash makes any character stand for itself, but [`Wildcard`] allows one only
/// before its special characters, so the other backslashes are dropped here.
fn split_patterns(list: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    let mut pattern = String::new();
    let mut chars = list.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some(special @ ('*' | '?' | '\\')) => pattern.extend(['\\', special]),
                Some(plain) => pattern.push(plain),
                None => pattern.push('\\'),
            },
            ',' => patterns.push(std::mem::take(&mut pattern)),
            _ => pattern.push(c),
        }
    }
    patterns.push(pattern);
    patterns
}

/// Whether any glob matches any name, either whole or without its parameters.
fn any_matches(globs: &[Glob], names: &[&str]) -> bool {
    names.iter().any(|name| {
        let whole: Vec<char> = name.chars().collect();
        let without_parameters = match whole.iter().position(|&c| c == '(') {
            Some(bracket @ 1..) => &whole[..bracket],
            _ => &whole[..],
        };
        globs.iter().any(|glob| glob.is_match(&whole) || glob.is_match(without_parameters))
    })
}

#[cfg(test)]
mod tests {
    use trace_core::text::glob_for;

    use super::super::{Config, split_options};

    fn admitted<const N: usize>(options: &str, names: [&str; N]) -> [bool; N] {
        let (config, complaints) = Config::new(&split_options(options));
        assert!(complaints.is_empty(), "{complaints:?}");
        names.map(|name| config.filter.admits(name))
    }

    #[test]
    fn globs_match_whole_names() {
        let names = ["tiny_a", "Tiny_a", "not_tiny_a", "std::sort", "é1", "é12", "f(int, int)", "fg(int)"];
        assert_eq!(
            admitted("exclude=tiny_*, std::*:exclude=?1,f", names),
            [false, true, true, false, false, true, false, true]
        );
        assert_eq!(admitted("include=a*,b:exclude=ab", ["a", "ab", "b", "c"]), [true, false, true, false]);
        assert_eq!(
            admitted(r"exclude=a\*,b\,c,d\:e", ["a*", "ab", "b,c", "b", "d:e"]),
            [false, true, false, true, false]
        );
    }

    #[test]
    fn the_glob_for_a_name_matches_it() {
        for name in [
            "a::b<c, d>::operator*(int*)",
            "x:y",
            "a:::b",
            "end:",
            "end::",
            ":",
            "back\\",
            " padded ",
            "two\nlines",
            "why?",
            r"a\::b",
        ] {
            assert_eq!(
                admitted(&format!("exclude={},z:time", glob_for(name)), [name, "z", "other"]),
                [false, false, true],
                "{name}"
            );
        }
    }
}
