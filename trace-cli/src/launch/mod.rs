//! Running a program under `librtrace`. Other systems get a command that only reads.
//!
//! [`record`] prepares a [`recording::Recording`]: `option_flags` turns the flags into `RTRACE`, [`library`] finds
//! `librtrace`, `injection` has each runtime load it, and `other_hosts` has a launcher pass all that on. [`child`]
//! then runs the program, and `sampling` has it sampled. What differs between runtimes comes from `trace_writer::adapter::options::ADAPTERS`.

pub mod build_flags;
pub mod child;
pub mod doctor;
mod empty_run;
mod injection;
pub mod library;
mod nccl_plugins;
mod noexec;
pub mod option_flags;
mod orphans;
mod other_hosts;
pub mod probes;
pub mod record;
pub mod recording;
pub mod remote_sampler;
mod sampling;
mod tool_variables;
