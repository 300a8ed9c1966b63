//! Reading tables that an export may or may not have, with columns that it may or may not have.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

use crate::progress::Progress;

pub struct Tables<'a> {
    connection: Connection,
    columns_by_table: BTreeMap<String, Vec<String>>,
    progress: &'a Progress,
}

/// The cells of one row, which are taken from the left. A cell that is missing, null or of another type is `None`.
pub struct Cells<'a> {
    row: &'a rusqlite::Row<'a>,
    next_column: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    fn take(&mut self) -> Option<ValueRef<'a>> {
        let column = self.next_column;
        self.next_column += 1;
        self.row.get_ref(column).ok()
    }

    /// Takes the next cell as an integer.
    #[inline]
    pub fn number(&mut self) -> Option<i64> {
        match self.take()? {
            ValueRef::Integer(number) => Some(number),
            _ => None,
        }
    }

    /// Takes the next cell as a text.
    #[inline]
    pub fn text(&mut self) -> Option<&'a [u8]> {
        match self.take()? {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Passes over the next cell.
    pub fn skip(&mut self) {
        self.next_column += 1;
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl<'a> Tables<'a> {
    pub fn new(connection: Connection, progress: &'a Progress) -> Result<Self> {
        const ALL_COLUMNS: &str =
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'";
        let mut columns_by_table = BTreeMap::<String, Vec<String>>::new();
        for pair in connection.prepare(ALL_COLUMNS)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
            let (table, column) = pair?;
            columns_by_table.entry(table).or_default().push(column);
        }
        Ok(Self { connection, columns_by_table, progress })
    }

    pub fn has(&self, table: &str) -> bool {
        self.columns_by_table.contains_key(table)
    }

    /// The number of rows in each table whose rows have a time.
    pub fn count_timed_rows(&self) -> Result<BTreeMap<String, u64>> {
        let mut counts = BTreeMap::new();
        for (table, columns) in &self.columns_by_table {
            if columns.iter().any(|column| column == "start" || column == "timestamp") {
                let query = format!("SELECT count(*) FROM {}", quoted(table));
                let rows: i64 = self.connection.query_row(&query, [], |row| row.get(0))?;
                counts.insert(table.clone(), rows as u64);
            }
        }
        Ok(counts)
    }

    /// A query for some columns of `table`, if the export has that table.
    ///
    /// `columns` has their names, with spaces between them. A name after a `*` is of a column of ids in `StringIds`,
    /// and selects the text that each stands for. A column that the table lacks is null.
    pub fn select(&self, table: &str, columns: &str) -> Option<String> {
        let present = self.columns_by_table.get(table)?;
        let mut expressions = Vec::new();
        for column in columns.split(' ') {
            let name = column.trim_start_matches('*');
            let is_present = name == "rowid" || present.iter().any(|present| present == name);
            expressions.push(if !is_present {
                "NULL".to_owned()
            } else if column.starts_with('*') {
                format!("(SELECT value FROM StringIds s WHERE s.id = t.{})", quoted(name))
            } else {
                format!("t.{}", quoted(name))
            });
        }
        Some(format!("SELECT {} FROM {} t", expressions.join(", "), quoted(table)))
    }

    /// Gives each row of a query to `take`, and returns how many it refused by returning `None`.
    pub fn read_query(&self, query: &str, mut take: impl FnMut(&mut Cells) -> Option<()>) -> Result<u64> {
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([])?;
        let mut refused = 0;
        while let Some(row) = rows.next()? {
            if take(&mut Cells { row, next_column: 0 }).is_none() {
                refused += 1;
            }
            self.progress.add(1);
        }
        Ok(refused)
    }

    /// Runs [`Tables::read_query`] on the query that [`Tables::select`] makes. A missing table has no rows.
    pub fn read(
        &self,
        table: &str,
        columns: &str,
        take: impl FnMut(&mut Cells) -> Option<()>,
    ) -> Result<u64> {
        match self.select(table, columns) {
            Some(query) => self.read_query(&query, take),
            None => Ok(0),
        }
    }
}
