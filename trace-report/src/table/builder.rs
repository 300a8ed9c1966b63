//! Declaring a table's columns.

use std::borrow::Cow;
use std::rc::Rc;

use super::model::{Cell, Column, Shape, Table};
use super::unit::Unit;

/// Collects the columns of a [`Table`]. Each column's function is given an `Item` that stands for one row.
pub struct TableBuilder<'a, Item> {
    shape: Shape,
    row_count: usize,
    item_at: Rc<dyn Fn(usize) -> Item + 'a>,
    columns: Vec<Column<'a>>,
}

impl<'a, Element> TableBuilder<'a, &'a Element> {
    /// Starts a table with a row for each element of a slice.
    pub fn of_slice(elements: &'a [Element]) -> Self {
        Self::of_fn(elements.len(), move |index| &elements[index])
    }
}

impl<'a, Item: Copy + 'a> TableBuilder<'a, Item> {
    /// Starts a table with a row for each of some items that the result does not hold as a slice.
    pub fn of_items(items: impl IntoIterator<Item = Item>) -> Self {
        let items: Vec<Item> = items.into_iter().collect();
        Self::of_fn(items.len(), move |index| items[index])
    }

    /// Starts a table of one row, which is an object in JSON.
    pub fn record(item: Item) -> Self {
        Self::optional_record(Some(item))
    }

    /// Starts a table of one row or none, which is an object or `null` in JSON.
    pub fn optional_record(item: Option<Item>) -> Self {
        Self { shape: Shape::Record, ..Self::of_items(item) }
    }
}

impl<'a, Item: 'a> TableBuilder<'a, Item> {
    /// Starts a table of `row_count` rows. `item_at` is called for every cell, so it should be cheap.
    pub fn of_fn(row_count: usize, item_at: impl Fn(usize) -> Item + 'a) -> Self {
        Self { shape: Shape::Rows, row_count, item_at: Rc::new(item_at), columns: Vec::new() }
    }

    /// Adds a column. JSON and CSV have their columns in the order of these calls.
    pub fn column<Value: Into<Cell<'a>>>(
        &mut self,
        key: impl Into<Cow<'static, str>>,
        heading: impl Into<Cow<'static, str>>,
        unit: Unit,
        value_of: impl Fn(Item) -> Value + 'a,
    ) -> &mut Column<'a> {
        let key = key.into();
        debug_assert!(self.columns.iter().all(|column| column.key() != key), "two columns are {key:?}");
        let item_at = Rc::clone(&self.item_at);
        let cell_at = Box::new(move |index| value_of(item_at(index)).into());
        let index = self.columns.len();
        self.columns.push(Column::new(key, heading.into(), unit, cell_at));
        &mut self.columns[index]
    }

    /// Adds a column that JSON and CSV do not have, as suits a value that is derived from other columns.
    pub fn derived<Value: Into<Cell<'a>>>(
        &mut self,
        key: impl Into<Cow<'static, str>>,
        heading: impl Into<Cow<'static, str>>,
        unit: Unit,
        value_of: impl Fn(Item) -> Value + 'a,
    ) -> &mut Column<'a> {
        self.column(key, heading, unit, value_of).for_people_only()
    }

    /// Adds a column to a record, whose one cell is a table that has already been made.
    pub fn nested(&mut self, key: &'static str, heading: &'static str, table: Table<'a>) {
        let table = Rc::new(table);
        self.column(key, heading, Unit::Table, move |_| Cell::Table(Rc::clone(&table)));
    }

    /// Finishes the table. People see all of its columns, unless [`Table::showing`] picks some.
    pub fn build(self) -> Table<'a> {
        Table {
            shape: self.shape,
            shown_columns: (0..self.columns.len()).collect(),
            columns: self.columns,
            row_count: self.row_count,
            picked_rows: None,
        }
    }
}

impl<'a> Table<'a> {
    /// A record that holds only this table, under `key`. JSON's outermost value is always an object.
    pub fn under_key(self, key: &'static str) -> Table<'a> {
        let mut record = TableBuilder::record(());
        record.nested(key, "", self);
        record.build()
    }
}
