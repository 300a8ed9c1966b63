//! Reading tables that an export may or may not have, with columns that it may or may not have.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

use crate::Progress;

pub struct Tables<'a> {
    connection: Connection,
    /// Each with its columns.
    all: BTreeMap<String, Vec<String>>,
    progress: &'a Progress,
}

/// One row. A column that is missing, or null, is nothing.
pub struct Row<'a>(&'a rusqlite::Row<'a>);

impl Row<'_> {
    pub fn number(&self, column: usize) -> Option<i64> {
        self.0.get_ref(column).ok()?.as_i64().ok()
    }

    pub fn text(&self, column: usize) -> Option<&[u8]> {
        match self.0.get_ref(column).ok()? {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes),
            _ => None,
        }
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl<'a> Tables<'a> {
    pub fn new(connection: Connection, progress: &'a Progress) -> Result<Self> {
        let mut all = BTreeMap::<String, Vec<String>>::new();
        let query =
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'";
        for pair in connection.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
            let (table, column) = pair?;
            all.entry(table).or_default().push(column);
        }
        Ok(Self { connection, all, progress })
    }

    pub fn has(&self, table: &str) -> bool {
        self.all.contains_key(table)
    }

    /// The tables whose rows are events, each with its number of rows.
    pub fn of_events(&self) -> Result<BTreeMap<String, u64>> {
        let timed = self
            .all
            .iter()
            .filter(|(_, columns)| columns.iter().any(|column| column == "start" || column == "timestamp"));
        let count = |table: &str| {
            self.connection
                .query_row(&format!("SELECT count(*) FROM {}", quoted(table)), [], |row| row.get::<_, i64>(0))
        };
        timed.map(|(table, _)| Ok((table.clone(), count(table)? as u64))).collect()
    }

    /// A query for these columns, which are apart by spaces. One that starts with `*` is an id in `StringIds`,
    /// and gives its text.
    pub fn select(&self, table: &str, columns: &str) -> Option<String> {
        let known = self.all.get(table)?;
        let column = |wanted: &str| match wanted.trim_start_matches('*') {
            name if name != "rowid" && !known.iter().any(|column| column == name) => "NULL".to_owned(),
            name if name == wanted => format!("t.{}", quoted(name)),
            name => format!("(SELECT value FROM StringIds s WHERE s.id = t.{})", quoted(name)),
        };
        Some(format!(
            "SELECT {} FROM {} t",
            Vec::from_iter(columns.split(' ').map(column)).join(", "),
            quoted(table)
        ))
    }

    pub fn query(&self, query: &str, mut take: impl FnMut(&Row) -> Option<()>) -> Result<u64> {
        let (mut statement, mut refused) = (self.connection.prepare(query)?, 0);
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            refused += u64::from(take(&Row(row)).is_none());
            self.progress.add(1);
        }
        Ok(refused)
    }

    /// Gives each row of a table to `take`, and returns for how many that returned nothing.
    pub fn each(&self, table: &str, columns: &str, take: impl FnMut(&Row) -> Option<()>) -> Result<u64> {
        self.select(table, columns).map_or(Ok(0), |query| self.query(&query, take))
    }
}
