//! The names that rtrace gives to parts of CPython as it records, and that the analyses know them by.

/// The name of CPython's global interpreter lock, and of a wait for it.
pub const GIL: &str = "GIL";

/// The name of the Python frames of a sample whose thread had run on before they could be read.
pub const UNREAD_PYTHON: &str = "[python]";
