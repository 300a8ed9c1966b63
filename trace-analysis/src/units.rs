//! Times, counts and paths as people write them.

use trace_core::RunNs;

use crate::Frame;

const UNITS: [(&str, u64); 4] = [("ns", 1), ("µs", 1_000), ("ms", 1_000_000), ("s", 1_000_000_000)];

/// A length of time to three significant digits, or whole seconds past that: `34.2 ms`.
pub fn duration(ns: u64) -> String {
    if ns < 1000 {
        return format!("{ns} ns");
    }
    let rounded = |step: u64| ns / step + u64::from(ns % step >= step / 2);
    for (unit, size) in &UNITS[1..] {
        for (decimals, scale) in [(2, 100), (1, 10), (0, 1)] {
            match rounded(size / scale) {
                1000.. => {}
                digits if decimals == 0 => return format!("{digits} {unit}"),
                digits => return format!("{}.{:0decimals$} {unit}", digits / scale, digits % scale),
            }
        }
    }
    format!("{} s", rounded(1_000_000_000))
}

/// A time with all its digits, in a form that [`parse_time`] reads back: `1.2345 ms`.
pub fn exact(ns: u64) -> String {
    let (unit, size) = UNITS.into_iter().rfind(|&(_, size)| size <= ns).unwrap_or(UNITS[0]);
    let digits = format!("{}.{:02$}", ns / size, ns % size, size.ilog10() as usize);
    format!("{} {unit}", digits.trim_end_matches('0').trim_end_matches('.'))
}

/// The same as one word for a command line: `1.2345us`.
pub fn typed_time(ns: u64) -> String {
    exact(ns).replace(' ', "").replace('µ', "u")
}

/// A difference of times, with its sign: `+34.2 ms`.
pub fn signed(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { '-' } else { '+' }, duration(ns.abs().round() as u64))
}

/// How one amount differs from an earlier one: `+12.5%`.
pub fn growth(before: f64, after: f64) -> String {
    match (before > 0.0, after > 0.0) {
        (true, true) => format!("{:+.1}%", 100.0 * (after / before - 1.0)),
        (false, true) => "new".into(),
        (true, false) => "gone".into(),
        (false, false) => "-".into(),
    }
}

/// A part of 1: `12.5%`.
pub fn percent(part: f64) -> String {
    format!("{:.1}%", 100.0 * part)
}

/// The last few steps of a call path.
pub fn call_path(frames: &[Frame]) -> String {
    let skipped = frames.len().saturating_sub(4);
    let labels = frames[skipped..].iter().map(Frame::label);
    (skipped > 0).then(|| "…".to_owned()).into_iter().chain(labels).collect::<Vec<_>>().join(" > ")
}

/// A count with its thousands marked: `1,234,567`.
pub fn count(n: u64) -> String {
    match n {
        ..1000 => n.to_string(),
        _ => format!("{},{:03}", count(n / 1000), n % 1000),
    }
}

/// Reads a time such as `1.5ms` exactly. The units are `ns`, `us` or `µs`, `ms` and `s`.
pub fn parse_time(text: &str) -> Result<RunNs, String> {
    let text = text.trim();
    let not_a_time = || format!("{text:?} is not a time; write a number and ns, us, ms or s, such as 1.5ms");
    let (number, unit) = text.split_at(text.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err(not_a_time());
    }
    let decimals = match unit.trim_start() {
        "ns" => 0,
        // The micro sign and the Greek letter look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" => 3,
        "ms" => 6,
        "s" => 9,
        "" if number == "0" => 0,
        "" => return Err(format!("{text} has no unit; add a unit (ns, us, ms or s), such as {text}ms")),
        _ => return Err(not_a_time()),
    };
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > decimals {
        return Err(format!("{text} is finer than a nanosecond, the finest time in a trace"));
    }
    format!("0{whole}{fraction:0<decimals$}").parse().map_err(|_| format!("{text} is longer than any run"))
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
            assert_eq!((exact(ns).as_str(), parse_time(text)), (text, Ok(ns as i64)));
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
            assert!(parse_time(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
