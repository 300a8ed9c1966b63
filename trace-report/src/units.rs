//! Times, counts and paths as people write them.

use trace_analysis::Frame;
use trace_analysis::profiles::FEW_SAMPLES;
use trace_core::RunNs;

/// A unit in which people read times.
#[derive(Clone, Copy)]
struct TimeUnit {
    symbol: &'static str,
    ns: u64,
}

const NANOSECOND: TimeUnit = TimeUnit { symbol: "ns", ns: 1 };
const MICROSECOND: TimeUnit = TimeUnit { symbol: "µs", ns: 1_000 };
const MILLISECOND: TimeUnit = TimeUnit { symbol: "ms", ns: 1_000_000 };
const SECOND: TimeUnit = TimeUnit { symbol: "s", ns: 1_000_000_000 };

impl TimeUnit {
    /// How many decimals of this unit make a nanosecond.
    fn decimals(self) -> usize {
        self.ns.ilog10() as usize
    }
}

/// How many of a call path's frames people see.
const STEPS_SHOWN: usize = 4;

/// What stands for the frames that are left out of a call path.
pub(crate) const ELLIPSIS: &str = "…";

/// A length of time to three significant digits, or in whole seconds past that: `34.2 ms`.
pub fn duration(ns: u64) -> String {
    if ns < MICROSECOND.ns {
        return format!("{ns} ns");
    }
    for unit in [MICROSECOND, MILLISECOND, SECOND] {
        for decimals in [2, 1, 0] {
            let scale = 10_u64.pow(decimals as u32);
            let digits = divide_rounding(ns, unit.ns / scale);
            if digits >= 1000 {
                continue;
            }
            if decimals == 0 {
                return format!("{digits} {}", unit.symbol);
            }
            return format!("{}.{:0decimals$} {}", digits / scale, digits % scale, unit.symbol);
        }
    }
    format!("{} s", divide_rounding(ns, SECOND.ns))
}

/// Divides by an even `divisor` and rounds to the nearest, with no overflow.
fn divide_rounding(dividend: u64, divisor: u64) -> u64 {
    let rounds_up = dividend % divisor >= divisor / 2;
    dividend / divisor + u64::from(rounds_up)
}

/// A time with all its digits, in a form that [`parse_time`] reads back: `1.2345 ms`.
pub fn exact(ns: u64) -> String {
    let largest_that_fits = [SECOND, MILLISECOND, MICROSECOND].into_iter().find(|unit| unit.ns <= ns);
    let unit = largest_that_fits.unwrap_or(NANOSECOND);
    let decimals = unit.decimals();
    let padded = format!("{}.{:0decimals$}", ns / unit.ns, ns % unit.ns);
    let digits = padded.trim_end_matches('0').trim_end_matches('.');
    format!("{digits} {}", unit.symbol)
}

/// A time with all its digits, as one word for a command line: `1.2345us`.
pub fn typed_time(ns: u64) -> String {
    exact(ns).replace(' ', "").replace('µ', "u")
}

/// A difference of times, with its sign: `+34.2 ms`.
pub fn signed(ns: f64) -> String {
    let sign = if ns < 0.0 { '-' } else { '+' };
    format!("{sign}{}", duration(ns.abs().round() as u64))
}

/// By what part of itself an amount has grown, or `None` if it is zero both times.
///
/// The change is positive infinity for an amount that is new, and negative infinity for one that is gone.
pub fn relative_change(before: f64, after: f64) -> Option<f64> {
    match (before > 0.0, after > 0.0) {
        (true, true) => Some(after / before - 1.0),
        (false, true) => Some(f64::INFINITY),
        (true, false) => Some(f64::NEG_INFINITY),
        (false, false) => None,
    }
}

/// A value of [`relative_change`] for people: `+12.5%`, `×300`, `new` or `gone`.
pub(crate) fn relative_change_text(change: f64) -> String {
    match change {
        f64::INFINITY => "new".into(),
        f64::NEG_INFINITY => "gone".into(),
        100.0.. => format!("×{:.0}", 1.0 + change),
        _ => format!("{:+.1}%", 100.0 * change),
    }
}

/// How one amount differs from an earlier one: `+12.5%`, `new`, `gone` or `-`.
pub fn growth(before: f64, after: f64) -> String {
    match relative_change(before, after) {
        Some(change) => relative_change_text(change),
        None => "-".into(),
    }
}

/// A part of 1: `12.5%`.
pub fn percent(part: f64) -> String {
    format!("{:.1}%", 100.0 * part)
}

/// A figure that rests on so many samples: `~34.2 ms`, `too few`, or `-` for none.
pub fn estimated(figure: &str, samples: u64) -> String {
    match samples {
        0 => "-".into(),
        1..FEW_SAMPLES => "too few".into(),
        _ => format!("~{figure}"),
    }
}

/// Bytes per second, to three digits: `1.25 GB/s`.
pub fn bandwidth(bytes_per_second: f64) -> String {
    format!("{}/s", bytes_to_three_digits(bytes_per_second))
}

/// A number of bytes, to three digits: `640 B`, `1.25 GB`.
pub fn size(bytes: u64) -> String {
    if bytes < 1000 { format!("{bytes} B") } else { bytes_to_three_digits(bytes as f64) }
}

fn bytes_to_three_digits(mut value: f64) -> String {
    let mut prefix = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        if value >= 999.5 {
            value /= 1000.0;
            prefix = larger;
        }
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {prefix}B")
}

