//! Names and lines, held against planted lines and against binutils, which every C compiler brings along.

mod damage;
mod debug_files;
mod lines;
mod support;
mod symbol_tables;
