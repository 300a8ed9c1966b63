//! The modal dialogs, which take the keyboard while they are open.

pub mod help;
pub mod open;
