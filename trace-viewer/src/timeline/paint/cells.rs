//! Answers as images, with one column of texels for each bin. A cell is one texel.
//!
//! A bin's snapshot is one instant in it, picked by a hash. Showing what was open at that instant is fair to time.

use egui::{Color32, ColorImage};
use trace_core::zoom::{BINS, Tile, TileKey};
use trace_core::{Category, NameId};
use trace_source::{Activity, BandImage};

use crate::theme::{Palette, category_color};
use crate::timeline::caches::colors::Colors;

/// The height of an activity image, in texels.
const ACTIVITY_ROWS: usize = 20;

/// The cells of a tile that its listed spans, which are painted as shapes, already take care of.
struct ListedCells {
    /// For each cell, whether a listed span has any part of it.
    is_touched: Vec<bool>,
    /// For each cell, whether a listed span is open at its snapshot.
    holds_snapshot: Vec<bool>,
    /// For each bin, the time that the listed spans of all depths spend in it.
    ns_by_bin: [u64; BINS],
}

impl ListedCells {
    fn of(tile: &Tile, rows: usize) -> Self {
        let key = tile.key;
        let snapshots = key.snapshot_times();
        let mut cells = Self {
            is_touched: vec![false; BINS * rows],
            holds_snapshot: vec![false; BINS * rows],
            ns_by_bin: [0; BINS],
        };
        for span in tile.spans.iter().filter(|span| (span.depth as usize) < rows) {
            let last_ns = span.end.saturating_sub(1).max(span.start);
            let bins = key.bin_of(span.start)..=key.bin_of(last_ns);
            for (bin, snapshot) in bins.clone().zip(&snapshots[bins]) {
                let cell = span.depth as usize * BINS + bin;
                cells.is_touched[cell] = true;
                cells.holds_snapshot[cell] |= (span.start..span.end).contains(snapshot);
                let from = span.start.max(key.bin_start(bin));
                let to = span.end.min(key.bin_start(bin + 1));
                cells.ns_by_bin[bin] = cells.ns_by_bin[bin].saturating_add(to.saturating_sub(from));
            }
        }
        cells
    }
}

/// The calls in `tile` that are too short to be shapes, with a row for each depth. `None` if it has none.
///
/// A cell has the colour of the call at its bin's snapshot. Where the snapshot misses calls that are there, the
/// cell is `ghost`, so that none is left out.
pub fn tile_image(
    tile: &Tile,
    is_nested: bool,
    ghost: Color32,
    color_of: impl Fn(NameId) -> Color32,
) -> Option<ColorImage> {
    let rows = tile.rows();
    let listed = ListedCells::of(tile, rows);
    let busy_ns = |bin: usize| tile.shares.iter().map(|(_, ns)| u128::from(ns[bin])).sum::<u128>();
    let mut pixels = vec![Color32::TRANSPARENT; BINS * rows];
    for (bin, &depth) in tile.depths.iter().enumerate() {
        let depth = usize::from(depth);
        // Under a call are its callers. Under a busy lane, the lanes may be idle: they are, if the listed spans
        // account for all the time.
        let has_calls_at_every_depth = is_nested || busy_ns(bin) > listed.ns_by_bin[bin].into();
        for row in 0..depth {
            let cell = row * BINS + bin;
            if listed.holds_snapshot[cell] {
                continue;
            }
            let has_call = has_calls_at_every_depth || row + 1 == depth;
            match tile.path(bin).get(row) {
                Some(&name) if name != NameId::NONE => pixels[cell] = color_of(name),
                _ if has_call && !listed.is_touched[cell] => pixels[cell] = ghost,
                _ => {}
            }
        }
    }
    if pixels.iter().all(|&pixel| pixel == Color32::TRANSPARENT) {
        return None;
    }
    Some(ColorImage::new([BINS, rows], pixels))
}

/// A stacked chart of the exact time in each category, and of the running of threads that have only samples. The rest of
/// the tracks that exist is outside recorded calls. A search dims all of it.
pub fn activity_image(activity: &Activity, key: TileKey, all_colors: &Colors) -> Option<ColorImage> {
    let palette = all_colors.palette();
    let mut colors = Category::ALL.map(category_color).to_vec();
    colors.push(palette.states[0]);
    if all_colors.is_searching() {
        colors.fill(palette.dimmed);
    }
    let snapshots = key.snapshot_times();
    let bin_ns = key.bin_ns() as f64;
    let mut pixels = vec![Color32::TRANSPARENT; BINS * ACTIVITY_ROWS];
    for (bin, shares) in activity.shares.iter().enumerate() {
        if activity.tracks[bin] == 0 {
            continue;
        }
        let running_ns = activity.running.get(bin).unwrap_or(&0);
        let shares: [f64; Category::ALL.len() + 1] =
            std::array::from_fn(|index| *shares.get(index).unwrap_or(running_ns) as f64);
        let full_ns = (bin_ns * f64::from(activity.tracks[bin])).max(shares.iter().sum());
        // Each bin rounds at another height, so that a share under one texel still gets its paint.
        let dither = ((snapshots[bin] - key.bin_start(bin)) as f64 + 0.5) / bin_ns;
        for height in 0..ACTIVITY_ROWS {
            let ns_below = (height as f64 + dither) / ACTIVITY_ROWS as f64 * full_ns;
            let row = ACTIVITY_ROWS - 1 - height;
            pixels[row * BINS + bin] = match stacked_share_at(&shares, ns_below) {
                Some(category) => colors[category],
                None if height == 0 && activity.touched[bin] => {
                    all_colors.outside().blend(all_colors.ghost())
                }
                None => all_colors.outside(),
            };
        }
    }
    Some(ColorImage::new([BINS, ACTIVITY_ROWS], pixels))
}

/// The index of the share that is at `height` when the shares are stacked.
fn stacked_share_at(shares: &[f64], mut height: f64) -> Option<usize> {
    for (index, share) in shares.iter().enumerate() {
        height -= share;
        if height < 0.0 {
            return Some(index);
        }
    }
    None
}

/// Each cell in the colour of the region at its snapshot. `region_colors` has one for each of the band's regions.
pub fn band_image(
    band: &BandImage,
    columns: usize,
    region_colors: &[Color32],
    colors: &Colors,
) -> Option<ColorImage> {
    let palette = colors.palette();
    let color_of = |&cell: &u16| match region_colors.get(usize::from(cell)) {
        Some(&color) => color,
        None if cell == BandImage::OUTSIDE => colors.outside(),
        None if cell == BandImage::IDLE => palette.raised,
        None => palette.canvas,
    };
    checked_image(columns, band.snapshots.iter().map(color_of).collect())
}

/// Each cell shaded by how busy its busiest track is.
pub fn stragglers_image(band: &BandImage, columns: usize, palette: &Palette) -> Option<ColorImage> {
    let scale: [Color32; 256] = std::array::from_fn(|busy| palette.heat((busy as f32 / 255.0).powi(2)));
    let color_of = |(&cell, &busy): (&u16, &u8)| {
        if cell == BandImage::ABSENT { palette.canvas } else { scale[usize::from(busy)] }
    };
    checked_image(columns, band.snapshots.iter().zip(&band.busiest).map(color_of).collect())
}

/// An image, if the pixels make whole rows. Those of an answer from another machine might not.
fn checked_image(columns: usize, pixels: Vec<Color32>) -> Option<ColorImage> {
    let rows = pixels.len().checked_div(columns)?;
    if rows == 0 || rows * columns != pixels.len() {
        return None;
    }
    Some(ColorImage::new([columns, rows], pixels))
}
