//! JSON's tokens, from a buffer that may end anywhere.
//!
//! This is written here because no crate both streams at this speed and takes what real traces hold: raw
//! control characters, bytes that are not UTF-8, trailing commas, and decimals too long for a double.

mod numbers;
mod scanner;
mod skipper;
mod swar;
mod texts;

pub use scanner::{Scanned, Scanner, Shape, Stop, Value};
pub use skipper::Skipper;
