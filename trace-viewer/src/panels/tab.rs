//! What is done for every panel: asking for its answer, saying how far that has got, and carrying out its actions.

use std::path::Path;
use std::sync::Arc;

use egui::{Align, Layout, RichText, Ui};
use trace_analysis::{Call, Pattern, Scope};
use trace_core::read::Run;
use trace_core::text::brief;
use trace_source::{AnyRequest, Failure};

use super::panel::{Action, AnswerOf, Panel, PanelContext};
use super::scope::{PanelScope, describe_scope};
use crate::data::{Analyses, OpenRequest};
use crate::timeline::{Timeline, Zoom, same_call};
use crate::widgets::{SEPARATOR, label_if_room};

/// The opacity of an answer that stands in for the next.
const STAND_IN_OPACITY: f32 = 0.45;

/// A row of the table of panels.
pub struct PanelEntry {
    pub title: &'static str,
    /// What the panel's tab says. Panels that share a tab are chosen in a second row.
    pub tab: &'static str,
    pub is_offered: fn(&Run) -> bool,
    pub create: fn() -> Box<dyn AnyTab>,
}

impl PanelEntry {
    /// The row for the panel `P`, whose tab says `title`.
    pub const fn of<P: Panel>(title: &'static str) -> Self {
        Self {
            title,
            tab: title,
            is_offered: P::is_offered,
            create: || Box::new(Tab { panel: P::default(), last: None }),
        }
    }

    /// The same row for a panel that shares `tab` with others.
    pub const fn under(self, tab: &'static str) -> Self {
        Self { tab, ..self }
    }
}

/// What the tabs have in common.
pub struct SharedByTabs {
    pub analyses: Analyses,
    pub scope: PanelScope,
    /// A request that the user has called off.
    pub cancelled: Option<AnyRequest>,
}

/// A [`Tab`] of any panel.
pub trait AnyTab {
    /// See [`Panel::take_open_request`].
    fn take_open_request(&mut self, request: &OpenRequest) -> bool;

    /// See [`Panel::compared_run`].
    fn compared_run(&self) -> Option<&Path>;

    /// Draws all that is under the row of tabs. `lead_ui` adds what comes before the panel's own controls.
    fn ui(
        &mut self,
        ui: &mut Ui,
        shared: &mut SharedByTabs,
        timeline: &mut Timeline,
        lead_ui: &mut dyn FnMut(&mut Ui),
    );
}

/// An answer, and what it is of.
struct Answered<P: Panel> {
    request: P::Request,
    /// The scope of the request, if the panel uses one.
    scope: Option<Scope>,
    /// The state of the run that was analysed.
    run: Arc<Run>,
    answer: Arc<AnswerOf<P>>,
}

/// How far the request that a panel has in this frame has got.
#[derive(PartialEq)]
enum RequestState {
    /// The panel has no request, or has its answer.
    Idle,
    Reading,
    Cancelled,
    Failed(Failure),
}

/// A panel, with the last answer that it has had.
struct Tab<P: Panel> {
    panel: P,
    last: Option<Answered<P>>,
}

impl<P: Panel> AnyTab for Tab<P> {
    fn take_open_request(&mut self, request: &OpenRequest) -> bool {
        self.panel.take_open_request(request)
    }

    fn compared_run(&self) -> Option<&Path> {
        self.panel.compared_run()
    }

    fn ui(
        &mut self,
        ui: &mut Ui,
        shared: &mut SharedByTabs,
        timeline: &mut Timeline,
        lead_ui: &mut dyn FnMut(&mut Ui),
    ) {
        self.panel.observe(timeline);
        let request = self.panel.request(&shared.scope.current, timeline);
        let state = match &request {
            Some(request) => self.ask(request, shared),
            None => RequestState::Idle,
        };
        let shown = match (&self.last, &request) {
            (Some(last), Some(wanted)) if P::can_stand_in(&last.request, wanted) => Some(last),
            _ => None,
        };

        ui.horizontal(|ui| {
            ui.set_min_height(24.0);
            lead_ui(ui);
            self.panel.options_ui(ui);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if P::USES_SCOPE {
                    shared.scope.switch_ui(ui, timeline);
                }
                if state == RequestState::Reading && ui.button("Cancel").clicked() {
                    shared.cancelled = request.clone().map(Into::into);
                }
                if state == RequestState::Cancelled && ui.button("Resume").clicked() {
                    shared.cancelled = None;
                }
                let scope = shown.and_then(|shown| shown.scope.as_ref());
                label_if_room(ui, RichText::new(status_text(scope, &state)).weak());
            });
        });

        if let RequestState::Failed(failure) = &state {
            ui.colored_label(ui.visuals().warn_fg_color, brief(&failure.to_string(), 1000));
        } else if let Some(shown) = shown {
            if state != RequestState::Idle {
                ui.multiply_opacity(STAND_IN_OPACITY);
            }
            let context = PanelContext {
                request: &shown.request,
                selected_region: timeline.selection.region.as_deref(),
                viewport: &timeline.viewport,
            };
            if let Some(action) = self.panel.ui(ui, &shown.answer, &context) {
                carry_out(action, shown, &mut shared.scope, timeline);
                ui.ctx().request_repaint();
            }
        } else if let Some(hint) = P::HINT
            && request.is_none()
        {
            ui.weak(hint);
        }
    }
}

