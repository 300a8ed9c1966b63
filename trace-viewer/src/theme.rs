//! Colours and widget styles.

use std::sync::Arc;

use egui::style::WidgetVisuals;
use egui::{Color32, FontId, Rgba, Shadow, Stroke, Style, TextStyle, Theme, vec2};
use egui_system_font_provider::SystemFontProvider;
use trace_core::Category;
use trace_core::meta::Name;
use trace_core::text::stable_hash;

/// The colours of one theme.
pub struct Palette {
    /// The background of spans and charts.
    pub canvas: Color32,
    /// The background of everything else.
    pub panel: Color32,
    /// The background of headings and buttons.
    pub raised: Color32,
    /// Borders.
    pub line: Color32,
    /// The faint lines under the ruler's labels.
    pub grid: Color32,
    pub text: Color32,
    /// Secondary text.
    pub weak: Color32,
    pub accent: Color32,
    pub warning: Color32,
    /// A span that does not match the search.
    pub dimmed: Color32,
    /// The critical path.
    pub critical: Color32,
    /// The top of the scale of [`Palette::heat`].
    pub hot: Color32,
    /// A thread's states, in the order of [`STATE_NAMES`].
    pub states: [Color32; 4],
    /// How much of its function's colour a sampled box has. The rest is the background's.
    sampled_tint: f32,
}

/// What a legend calls a thread's states, in the order of [`trace_source::StateShares::to_array`].
pub const STATE_NAMES: [&str; 4] = ["running", "~kernel", "preempted", "blocked"];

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
    states: [rgb(0x35a36f), rgb(0x6f8cff), rgb(0xf5cf5b), rgb(0x424a5a)],
    sampled_tint: 0.46,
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
    states: [rgb(0x2a9463), rgb(0x3f4fd0), rgb(0xf2c037), rgb(0xcfd4dd)],
    sampled_tint: 0.32,
};

/// Text on a span. Spans are light in both themes, so that a region has one colour everywhere.
pub const LABEL: Color32 = rgb(0x0b0e14);
/// Secondary text on a span.
pub const WEAK_LABEL: Color32 = rgb(0x232a36);

/// Marks a bin whose calls are so short that its snapshot missed them all.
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
        let doubled = 2.0 * part.clamp(0.0, 1.0);
        if doubled < 1.0 {
            self.line.lerp_to_gamma(MIDDLE, doubled)
        } else {
            MIDDLE.lerp_to_gamma(self.hot, doubled - 1.0)
        }
    }

    /// The background of a process's name.
    pub fn heading_fill(&self, is_selected: bool) -> Color32 {
        let accent_part = if is_selected { 0.35 } else { 0.0 };
        self.raised.lerp_to_gamma(self.accent, accent_part)
    }
}

/// A colour in Oklab's polar form. There, equal lightness looks equal whatever the hue, so no region stands out
/// by accident.
#[derive(Clone, Copy)]
struct Oklch {
    lightness: f32,
    chroma: f32,
    hue_degrees: f32,
}

/// The middle of the colours of the program's own regions.
const PALE_USER_TONE: Oklch = Oklch::new(0.82, 0.07, 215.0);
/// The middle of the colours of the program's own regions where they match a search.
const VIVID_USER_TONE: Oklch = Oklch::new(0.74, 0.16, 215.0);

impl Oklch {
    const fn new(lightness: f32, chroma: f32, hue_degrees: f32) -> Self {
        Self { lightness, chroma, hue_degrees }
    }

    /// The hues are near Okabe and Ito's, and the lightnesses keep them apart for those who confuse hues.
    fn of_category(category: Category) -> Self {
        match category {
            Category::User => Self::new(0.82, 0.05, 240.0),
            Category::Mpi => Self::new(0.64, 0.17, 42.0),
            Category::OpenMp => Self::new(0.91, 0.17, 103.0),
            Category::DeviceApi => Self::new(0.70, 0.12, 340.0),
            Category::Kernel => Self::new(0.70, 0.13, 170.0),
            Category::Copy => Self::new(0.61, 0.17, 280.0),
            Category::Io => Self::new(0.77, 0.15, 75.0),
            Category::Tracer => Self::new(0.76, 0.16, 0.0),
            Category::Lock => Self::new(0.62, 0.22, 12.0),
            Category::Idle => Self::new(0.66, 0.02, 260.0),
        }
    }

