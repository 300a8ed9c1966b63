//! The overview beside the timeline: what is wrong with the whole run, where its time went, and its hottest functions.
//!
//! It fills in as its analyses end, the quickest first. Unlike a panel, it does not follow the view.

mod accounting;
mod cards;
mod evidence;

use std::sync::Arc;

use cards::{Card, card_ui};
use egui::{Align, Frame, Label, Layout, RichText, Ui, vec2};
pub use evidence::Evidence;
use trace_analysis::base::may_have_hung;
use trace_analysis::{Scope, View};
use trace_core::text::brief;
use trace_report::wording;
use trace_source::request::{self, CallPaths, Profiles, Standstill};
use trace_source::{Failure, Findings, Request, Source};

use crate::data::Analyses;
use crate::theme::Palette;
use crate::time_bars::{TimeBar, device_bars, exact_bars, own_code_bars};
use crate::timeline::Timeline;
use crate::widgets::filling_scroll_area;

/// Until the user asks for all cards, one shows for each so many points of the window's height, and at least two.
const HEIGHT_PER_CARD: f32 = 215.0;
/// A function with a smaller share of the threads' time is not listed.
const LEAST_SHARE: f64 = 0.003;
/// So many functions are listed, and so many regions.
const BARS_SHOWN: usize = 5;

pub struct Overview {
    analyses: Analyses,
    /// The part of the run that is its work, without MPI's start-up and end.
    work: Scope,
    /// The run, as it would be typed in a shell.
    typed_run: String,
    // The latest answers, which may be of an earlier state of a run that is growing.
    standstill: Option<Arc<Standstill>>,
    profiles: Option<Arc<Profiles>>,
    flat_tree: Option<Arc<CallPaths>>,
    findings: Option<Arc<Findings>>,
    failure: Option<Failure>,
    cards: Vec<Card>,
    /// The lists of hot code, each with its title.
    hot_lists: Vec<(&'static str, Vec<TimeBar>)>,
    shows_all_cards: bool,
    /// The name of the card whose evidence was last shown.
    open_card: Option<&'static str>,
}

/// Asking.
impl Overview {
    pub fn new(source: &Source, work: Scope, typed_run: String, ctx: &egui::Context) -> Self {
        Self {
            analyses: Analyses::new(source, ctx),
            work,
            typed_run,
            standstill: None,
            profiles: None,
            flat_tree: None,
            findings: None,
            failure: None,
            cards: Vec::new(),
            hot_lists: Vec::new(),
            shows_all_cards: false,
            open_card: None,
        }
    }

    /// Has the hot code be that of `work` from now on.
    pub fn set_work(&mut self, work: Scope) {
        self.work = work;
    }

    /// Takes in the answers that have arrived, and asks for the next.
    pub fn update(&mut self, timeline: &Timeline) {
        self.analyses.keep_up_with(timeline.source(), false);
        self.analyses.begin_frame();
        let mut has_new_cards = false;
        if may_have_hung(&timeline.run) {
            has_new_cards |= take_answer(&mut self.analyses, &request::Hang, &mut self.standstill);
        } else {
            has_new_cards |= self.standstill.take().is_some();
        }
        self.update_hot_code();
        // Finding the waits takes far longer than the others, so it does not hold them up.
        if self.analyses.is_settled() {
            has_new_cards |= take_answer(
                &mut self.analyses,
                &request::Analyze { scope: Scope::default() },
                &mut self.findings,
            );
        }
        self.failure = self.analyses.failure().cloned();
        if has_new_cards {
            self.cards = cards::list(
                &timeline.run,
                self.findings.as_deref(),
                self.standstill.as_deref(),
                &self.typed_run,
            );
        }
    }

    /// Starts the analyses that are missing, if `may_start`.
    pub fn end_frame(&mut self, may_start: bool) {
        self.analyses.end_frame(may_start);
    }

    /// Whether no analysis is under way, or about to be.
    pub fn is_at_rest(&self) -> bool {
        self.analyses.is_settled()
    }

    /// Whether the job is known to hang.
    pub fn knows_of_hang(&self) -> bool {
        self.cards.first().is_some_and(|card| card.is_fatal)
    }

    fn update_hot_code(&mut self) {
        let scope = self.work.clone();
        let mut is_new =
            take_answer(&mut self.analyses, &request::Profile { scope: scope.clone() }, &mut self.profiles);
        if self.profiles.as_ref().is_some_and(|profiles| profiles.sampled.is_sampled()) {
            let flat = request::Tree { scope, view: View::BottomUp { levels: 1 } };
            is_new |= take_answer(&mut self.analyses, &flat, &mut self.flat_tree);
        }
        if is_new {
            self.list_hot_code();
        }
    }

