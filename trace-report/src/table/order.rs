//! Sorting by a column.

use std::cmp::Ordering;

use super::model::{Cell, Table};

/// Which end of a column comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The smallest number, or the name that starts with A, comes first.
    Ascending,
    /// The largest number comes first.
    Descending,
}

impl Cell<'_> {
    /// Orders two cells of one column. A missing value is below all others.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Flag(own), Self::Flag(other)) => own.cmp(other),
            (Self::Unsigned(own), Self::Unsigned(other)) => own.cmp(other),
            (Self::Signed(own), Self::Signed(other)) => own.cmp(other),
            (Self::Float(own), Self::Float(other)) => own.total_cmp(other),
            (Self::Text(own), Self::Text(other)) => own.cmp(other),
            (Self::List(own), Self::List(other)) => compare_lists(own, other),
            (Self::Table(own), Self::Table(other)) => own.len().cmp(&other.len()),
            _ => self.variant_number().cmp(&other.variant_number()),
        }
    }

    /// Keeps the order total in a column whose cells are of different variants.
    fn variant_number(&self) -> u8 {
        match self {
            Self::Missing => 0,
            Self::Flag(_) => 1,
            Self::Signed(_) => 2,
            Self::Unsigned(_) => 3,
            Self::Float(_) => 4,
            Self::Text(_) => 5,
            Self::List(_) => 6,
            Self::Table(_) => 7,
        }
    }
}

/// Orders lists as a dictionary orders words.
fn compare_lists<'a>(first: &[Cell<'a>], second: &[Cell<'a>]) -> Ordering {
    for (of_first, of_second) in first.iter().zip(second) {
        let order = of_first.compare(of_second);
        if order.is_ne() {
            return order;
        }
    }
    first.len().cmp(&second.len())
}

impl Table<'_> {
    /// Sorts indexes of rows by one column, computing each of its cells once. Equal rows keep their order.
    pub fn sort_rows(&self, rows: &mut [usize], column: usize, direction: Direction) {
        let mut keyed: Vec<(Cell, usize)> = rows.iter().map(|&row| (self.cell(row, column), row)).collect();
        keyed.sort_by(|(first, _), (second, _)| match direction {
            Direction::Ascending => first.compare(second),
            Direction::Descending => second.compare(first),
        });
        for (slot, (_, row)) in rows.iter_mut().zip(keyed) {
            *slot = row;
        }
    }

    /// This table with its rows sorted by the column that has `key`. Equal rows keep their order.
    pub fn sorted_by(self, key: &str, direction: Direction) -> Self {
        let mut rows: Vec<usize> = (0..self.len()).collect();
        self.sort_rows(&mut rows, self.column_index(key), direction);
        self.with_rows(rows)
    }
}
