//! Making a [`Config`] from options as users write them.

use super::environment::{InheritedOptions, OPTIONS_VARIABLE};
use super::error::OptionError;
use super::registry::RecordingOption;
use super::settings::Config;
use super::syntax::split_key_and_value;

impl Config {
    /// The configuration in this process's environment, and a warning for each option that it leaves out.
    pub fn from_environment() -> (Self, Vec<String>) {
        let InheritedOptions { options, mut warnings } = InheritedOptions::read();
        let (config, more_warnings) = Self::new(&options);
        warnings.extend(more_warnings);
        (config, warnings)
    }

    /// The configuration that `options` give, and a warning for each option that it leaves out.
    pub fn new(options: &[String]) -> (Self, Vec<String>) {
        let mut config = Self::default();
        let mut warnings = Vec::new();
        for option in options {
            if let Err(error) = config.set(option) {
                warnings.push(error.warning(option, OPTIONS_VARIABLE));
            }
        }
        (config, warnings)
    }

    /// Applies one option, such as `depth=8`.
    pub fn set(&mut self, option: &str) -> Result<(), OptionError> {
        let (key, value) = split_key_and_value(option);
        let key = key.replace('_', "-");
        if key.contains([',', ';', ' ']) {
            return Err(OptionError::WrongSeparator);
        }
        let known_options = RecordingOption::all();
        match known_options.iter().find(|known| known.key() == key) {
            Some(known) => known.apply(self, value),
            None => Err(OptionError::unknown_key(&key, known_options.iter().map(|known| known.key()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::super::settings::Throttle;
    use super::super::{ADAPTERS, Adapter, Mode, Switch, split_options};
    use super::*;

    fn parse(text: &str) -> (Config, Vec<String>) {
        Config::new(&split_options(text))
    }

    fn config_of(text: &str) -> Config {
        let (config, _) = parse(text);
        config
    }

    fn error_of(option: &str) -> String {
        Config::default().set(option).unwrap_err().to_string()
    }

    #[test]
    fn keys_are_read_in_any_case_and_names_keep_theirs() {
        let (config, warnings) =
            parse("Clock=Monotonic: write = plain:buffer=100KiB:MAX_SIZE=1.5 gb:Prefix=Out/A\\:b:\r");
        assert!(config.monotonic_clock);
        assert_eq!(config.mapped, Some(false));
        assert_eq!(config.ring_slots(), 4096);
        assert_eq!(config.max_size, Some(3 << 29));
        assert_eq!(config.split_prefix(), (Path::new("Out/"), "A:b"));
        assert!(warnings.is_empty());
    }

    #[test]
    fn modes_add_up_and_off_wins() {
        for (text, mode) in [
            ("", Mode::Trace),
            ("trace", Mode::Trace),
            ("time", Mode::Time),
            ("both", Mode::Both),
            ("time:trace", Mode::Both),
            ("off:time", Mode::Off),
        ] {
            assert_eq!(config_of(text).mode(), mode, "{text}");
        }
    }

    #[test]
    fn a_throttle_has_defaults() {
        assert_eq!(config_of("throttle").throttle, Some(Throttle { calls: 100_000, mean_ns: 10_000 }));
        assert_eq!(config_of("throttle=5").throttle, Some(Throttle { calls: 5, mean_ns: 10_000 }));
        assert_eq!(config_of("throttle=5, 0.5µs").throttle, Some(Throttle { calls: 5, mean_ns: 500 }));
        for bad in ["throttle=0", "throttle=5,10", "throttle=,1ms"] {
            assert_eq!(config_of(bad).throttle, None, "{bad}");
        }
    }

    #[test]
    fn a_bad_option_is_named_and_the_rest_still_count() {
        let (config, warnings) = parse(r"exlcude=std::*\:a:buffer=1:write=plain:time=0:depth=0");
        assert_eq!(config.mapped, Some(false));
        assert_eq!(config.ring_slots(), 131_072);
        assert_eq!(config.mode(), Mode::Trace);
        assert_eq!(warnings.len(), 4);
        assert!(warnings[0].contains(r"exlcude=std::*\:a"));
        assert!(warnings[1].contains("4K to 1G"));
    }

    #[test]
    fn an_unknown_option_gets_the_nearest() {
        for (typed, nearest) in [
            ("tiem", "time"),
            ("thread=main", "threads"),
            ("pause", "paused"),
            ("size=1G", "max-size"),
            ("max-depth=3", "depth"),
            ("bufer", "buffer"),
            ("kokos=off", "kokkos"),
        ] {
            assert_eq!(Config::default().set(typed), Err(OptionError::UnknownKey { nearest }));
            let (_, warnings) = parse(typed);
            assert!(warnings[0].ends_with(&format!("\"{nearest}\"")), "{warnings:?}");
        }
    }

    #[test]
    fn no_two_options_share_a_key() {
        let options = RecordingOption::all();
        let keys: BTreeSet<&str> = options.iter().map(|option| option.key()).collect();
        assert_eq!(keys.len(), options.len());
    }

    #[test]
    fn each_adapter_has_a_switch_that_affects_no_other() {
        for adapter in ADAPTERS {
            let config = config_of(&format!("{}=OFF", adapter.key));
            for other in ADAPTERS {
                let wanted = if other.key == adapter.key { Switch::Off } else { Switch::Auto };
                assert_eq!(other.switch(&config), wanted, "{}", other.key);
            }
            let config = config_of(&format!("{0}=off:{0}=auto", adapter.key));
            assert_eq!(adapter.switch(&config), Switch::Auto);
        }
    }

    #[test]
    fn only_some_adapters_can_be_asked_for() {
        const CUDA: &Adapter = Adapter::by_key("cuda");
        assert_eq!(CUDA.switch(&config_of("cuda")), Switch::On);
        assert_eq!(CUDA.switch(&config_of("cuda=on")), Switch::On);
        assert_eq!(error_of("cuda=yes"), "expected cuda, cuda=auto or cuda=off");
        assert_eq!(error_of("nvtx"), "expected nvtx=auto or nvtx=off");
        assert_eq!(error_of("mpi=on"), "expected mpi=auto or mpi=off");
    }
}
