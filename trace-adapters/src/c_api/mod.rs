//! The functions that `include/rtrace.h` declares and documents, and the entry for other copies of the writer.
//!
//! Those whose names end in `_` are for the header's macros and the Fortran module, and not for programs to call.
#![allow(unsafe_code)]

mod control;
mod devices;
mod function_names;
mod regions;
mod sites;
mod timers;
