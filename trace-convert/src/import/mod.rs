//! Reading other tools' traces into `.rtrace` files.
//!
//! [`Imports`] finds the files that need it (`discover`, `detect`), and has `cache` run the importer of each:
//! `chrome`, `nsys` or `otf2`. The first two list whole spans in any order, which `spans` sorts and nests,
//! and in which `collectives` finds NCCL's and gloo's. `repeats` tells the files that are of one process.

mod cache;
mod cautions;
mod chrome;
mod collectives;
mod detect;
mod discover;
mod imports;
mod input;
mod naming;
mod notes;
mod nsys;
mod otf2;
mod repeats;
mod spans;

pub use detect::is_named_like_a_trace;
pub use imports::Imports;
