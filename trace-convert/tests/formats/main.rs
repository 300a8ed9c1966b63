//! Imports against figures worked out from their inputs, and exports and cuts against plain loops.

mod chrome;
mod contents;
mod cuts;
mod files;
mod gaps;
mod group_collectives;
mod meanings;
mod nsys;
mod pytorch;
mod round_trips;
#[allow(dead_code, reason = "other crates use the rest")]
#[path = "../../../trace-core/tests/properties/sample_script.rs"]
mod sample_script;
mod samples;
mod saved;
#[allow(dead_code, reason = "other crates use the rest")]
#[path = "../../../trace-core/tests/properties/script.rs"]
mod script;
mod speedscope;
mod support;
mod training;
