//! The typed table from which every output is made.
//!
//! A [`Table`] borrows a result and holds no cells. Each [`Column`] has a key, a heading, a [`Unit`] and a
//! function from a row to its [`Cell`]. So making a table takes no longer for a million rows than for one, and
//! a window that shows forty rows computes only those.
//!
//! ```
//! use trace_report::table::{TableBuilder, Unit};
//!
//! let waits = [("mutex", 1_500_u64), ("barrier", 20)];
//! let mut builder = TableBuilder::of_slice(&waits);
//! builder.column("name", "Lock", Unit::Text, |wait| wait.0);
//! builder.column("wait_ns", "Waited", Unit::Nanoseconds, |wait| wait.1);
//! let table = builder.build();
//!
//! assert_eq!(table.text(0, table.column_index("wait_ns")), "1.50 µs");
//! ```

mod builder;
mod cell_text;
mod conversions;
mod model;
mod order;
mod stacking;
mod unit;

pub use builder::TableBuilder;
pub use model::{Cell, Column, Shape, Table, WhenMissing};
pub use order::Direction;
pub use unit::Unit;
