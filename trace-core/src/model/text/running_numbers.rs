//! Names that have a running number in them, and so never repeat.

use std::borrow::Cow;

use crate::model::meaning::{Meaning, annotation};

/// The key of the attribute that has a training step's number.
pub const STEP_KEY: &str = "step";

/// The words that are followed by the number of a step. `epoch` has a number too, and is no step.
const STEP_WORDS: [&str; 5] = ["ProfilerStep", "iteration", "iter", "step", "batch"];

/// The keys of the numbers that PyTorch's `emit_nvtx` appends, each as `, KEY = N`.
const APPENDED_KEYS: [&str; 3] = ["seq", "stashed seq", "op_id"];

/// The list that `emit_nvtx` appends last, of the `op_id`s that made an operator's inputs.
const INPUT_IDS: &[u8] = b", input_op_ids = ";

/// A region's name, apart from the running numbers in it.
#[derive(Debug, PartialEq, Eq)]
pub struct NumberedName<'a> {
    /// The name without the numbers.
    pub name: Cow<'a, [u8]>,
    /// Each number with its attribute's key.
    numbers: [Option<(&'static str, i64)>; APPENDED_KEYS.len()],
}

impl<'a> NumberedName<'a> {
    /// Splits `aten::mm, seq = 7, op_id = 9`, `ProfilerStep#7` and `iteration 7`. Any other name stays whole.
    #[inline]
    pub fn of(text: &'a [u8]) -> Self {
        let mut numbered = Self::whole(text);
        // A list of shapes may follow the numbers.
        if text.last().is_some_and(|&last| last.is_ascii_digit() || last == b']') {
            match counted_word(text) {
                Some((word, number)) => {
                    numbered.name = word.into();
                    numbered.numbers[0] = Some(number);
                }
                None => numbered.take_appended_numbers(text),
            }
        }
        numbered
    }

    /// A name that is not to be split.
    #[inline]
    pub fn whole(text: &'a [u8]) -> Self {
        Self { name: text.into(), numbers: Default::default() }
    }

    /// The numbers, each with the key of its attribute.
    pub fn numbers(&self) -> impl Iterator<Item = (&'static str, i64)> {
        self.numbers.into_iter().flatten()
    }

    /// The meaning of an annotation with this name.
    pub fn meaning(&self) -> Meaning {
        annotation(&self.name, self.numbers().any(|(key, _)| key == STEP_KEY))
    }

    fn take_appended_numbers(&mut self, text: &'a [u8]) {
        let mut commas = (0..text.len()).filter(|&at| text[at] == b',');
        let Some(first) = commas.find(|&at| appended_number(&text[at..]).is_some()) else { return };
        let mut rest = &text[first..];
        while let Some((key, number, after)) = appended_number(rest) {
            self.numbers[key] = Some((APPENDED_KEYS[key], number));
            rest = after;
        }
        // The shapes repeat, so they stay in the name.
        let shapes_end = (0..rest.len()).find(|&at| rest[at..].starts_with(INPUT_IDS)).unwrap_or(rest.len());
        self.name = match &rest[..shapes_end] {
            [] => text[..first].into(),
            shapes => [&text[..first], shapes].concat().into(),
        };
    }
}

/// The index of the key, the number and the rest, if `text` starts with `, KEY = N`.
fn appended_number(text: &[u8]) -> Option<(usize, i64, &[u8])> {
    let text = text.strip_prefix(b", ")?;
    let key = APPENDED_KEYS.iter().position(|key| text.starts_with(key.as_bytes()))?;
    let text = text[APPENDED_KEYS[key].len()..].strip_prefix(b" = ")?;
    let (digits, rest) = text.split_at(text.iter().position(|&byte| byte == b',').unwrap_or(text.len()));
    Some((key, parse_number(digits)?, rest))
}

/// The word, and its number with that attribute's key, if `text` is a word that counts and then a number.
fn counted_word(text: &[u8]) -> Option<(&[u8], (&'static str, i64))> {
    let digits_start = text.iter().rposition(|byte| !byte.is_ascii_digit())? + 1;
    let word_end = text[..digits_start].iter().rposition(|byte| !b" #=:".contains(byte))? + 1;
    let word = &text[..word_end];
    let is_word = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
    // `step1` and `step2` are as likely to be two phases.
    if word_end == digits_start && !is_word("iteration") {
        return None;
    }
    let key = if STEP_WORDS.into_iter().any(is_word) {
        STEP_KEY
    } else if is_word("epoch") {
        "epoch"
    } else {
        return None;
    };
    Some((word, (key, parse_number(&text[digits_start..])?)))
}

fn parse_number(digits: &[u8]) -> Option<i64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// What becomes of a new name, once a source has given some number of different ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameBudget {
    /// The name stays as it is.
    Whole,
    /// The name goes through [`without_digits`].
    WithoutDigits,
    /// The name becomes [`NameBudget::OTHER_NAMES`].
    Spent,
}

impl NameBudget {
    /// So many different names are kept whole, and as many again without their digits.
    pub const WHOLE_NAMES: usize = 50_000;
    /// The one name of all that come after the budget is spent.
    pub const OTHER_NAMES: &str = "(other names)";

    /// The budget after `count` different names.
    pub fn after(count: usize) -> Self {
        match count / Self::WHOLE_NAMES {
            0 => Self::Whole,
            1 => Self::WithoutDigits,
            _ => Self::Spent,
        }
    }
}

/// `name` with one `#` for each run of digits.
pub fn without_digits(name: &[u8]) -> Vec<u8> {
    let pieces = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    pieces.flat_map(|piece| if piece[0].is_ascii_digit() { b"#" } else { piece }).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> (String, Vec<(&'static str, i64)>) {
        let numbered = NumberedName::of(text.as_bytes());
        (String::from_utf8_lossy(&numbered.name).into(), numbered.numbers().collect())
    }

    #[test]
    fn running_numbers_leave_the_name() {
        assert_eq!(
            split("aten::mm, seq = 7, op_id = 9"),
            ("aten::mm".into(), vec![("seq", 7), ("op_id", 9)])
        );
        assert_eq!(split("f(a, b), op_id = 9"), ("f(a, b)".into(), vec![("op_id", 9)]));
        assert_eq!(
            split("aten::t, op_id = 3, sizes = [[2, 4]], input_op_ids = [(2,0)]"),
            ("aten::t, sizes = [[2, 4]]".into(), vec![("op_id", 3)])
        );
        assert_eq!(split("ProfilerStep#551"), ("ProfilerStep".into(), vec![("step", 551)]));
        assert_eq!(split("iteration12"), ("iteration".into(), vec![("step", 12)]));
        assert_eq!(split("Epoch: 2"), ("Epoch".into(), vec![("epoch", 2)]));
    }

    #[test]
    fn other_numbers_stay() {
        for text in
            ["", "7", "step1", "step_2", "layer 3", "a[3]", "x, seq = y1", "step 99999999999999999999"]
        {
            assert_eq!(split(text), (text.into(), vec![]));
        }
    }

    #[test]
    fn each_run_of_digits_becomes_one_sign() {
        assert_eq!(without_digits(b"request 1234 of v2"), b"request # of v#");
    }
}
