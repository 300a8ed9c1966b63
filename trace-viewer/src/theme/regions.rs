//! The colours of calls and of sampled functions. A call's hue tells its role.

use egui::{Color32, Rgba};
use trace_analysis::RoleGroup;
use trace_core::Category;
use trace_core::meta::Name;
use trace_core::model::meaning::classify;
use trace_core::text::stable_hash;

use super::{LABEL, Palette};

/// A colour in Oklab's polar form. There, equal lightness looks equal whatever the hue, so no region stands out
/// by accident.
#[derive(Clone, Copy)]
struct Oklch {
    lightness: f32,
    chroma: f32,
    hue_degrees: f32,
}

/// The middle of the colours of the program's own regions.
const PALE_USER_TONE: Oklch = Oklch::new(0.84, 0.055, 180.0);
/// The middle of the colours of the program's own regions where they match a search, and of sampled functions.
const VIVID_USER_TONE: Oklch = Oklch::new(0.76, 0.15, 180.0);
/// The hues of the program's own code spread over so many degrees. That leaves red, orange and violet to communication.
const USER_HUE_RANGE: f32 = 170.0;

impl Oklch {
    const fn new(lightness: f32, chroma: f32, hue_degrees: f32) -> Self {
        Self { lightness, chroma, hue_degrees }
    }

    /// The lightnesses keep the groups apart for those who confuse hues. A test simulates the three dichromacies.
    fn of_group(group: RoleGroup) -> Self {
        match group {
            RoleGroup::Code | RoleGroup::Outside => PALE_USER_TONE,
            RoleGroup::Kernel => Self::new(0.70, 0.13, 150.0),
            RoleGroup::Copy => Self::new(0.62, 0.10, 215.0),
            RoleGroup::DeviceCall => Self::new(0.76, 0.07, 320.0),
            RoleGroup::PointToPoint => Self::new(0.72, 0.18, 52.0),
            RoleGroup::Wait => Self::new(0.57, 0.19, 26.0),
            RoleGroup::Collective => Self::new(0.60, 0.20, 275.0),
            RoleGroup::Nccl => Self::new(0.66, 0.16, 305.0),
            RoleGroup::OtherMpi => Self::new(0.70, 0.07, 60.0),
            RoleGroup::OpenMp => Self::new(0.92, 0.14, 100.0),
            RoleGroup::Io => Self::new(0.81, 0.13, 225.0),
            RoleGroup::Lock => Self::new(0.79, 0.13, 358.0),
            RoleGroup::Idle => Self::new(0.70, 0.015, 260.0),
            RoleGroup::StartUp => Self::new(0.55, 0.04, 280.0),
            RoleGroup::Tracer => Self::new(0.66, 0.24, 340.0),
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

/// The colour of a name in a trace. It depends on the name alone, so it is the same in every rank and run.
///
/// A group of roles has one hue, in a few shades. The program's own regions have many hues, but are pale.
pub fn name_color(name: &Name) -> Color32 {
    hashed_color(&name.text, RoleGroup::of(name.meaning), PALE_USER_TONE)
}

/// The colour of a name that matches a search. Unlike [`name_color`], it is never pale.
pub fn name_match_color(name: &Name) -> Color32 {
    hashed_color(&name.text, RoleGroup::of(name.meaning), VIVID_USER_TONE)
}

/// The [`name_color`] of a region in a table, which has only its text and its category.
pub fn region_color(text: &str, category: Category) -> Color32 {
    hashed_color(text, RoleGroup::of(classify(text, category)), PALE_USER_TONE)
}

/// The [`name_match_color`] of a region or a sampled function that has only its text and its category.
pub fn match_color(text: &str, category: Category) -> Color32 {
    hashed_color(text, RoleGroup::of(classify(text, category)), VIVID_USER_TONE)
}

/// Varies a group's tone by a hash of the region's name.
fn hashed_color(text: &str, group: RoleGroup, user_tone: Oklch) -> Color32 {
    let hash = stable_hash(text.as_bytes());
    // `shade` is -1, 0 or 1, and `turn` is between -0.5 and 0.5.
    let shade = ((hash >> 32) % 3) as f32 - 1.0;
    let turn = f32::from(hash as u16) / 65536.0 - 0.5;
    let tone = match group {
        RoleGroup::Code => user_tone.shifted(0.04 * shade, USER_HUE_RANGE * turn),
        _ => Oklch::of_group(group).shifted(0.015 * shade, 8.0 * turn),
    };
    tone.to_color()
}

/// The colour that stands for a whole group of roles.
pub fn role_color(group: RoleGroup, palette: &Palette) -> Color32 {
    if group == RoleGroup::Outside { palette.outside } else { Oklch::of_group(group).to_color() }
}

/// The colour that stands for a whole category.
pub fn category_color(category: Category) -> Color32 {
    Oklch::of_group(RoleGroup::of_category(category)).to_color()
}

/// The colour of text that is easiest to read on `fill`.
pub fn label_color_on(fill: Color32) -> Color32 {
    /// At this luminance, white and black have about the same contrast.
    const EVEN_LUMINANCE: f32 = 0.23;
    let linear = Rgba::from(fill);
    let luminance = 0.2126 * linear.r() + 0.7152 * linear.g() + 0.0722 * linear.b();
    if luminance > EVEN_LUMINANCE { LABEL } else { Color32::WHITE }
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
