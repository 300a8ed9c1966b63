//! Colours and widget styles.

use egui::{Color32, FontId, Pos2, Rgba, Shadow, Shape, Stroke, TextStyle, Theme, Vec2, vec2};
use trace_core::Category;
use trace_core::meta::Name;
use trace_core::text::stable_hash;

/// The colours of one theme.
pub struct Palette {
    pub canvas: Color32,
    pub panel: Color32,
    pub raised: Color32,
    pub line: Color32,
    pub grid: Color32,
    pub text: Color32,
    pub weak: Color32,
    pub accent: Color32,
    pub warning: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const DARK: Palette = Palette {
    canvas: rgb(0x111318),
    panel: rgb(0x191c23),
    raised: rgb(0x242933),
    line: rgb(0x2f3542),
    grid: rgb(0x1e222b),
    text: rgb(0xe6e9ef),
    weak: rgb(0x98a1b3),
    accent: rgb(0x62a8ff),
    warning: rgb(0xf2b84b),
};

const LIGHT: Palette = Palette {
    canvas: rgb(0xffffff),
    panel: rgb(0xf6f7f9),
    raised: rgb(0xe9ecf1),
    line: rgb(0xd3d8e0),
    grid: rgb(0xeef0f4),
    text: rgb(0x14181f),
    weak: rgb(0x525b6b),
    accent: rgb(0x1667d9),
    warning: rgb(0x9a5b00),
};

/// Text on a span. Spans are light in both themes, so that a region has one colour everywhere.
pub const LABEL: Color32 = rgb(0x0b0e14);
pub const WEAK_LABEL: Color32 = rgb(0x333b49);

/// Marks a place that holds calls too short to have been sampled.
pub const GHOST: Color32 = Color32::from_rgba_premultiplied(44, 48, 57, 88);

impl Palette {
    pub fn of(theme: Theme) -> &'static Self {
        match theme {
            Theme::Dark => &DARK,
            Theme::Light => &LIGHT,
        }
    }
}

/// The hues of a category in degrees, as a start and a range. Red is kept for MPI.
fn hues(category: Category) -> (f32, f32) {
    match category {
        Category::User => (65.0, 265.0),
        Category::Mpi => (5.0, 30.0),
        Category::OpenMp => (60.0, 30.0),
        Category::DeviceApi => (290.0, 30.0),
        Category::Kernel => (130.0, 60.0),
        Category::Copy => (225.0, 30.0),
        Category::Io => (95.0, 15.0),
        Category::Tracer => (345.0, 0.0),
    }
}

/// A region's colour. It depends on the name alone, so it is the same in every rank and run.
pub fn region_color(text: &str, category: Category) -> Color32 {
    let hash = stable_hash(text.as_bytes());
    let (first, range) = hues(category);
    let lightness = [0.72, 0.77, 0.82][(hash >> 32) as usize % 3];
    let chroma = if category == Category::User { 0.10 } else { 0.13 };
    from_oklch(lightness, chroma, first + range * f32::from(hash as u16) / 65536.0)
}

pub fn name_color(name: &Name) -> Color32 {
    region_color(&name.text, name.category)
}

pub fn category_color(category: Category) -> Color32 {
    let (first, range) = hues(category);
    from_oklch(0.72, 0.11, first + range * 0.62)
}

/// In Oklab, equal lightness looks equal whatever the hue, so no region stands out by accident.
fn from_oklch(lightness: f32, chroma: f32, degrees: f32) -> Color32 {
    let (b, a) = degrees.to_radians().sin_cos();
    let cone = |from_a: f32, from_b: f32| (lightness + chroma * (from_a * a + from_b * b)).powi(3);
    let (l, m, s) = (cone(0.39634, 0.21580), cone(-0.10556, -0.06385), cone(-0.08948, -1.29149));
    let channel =
        |from_l: f32, from_m: f32, from_s: f32| (from_l * l + from_m * m + from_s * s).clamp(0.0, 1.0);
    Rgba::from_rgb(
        channel(4.07674, -3.30771, 0.23097),
        channel(-1.26844, 2.60976, -0.34132),
        channel(-0.00420, -0.70342, 1.70761),
    )
    .into()
}

/// A small triangle that points along the unit vector `toward`.
pub fn arrow(center: Pos2, toward: Vec2, color: Color32) -> Shape {
    let (base, side) = (center - 2.0 * toward, 4.0 * toward.rot90());
    Shape::convex_polygon(vec![base + side, center + 3.0 * toward, base - side], color, Stroke::NONE)
}

/// Styles egui's own widgets to match the timeline.
pub fn install(ctx: &egui::Context) {
    for theme in [Theme::Dark, Theme::Light] {
        let palette = Palette::of(theme);
        ctx.style_mut_of(theme, |style| {
            style.text_styles.insert(TextStyle::Small, FontId::proportional(11.5));
            style.text_styles.insert(TextStyle::Heading, FontId::proportional(16.0));
            style.spacing.button_padding = vec2(9.0, 4.0);
            style.spacing.item_spacing = vec2(8.0, 4.0);
            style.interaction.selectable_labels = false;
            let visuals = &mut style.visuals;
            visuals.panel_fill = palette.panel;
            visuals.window_fill = palette.panel;
            visuals.window_stroke = Stroke::new(1.0, palette.line);
            visuals.popup_shadow =
                Shadow { offset: [0, 3], blur: 10, spread: 0, color: Color32::from_black_alpha(60) };
            visuals.extreme_bg_color = palette.canvas;
            visuals.faint_bg_color = palette.grid;
            visuals.weak_text_color = Some(palette.weak);
            visuals.warn_fg_color = palette.warning;
            visuals.selection.bg_fill = palette.accent.gamma_multiply(0.28);
            visuals.selection.stroke = Stroke::new(1.0, palette.text);
            let widgets = &mut visuals.widgets;
            widgets.noninteractive.bg_stroke = Stroke::new(1.0, palette.line);
            for (widget, fill) in [
                (&mut widgets.noninteractive, palette.panel),
                (&mut widgets.inactive, palette.raised),
                (&mut widgets.hovered, palette.line),
                (&mut widgets.active, palette.line),
                (&mut widgets.open, palette.line),
            ] {
                (widget.bg_fill, widget.weak_bg_fill) = (fill, fill);
                widget.fg_stroke.color = palette.text;
                widget.corner_radius = 5.into();
            }
        });
    }
}
