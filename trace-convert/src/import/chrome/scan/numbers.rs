//! Decimal numbers as exact integers. A double would lose the nanoseconds of a date.

use super::swar::{Digits, leading_digits};

/// The quick way takes this many digits before the point at most, so that a thousand times as much fits a `u64`.
const MAX_QUICK_DIGITS: usize = 16;
/// A microsecond is ten to this power nanoseconds.
const NANOSECOND_DIGITS: i64 = 3;

/// The integer that is all of `bytes`, if it is one and fits.
#[inline(always)]
pub fn parse_integer(bytes: &[u8]) -> Option<i64> {
    let is_negative = bytes.first() == Some(&b'-');
    let unsigned = &bytes[usize::from(is_negative)..];
    let Digits { len, value } = leading_digits(unsigned);
    if len == 0 || len != unsigned.len() {
        return None;
    }
    let value = if is_negative { -i128::from(value) } else { i128::from(value) };
    value.try_into().ok()
}

/// A decimal number of microseconds as the nearest nanosecond. A tie goes to the even one.
#[inline]
pub fn parse_microseconds(bytes: &[u8]) -> Option<i64> {
    let Digits { len, value: whole } = leading_digits(bytes);
    if !(1..=MAX_QUICK_DIGITS).contains(&len) {
        return parse_any_microseconds(bytes.trim_ascii());
    }
    let digit = |byte: u8| u64::from(byte - b'0');
    let fraction_ns = match bytes[len..] {
        [] => 0,
        [b'.', a @ b'0'..=b'9'] => 100 * digit(a),
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9'] => 100 * digit(a) + 10 * digit(b),
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9'] => {
            100 * digit(a) + 10 * digit(b) + digit(c)
        }
        _ => return parse_any_microseconds(bytes.trim_ascii()),
    };
    (whole * 1000 + fraction_ns).try_into().ok()
}

/// The slow twin of [`parse_microseconds`], which also takes signs, exponents and any number of digits.
fn parse_any_microseconds(bytes: &[u8]) -> Option<i64> {
    let (sign, unsigned) = match bytes {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] => (1, rest),
        _ => (1, bytes),
    };
    let mut around_e = unsigned.splitn(2, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let mantissa = around_e.next()?;
    let exponent: i16 = match around_e.next() {
        Some(text) => str::from_utf8(text).ok()?.parse().ok()?,
        None => 0,
    };
    let mut around_point = mantissa.splitn(2, |&byte| byte == b'.');
    let whole = around_point.next()?;
    let fraction = around_point.next().unwrap_or_default();
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return None;
    }

    // This many digits are before the point once the number is in nanoseconds.
    let Ok(kept_digits) = usize::try_from(whole.len() as i64 + i64::from(exponent) + NANOSECOND_DIGITS)
    else {
        return Some(0);
    };
    let mut digits = whole.iter().chain(fraction).map(|digit| i64::from(digit - b'0'));
    let mut ns = 0_i64;
    for _ in 0..kept_digits {
        ns = ns.checked_mul(10)?.checked_add(digits.next().unwrap_or(0))?;
    }
    let rounds_up = match digits.next() {
        Some(6..) => true,
        Some(5) => ns % 2 == 1 || digits.any(|digit| digit > 0),
        _ => false,
    };
    Some(sign * ns.checked_add(rounds_up.into())?)
}

#[cfg(test)]
mod tests {
    use super::super::swar::bare_length;
    use super::*;

    #[test]
    fn microseconds_become_exact_nanoseconds() {
        let cases = [
            ("1750000000000010.101", 1_750_000_000_000_010_101),
            ("68.0", 68_000),
            ("7.", 7000),
            (" 12 ", 12_000),
            ("-1.5", -1500),
            ("+.25", 250),
            ("0.0005", 0),
            ("0.0015", 2),
            ("0.00050001", 1),
            ("1.75E+15", 1_750_000_000_000_000_000),
            ("25e-4", 2),
            ("1e-300", 0),
        ];
        for (text, wanted) in cases {
            assert_eq!(parse_microseconds(text.as_bytes()), Some(wanted), "{text}");
        }
        for text in ["", ".", "-", "1,5", "1.2.3", "12us", "0x10", "NaN", "1e", "1e16", "99999999999999999"] {
            assert_eq!(parse_microseconds(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn numbers_of_every_length_are_read_as_the_standard_library_reads_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let len = rng.usize(1..22);
            let random_byte =
                |_| if rng.u8(..30) == 0 { *rng.choice(b"-./;e").unwrap() } else { rng.u8(b'0'..=b'9') };
            let mut bytes: Vec<u8> = (0..len).map(random_byte).collect();
            // JSON has no leading zeros, so those past 19 digits need not be read.
            if len > 19 {
                bytes[0] = b'1';
            }
            let text = str::from_utf8(&bytes).unwrap();
            assert_eq!(parse_integer(&bytes), text.parse().ok(), "{text}");
            assert_eq!(parse_microseconds(&bytes), parse_any_microseconds(&bytes), "{text}");
            assert_eq!(bare_length(format!("{text}, 12345678").as_bytes()), Some(bytes.len()));
        }
    }
}
