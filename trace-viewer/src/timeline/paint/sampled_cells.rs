//! A tile of samples as an image, with one column of texels for each bin.
//!
//! The strip of states takes the first rows of texels. Each level of frames then takes two: its fill, and its edge.

use egui::{Color32, ColorImage};
use trace_core::zoom::BINS;
use trace_source::{SampleTile, ShownStack, StateShares};

use crate::theme::{Palette, SampledColors};
use crate::timeline::caches::colors::Colors;

/// The height of the strip, in texels.
pub const STRIP_ROWS: usize = 6;
pub const ROWS_PER_LEVEL: usize = 2;
/// A frame keeps this much of its colour, however little its thread ran.
pub const LEAST_STRENGTH: f32 = 0.45;

/// The image of a tile, unless it has no bins.
pub fn samples_image(tile: &SampleTile, max_levels: usize, colors: &Colors) -> Option<ColorImage> {
    if tile.bins.len() != BINS {
        return None;
    }
    let palette = colors.palette();
    let is_match = Vec::from_iter(tile.functions.iter().map(|function| colors.is_match(&function.name)));
    let own_colors = Vec::from_iter(tile.functions.iter().map(|function| colors.of_function(function)));
    let levels = tile.stacks.iter().map(|stack| stack.levels.len()).max().unwrap_or(0).min(max_levels);
    let rows = STRIP_ROWS + ROWS_PER_LEVEL * levels;
    let mut pixels = vec![Color32::TRANSPARENT; BINS * rows];
    for (column, bin) in tile.bins.iter().enumerate() {
        for (row, color) in strip_column(bin.states, palette).into_iter().enumerate() {
            pixels[row * BINS + column] = color;
        }
        let Some(stack) = tile.stack_of(bin) else { continue };
        let is_lit_from_above = has_only_hidden_match(stack, &is_match);
        let strength = LEAST_STRENGTH + (1.0 - LEAST_STRENGTH) * f32::from(bin.strength) / 255.0;
        for (level, frame) in stack.levels.iter().take(levels).enumerate() {
            let function = frame.function as usize;
            let SampledColors { fill, edge } = match tile.functions.get(function) {
                Some(shown) if is_lit_from_above => SampledColors::of(&shown.name, shown.category, palette),
                Some(_) => own_colors[function],
                None => continue,
            };
            let row = STRIP_ROWS + ROWS_PER_LEVEL * level;
            pixels[row * BINS + column] = palette.canvas.lerp_to_gamma(fill, strength);
            pixels[(row + 1) * BINS + column] = palette.canvas.lerp_to_gamma(edge, strength);
        }
    }
    Some(ColorImage::new([BINS, rows], pixels))
}

/// Whether the search matches only frames that the row leaves out. The other frames are then not dimmed.
fn has_only_hidden_match(stack: &ShownStack, is_match: &[bool]) -> bool {
    let matches = |function: u32| is_match.get(function as usize) == Some(&true);
    stack.hidden.iter().any(|&function| matches(function))
        && !stack.levels.iter().any(|frame| matches(frame.function))
}

/// The states stacked from the bottom up, as texels from the top down. A texel mixes the states that share it.
fn strip_column(states: StateShares, palette: &Palette) -> [Color32; STRIP_ROWS] {
    const TEXEL: u32 = u8::MAX as u32;
    std::array::from_fn(|row| {
        let texel_bottom = (STRIP_ROWS - 1 - row) as u32 * TEXEL;
        let mut channels = [0; 4];
        let mut bottom = 0;
        for (share, color) in states.to_array().into_iter().zip(palette.states) {
            let top = bottom + u32::from(share) * STRIP_ROWS as u32;
            let overlap = top.min(texel_bottom + TEXEL).saturating_sub(bottom.max(texel_bottom));
            for (sum, channel) in channels.iter_mut().zip(color.to_array()) {
                *sum += overlap * u32::from(channel);
            }
            bottom = top;
        }
        let [red, green, blue, alpha] = channels.map(|sum| (sum / TEXEL) as u8);
        Color32::from_rgba_premultiplied(red, green, blue, alpha)
    })
}
