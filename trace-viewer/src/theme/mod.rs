//! The colours of the two themes, and widget styles. `regions` has the colours of calls, which both themes share.

mod regions;

use std::sync::Arc;

use egui::style::WidgetVisuals;
use egui::{Color32, FontId, Shadow, Stroke, Style, TextStyle, Theme, vec2};
use egui_system_font_provider::SystemFontProvider;
pub use regions::{
    SampledColors, category_color, label_color_on, match_color, name_color, name_match_color, region_color,
    role_color,
};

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
    /// A thread's time outside recorded calls.
    pub outside: Color32,
    /// What is well, or has got faster.
    pub good: Color32,
    /// What is broken, or has got slower.
    pub bad: Color32,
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
    outside: rgb(0x27493f),
    good: rgb(0x5fd39a),
    bad: rgb(0xff7a70),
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
    outside: rgb(0xcbe6d9),
    good: rgb(0x12734a),
    bad: rgb(0xbb2a24),
    critical: rgb(0xb0007c),
    hot: rgb(0x1d1147),
    states: [rgb(0x2a9463), rgb(0x3f4fd0), rgb(0xf2c037), rgb(0xcfd4dd)],
    sampled_tint: 0.32,
};

/// Text on a light span.
pub const LABEL: Color32 = rgb(0x0b0e14);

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
