//! Where the lines and the ticks of a chart go, in the units of its SVG.

use std::ops::Range;

use minijinja::{Value, context};

use crate::document::{Chart, ChartLine, ValueAxis};
use crate::units::count;

/// The plot's left and right edges. `page.html` draws the grid to match.
const PLOT_X: Range<f64> = 64.0..456.0;
/// The plot's bottom and top edges.
const PLOT_Y: Range<f64> = 226.0..14.0;
/// The labels of two sizes are at least this far apart.
const LEAST_LABEL_GAP: f64 = 36.0;
/// The vertical axis has at most this many steps.
const MOST_STEPS: f64 = 6.0;

/// The template's values for `chart`.
pub fn chart(chart: &Chart) -> Value {
    let octaves: Vec<f64> = chart.sizes.iter().map(|&size| (size as f64).log2()).collect();
    let extent = octaves.first().copied().unwrap_or(0.0)..octaves.last().copied().unwrap_or(1.0);
    let xs: Vec<f64> = octaves.iter().map(|&octave| rescaled(octave, &extent, &PLOT_X)).collect();
    let scale = Scale::fitting(chart);

    let mut size_ticks = Vec::new();
    let mut last_x = f64::INFINITY;
    // From the right, so that the largest size always has its label.
    for (&size, &x) in chart.sizes.iter().zip(&xs).rev() {
        if last_x - x >= LEAST_LABEL_GAP {
            size_ticks.push(context! { x => coordinate(x), text => count(size as u64) });
            last_x = x;
        }
    }
    let lines =
        chart.lines.iter().enumerate().filter_map(|(index, line)| self::line(index, line, &xs, &scale));
    context! {
        title => chart.title,
        size_label => chart.size_label.as_str(),
        size_ticks => Value::from_iter(size_ticks),
        value_ticks => scale.ticks(),
        lines => Value::from_iter(lines),
    }
}

/// The points of a chart's line with this `index`, if it has any.
fn line(index: usize, line: &ChartLine, xs: &[f64], scale: &Scale) -> Option<Value> {
    let mut points = Vec::new();
    for (&x, value) in xs.iter().zip(&line.values) {
        if let Some(value) = *value {
            points.push(format!("{},{}", coordinate(x), coordinate(scale.y_of(value))));
        }
    }
    if points.is_empty() {
        return None;
    }
    let class = if line.is_ideal { "ideal".into() } else { format!("line{index}") };
    // A subpath of no length is drawn as its round cap, which makes a dot.
    let dots: String = points.iter().map(|point| format!("M{point}h0")).collect();
    Some(context! { name => line.name, class, points => points.join(" "), dots })
}

/// A chart's vertical axis. A level is a share itself, or the binary logarithm of a factor.
struct Scale {
    axis: ValueAxis,
    /// The levels at the bottom and at the top, which are whole multiples of `step`.
    levels: Range<f64>,
    /// The difference between the levels of two ticks.
    step: f64,
}

impl Scale {
    /// A scale that holds all values of `chart`, and 1.
    fn fitting(chart: &Chart) -> Self {
        let values = || chart.lines.iter().flat_map(|line| line.values.iter().flatten().copied());
        let least = values().fold(1.0, f64::min);
        let most = values().fold(1.0, f64::max);
        let (bottom, top, mut step) = match chart.axis {
            ValueAxis::Factor => (least.log2(), most.log2(), 1.0),
            ValueAxis::Share => (0.0, most, 0.25),
        };
        while (top - bottom) / step > MOST_STEPS {
            step *= 2.0;
        }
        let levels = (bottom / step).floor() * step..(top / step).ceil() * step;
        Self { axis: chart.axis, levels, step }
    }

    fn y_of(&self, value: f64) -> f64 {
        let level = match self.axis {
            ValueAxis::Factor => value.log2(),
            ValueAxis::Share => value,
        };
        rescaled(level, &self.levels, &PLOT_Y)
    }

    fn ticks(&self) -> Value {
        let steps = ((self.levels.end - self.levels.start) / self.step).round() as usize;
        let mut ticks = Vec::new();
        for index in 0..=steps {
            let level = self.levels.start + index as f64 * self.step;
            let text = match self.axis {
                ValueAxis::Factor if level < 0.0 => format!("1/{}×", (-level).exp2()),
                ValueAxis::Factor => format!("{}×", level.exp2()),
                ValueAxis::Share => format!("{:.0}%", 100.0 * level),
            };
            ticks.push(context! { y => coordinate(rescaled(level, &self.levels, &PLOT_Y)), text });
        }
        Value::from_iter(ticks)
    }
}

/// The place in `to` that `value` has in `from`.
fn rescaled(value: f64, from: &Range<f64>, to: &Range<f64>) -> f64 {
    to.start + (value - from.start) / (from.end - from.start) * (to.end - to.start)
}

fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}