impl<P: Panel> Tab<P> {
    /// Asks for the answer to `request`, unless the view is moving or the user has cancelled it.
    fn ask(&mut self, request: &P::Request, shared: &mut SharedByTabs) -> RequestState {
        let is_cancelled =
            shared.cancelled.as_ref().is_some_and(|cancelled| *cancelled == request.clone().into());
        if shared.scope.is_still() && !is_cancelled {
            match shared.analyses.outcome(request) {
                Some(Ok(answer)) => self.keep(request, answer, shared),
                Some(Err(failure)) => return RequestState::Failed(failure),
                None => {}
            }
        }
        // The answer for an earlier state of a growing run counts, so that the panel does not flicker.
        if self.last.as_ref().is_some_and(|last| last.request == *request) {
            RequestState::Idle
        } else if is_cancelled {
            RequestState::Cancelled
        } else {
            RequestState::Reading
        }
    }

    fn keep(&mut self, request: &P::Request, answer: Arc<AnswerOf<P>>, shared: &SharedByTabs) {
        if self.last.as_ref().is_some_and(|last| Arc::ptr_eq(&last.answer, &answer)) {
            return;
        }
        self.panel.prepare(request, &answer);
        self.last = Some(Answered {
            request: request.clone(),
            scope: P::USES_SCOPE.then(|| shared.scope.current.clone()),
            run: shared.analyses.source().run().clone(),
            answer,
        });
    }
}

/// The scope of the answer that is shown, and whether another is on its way.
fn status_text(scope: Option<&Scope>, state: &RequestState) -> String {
    let mut text = scope.map(describe_scope).unwrap_or_default();
    let remark = match state {
        RequestState::Reading => "reading…",
        RequestState::Cancelled => "cancelled",
        RequestState::Idle | RequestState::Failed(_) => return text,
    };
    if !text.is_empty() {
        text += SEPARATOR;
    }
    text + remark
}

fn carry_out<P: Panel>(
    action: Action,
    shown: &Answered<P>,
    panel_scope: &mut PanelScope,
    timeline: &mut Timeline,
) {
    // A panel that followed the view which it moves would lose what was clicked in it.
    let holds_scope = !matches!(action, Action::SelectRegion(_) | Action::Light(_) | Action::ShowTime(_));
    if holds_scope && let Some(scope) = &shown.scope {
        panel_scope.hold(scope.clone());
    }
    match action {
        Action::SelectRegion(region) => timeline.selection.region = Some(region),
        Action::GoToLongest(region) => {
            let scope = shown.scope.clone().unwrap_or_default();
            timeline.selection.go_to_longest(Pattern::Exact(region), scope);
        }
        Action::GoToCall(call) => go_to_call(timeline, call, &shown.run),
        Action::Light(name) => timeline.toggle_light(&name),
        Action::ShowTime(time) => {
            timeline.selection.measurement = None;
            timeline.viewport.time.show(time.start, time.end);
            panel_scope.follows_view = true;
        }
        Action::ShowRanks(ranks) => timeline.show_ranks(ranks),
        Action::ShowEvidence(finding) => timeline.show_evidence(&finding),
    }
}

/// Goes to a call of `run`, which is the timeline's run or an earlier state of it.
fn go_to_call(timeline: &mut Timeline, call: Call, run: &Arc<Run>) {
    if !run.has(call.track) {
        return;
    }
    if let Some(call) = same_call(call, run, &timeline.run) {
        // The selected region stays, since it may be what the panel is showing.
        let region = timeline.selection.region.take();
        timeline.select(call, Zoom::Fit);
        timeline.selection.region = region;
    } else {
        let (start, end) = call.times_in(run);
        timeline.viewport.time.fit(start, end);
    }
}
