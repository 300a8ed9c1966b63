//! The README's chart: two columns of bars, with a row for each tracer.

use std::path::{Path, PathBuf};

use crate::support::SCRATCH;

/// Measures of the chart, in pixels.
const WIDTH: usize = 780;
const ROW_HEIGHT: usize = 26;
const FIRST_ROW_TOP: usize = 36;
const BOTTOM_MARGIN: usize = 10;
const LABELS_RIGHT: usize = 102;
const FIRST_COLUMN_LEFT: usize = 110;
const COLUMN_WIDTH: usize = 330;
const LONGEST_BAR: f64 = 280.0;
/// From the top of a row to the baseline of its text.
const BASELINE: usize = 14;

const TITLES: [&str; 2] = ["ns per event, on the program's thread", "CPU ns per event, whole process"];

/// One tracer's row.
pub struct Bar {
    pub label: String,
    pub is_ours: bool,
    /// One figure for each of [`TITLES`].
    pub ns: [f64; 2],
}

/// Draws the bars on one scale, and returns the file's path.
pub fn write(bars: &[Bar]) -> PathBuf {
    let height = FIRST_ROW_TOP + ROW_HEIGHT * bars.len() + BOTTOM_MARGIN;
    let most_ns = bars.iter().flat_map(|bar| bar.ns).fold(0.0, f64::max);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\" fill=\"#222\">\n<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    for (column, title) in TITLES.iter().enumerate() {
        let x = FIRST_COLUMN_LEFT + COLUMN_WIDTH * column;
        svg += &format!("<text x=\"{x}\" y=\"22\" font-weight=\"bold\">{title}</text>\n");
        for (row, bar) in bars.iter().enumerate() {
            let y = FIRST_ROW_TOP + ROW_HEIGHT * row;
            let baseline = y + BASELINE;
            let ns = bar.ns[column];
            let width = LONGEST_BAR * ns / most_ns;
            let colour = if bar.is_ours { "#1f6feb" } else { "#9aa4af" };
            svg +=
                &format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width:.1}\" height=\"18\" fill=\"{colour}\"/>");
            svg += &format!("<text x=\"{:.1}\" y=\"{baseline}\">{ns:.1}</text>\n", x as f64 + width + 5.0);
            if column == 0 {
                let label = &bar.label;
                svg += &format!(
                    "<text x=\"{LABELS_RIGHT}\" y=\"{baseline}\" text-anchor=\"end\">{label}</text>\n"
                );
            }
        }
    }
    svg += "</svg>\n";
    let path = Path::new(SCRATCH).join("peers.svg");
    std::fs::write(&path, svg).unwrap();
    path
}
