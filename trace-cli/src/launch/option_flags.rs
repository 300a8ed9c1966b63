//! The flags of `rtrace record` that stand for options in the `RTRACE` variable. There is one for each option.

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use trace_writer::adapter::options::{
    Arity, Config, InheritedOptions, RecordingOption, escape, escape_globs, is_mode_option, join_options,
};

use crate::output::say;

const HEADING: &str = "Recording options (they add to those in $RTRACE)";

/// The recording flags that the user gave.
#[derive(Default)]
pub struct OptionFlags {
    given: Vec<GivenFlag>,
}

/// One use of a flag.
struct GivenFlag {
    key: &'static str,
    /// The value, escaped for `RTRACE`. It is empty if there is none.
    value: String,
}

impl GivenFlag {
    /// The flag as an option of `RTRACE`.
    fn to_option(&self) -> String {
        if self.value.is_empty() { self.key.into() } else { format!("{}={}", self.key, self.value) }
    }
}

/// The inherited options and the flags together.
pub struct ResolvedOptions {
    /// The configuration that the program will have.
    pub config: Config,
    /// The program's `RTRACE`. `None` if there are no flags, so that it inherits this command's.
    pub variable: Option<String>,
}

impl OptionFlags {
    /// Adds the flags to the options in the environment. A bad flag is an error. A bad inherited option is not, since
    /// the program's writer warns of it.
    pub fn resolve(&self) -> Result<ResolvedOptions> {
        let InheritedOptions { mut options, warnings } = InheritedOptions::read();
        // Modes add up within `RTRACE`, but a flag's mode replaces the inherited ones.
        if self.given.iter().any(|flag| is_mode_option(flag.key)) {
            options.retain(|option| !is_mode_option(option));
        }
        let (mut config, _) = Config::new(&options);
        if self.given.is_empty() {
            return Ok(ResolvedOptions { config, variable: None });
        }
        for flag in &self.given {
            let option = flag.to_option();
            let applied = config.set(&option).map_err(|error| error.for_flag(flag.key));
            applied.with_context(|| format!("--{}", flag.key))?;
            options.push(option);
        }
        // With `RTRACE` set, the program will not read `LAMA_TRACE` itself.
        for warning in &warnings {
            say(warning);
        }
        Ok(ResolvedOptions { config, variable: Some(join_options(&options)) })
    }
}

impl Args for OptionFlags {
    fn augment_args(command: Command) -> Command {
        let flags = RecordingOption::all().into_iter().map(flag_for);
        command.next_help_heading(HEADING).args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = RecordingOption::all();
        // `RTRACE` lists the bare options first, and the globs, which may be long, last.
        options.sort_by_key(|option| match option.arity() {
            Arity::NoValue => 0,
            Arity::Value(_) | Arity::OptionalValue(_) => 1,
            Arity::Globs(_) => 2,
        });
        let mut given = Vec::new();
        for option in options {
            for value in escaped_values(option, matches) {
                given.push(GivenFlag { key: option.key(), value });
            }
        }
        Ok(Self { given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// The flag that stands for `option`.
fn flag_for(option: RecordingOption) -> Arg {
    let mut flag = Arg::new(option.key()).long(option.key()).help(option.help());
    if option.key() == "off" {
        flag = flag.conflicts_with_all(["trace", "time", "both"]);
    }
    match option.arity() {
        Arity::NoValue => flag.action(ArgAction::SetTrue),
        Arity::Value(name) => flag.value_name(name),
        // Without the `=`, the program's name would be taken for the value.
        Arity::OptionalValue(name) => {
            flag.value_name(name).num_args(0..=1).require_equals(true).default_missing_value("")
        }
        Arity::Globs(name) => flag.value_name(name).action(ArgAction::Append),
    }
}

/// The value of each use of `option`'s flag, escaped for `RTRACE`.
fn escaped_values(option: RecordingOption, matches: &ArgMatches) -> Vec<String> {
    let values = || matches.get_many::<String>(option.key()).unwrap_or_default();
    match option.arity() {
        Arity::NoValue if matches.get_flag(option.key()) => vec![String::new()],
        Arity::NoValue => Vec::new(),
        Arity::Value(_) | Arity::OptionalValue(_) => values().map(|value| escape(value)).collect(),
        Arity::Globs(_) => values().map(|list| escape_globs(list)).collect(),
    }
}
