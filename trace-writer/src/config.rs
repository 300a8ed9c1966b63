//! The options in the `RTRACE` variable.

use trace_core::ring::Slot;

const SLOT: u64 = size_of::<Slot>() as u64;

#[derive(Debug, PartialEq, Eq)]
pub struct Config {
    /// Whether the cycle counter may be used.
    pub cycle_counter: bool,
    /// Whether to map the trace, if the user has decided.
    pub mapped: Option<bool>,
    /// The most slots in a thread's ring: a power of two.
    pub ring_slots: u64,
}

impl Config {
    /// The configuration, and a complaint about each option that it leaves out.
    pub fn parse(text: &str) -> (Self, Vec<String>) {
        let mut config = Self { cycle_counter: true, mapped: None, ring_slots: (4 << 20) / SLOT };
        let mut complaints = Vec::new();
        for option in split_options(text) {
            if let Err(expected) = config.set(&option.to_ascii_lowercase()) {
                complaints.push(format!("ignoring \"{option}\" in RTRACE: expected {expected}"));
            }
        }
        (config, complaints)
    }

    fn set(&mut self, option: &str) -> Result<(), &'static str> {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        match (key.trim(), value.trim()) {
            ("", "") => {}
            ("clock", "auto") => self.cycle_counter = true,
            ("clock", "monotonic") => self.cycle_counter = false,
            ("clock", _) => return Err("clock=auto or clock=monotonic"),
            ("write", "auto") => self.mapped = None,
            ("write", "mapped") => self.mapped = Some(true),
            ("write", "plain") => self.mapped = Some(false),
            ("write", _) => return Err("write=auto, write=mapped or write=plain"),
            ("buffer", size) => {
                let bytes = parse_size(size).filter(|bytes| (4 << 10..=1 << 30).contains(bytes));
                self.ring_slots =
                    1 << (bytes.ok_or("a size from 4K to 1G, such as buffer=16M")? / SLOT).ilog2();
            }
            _ => return Err("one of the options clock, write and buffer"),
        }
        Ok(())
    }
}

/// Splits at each single colon. A double one, or one behind a backslash, is part of an option.
fn split_options(text: &str) -> Vec<String> {
    let (mut options, mut option) = (Vec::new(), String::new());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => option.extend([c].into_iter().chain(chars.next())),
            ':' if chars.next_if_eq(&':').is_some() => option.push_str("::"),
            ':' => options.push(std::mem::take(&mut option)),
            _ => option.push(c),
        }
    }
    options.push(option);
    options
}

fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_in_any_case() {
        let (config, complaints) = Config::parse("Clock=Monotonic: write = plain:buffer=100KiB:\r");
        assert_eq!(config, Config { cycle_counter: false, mapped: Some(false), ring_slots: 4096 });
        assert!(complaints.is_empty());
    }

    #[test]
    fn a_bad_option_is_named_and_the_rest_still_count() {
        let (config, complaints) = Config::parse(r"x=std::*\:a:buffer=1:write=plain");
        assert_eq!((config.mapped, config.ring_slots), (Some(false), 262_144));
        assert_eq!(complaints.len(), 2);
        assert!(complaints[0].contains(r"x=std::*\:a") && complaints[1].contains("4K to 1G"));
    }
}
