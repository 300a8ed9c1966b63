//! The two time axes.

/// Nanoseconds on one process's monotonic clock: the time in a file.
pub type LocalNs = u64;

/// Nanoseconds since the first event of a run: the time that users see.
///
/// This type is signed and [`LocalNs`] is not, so the compiler keeps the two apart.
pub type RunNs = i64;

/// Every time in a file is below this, so sums and differences of two times cannot overflow.
pub const TIME_LIMIT: LocalNs = 1 << 62;
