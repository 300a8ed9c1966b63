//! The parts of the window around the timeline.
//!
//! The tabs under it each show one study of the range in view. While the next is under way, the last stays,
//! dimmed and under its own range.

mod compare;
pub mod details;
mod facts;
mod findings;
mod flame;
pub mod help;
mod histogram;
mod matrix;
pub mod open;
mod profile;
mod table;
mod tree;

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use egui::{Align, Color32, Label, Layout, RichText, Sense, Ui, vec2};
use trace_analysis::units::exact;
use trace_analysis::{Call, Finding, Pattern, Ranks, Scope, View};
use trace_core::read::Run;
use trace_core::text::brief;
use trace_query::{Outcome, Source, Study};

use crate::data::Studies;
use crate::timeline::{Timeline, Zoom};

/// A study begins once the view has been still for so many seconds.
const STILL: f64 = 0.15;
/// How many levels of callers the tree has from the bottom up.
const CALLERS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Profile,
    Tree,
    Flame,
    Histogram,
    Matrix,
    Findings,
    Compare,
}

const TABS: [(Tab, &str); 7] = [
    (Tab::Profile, "Profile"),
    (Tab::Tree, "Call tree"),
    (Tab::Flame, "Flame graph"),
    (Tab::Histogram, "Histogram"),
    (Tab::Matrix, "Messages"),
    (Tab::Findings, "Findings"),
    (Tab::Compare, "Compare"),
];

/// What a click in a panel asks of the timeline.
enum Action {
    Pick(String),
    GoToLongest(String),
    GoTo(Call),
    ShowRanks(Ranks),
    ShowEvidence(Box<Finding>),
}

/// A study that has ended, and the state of the run that it was of.
#[derive(Clone)]
struct Ended {
    study: Study,
    outcome: Arc<Outcome>,
    run: Arc<Run>,
}

pub struct Panels {
    studies: Studies,
    /// The last of each kind.
    ended: HashMap<Discriminant<Study>, Ended>,
    tab: Tab,
    /// Whether `scope` follows the timeline's.
    follows: bool,
    scope: Scope,
    /// When that last changed, and whether that is long enough ago.
    changed_at: f64,
    is_still: bool,
    /// A study that the user has called off.
    cancelled: Option<Study>,
    profile: profile::Table,
    tree: tree::Table,
    flame: flame::Graph,
    matrix: matrix::Matrix,
    compare: compare::Compare,
}

/// A square of a region's colour.
fn swatch(ui: &mut Ui, color: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 2, color);
}

/// Whether `outcome` is another than the one in `seen`, where it then is.
fn is_new(seen: &mut Option<Arc<Outcome>>, outcome: &Arc<Outcome>) -> bool {
    seen.replace(outcome.clone()).is_none_or(|before| !Arc::ptr_eq(&before, outcome))
}

fn scope_of(study: &Study) -> Option<&Scope> {
    match study {
        Study::Profile(scope)
        | Study::Tree(scope, _)
        | Study::Matches(_, scope)
        | Study::Traffic(scope)
        | Study::Findings(scope) => Some(scope),
        _ => None,
    }
}

fn in_words(Scope { ranks, from, to }: &Scope) -> String {
    let time = match (from.map(|time| exact(time as u64)), to.map(|time| exact(time.max(0) as u64))) {
        (None, None) => "whole run".into(),
        (from, to) => format!("{} to {}", from.unwrap_or("start".into()), to.unwrap_or("end".into())),
    };
    if *ranks == Ranks::default() { time } else { format!("{}, {time}", brief(&ranks.in_words(), 30)) }
}

impl Panels {
    pub fn new(source: &Source, compared: Option<PathBuf>, ctx: &egui::Context) -> Self {
        let (ended, scope, cancelled, profile, tree, flame, matrix) = Default::default();
        Self {
            studies: Studies::new(source, ctx),
            ended,
            tab: if compared.is_some() { Tab::Compare } else { Tab::Profile },
            follows: true,
            scope,
            changed_at: 0.0,
            is_still: false,
            cancelled,
            profile,
            tree,
            flame,
            matrix,
            compare: compare::Compare::new(compared),
        }
    }

