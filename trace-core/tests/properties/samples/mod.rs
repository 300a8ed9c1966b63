//! Samples and states: in a trace, in a sampler's own file, and on their way from one to the other.

mod damage;
mod folding;
mod golden;
mod job;
mod joining;
mod round_trip;
