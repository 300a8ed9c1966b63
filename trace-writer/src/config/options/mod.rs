//! The options in the `RTRACE` variable, and the table of adapters. `docs/configuration.md` describes each option.
//!
//! Two tables define every option: [`ADAPTERS`] has a row for each runtime that rtrace follows, and `general` has
//! the rest. [`RecordingOption::all`] lists both. The writer parses `RTRACE` by that list, and `rtrace record` makes
//! its flags from it.

mod adapters;
mod environment;
mod error;
mod filter;
mod flight;
mod general;
mod lama;
mod mode;
mod parse;
mod quantities;
mod registry;
mod settings;
mod spec;
mod syntax;

pub use adapters::{ADAPTERS, Adapter, LegacyVariable, Loading, Probe};
pub use environment::{InheritedOptions, OPTION_VARIABLES, OPTIONS_VARIABLE};
pub use error::OptionError;
pub use filter::Filter;
pub use flight::FlightOptions;
pub use general::is_mode_option;
pub use mode::Mode;
pub use registry::RecordingOption;
pub use settings::{Config, Switch};
pub use spec::{Arity, OptionSpec};
pub use syntax::{escape, escape_globs, join_options, split_options};
