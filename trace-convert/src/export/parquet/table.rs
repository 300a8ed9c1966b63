//! Writing a Parquet file row by row.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

const ROWS_PER_GROUP: usize = 1 << 17;

/// A table that has `TEXTS` columns of texts, then `INTEGERS` of integers, then `FLAGS` of truth values, and then
/// `FLOATS` of floating-point numbers.
///
/// A failure to write is kept for [`TableWriter::finish`].
pub struct TableWriter<
    W: Write + Send,
    const TEXTS: usize,
    const INTEGERS: usize,
    const FLAGS: usize,
    const FLOATS: usize = 0,
> {
    file: SerializedFileWriter<W>,
    texts: [Vec<ByteArray>; TEXTS],
    integers: [Vec<i64>; INTEGERS],
    flags: [Vec<bool>; FLAGS],
    floats: [Vec<f64>; FLOATS],
    /// How many rows those columns hold, which are not in the file yet.
    buffered_rows: usize,
    outcome: Result<()>,
}

impl<W: Write + Send, const TEXTS: usize, const INTEGERS: usize, const FLAGS: usize, const FLOATS: usize>
    TableWriter<W, TEXTS, INTEGERS, FLAGS, FLOATS>
{
    /// Starts a table whose columns have these names.
    pub fn new(
        out: W,
        texts: [&str; TEXTS],
        integers: [&str; INTEGERS],
        flags: [&str; FLAGS],
        floats: [&str; FLOATS],
    ) -> Result<Self> {
        let mut columns = String::new();
        columns.extend(texts.map(|name| format!("required binary {name} (STRING);")));
        columns.extend(integers.map(|name| format!("required int64 {name};")));
        columns.extend(flags.map(|name| format!("required boolean {name};")));
        columns.extend(floats.map(|name| format!("required double {name};")));
        let schema = parse_message_type(&format!("message rtrace {{ {columns} }}"))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            texts: [const { Vec::new() }; TEXTS],
            integers: [const { Vec::new() }; INTEGERS],
            flags: [const { Vec::new() }; FLAGS],
            floats: [const { Vec::new() }; FLOATS],
            buffered_rows: 0,
            outcome: Ok(()),
        })
    }

    pub fn add_row(
        &mut self,
        texts: [&ByteArray; TEXTS],
        integers: [u64; INTEGERS],
        flags: [bool; FLAGS],
        floats: [f64; FLOATS],
    ) {
        if self.outcome.is_err() {
            return;
        }
        for (column, text) in self.texts.iter_mut().zip(texts) {
            column.push(text.clone());
        }
        for (column, integer) in self.integers.iter_mut().zip(integers) {
            column.push(integer as i64);
        }
        for (column, flag) in self.flags.iter_mut().zip(flags) {
            column.push(flag);
        }
        for (column, float) in self.floats.iter_mut().zip(floats) {
            column.push(float);
        }
        self.buffered_rows += 1;
        if self.buffered_rows == ROWS_PER_GROUP {
            self.outcome = self.write_row_group();
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))?;
        if self.buffered_rows > 0 {
            self.write_row_group()?;
        }
        self.file.close()?;
        Ok(())
    }

    fn write_row_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        write_columns::<ByteArrayType, W>(&mut group, &mut self.texts)?;
        write_columns::<Int64Type, W>(&mut group, &mut self.integers)?;
        write_columns::<BoolType, W>(&mut group, &mut self.flags)?;
        write_columns::<DoubleType, W>(&mut group, &mut self.floats)?;
        group.close()?;
        self.buffered_rows = 0;
        Ok(())
    }
}

/// Writes the group's next columns, and empties them.
fn write_columns<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    columns: &mut [Vec<T::T>],
) -> Result<()> {
    for values in columns {
        let Some(mut column) = group.next_column()? else {
            return Err(ParquetError::General("the schema lacks a column".into()));
        };
        column.typed::<T>().write_batch(values, None, None)?;
        column.close()?;
        values.clear();
    }
    Ok(())
}
