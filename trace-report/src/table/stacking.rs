//! Two tables as one, for a format that holds only one.

use std::rc::Rc;

use super::builder::TableBuilder;
use super::model::{Cell, Column, Table};

impl<'a> Table<'a> {
    /// This table's rows and then those of `later`, with the exported columns of both. A row lacks a value in each
    /// column that only the other table has.
    pub fn followed_by(self, later: Self) -> Self {
        let own_rows = self.len();
        let tables = Rc::new([self, later]);
        let part_and_row = move |row: usize| if row < own_rows { (0, row) } else { (1, row - own_rows) };
        let mut stacked = TableBuilder::of_fn(own_rows + tables[1].len(), part_and_row);

        let mut keys = Vec::new();
        for column in tables.iter().flat_map(Table::columns).filter(|column| column.is_exported()) {
            if keys.contains(&column.key()) {
                continue;
            }
            keys.push(column.key());
            let is_same = |other: &Column| other.is_exported() && other.key() == column.key();
            let indexes = tables.each_ref().map(|table| table.columns().iter().position(is_same));
            let tables = Rc::clone(&tables);
            stacked.column(column.key().to_owned(), "", column.unit(), move |(part, row)| {
                indexes[part].map_or(Cell::Missing, |index| tables[part].cell(row, index))
            });
        }
        stacked.build()
    }
}
