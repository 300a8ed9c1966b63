//! Turns the analyses' results into what people and scripts read.
//!
//! ```text
//! a result -> tables::* -> Table -+-> render::json, render::csv
//!                                 +-> the viewer's panels
//!                                 +-> pages::* -> Page -+-> render::text
//!                                                       +-> documents::* -> Document -> render::html
//! ```
//!
//! [`tables`] declares each result's columns, once. [`pages`] sets tables among sentences for people. The
//! functions in [`render`] know tables and pages, and no result.

pub mod cards;
pub mod document;
pub mod documents;
pub mod page;
pub mod pages;
pub mod render;
pub mod table;
pub mod tables;
pub mod units;
pub mod wording;