    fn shifted(self, lightness: f32, hue_degrees: f32) -> Self {
        Self::new(self.lightness + lightness, self.chroma, self.hue_degrees + hue_degrees)
    }

    /// Converts to the responses of the eye's long, medium and short cones, and those to linear RGB.
    fn to_color(self) -> Color32 {
        let (b, a) = self.hue_degrees.to_radians().sin_cos();
        let cone =
            |from_a: f32, from_b: f32| (self.lightness + self.chroma * (from_a * a + from_b * b)).powi(3);
        let long = cone(0.39634, 0.21580);
        let medium = cone(-0.10556, -0.06385);
        let short = cone(-0.08948, -1.29149);
        let channel = |from_long: f32, from_medium: f32, from_short: f32| {
            (from_long * long + from_medium * medium + from_short * short).clamp(0.0, 1.0)
        };
        let red = channel(4.07674, -3.30771, 0.23097);
        let green = channel(-1.26844, 2.60976, -0.34132);
        let blue = channel(-0.00420, -0.70342, 1.70761);
        Rgba::from_rgb(red, green, blue).into()
    }
}

/// A region's colour. It depends on the name alone, so it is the same in every rank and run.
///
/// A category has one hue, in a few shades. The program's own regions have any hue, but are pale.
pub fn region_color(text: &str, category: Category) -> Color32 {
    hashed_color(text, category, PALE_USER_TONE)
}

/// The colour of a region that matches a search. Unlike [`region_color`], it is never pale.
pub fn match_color(text: &str, category: Category) -> Color32 {
    hashed_color(text, category, VIVID_USER_TONE)
}

/// Varies a category's tone by a hash of the region's name.
fn hashed_color(text: &str, category: Category, user_tone: Oklch) -> Color32 {
    let hash = stable_hash(text.as_bytes());
    // `shade` is -1, 0 or 1, and `turn` is between -0.5 and 0.5.
    let shade = ((hash >> 32) % 3) as f32 - 1.0;
    let turn = f32::from(hash as u16) / 65536.0 - 0.5;
    let tone = match category {
        Category::User => user_tone.shifted(0.045 * shade, 240.0 * turn),
        _ => Oklch::of_category(category).shifted(0.03 * shade, 10.0 * turn),
    };
    tone.to_color()
}

/// The [`region_color`] of a name in a trace.
pub fn name_color(name: &Name) -> Color32 {
    region_color(&name.text, name.category)
}

/// The colour that stands for a whole category.
pub fn category_color(category: Category) -> Color32 {
    Oklch::of_category(category).to_color()
}

/// The colours of a sampled box. Where an exact call is solid, that is a tint of the background with a thin edge.
#[derive(Clone, Copy)]
pub struct SampledColors {
    pub fill: Color32,
    pub edge: Color32,
}

impl SampledColors {
    /// The colours of a function, which has the hue that a region of its name would.
    pub fn of(name: &str, category: Category, palette: &Palette) -> Self {
        let vivid = match_color(name, category);
        let tinted = |part| palette.canvas.lerp_to_gamma(vivid, part);
        Self { fill: tinted(palette.sampled_tint), edge: tinted(0.9) }
    }

    pub fn plain(color: Color32) -> Self {
        Self { fill: color, edge: color }
    }
}

/// Styles egui's own widgets to match the timeline.
///
/// Letters that the built-in fonts lack come from the system's.
pub fn install(ctx: &egui::Context) {
    ctx.add_font_provider(Arc::new(SystemFontProvider::new()));
    for theme in [Theme::Dark, Theme::Light] {
        ctx.style_mut_of(theme, |style| apply_palette(style, Palette::of(theme)));
    }
}

fn apply_palette(style: &mut Style, palette: &Palette) {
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
    style_widget(&mut widgets.noninteractive, palette.panel, palette);
    style_widget(&mut widgets.inactive, palette.raised, palette);
    style_widget(&mut widgets.hovered, palette.line, palette);
    style_widget(&mut widgets.active, palette.line, palette);
    style_widget(&mut widgets.open, palette.line, palette);
}

fn style_widget(widget: &mut WidgetVisuals, fill: Color32, palette: &Palette) {
    // egui fills a check box with `bg_fill`, and a button with `weak_bg_fill`.
    widget.bg_fill = fill.lerp_to_gamma(palette.weak, 0.22);
    widget.weak_bg_fill = fill;
    widget.fg_stroke.color = palette.text;
    widget.corner_radius = 5.into();
}
