//! Which regions to record, by name.

use wildcard::Wildcard;

type Glob = Wildcard<'static, char>;

/// The `include` and `exclude` options.
#[derive(Debug, Default)]
pub struct Filter {
    included: Vec<Glob>,
    excluded: Vec<Glob>,
}

/// The globs in a list, if it has any. A backslash makes any character stand for itself.
fn parse(list: &str) -> Option<Vec<Glob>> {
    let mut patterns = vec![String::new()];
    let mut chars = list.chars();
    while let Some(c) = chars.next() {
        let pattern = patterns.last_mut()?;
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some(special @ ('*' | '?' | '\\'))) => pattern.extend([c, special]),
            (_, Some(plain)) => pattern.push(plain),
            (',', _) => patterns.push(String::new()),
            _ => pattern.push(c),
        }
    }
    let patterns = patterns.iter().map(|pattern| pattern.trim()).filter(|pattern| !pattern.is_empty());
    let globs: Option<Vec<Glob>> =
        patterns.map(|pattern| Wildcard::from_owned(pattern.chars().collect()).ok()).collect();
    globs.filter(|globs| !globs.is_empty())
}

impl Filter {
    pub(super) fn include(&mut self, list: &str) -> Option<()> {
        parse(list).map(|globs| self.included.extend(globs))
    }

    pub(super) fn exclude(&mut self, list: &str) -> Option<()> {
        parse(list).map(|globs| self.excluded.extend(globs))
    }

    /// Whether to record this region. A C++ function also answers to its name without its parameters.
    pub(crate) fn admits(&self, name: &str) -> bool {
        if self.included.is_empty() && self.excluded.is_empty() {
            return true;
        }
        let whole: Vec<char> = name.chars().collect();
        let bare = &whole[..whole.iter().position(|&c| c == '(').filter(|&at| at > 0).unwrap_or(whole.len())];
        let any = |globs: &[Glob]| globs.iter().any(|glob| glob.is_match(&whole) || glob.is_match(bare));
        (self.included.is_empty() || any(&self.included)) && !any(&self.excluded)
    }
}

#[cfg(test)]
mod tests {
    use trace_core::text::glob_for;

    use crate::config::{Config, split_options};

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
