//! A plain timeline as the template's values: one SVG path for each kind of cell.

use std::collections::BTreeMap;

use minijinja::{Value, context};
use trace_core::Category;
use trace_core::text::brief;

use crate::document::{PlainTimeline, TimelineCell};
use crate::units::exact;

/// Where the cells begin, in the units of the SVG. The rows' labels are to the left.
const CELLS_LEFT: f64 = 160.0;
/// How wide the cells are together.
const CELLS_WIDTH: f64 = 810.0;
/// Where the cells begin. The times are above.
const CELLS_TOP: f64 = 24.0;
/// The rows together are at most this high.
const MOST_HEIGHT: f64 = 448.0;
/// One row is at most this high.
const MOST_ROW_HEIGHT: f64 = 28.0;
/// The labels of two rows are at least this far apart.
const LABEL_HEIGHT: f64 = 13.0;
/// A row's label has at most this many characters.
const LABEL_CHARS: usize = 25;
/// The axis has at most this many steps of time.
const MOST_STEPS: u64 = 8;

/// The template's values for `timeline`.
pub fn timeline(timeline: &PlainTimeline) -> Value {
    let columns = timeline.rows.first().map_or(1, |row| row.cells.len().max(1));
    let row_height = (MOST_HEIGHT / timeline.rows.len() as f64).min(MOST_ROW_HEIGHT).floor();
    let rows_per_label = (LABEL_HEIGHT / row_height).ceil() as usize;
    let mut labels = Vec::new();
    for (index, row) in timeline.rows.iter().enumerate().step_by(rows_per_label) {
        let y = CELLS_TOP + (index as f64 + 0.5) * row_height;
        labels.push(context! { y, text => brief(&row.label, LABEL_CHARS) });
    }
    let column_width = CELLS_WIDTH / columns as f64;
    context! {
        kind => "timeline",
        height => CELLS_TOP + row_height * timeline.rows.len() as f64,
        transform => format!("translate({CELLS_LEFT} {}) scale({column_width} {row_height})", CELLS_TOP + row_height / 2.0),
        labels => Value::from_iter(labels),
        ticks => ticks(timeline, columns),
        paths => paths(timeline),
    }
}

/// For each kind of cell, a path with a horizontal stroke for each run of such cells. Its units are columns and rows.
fn paths(timeline: &PlainTimeline) -> Value {
    let mut strokes = BTreeMap::<TimelineCell, String>::new();
    for (row, contents) in timeline.rows.iter().enumerate() {
        let mut column = 0;
        for cells in contents.cells.chunk_by(|a, b| a == b) {
            *strokes.entry(cells[0]).or_default() += &format!("M{column} {row}h{}", cells.len());
            column += cells.len();
        }
    }
    let mut paths = Vec::new();
    for (cell, strokes) in strokes {
        let (class, words) = match cell {
            TimelineCell::In(category) => class_and_words(category),
            TimelineCell::Outside => ("outside", "in no recorded call"),
            TimelineCell::Absent => continue,
        };
        paths.push(context! { class, words, strokes });
    }
    Value::from_iter(paths)
}

/// The class in `style.css` that gives a category its colour, and the category's name in the legend.
fn class_and_words(category: Category) -> (&'static str, &'static str) {
    match category {
        Category::User => ("useful", "the program's code"),
        Category::Mpi => ("mpi", "MPI"),
        Category::OpenMp => ("openmp", "OpenMP"),
        Category::DeviceApi => ("runtime", "calls to a device"),
        Category::Kernel => ("kernel", "kernels"),
        Category::Copy => ("transfer", "copies"),
        Category::Io => ("io", "files"),
        Category::Tracer => ("tracer", "rtrace itself"),
        Category::Lock => ("lock", "locks"),
        Category::Idle => ("idle", "waits for work"),
    }
}

/// The round times within the timeline, with their places.
fn ticks(timeline: &PlainTimeline, columns: usize) -> Value {
    let from_ns = timeline.from.max(0) as u64;
    let length_ns = timeline.column_ns.saturating_mul(columns as u64);
    let least_step_ns = length_ns.div_ceil(MOST_STEPS).max(1);
    let power_of_ten = 10_u64.pow(least_step_ns.ilog10());
    let mut round_steps = [1, 2, 5].into_iter().map(|factor| factor * power_of_ten);
    let step_ns = round_steps.find(|&step_ns| step_ns >= least_step_ns).unwrap_or(10 * power_of_ten);
    let mut ticks = Vec::new();
    for step in from_ns.div_ceil(step_ns)..=from_ns.saturating_add(length_ns) / step_ns {
        let time_ns = step * step_ns;
        let x = CELLS_LEFT + CELLS_WIDTH * (time_ns - from_ns) as f64 / length_ns as f64;
        ticks.push(context! { x => format!("{x:.1}"), text => exact(time_ns) });
    }
    Value::from_iter(ticks)
}
