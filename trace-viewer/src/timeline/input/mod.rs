//! What the pointer and the keys do to the timeline.
//!
//! Each function takes the parts that it reads or changes. What concerns several parts at once, such as going to a
//! call, it returns for the caller to carry out.

pub mod headings;
pub mod keys;
pub mod minimap;
pub mod navigation;
pub mod pointer;
pub mod series_tooltip;
