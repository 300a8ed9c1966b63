//! Whether a process keeps a trace, a time table, both or nothing.

/// What a process keeps of its regions.
// The numbers are those of the C interface, with one bit for the trace and one for the time table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Nothing.
    Off = 0,
    /// Every event, in a trace.
    Trace = 1,
    /// Totals for each thread and region, in a time table.
    Time = 2,
    /// A trace and a time table.
    Both = 3,
}

impl Mode {
    /// The mode with this number. Only the two lowest bits count.
    pub(crate) fn from_code(code: u32) -> Self {
        match code & Self::Both as u32 {
            0 => Self::Off,
            1 => Self::Trace,
            2 => Self::Time,
            _ => Self::Both,
        }
    }

    /// Whether this mode keeps `part`, which is [`Mode::Trace`] or [`Mode::Time`].
    pub(crate) fn has(self, part: Self) -> bool {
        self as u32 & part as u32 != 0
    }
}
