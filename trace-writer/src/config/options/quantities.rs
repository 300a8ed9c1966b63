//! Sizes and durations in options' values, such as `1.5G` and `10us`. Units are read in any case.

/// The bytes in a size. Every unit is a power of 1024, whether it is written `K`, `KB` or `KiB`.
pub(super) fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = split_number_and_unit(text)?;
    let unit_prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let unit_bytes: u64 = match unit_prefix {
        "" => 1,
        "k" => 1 << 10,
        "m" => 1 << 20,
        "g" => 1 << 30,
        "t" => 1 << 40,
        _ => return None,
    };
    Some((number * unit_bytes as f64).round() as u64)
}

/// The nanoseconds in a duration, which must have a unit.
pub(super) fn parse_duration_ns(text: &str) -> Option<u64> {
    let (number, unit) = split_number_and_unit(text)?;
    let unit_ns = match unit.as_str() {
        "ns" => 1.0,
        // The micro sign and the Greek letter mu look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
        "ms" => 1e6,
        "s" => 1e9,
        "min" => 60e9,
        "h" => 3600e9,
        _ => return None,
    };
    Some((number * unit_ns).round() as u64)
}

/// The number that `text` starts with, and the rest in lower case.
fn split_number_and_unit(text: &str) -> Option<(f64, String)> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}