    pub fn begin_frame(&mut self, ui: &Ui, timeline: &Timeline) {
        // A run may grow faster than it is studied, so what is under way ends first, unless its range is gone.
        let has_moved = self.follows && self.scope != timeline.scope();
        let is_free = self.studies.is_settled() || self.studies.source.is_rough() || has_moved;
        if is_free && !Arc::ptr_eq(self.studies.source.run(), &timeline.run) {
            self.studies = self.studies.anew(&timeline.source);
        }
        self.studies.begin_frame();
        self.follow(ui, timeline);
    }

    pub fn end_frame(&mut self, may_start: bool) {
        self.studies.end_frame(may_start);
    }

    pub fn is_at_rest(&self) -> bool {
        self.is_still && self.studies.is_settled()
    }

    /// Asks for a study. Returns whether it has ended, or why it has failed.
    fn ask(&mut self, study: &Study) -> Result<bool, String> {
        let Some(ending) = self.studies.ending(study) else { return Ok(false) };
        let (outcome, run) =
            (ending.map_err(|failure| failure.to_string())?, self.studies.source.run().clone());
        self.ended.insert(discriminant(study), Ended { study: study.clone(), outcome, run });
        Ok(true)
    }

    /// The outcome of a study that takes no range, for the run as it is or else as it last was.
    pub fn lasting(&mut self, study: &Study) -> Option<Arc<Outcome>> {
        let _ = self.ask(study);
        self.ended.get(&discriminant(study)).map(|ended| ended.outcome.clone())
    }

    fn study(&self, timeline: &Timeline) -> Option<Study> {
        let scope = self.scope.clone();
        Some(match self.tab {
            Tab::Profile => Study::Profile(scope),
            Tab::Tree if self.tree.is_bottom_up => Study::Tree(scope, View::BottomUp { levels: CALLERS }),
            Tab::Tree | Tab::Flame => Study::Tree(scope, View::TopDown),
            Tab::Histogram => {
                Study::Matches(timeline.region.clone().map(Pattern::Exact).or(timeline.search())?, scope)
            }
            Tab::Matrix => Study::Traffic(scope),
            Tab::Findings => Study::Findings(scope),
            Tab::Compare => Study::Comparison(self.compare.path.clone()?),
        })
    }

    fn follow(&mut self, ui: &Ui, timeline: &Timeline) {
        let now = ui.input(|input| input.time);
        if self.follows && self.scope != timeline.scope() {
            (self.scope, self.changed_at) = (timeline.scope(), now);
        }
        self.is_still = now >= self.changed_at + STILL;
        if !self.is_still {
            ui.ctx().request_repaint_after(Duration::from_secs_f64(self.changed_at + STILL - now));
        }
    }

