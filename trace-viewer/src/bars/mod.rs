//! The strips above and below everything else.
//!
//! The toolbar has `share`, `bookmarks` and `summary`. Under it are the `controls`, with `rows_menu` and `search`.
//! The `status` bar is at the bottom.

pub mod bookmarks;
mod command;
pub mod controls;
mod field;
mod rows_menu;
mod search;
pub mod share;
pub mod status;
pub mod summary;
