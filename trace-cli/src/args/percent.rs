//! Flags whose value is a percentage.

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a percentage; write a number such as 5 or 0.5")]
pub struct NotAPercentage(String);

/// Reads a number that is not negative, with or without a percent sign.
pub fn parse_percent(text: &str) -> Result<f64, NotAPercentage> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err(NotAPercentage(text.into())),
    }
}
