//! The figures that the benchmark takes, and the targets that it holds them against.

use std::fmt;

/// How much to measure.
pub struct Scale {
    pub rounds: usize,
    /// Timed events in each run.
    pub events: u64,
}

/// One quantity, measured once in each round. It prints as "median (least to most)".
#[derive(Default)]
pub struct Measurements(Vec<f64>);

impl Measurements {
    pub fn push(&mut self, figure: f64) {
        self.0.push(figure);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    pub fn median(&self) -> Option<f64> {
        self.sorted().get(self.count() / 2).copied()
    }

    /// Each round's figure, converted.
    pub fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        self.0.iter().map(|&figure| convert(figure)).collect()
    }

    /// The ratio to `other` within each round, in which both have met the same noise.
    pub fn over(&self, other: &Self) -> Self {
        self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect()
    }
}

impl FromIterator<f64> for Measurements {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        Self(figures.into_iter().collect())
    }
}

impl fmt::Display for Measurements {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sorted = self.sorted();
        let (Some(least), Some(most)) = (sorted.first(), sorted.last()) else {
            return out.write_str("not measured");
        };
        let median = sorted[sorted.len() / 2];
        let digits = out.precision().unwrap_or(1);
        let width = out.width().unwrap_or(0);
        let text = format!("{median:.digits$} ({least:.digits$} to {most:.digits$})");
        write!(out, "{text:<width$}")
    }
}

/// A line with a verdict for each target. A figure is `None` if it could not be measured.
#[derive(Default)]
pub struct Targets {
    lines: Vec<String>,
}

impl Targets {
    pub fn at_most(&mut self, label: &str, figure: Option<f64>, limit: f64) {
        let verdict = verdict(figure, |figure| figure <= limit);
        self.lines.push(format!("  {label:<26} at most {limit:.2}: {verdict}"));
    }

    pub fn at_least(&mut self, label: &str, figure: Option<f64>, limit: f64) {
        let verdict = verdict(figure, |figure| figure >= limit);
        self.lines.push(format!("  {label:<26} at least {limit:.2}: {verdict}"));
    }

    pub fn print(&self) {
        println!("\nTargets\n{}", self.lines.join("\n"));
    }
}

fn verdict(figure: Option<f64>, meets_target: impl Fn(f64) -> bool) -> String {
    match figure {
        Some(figure) if meets_target(figure) => format!("{figure:.2}, met"),
        Some(figure) => format!("{figure:.2}, MISSED"),
        None => "not measured: a program that it needs is not installed".into(),
    }
}
