//! Recording, and joining an MPI job. Other systems get a command that only reads.

mod child;
pub mod demo;
pub mod doctor;
pub mod library;
pub mod mpi;
mod nothing;
pub mod options;
pub mod package;
pub mod record;
mod runtimes;
