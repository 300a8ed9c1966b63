//! All that the timeline has read of a run, or has worked out from that.
//!
//! Nothing here blocks. Each lookup gives what is known now, and asks for the rest, which a later frame will have.

pub mod colors;
pub mod cover;
pub mod highlights;
pub mod launches;
pub mod messages;
pub mod overlay;
pub mod points;
pub mod sampled;
pub mod sheets;

use trace_source::Source;

use crate::data::{Analyses, Queries};
use crate::theme::Palette;
use colors::Colors;
use highlights::HighlightCache;
use launches::LaunchCache;
use overlay::OverlayCache;
use sheets::Sheets;

/// The timeline's caches. They are of one state of one run.
pub struct Caches {
    /// Tiles and other quick answers, with their textures.
    pub queries: Queries,
    pub analyses: Analyses,
    pub colors: Colors,
    pub sheets: Sheets,
    pub highlights: HighlightCache,
    pub launches: LaunchCache,
    pub overlay: OverlayCache,
}

impl Caches {
    /// Empty caches. Each answer that arrives repaints `ctx`.
    pub fn new(source: &Source, ctx: &egui::Context) -> Self {
        Self {
            queries: Queries::new(source, ctx),
            analyses: Analyses::new(source, ctx),
            colors: Colors::new("", false, Palette::of(ctx.theme())),
            sheets: Sheets::default(),
            highlights: HighlightCache::default(),
            launches: LaunchCache::default(),
            overlay: OverlayCache::default(),
        }
    }

    pub fn source(&self) -> &Source {
        self.analyses.source()
    }

    /// Takes in the answers that have arrived.
    pub fn begin_frame(&mut self) {
        self.queries.begin_frame();
        self.analyses.begin_frame();
    }

    /// Sends off what the frame asked for, and calls off all else.
    pub fn end_frame(&mut self) {
        self.queries.end_frame();
        self.analyses.end_frame(self.may_start_analyses());
    }

    /// Analyses wait until the picture is sharp. They also wait while the clocks are about to be corrected, since
    /// what they found would be wrong.
    pub fn may_start_analyses(&self) -> bool {
        self.queries.is_settled() && !self.source().is_rough()
    }

    /// Whether the last frame lacked nothing at all.
    pub fn is_settled(&self) -> bool {
        self.queries.is_settled() && self.analyses.is_settled()
    }

    /// Sets what colours depend on. If any of that has changed, all textures are drawn again.
    pub fn set_coloring(&mut self, search: &str, shows_stragglers: bool, palette: &'static Palette) {
        if !self.colors.is_for(search, shows_stragglers, palette) {
            self.colors = Colors::new(search, shows_stragglers, palette);
            self.queries.forget_textures();
        }
    }
}
