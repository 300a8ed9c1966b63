//! Call sites, which the macros mention in code that never runs.

use super::region::{Region, Scope};

/// One use of a macro.
pub struct Site(());

#[doc(hidden)]
impl Site {
    pub const fn new(_file: &'static str, _line: u32) -> Self {
        Self(())
    }

    pub fn region(&self, _name: impl FnOnce() -> &'static str) -> Region {
        Region::NONE
    }

    pub fn scope(&self, _name: impl FnOnce() -> &'static str) -> Scope {
        Region::NONE.scope()
    }
}
