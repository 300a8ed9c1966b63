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
    /// A span that a search does not mean.
    pub dimmed: Color32,
    /// The critical path.
    pub critical: Color32,
    /// The top of a scale that starts at `raised`.
    pub hot: Color32,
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
    dimmed: rgb(0x2c313c),
    critical: rgb(0xff5fd2),
    hot: rgb(0xffe36e),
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
    dimmed: rgb(0xe3e6eb),
    critical: rgb(0xb0007c),
    hot: rgb(0x1d1147),
};

/// Text on a span. Spans are light in both themes, so that a region has one colour everywhere.
pub const LABEL: Color32 = rgb(0x0b0e14);
pub const WEAK_LABEL: Color32 = rgb(0x232a36);

/// Marks a place that holds calls too short to have been sampled.
pub const GHOST: Color32 = Color32::from_rgba_premultiplied(44, 48, 57, 88);

impl Palette {
    pub fn of(theme: Theme) -> &'static Self {
        match theme {
            Theme::Dark => &DARK,
            Theme::Light => &LIGHT,
        }
    }

    /// The colour of `part`, from 0 to 1, on a scale whose lightness only goes one way.
    pub fn heat(&self, part: f32) -> Color32 {
        const MIDDLE: Color32 = rgb(0x2f8fb8);
        match 2.0 * part.clamp(0.0, 1.0) {
            low @ ..1.0 => self.line.lerp_to_gamma(MIDDLE, low),
            high => MIDDLE.lerp_to_gamma(self.hot, high - 1.0),
        }
    }
}

/// A category's lightness, chroma and hue in degrees. The hues are near Okabe and Ito's, and the lightnesses
/// keep them apart for those who confuse hues.
fn tone(category: Category) -> [f32; 3] {
    match category {
        Category::User => [0.82, 0.05, 240.0],
        Category::Mpi => [0.64, 0.17, 42.0],
        Category::OpenMp => [0.91, 0.17, 103.0],
        Category::DeviceApi => [0.70, 0.12, 340.0],
        Category::Kernel => [0.70, 0.13, 170.0],
        Category::Copy => [0.61, 0.17, 280.0],
        Category::Io => [0.77, 0.15, 75.0],
        Category::Tracer => [0.76, 0.16, 0.0],
    }
}

/// A region's colour. It depends on the name alone, so it is the same in every rank and run.
///
/// A category has one hue, in a few shades. The program's own regions have any hue, but are pale.
pub fn region_color(text: &str, category: Category) -> Color32 {
    shade_of(text, category, [0.82, 0.07])
}

/// The same for a search's match, which is never pale.
pub fn lit_color(text: &str, category: Category) -> Color32 {
    shade_of(text, category, [0.74, 0.16])
}

/// `own` is the lightness and the chroma of the program's own regions.
fn shade_of(text: &str, category: Category, own: [f32; 2]) -> Color32 {
    let (hash, [lightness, chroma, hue]) = (stable_hash(text.as_bytes()), tone(category));
    let (shade, turn) = (((hash >> 32) % 3) as f32 - 1.0, f32::from(hash as u16) / 65536.0 - 0.5);
    match category {
        Category::User => from_oklch(own[0] + 0.045 * shade, own[1], 215.0 + 240.0 * turn),
        _ => from_oklch(lightness + 0.03 * shade, chroma, hue + 10.0 * turn),
    }
}

pub fn name_color(name: &Name) -> Color32 {
    region_color(&name.text, name.category)
}

pub fn category_color(category: Category) -> Color32 {
    let [lightness, chroma, hue] = tone(category);
    from_oklch(lightness, chroma, hue)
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
///
/// Letters that the built-in fonts lack come from the system's.
pub fn install(ctx: &egui::Context) {
    ctx.add_font_provider(std::sync::Arc::new(egui_system_font_provider::SystemFontProvider::new()));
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
            visuals.hyperlink_color = palette.accent;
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
                // The first is that of a check box.
                (widget.bg_fill, widget.weak_bg_fill) = (fill.lerp_to_gamma(palette.weak, 0.22), fill);
                widget.fg_stroke.color = palette.text;
                widget.corner_radius = 5.into();
            }
        });
    }
}
