//! What the values of a column mean.

/// What a column's values measure. The unit decides how people see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A time or a length of time: `34.2 ms`. JSON and CSV round it to whole nanoseconds.
    Nanoseconds,
    /// A difference of times: `+34.2 ms`. JSON and CSV round it to whole nanoseconds.
    NanosecondChange,
    /// A number of bytes: `1,048,576`.
    Bytes,
    /// A number of bytes, which people see to three digits: `1.05 MB`.
    Size,
    /// Bytes per second: `1.25 GB/s`.
    Bandwidth,
    /// A number of things, or a mean of such numbers: `1,234`.
    Count,
    /// A part of 1: `12.5%`.
    Share,
    /// One amount over another: `1.85`.
    Ratio,
    /// The part of a mean by which a maximum exceeds that mean: `+12%`.
    Imbalance,
    /// A value of [`relative_change`](crate::units::relative_change): `+12.5%`, `new` or `gone`.
    Growth,
    /// The number of a rank.
    Rank,
    /// A list of ranks: `0,4-7`.
    Ranks,
    /// A number that is written plainly, such as an id.
    Number,
    /// A truth value: `yes` or `no`.
    Flag,
    /// A name or a sentence. It may be users' text, which every renderer escapes.
    Text,
    /// A list of the labels of a call path's frames, outermost first. People see the last few.
    CallPath,
    /// Any other list.
    List,
    /// A nested table.
    Table,
}