    pub fn ui(&mut self, ui: &mut Ui, timeline: &mut Timeline) {
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            TABS.into_iter().for_each(|(tab, label)| drop(ui.selectable_value(&mut self.tab, tab, label)));
            if self.tab != Tab::Compare {
                ui.add_space(12.0);
                ui.checkbox(&mut self.follows, "Follow the view")
                    .on_hover_text("Study the measured range, or else the visible one");
                if self.follows && self.scope != timeline.scope() {
                    ui.ctx().request_repaint();
                }
            }
        });
        let study = self.study(timeline);
        let is_cancelled = study.is_some() && study == self.cancelled;
        let asked = study
            .as_ref()
            .filter(|_| self.is_still && !is_cancelled)
            .map_or(Ok(false), |study| self.ask(study));
        // The flame graph must not show a tree that runs the other way.
        let fits = |ended: &&Ended| !matches!((&ended.study, &study), (Study::Tree(_, a), Some(Study::Tree(_, b))) if a != b);
        let ended =
            study.as_ref().and_then(|study| self.ended.get(&discriminant(study))).filter(fits).cloned();
        let is_current = ended.as_ref().map(|ended| &ended.study) == study.as_ref();
        ui.horizontal(|ui| {
            self.options(ui);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if !is_current
                    && asked.is_ok()
                    && ui.button(if is_cancelled { "Resume" } else { "Cancel" }).clicked()
                {
                    self.cancelled = study.clone().filter(|_| !is_cancelled);
                }
                let state = if is_current || asked.is_err() {
                    ""
                } else if is_cancelled {
                    "  ·  cancelled"
                } else {
                    "  ·  reading…"
                };
                let range =
                    ended.as_ref().and_then(|ended| scope_of(&ended.study)).map(in_words).unwrap_or_default();
                ui.add(
                    Label::new(
                        RichText::new(format!("{range}{state}").trim_start_matches([' ', '·'])).weak(),
                    )
                    .truncate(),
                );
            });
        });
        let ended = match (asked, ended) {
            (Err(text), _) => return drop(ui.colored_label(ui.visuals().warn_fg_color, brief(&text, 1000))),
            (_, Some(ended)) => ended,
            _ if self.tab == Tab::Histogram && study.is_none() => {
                return drop(ui.weak("Select a span or a region, or search for some."));
            }
            _ => return,
        };
        ui.multiply_opacity(if is_current { 1.0 } else { 0.45 });
        if let Some(action) = self.body(ui, &ended, timeline.region.as_deref()) {
            self.act(action, &ended, timeline);
            ui.ctx().request_repaint();
        }
    }

    fn options(&mut self, ui: &mut Ui) {
        ui.set_min_height(24.0);
        match self.tab {
            Tab::Profile => self.profile.options(ui),
            Tab::Tree => drop(ui.checkbox(&mut self.tree.is_bottom_up, "From the bottom up")),
            Tab::Flame => self.flame.options(ui),
            Tab::Matrix => self.matrix.options(ui),
            Tab::Compare => self.compare.options(ui),
            Tab::Histogram | Tab::Findings => {}
        }
    }

    fn body(
        &mut self,
        ui: &mut Ui,
        Ended { study, outcome, .. }: &Ended,
        region: Option<&str>,
    ) -> Option<Action> {
        match (&**outcome, study) {
            (Outcome::Profile(regions), _) => self.profile.ui(ui, outcome, regions, region),
            (Outcome::Tree(tree), _) if self.tab == Tab::Flame => self.flame.ui(ui, outcome, tree),
            (Outcome::Tree(tree), _) => self.tree.ui(ui, outcome, tree, region),
            (Outcome::Matches(matches), Study::Matches(pattern, _)) => histogram::ui(ui, pattern, matches),
            (Outcome::Traffic(traffic), _) => self.matrix.ui(ui, outcome, traffic),
            (Outcome::Findings(findings), _) => findings::ui(ui, findings),
            (Outcome::Comparison(comparison), _) => compare::ui(ui, comparison),
            _ => None,
        }
    }

    fn act(&mut self, action: Action, ended: &Ended, timeline: &mut Timeline) {
        let scope = scope_of(&ended.study).cloned().unwrap_or_default();
        // A panel that moves the view would else lose what was clicked in it.
        if !matches!(action, Action::Pick(_)) && self.tab != Tab::Compare {
            (self.follows, self.scope) = (false, scope.clone());
        }
        match action {
            Action::Pick(region) => timeline.region = Some(region),
            Action::GoToLongest(region) => timeline.go_to_longest(Pattern::Exact(region), scope),
            Action::GoTo(call) if ended.run.has(call.track) => {
                let region = timeline.region.clone();
                match crate::timeline::same_call(call, &ended.run, &timeline.run) {
                    Some(call) => timeline.select(call, Zoom::Fit),
                    None => timeline.view.frame(call.times_in(&ended.run).0, call.times_in(&ended.run).1),
                }
                timeline.region = region;
            }
            Action::GoTo(_) => {}
            Action::ShowRanks(ranks) => timeline.show_ranks(ranks),
            Action::ShowEvidence(finding) => timeline.show_evidence(&finding),
        }
    }
}
