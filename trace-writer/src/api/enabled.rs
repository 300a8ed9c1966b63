//! The switch behind the `disable` feature.

/// Whether this build records. If not, the code behind each test of this constant is left out.
pub const ENABLED: bool = !cfg!(feature = "disable");
