//! The names on one level of sampled boxes.
//!
//! Zoomed out, a hot function is a crowd of slivers, of which none has room for a name. Such a crowd gets one name,
//! which says "mostly".

use egui::{Color32, Painter, Rangef, Rect, Shape, pos2};
use rustc_hash::FxHashMap;
use trace_source::FrameId;

use crate::theme::label_color_on;
use crate::timeline::caches::colors::Colors;
use crate::timeline::caches::sampled::FrameBox;
use crate::widgets::sampled_label;

const FONT_SIZE: f32 = 11.5;
/// Boxes of one frame that are no further apart than this many points are one crowd.
const MAX_GAP: f32 = 22.0;
/// A narrower box has no name.
const MIN_WIDTH: f32 = 34.0;
/// A narrower crowd has no name.
const MIN_CROWD_WIDTH: f32 = 110.0;
/// A crowd that has this share of its columns counts as one box.
const SOLID_SHARE: f32 = 0.97;
const MARGIN: f32 = 4.0;

/// The boxes of one frame that lie close together.
struct Crowd {
    /// The first and the last of them.
    first: usize,
    last: usize,
    /// The columns that have the frame.
    columns: usize,
}

/// Paints the names of a level's boxes. `places` says where each box is, and `sampled_before` how many columns
/// before each have any sample. Returns where the names are.
pub fn paint_labels(
    painter: &Painter,
    colors: &Colors,
    boxes: &[FrameBox],
    places: &[Rangef],
    sampled_before: &[usize],
    y: Rangef,
) -> Vec<Rect> {
    let mut named_until = f32::NEG_INFINITY;
    let mut is_named = vec![false; boxes.len()];
    let mut taken = Vec::new();
    for Crowd { first, last, columns } in crowds(boxes, places) {
        let x = Rangef::new(places[first].min, places[last].max);
        let sampled = sampled_before[boxes[last].last + 1] - sampled_before[boxes[first].first];
        let share = columns as f32 / sampled as f32;
        let least_width = if share >= SOLID_SHARE { MIN_WIDTH } else { MIN_CROWD_WIDTH };
        if first == last || share <= 0.5 || x.span() < least_width || x.min < named_until {
            continue;
        }
        // A crowd's name would hide other boxes, which is needless if one of its own has room for the name.
        let is_roomy = |index: usize| {
            boxes[index].frame.id == boxes[first].frame.id && places[index].span() >= MIN_CROWD_WIDTH
        };
        if share < SOLID_SHARE && (first..=last).any(is_roomy) {
            continue;
        }
        let Some(used) = paint_label(painter, colors, &boxes[first], x, y, share < SOLID_SHARE) else {
            continue;
        };
        named_until = used.max;
        taken.push(used);
        for index in first..=last {
            is_named[index] |= boxes[index].frame.id == boxes[first].frame.id;
        }
    }
    let mut labels = taken.clone();
    for (index, &x) in places.iter().enumerate() {
        if x.span() >= MIN_WIDTH
            && !is_named[index]
            && !taken.iter().any(|used| used.intersects(x.shrink(MARGIN)))
        {
            labels.extend(paint_label(painter, colors, &boxes[index], x, y, false));
        }
    }
    let text_y = Rangef::point(y.center()).expand(FONT_SIZE / 2.0 + 1.0);
    labels.into_iter().map(|x| Rect::from_x_y_ranges(x, text_y)).collect()
}

/// The crowds of a level, in the order of their first boxes.
fn crowds(boxes: &[FrameBox], places: &[Rangef]) -> Vec<Crowd> {
    let mut crowds: Vec<Crowd> = Vec::new();
    let mut latest: FxHashMap<FrameId, usize> = FxHashMap::default();
    for (index, next) in boxes.iter().enumerate() {
        match latest.get(&next.frame.id).map(|&crowd| &mut crowds[crowd]) {
            Some(crowd) if places[index].min - places[crowd.last].max <= MAX_GAP => {
                crowd.last = index;
                crowd.columns += next.columns;
            }
            _ => {
                latest.insert(next.frame.id, crowds.len());
                crowds.push(Crowd { first: index, last: index, columns: next.columns });
            }
        }
    }
    crowds
}

/// Paints as much of a name as fits into `x`, and returns the room that it took.
fn paint_label(
    painter: &Painter,
    colors: &Colors,
    named: &FrameBox,
    x: Rangef,
    y: Rangef,
    is_crowd: bool,
) -> Option<Rangef> {
    let palette = colors.palette();
    let function = named.function;
    let fill = colors.of_function(function).fill;
    let color: Color32 = if colors.is_match(&function.name) {
        label_color_on(fill)
    } else if fill == palette.dimmed {
        palette.weak
    } else {
        palette.text
    };
    let prefix = match (is_crowd, named.frame.lacks_caller) {
        (true, _) => "~mostly  ",
        (false, true) => "… ~",
        (false, false) => "~",
    };
    let room = x.shrink(MARGIN);
    let galley = sampled_label(painter, prefix, &function.name, room.span(), FONT_SIZE, color)?;
    let used = Rangef::new(x.min, room.min + galley.size().x + MARGIN);
    if is_crowd {
        let backing = Rect::from_x_y_ranges(used.min + 1.0..=used.max, y.min + 1.0..=y.max - 2.0);
        painter.add(Shape::rect_filled(backing, 2, fill));
    }
    painter.galley(pos2(room.min, y.center() - galley.size().y / 2.0 - 0.5), galley, color);
    Some(used)
}
