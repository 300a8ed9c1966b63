//! The list of all options: the general ones, and those that the table of adapters gives.

use super::adapters::{ADAPTERS, Adapter};
use super::error::OptionError;
use super::general::{CONTENT_OPTIONS, MODE_OPTIONS, SAMPLER_OPTIONS, SYSTEM_OPTIONS};
use super::settings::{Config, Switch};
use super::spec::{Arity, BadValue, OptionSpec};

/// What `--help` calls the value of an adapter's switch.
const SWITCH_VALUES: &str = "auto|off";

/// One option of `RTRACE`, which is also a flag of `rtrace record`.
#[derive(Clone, Copy, Debug)]
pub enum RecordingOption {
    /// An option with a description of its own.
    General(&'static OptionSpec),
    /// The option that turns an adapter off.
    AdapterSwitch(&'static Adapter),
}

impl RecordingOption {
    /// Every option, in the order of `rtrace record --help`.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        all.extend(MODE_OPTIONS.iter().map(Self::General));
        all.extend(CONTENT_OPTIONS.iter().map(Self::General));
        all.extend(SAMPLER_OPTIONS.iter().map(Self::General));
        for adapter in ADAPTERS {
            all.push(Self::AdapterSwitch(adapter));
            all.extend(adapter.extra_options.iter().map(Self::General));
        }
        all.extend(SYSTEM_OPTIONS.iter().map(Self::General));
        all
    }

    /// The option's name, which is also its flag's.
    pub fn key(self) -> &'static str {
        match self {
            Self::General(spec) => spec.key,
            Self::AdapterSwitch(adapter) => adapter.key,
        }
    }

    /// Whether the option takes a value.
    pub fn arity(self) -> Arity {
        match self {
            Self::General(spec) => spec.arity,
            Self::AdapterSwitch(Adapter { explicit_help: Some(_), .. }) => {
                Arity::OptionalValue(SWITCH_VALUES)
            }
            Self::AdapterSwitch(_) => Arity::Value(SWITCH_VALUES),
        }
    }

    /// The option's line in `rtrace record --help`.
    pub fn help(self) -> String {
        match self {
            Self::General(spec) => spec.help.into(),
            Self::AdapterSwitch(Adapter { key, name, explicit_help: Some(help), .. }) => {
                format!("{help}; --{key}=off leaves {name} alone")
            }
            Self::AdapterSwitch(Adapter { name, .. }) => format!("off leaves {name} alone"),
        }
    }

    /// Stores `value` in `config`. An empty value means none.
    pub(super) fn apply(self, config: &mut Config, value: &str) -> Result<(), OptionError> {
        let applied = match self {
            _ if !self.arity().accepts(value) => Err(BadValue),
            Self::General(spec) => (spec.apply)(config, value),
            Self::AdapterSwitch(adapter) => set_switch(config, adapter, value),
        };
        applied.map_err(|BadValue| OptionError::BadValue { expected: self.expected() })
    }

    /// What the option takes, for the error about a bad value.
    fn expected(self) -> String {
        match self {
            Self::General(spec) => spec.expected.into(),
            Self::AdapterSwitch(Adapter { key, explicit_help: Some(_), .. }) => {
                format!("{key}, {key}=auto or {key}=off")
            }
            Self::AdapterSwitch(Adapter { key, .. }) => format!("{key}=auto or {key}=off"),
        }
    }
}

fn set_switch(config: &mut Config, adapter: &Adapter, value: &str) -> Result<(), BadValue> {
    let switch = match value.to_ascii_lowercase().as_str() {
        "auto" => Switch::Auto,
        "off" => Switch::Off,
        "" | "on" if adapter.explicit_help.is_some() => Switch::On,
        _ => return Err(BadValue),
    };
    config.switches.insert(adapter.key, switch);
    Ok(())
}