/// A truth value as a word.
pub fn yes_or_no(flag: bool) -> &'static str {
    if flag { "yes" } else { "no" }
}

/// The last few steps of a call path: `… > solve > exchange > pack > MPI_Send`.
pub fn call_path(frames: &[Frame]) -> String {
    last_steps(frames, Frame::label)
}

/// Joins the labels of a call path's last few steps, after an ellipsis if there are more.
pub(crate) fn last_steps<Step>(steps: &[Step], label_of: impl Fn(&Step) -> String) -> String {
    let skipped = steps.len().saturating_sub(STEPS_SHOWN);
    let mut labels = Vec::new();
    if skipped > 0 {
        labels.push(ELLIPSIS.to_owned());
    }
    labels.extend(steps[skipped..].iter().map(label_of));
    labels.join(" > ")
}

/// A count with its thousands marked: `1,234,567`.
pub fn count(number: u64) -> String {
    if number < 1000 {
        return number.to_string();
    }
    format!("{},{:03}", count(number / 1000), number % 1000)
}

/// Why a text is not a time. Each variant holds the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseTimeError {
    /// The text is not a number followed by a known unit.
    #[error("{0:?} is not a time; write a number and ns, us, ms or s, such as 1.5ms")]
    Malformed(String),
    /// The text is a number other than 0, and nothing follows it.
    #[error("{0} has no unit; add a unit (ns, us, ms or s), such as {0}ms")]
    NoUnit(String),
    /// The time is not a whole number of nanoseconds.
    #[error("{0} is finer than a nanosecond, the finest time in a trace")]
    TooFine(String),
    /// The time does not fit in a [`RunNs`].
    #[error("{0} is longer than any run")]
    TooLong(String),
}

/// Reads a time such as `1.5ms` exactly. The units are `ns`, `us` or `µs`, `ms` and `s`.
pub fn parse_time(text: &str) -> Result<RunNs, ParseTimeError> {
    let text = text.trim();
    let number_end = text.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(text.len());
    let (number, symbol) = text.split_at(number_end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let has_digits = !whole.is_empty() || !fraction.is_empty();
    if !has_digits || fraction.contains('.') {
        return Err(ParseTimeError::Malformed(text.into()));
    }
    let unit = match symbol.trim_start() {
        "ns" => NANOSECOND,
        // The micro sign and the Greek letter look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "" if number == "0" => NANOSECOND,
        "" => return Err(ParseTimeError::NoUnit(text.into())),
        _ => return Err(ParseTimeError::Malformed(text.into())),
    };
    let decimals = unit.decimals();
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > decimals {
        return Err(ParseTimeError::TooFine(text.into()));
    }
    // Moving the decimal point in the text loses no digit, as a float would.
    let nanoseconds = format!("0{whole}{fraction:0<decimals$}");
    nanoseconds.parse().map_err(|_| ParseTimeError::TooLong(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_times_keep_every_digit() {
        let cases = [
            (0, "0 ns"),
            (100, "100 ns"),
            (1000, "1 µs"),
            (20_030_000, "20.03 ms"),
            (10_000_000_001, "10.000000001 s"),
        ];
        for (ns, text) in cases {
            assert_eq!(exact(ns), text);
            assert_eq!(parse_time(text), Ok(ns as i64));
        }
    }

    #[test]
    fn durations_keep_three_digits_across_every_carry() {
        let cases = [
            (0, "0 ns"),
            (999, "999 ns"),
            (1000, "1.00 µs"),
            (1254, "1.25 µs"),
            (9995, "10.0 µs"),
            (999_499, "999 µs"),
            (999_500, "1.00 ms"),
            (34_210_000, "34.2 ms"),
            (1_500_000_000, "1.50 s"),
            (3_600_400_000_000, "3600 s"),
            (u64::MAX, "18446744074 s"),
        ];
        for (ns, text) in cases {
            assert_eq!(duration(ns), text);
        }
    }

    #[test]
    fn counts_have_commas() {
        assert_eq!([0, 999, 1000, 1_034_007].map(count), ["0", "999", "1,000", "1,034,007"]);
    }

    #[test]
    fn growth_names_what_comes_and_goes() {
        assert_eq!(growth(8.0, 9.0), "+12.5%");
        assert_eq!(growth(8.0, 2.0), "-75.0%");
        assert_eq!(growth(0.0, 2.0), "new");
        assert_eq!(growth(2.0, 0.0), "gone");
        assert_eq!(growth(0.0, 0.0), "-");
    }

    #[test]
    fn times_are_exact() {
        let cases = [
            ("0", 0),
            ("7ns", 7),
            ("1.25 µs", 1250),
            (".5us", 500),
            ("2.ms", 2_000_000),
            ("3.000ns", 3),
            ("9007199.254740993s", (1 << 53) + 1),
        ];
        for (text, ns) in cases {
            assert_eq!(parse_time(text), Ok(ns));
        }
    }

    #[test]
    fn bad_times_are_explained() {
        let cases = [
            ("5", "add a unit"),
            ("0.5ns", "finer than"),
            ("9223372037s", "longer than"),
            ("", "not a time"),
            (".s", "not a time"),
            ("1.2.3s", "not a time"),
            ("-1s", "not a time"),
            ("1h", "not a time"),
        ];
        for (text, cause) in cases {
            assert!(parse_time(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