    fn list_hot_code(&mut self) {
        let Some(profiles) = &self.profiles else { return };
        let sampled = match &self.flat_tree {
            Some(flat) => own_code_bars(profiles, &flat.tree, BARS_SHOWN),
            None if profiles.sampled.is_sampled() => return,
            None => Vec::new(),
        };
        let exact_title =
            if profiles.sampled.is_sampled() { "Longest recorded calls" } else { "Hottest functions" };
        let mut on_threads = exact_bars(profiles, usize::MAX);
        on_threads.retain(|bar| bar.share.is_some());
        self.hot_lists = vec![
            ("Longest kernels and copies", device_bars(profiles, BARS_SHOWN)),
            ("Hottest functions", sampled),
            (exact_title, on_threads),
        ];
        for (_, bars) in &mut self.hot_lists {
            bars.truncate(BARS_SHOWN);
            bars.retain(|bar| bar.share.is_none_or(|share| share >= LEAST_SHARE));
        }
        self.hot_lists.retain(|(_, bars)| !bars.is_empty());
    }
}

/// Asks for an answer, and keeps it in `latest` when it has come. Returns whether it is new.
fn take_answer<R: Request>(
    analyses: &mut Analyses,
    request: &R,
    latest: &mut Option<Arc<R::Answer>>,
) -> bool {
    let Some(answer) = analyses.get(request) else { return false };
    let is_new = latest.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &answer));
    *latest = Some(answer);
    is_new
}

/// Drawing.
impl Overview {
    /// Fills `ui`. Returns what a click asks to see.
    pub fn ui(&mut self, ui: &mut Ui, timeline: &Timeline) -> Option<Evidence> {
        // The margin is within the scroll area, so that its bar covers no figure.
        let with_margin = Frame::new().inner_margin(vec2(12.0, 0.0));
        let area = filling_scroll_area().id_salt("overview");
        area.show(ui, |ui| with_margin.show(ui, |ui| self.contents_ui(ui, timeline)).inner).inner
    }

    fn contents_ui(&mut self, ui: &mut Ui, timeline: &Timeline) -> Option<Evidence> {
        job_state_ui(ui, timeline);
        let of_cards = self.findings_ui(ui, timeline);
        if let Some(findings) = self.findings.as_ref().filter(|findings| findings.accounting.total_ns() > 0) {
            title_ui(ui, "Where the time went");
            accounting::ui(ui, findings);
        }
        of_cards.or(self.hot_code_ui(ui, timeline))
    }

    fn findings_ui(&mut self, ui: &mut Ui, timeline: &Timeline) -> Option<Evidence> {
        let mut evidence = None;
        ui.horizontal(|ui| {
            ui.label(RichText::new("What to fix").size(15.0));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if self.open_card.is_some() && ui.link("Back to the first view").clicked() {
                    self.open_card = None;
                    evidence = Some(Evidence::FirstView);
                }
            });
        });
        let processes = timeline.run.processes();
        let has_several_ranks = processes.iter().any(|process| process.meta.rank != processes[0].meta.rank);
        let usual = ((ui.ctx().content_rect().height() / HEIGHT_PER_CARD) as usize).max(2);
        let shown = if self.shows_all_cards { self.cards.len() } else { usual };
        for card in self.cards.iter().take(shown) {
            if card_ui(ui, card, self.open_card == Some(card.name), has_several_ranks) {
                self.open_card = Some(card.name);
                evidence = Some(card.evidence.clone());
            }
        }
        if self.cards.len() > shown && ui.link(format!("{} more", self.cards.len() - shown)).clicked() {
            self.shows_all_cards = true;
        }
        match (&self.findings, &self.failure) {
            (Some(findings), _) if self.cards.is_empty() => cards::without_cards_ui(ui, &findings.accounting),
            (Some(_), _) => {}
            (None, Some(failure)) => {
                ui.colored_label(ui.visuals().warn_fg_color, brief(&failure.to_string(), 400));
            }
            (None, None) => {
                ui.weak("Finding who waits for whom…");
            }
        }
        evidence
    }

    fn hot_code_ui(&self, ui: &mut Ui, timeline: &Timeline) -> Option<Evidence> {
        let palette = Palette::of(ui.ctx().theme());
        let mut evidence = None;
        for (title, bars) in &self.hot_lists {
            title_ui(ui, title);
            ui.scope(|ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for bar in bars {
                    if let Some(name) =
                        bar.under_name_ui(ui, bars[0].ns, timeline.selection.region.as_deref(), palette)
                    {
                        evidence = Some(Evidence::Light(name));
                    }
                }
            });
        }
        evidence
    }
}

fn title_ui(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    ui.label(RichText::new(title).size(15.0));
}

/// Says that the job is running or has died, unless it has finished.
fn job_state_ui(ui: &mut Ui, timeline: &Timeline) {
    let Some(state) = wording::job_state(&timeline.run) else { return };
    let palette = Palette::of(ui.ctx().theme());
    let frame = Frame::new()
        .fill(palette.panel.lerp_to_gamma(palette.warning, 0.14))
        .corner_radius(6)
        .inner_margin(vec2(10.0, 6.0));
    frame.show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.add(Label::new(RichText::new(brief(&state, 400)).color(palette.warning)).wrap());
    });
    ui.add_space(4.0);
}
