//! Steering a recording that is always off.

pub use super::mode::Mode;

/// Does nothing.
pub fn thread_name(_name: &str) {}

/// Does nothing.
pub fn flush() {}

/// Does nothing, and returns false.
pub fn pause() -> bool {
    false
}

/// Does nothing, and returns false.
pub fn resume() -> bool {
    false
}

/// Always false.
pub fn is_recording() -> bool {
    false
}

/// Always [`Mode::Off`].
pub fn mode() -> Mode {
    Mode::Off
}

/// Always empty.
pub fn prefix() -> &'static str {
    ""
}

/// Always 0.
pub fn last_time(_name: &str) -> f64 {
    0.0
}
