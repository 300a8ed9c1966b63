//! The README's chart.

use std::path::{Path, PathBuf};

use crate::support::SCRATCH;

const ROW: usize = 26;
const TITLES: [&str; 2] = ["ns per event, on the program's thread", "CPU ns per event, whole process"];

pub struct Bar {
    pub label: String,
    pub is_ours: bool,
    /// One for each of [`TITLES`].
    pub ns: [f64; 2],
}

/// Draws the bars on one scale, and returns the file's path.
pub fn write(bars: &[Bar]) -> PathBuf {
    let (height, most) = (ROW * bars.len() + 46, bars.iter().flat_map(|bar| bar.ns).fold(0.0, f64::max));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"780\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\" fill=\"#222\">\n<rect width=\"780\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    for (side, title) in TITLES.iter().enumerate() {
        let x = 110 + 330 * side;
        svg += &format!("<text x=\"{x}\" y=\"22\" font-weight=\"bold\">{title}</text>\n");
        for (bar, y) in bars.iter().zip((36..).step_by(ROW)) {
            let (ns, colour, line) = (bar.ns[side], if bar.is_ours { "#1f6feb" } else { "#9aa4af" }, y + 14);
            let width = 280.0 * ns / most;
            svg +=
                &format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width:.1}\" height=\"18\" fill=\"{colour}\"/>");
            svg += &format!("<text x=\"{:.1}\" y=\"{line}\">{ns:.1}</text>\n", x as f64 + width + 5.0);
            if side == 0 {
                svg += &format!("<text x=\"102\" y=\"{line}\" text-anchor=\"end\">{}</text>\n", bar.label);
            }
        }
    }
    let path = Path::new(SCRATCH).join("peers.svg");
    std::fs::write(&path, svg + "</svg>\n").unwrap();
    path
}
