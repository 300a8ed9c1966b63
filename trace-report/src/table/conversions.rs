//! The values that a column's function may return.

use std::borrow::Cow;
use std::rc::Rc;

use super::model::{Cell, Table};

impl From<bool> for Cell<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Unsigned(number.into())
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Unsigned(number)
    }
}

impl From<usize> for Cell<'_> {
    fn from(number: usize) -> Self {
        Self::Unsigned(number as u64)
    }
}

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Signed(number)
    }
}

impl From<f64> for Cell<'_> {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }
}

impl<'a> From<&'a String> for Cell<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(Cow::Borrowed(text))
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(Cow::Owned(text))
    }
}

impl<'a> From<Table<'a>> for Cell<'a> {
    fn from(table: Table<'a>) -> Self {
        Self::Table(Rc::new(table))
    }
}

impl<'a, Value: Into<Cell<'a>>> From<Option<Value>> for Cell<'a> {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl<'a> Cell<'a> {
    /// A cell that holds several values.
    pub fn list<Value: Into<Cell<'a>>>(values: impl IntoIterator<Item = Value>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }

    /// A cell for a column in [`Unit::Ranks`](super::Unit::Ranks).
    pub fn ranks(ranks: &[u32]) -> Self {
        Self::list(ranks.iter().copied())
    }

    /// The cell's value, if it is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Unsigned(number) => Some(number as f64),
            Self::Signed(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The cell's value, if it is a number that is not negative. A float is rounded.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(number) => Some(number),
            Self::Signed(number) => number.try_into().ok(),
            Self::Float(number) if number >= 0.0 => Some(number.round() as u64),
            _ => None,
        }
    }

    /// Whether the cell has no value.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }
}
