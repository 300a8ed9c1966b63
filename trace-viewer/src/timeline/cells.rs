//! Tiles as images, one column for each bin.

use egui::{Color32, ColorImage};
use trace_core::zoom::{BINS, Tile, TileKey};
use trace_core::{Category, NameId};
use trace_query::{Activity, BandImage};

use crate::look::{GHOST, Palette, category_color};

/// The height of an activity image.
const LEVELS: usize = 20;

/// The calls in `tile` that are too short to be shapes, or nothing if it has none.
///
/// A cell has the colour of the call at its bin's sample, which is fair to time. Where the sample
/// misses calls that are there, the cell is `ghost`, so that none is left out.
pub fn of_tile(
    tile: &Tile,
    nested: bool,
    ghost: Color32,
    color: impl Fn(NameId) -> Color32,
) -> Option<ColorImage> {
    let (key, rows) = (tile.key, tile.rows());
    let samples = key.sample_times();
    let (mut touched, mut sampled) = (vec![false; BINS * rows], vec![false; BINS * rows]);
    let mut listed_ns = [0_u64; BINS];
    for span in tile.spans.iter().filter(|span| (span.depth as usize) < rows) {
        for bin in key.bin_of(span.start)..=key.bin_of(span.end.saturating_sub(1).max(span.start)) {
            let cell = span.depth as usize * BINS + bin;
            touched[cell] = true;
            sampled[cell] |= (span.start..span.end).contains(&samples[bin]);
            let overlap =
                span.end.min(key.bin_start(bin + 1)).saturating_sub(span.start.max(key.bin_start(bin)));
            listed_ns[bin] = listed_ns[bin].saturating_add(overlap);
        }
    }
    let mut pixels = vec![Color32::TRANSPARENT; BINS * rows];
    for (bin, &depth) in tile.depths.iter().enumerate() {
        // Under a call are its callers. Under a busy lane, the lanes may be idle: they are, if the
        // listed spans account for all the time.
        let all_rows = nested
            || tile.shares.iter().map(|(_, ns)| u128::from(ns[bin])).sum::<u128>() > listed_ns[bin].into();
        for row in 0..depth.into() {
            let cell = row * BINS + bin;
            match tile.path(bin).get(row) {
                _ if sampled[cell] => {}
                Some(&name) if name != NameId::NONE => pixels[cell] = color(name),
                _ if !touched[cell] && (all_rows || row + 1 == usize::from(depth)) => pixels[cell] = ghost,
                _ => {}
            }
        }
    }
    pixels.iter().any(|&pixel| pixel != Color32::TRANSPARENT).then(|| ColorImage::new([BINS, rows], pixels))
}

/// A stacked chart of the exact time in each category. It is full where all tracks that exist are busy.
pub fn of_activity(activity: &Activity, key: TileKey) -> Option<ColorImage> {
    let (colors, samples) = (Category::ALL.map(category_color), key.sample_times());
    let mut pixels = vec![Color32::TRANSPARENT; BINS * LEVELS];
    for (bin, shares) in activity.shares.iter().enumerate().filter(|&(bin, _)| activity.touched[bin]) {
        let shares = shares.map(|ns| ns as f64);
        let full = (key.bin_ns() as f64 * f64::from(activity.tracks[bin])).max(shares.iter().sum());
        // Each bin rounds at another height, so that a share under one level still gets its paint.
        let offset = (samples[bin] - key.bin_start(bin)) as f64 + 0.5;
        for level in 0..LEVELS {
            let mut ns = (level as f64 + offset / key.bin_ns() as f64) / LEVELS as f64 * full;
            let category = shares.iter().position(|share| {
                ns -= share;
                ns < 0.0
            });
            let idle = if level == 0 { GHOST } else { Color32::TRANSPARENT };
            pixels[(LEVELS - 1 - level) * BINS + bin] = category.map_or(idle, |category| colors[category]);
        }
    }
    activity.touched.contains(&true).then(|| ColorImage::new([BINS, LEVELS], pixels))
}

/// Each cell in the colour of its sampled region. `colors` has one for each of the band's regions.
pub fn of_band(
    band: &BandImage,
    columns: usize,
    colors: &[Color32],
    palette: &Palette,
) -> Option<ColorImage> {
    let color = |&cell: &u16| match colors.get(usize::from(cell)) {
        Some(&color) => color,
        None if cell == BandImage::OUTSIDE => palette.raised,
        None => palette.canvas,
    };
    image(columns, band.sampled.iter().map(color).collect())
}

/// Each cell by how busy its busiest track is.
pub fn of_stragglers(band: &BandImage, columns: usize, palette: &Palette) -> Option<ColorImage> {
    let scale: [Color32; 256] = std::array::from_fn(|busy| palette.heat((busy as f32 / 255.0).powi(2)));
    let color = |(&cell, &busy): (&u16, &u8)| {
        if cell == BandImage::ABSENT { palette.canvas } else { scale[usize::from(busy)] }
    };
    image(columns, band.sampled.iter().zip(&band.busiest).map(color).collect())
}

fn image(columns: usize, pixels: Vec<Color32>) -> Option<ColorImage> {
    let rows =
        pixels.len().checked_div(columns).filter(|rows| *rows > 0 && rows * columns == pixels.len())?;
    Some(ColorImage::new([columns, rows], pixels))
}
