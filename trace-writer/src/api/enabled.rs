//! The switch behind the `disable` feature, which is always off on a system other than Linux.

/// Whether this build records. If not, the code behind each test of this constant is left out.
pub const ENABLED: bool = cfg!(all(target_os = "linux", not(feature = "disable")));
