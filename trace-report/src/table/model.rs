//! Tables, columns and cells. They share a file because a cell may hold a table.

use std::borrow::Cow;
use std::rc::Rc;

use super::unit::Unit;

/// One value of a table. Its column's [`Unit`] says what it means.
pub enum Cell<'a> {
    /// There is no value.
    Missing,
    /// A truth value.
    Flag(bool),
    /// A whole number that cannot be negative.
    Unsigned(u64),
    /// A whole number that may be negative.
    Signed(i64),
    /// A mean or a ratio.
    Float(f64),
    /// A text that has not been escaped.
    Text(Cow<'a, str>),
    /// Several values.
    List(Vec<Cell<'a>>),
    /// A nested table.
    Table(Rc<Table<'a>>),
}

/// What JSON and CSV write for a [`Cell::Missing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenMissing {
    /// JSON has `null`, and CSV an empty field.
    Null,
    /// JSON and CSV have `0`.
    Zero,
    /// JSON leaves the key out, and CSV has an empty field.
    OmitKey,
}

/// A function from the index of a result's row to a cell.
pub(super) type CellSource<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

/// The description of one column, and the source of its cells.
pub struct Column<'a> {
    key: Cow<'static, str>,
    heading: Cow<'static, str>,
    unit: Unit,
    is_exported: bool,
    is_estimate: bool,
    when_missing: WhenMissing,
    missing_text: &'static str,
    cell_at: CellSource<'a>,
}

impl<'a> Column<'a> {
    pub(super) fn new(
        key: Cow<'static, str>,
        heading: Cow<'static, str>,
        unit: Unit,
        cell_at: CellSource<'a>,
    ) -> Self {
        Self {
            key,
            heading,
            unit,
            is_exported: true,
            is_estimate: false,
            when_missing: WhenMissing::Null,
            missing_text: "-",
            cell_at,
        }
    }

    /// The column's name in JSON and CSV, and the name by which a view picks it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The column's title for people.
    pub fn heading(&self) -> &str {
        &self.heading
    }

    /// What the column's values measure.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Whether JSON and CSV have this column.
    pub fn is_exported(&self) -> bool {
        self.is_exported
    }

    /// Whether the column's values come from samples.
    pub fn is_estimate(&self) -> bool {
        self.is_estimate
    }

    /// What JSON and CSV write for a missing value.
    pub fn when_missing(&self) -> WhenMissing {
        self.when_missing
    }

    /// What people see for a missing value.
    pub fn missing_text(&self) -> &'static str {
        self.missing_text
    }

    /// Keeps the column out of JSON and CSV.
    pub(super) fn for_people_only(&mut self) -> &mut Self {
        self.is_exported = false;
        self
    }

    /// Marks the column's values as estimates, which people see with `~` before them.
    pub fn estimated(&mut self) -> &mut Self {
        self.is_estimate = true;
        self
    }

    /// Sets what JSON and CSV write for a missing value. The default is [`WhenMissing::Null`].
    pub fn export_missing_as(&mut self, when_missing: WhenMissing) -> &mut Self {
        self.when_missing = when_missing;
        self
    }

    /// Sets what people see for a missing value. The default is `-`.
    pub fn show_missing_as(&mut self, text: &'static str) -> &mut Self {
        self.missing_text = text;
        self
    }
}

/// Whether a table is a list or a single thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The table has any number of rows. In JSON it is an array of objects.
    Rows,
    /// The table has one row or none. In JSON it is an object, or `null`.
    Record,
}

/// A result as rows and typed columns. A [`TableBuilder`](super::TableBuilder) makes it.
///
/// Its rows are in the order of the result that it borrows, until [`Table::with_rows`] picks others.
pub struct Table<'a> {
    pub(super) shape: Shape,
    pub(super) columns: Vec<Column<'a>>,
    /// The indexes of the columns that people see by default, from left to right.
    pub(super) shown_columns: Vec<usize>,
    pub(super) row_count: usize,
    /// For each row, its index in the result. `None` if the two are the same.
    pub(super) picked_rows: Option<Vec<usize>>,
}

impl<'a> Table<'a> {
    /// Whether the table is a list or a single thing.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.row_count
    }

    /// Whether the table has no rows.
    pub fn is_empty(&self) -> bool {
        self.row_count == 0
    }

    /// Every column, in the order of JSON and CSV.
    pub fn columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    /// The indexes of the columns that people see by default, from left to right.
    pub fn shown_columns(&self) -> &[usize] {
        &self.shown_columns
    }

    /// The index of the column that has `key`.
    ///
    /// # Panics
    /// If no column has it. Keys are written in the source, and never come from users.
    pub fn column_index(&self, key: &str) -> usize {
        match self.columns.iter().position(|column| column.key == key) {
            Some(index) => index,
            None => panic!("the table has no column {key:?}"),
        }
    }

    /// Computes one cell.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'a> {
        (self.columns[column].cell_at)(self.index_in_result(row))
    }

    /// This table with only the given rows, in the given order.
    pub fn with_rows(mut self, rows: impl IntoIterator<Item = usize>) -> Self {
        let picked: Vec<usize> = rows.into_iter().map(|row| self.index_in_result(row)).collect();
        self.row_count = picked.len();
        self.picked_rows = Some(picked);
        self
    }

    /// This table with only its first `count` rows.
    pub fn truncated(mut self, count: usize) -> Self {
        self.row_count = self.row_count.min(count);
        self
    }

    /// This table with other columns shown to people, from left to right. JSON and CSV do not change.
    pub fn showing(mut self, keys: &[&str]) -> Self {
        self.shown_columns = keys.iter().map(|key| self.column_index(key)).collect();
        self
    }

    fn index_in_result(&self, row: usize) -> usize {
        match &self.picked_rows {
            Some(picked) => picked[row],
            None => row,
        }
    }
}
