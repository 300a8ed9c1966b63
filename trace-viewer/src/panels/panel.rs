//! What a panel is.

use std::ops::Range;
use std::path::Path;

use egui::Ui;
use trace_analysis::{Call, Finding, Ranks, Scope};
use trace_core::RunNs;
use trace_core::read::Run;
use trace_source::Request;

use crate::data::OpenRequest;
use crate::timeline::{Timeline, Viewport};

/// The type of the answer that the panel `P` shows.
pub type AnswerOf<P> = <<P as Panel>::Request as Request>::Answer;

/// A tab under the timeline, which shows the answer to one analysis request.
///
/// A panel needs only [`Panel::request`] and [`Panel::ui`]. It never blocks, and never changes the timeline
/// itself: it returns an [`Action`].
pub trait Panel: Default + 'static {
    /// What the panel asks. The type of the answer comes with it.
    type Request: Request;

    /// Whether the request is about the range and the ranks in view. If not, the tab has no "Follow the view".
    const USES_SCOPE: bool = true;

    /// What the tab says while [`Panel::request`] gives `None`.
    const HINT: Option<&'static str> = None;

    /// What to ask about `scope`, if the panel has all that it needs to ask.
    fn request(&self, scope: &Scope, timeline: &Timeline) -> Option<Self::Request>;

    /// Draws an answer. This runs in every frame, so long work belongs in [`Panel::prepare`].
    fn ui(
        &mut self,
        ui: &mut Ui,
        answer: &AnswerOf<Self>,
        context: &PanelContext<Self::Request>,
    ) -> Option<Action>;

    /// Whether the panel has a tab for `run`.
    fn is_offered(_run: &Run) -> bool {
        true
    }

    /// Notes what the panel's controls need to know of the timeline. This runs in every frame, before all else.
    fn observe(&mut self, _timeline: &Timeline) {}

    /// The path of a run whose timeline the panel wants shown under this run's.
    fn compared_run(&self) -> Option<&Path> {
        None
    }

    /// Adds the panel's own controls, in a row above the answer.
    fn options_ui(&mut self, _ui: &mut Ui) {}

    /// Works out what the panel keeps for one answer. This runs once for each, before [`Panel::ui`] gets it.
    fn prepare(&mut self, _request: &Self::Request, _answer: &AnswerOf<Self>) {}

    /// Whether the answer to `earlier` may be shown, dimmed, until that to `wanted` has come.
    fn can_stand_in(_earlier: &Self::Request, _wanted: &Self::Request) -> bool {
        true
    }

    /// Takes what the command line has for this panel. Returns whether the window should open on this tab.
    fn take_open_request(&mut self, _request: &OpenRequest) -> bool {
        false
    }
}

/// What a panel may know as it draws, besides its answer.
pub struct PanelContext<'a, R> {
    /// The request that the answer is to. While the next answer is under way, this is an earlier one.
    pub request: &'a R,
    /// The region that is selected in the timeline or in a panel.
    pub selected_region: Option<&'a str>,
    /// Where the timeline has each time on the screen. A chart over time uses the same places.
    pub viewport: &'a Viewport,
}

/// What a click in a panel asks of the timeline.
pub enum Action {
    /// Select the region with this name. This alone leaves the view as it is.
    SelectRegion(String),
    /// Go to the longest call of the region with this name, within the panel's scope.
    GoToLongest(String),
    GoToCall(Call),
    /// Select the region or the function with this name, and search for it. If that is the search already, end it.
    Light(String),
    /// Zoom to this time. The panel follows.
    ShowTime(Range<RunNs>),
    /// Show only these ranks.
    ShowRanks(Ranks),
    /// Show a finding's longest wait.
    ShowEvidence(Box<Finding>),
}
