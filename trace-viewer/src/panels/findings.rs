//! Why the range was slow.

use egui::{Label, RichText, Sense, Ui};
use trace_analysis::{Finding, RankedFinding, Scope};
use trace_core::text::{brief, printable};
use trace_report::units::{count, duration};
use trace_report::wording;
use trace_source::{Findings, request};

use super::panel::{Action, Panel, PanelContext};
use crate::timeline::Timeline;
use crate::widgets::filling_scroll_area;

/// So many causes of a hang are listed, and so many of its waits. The Stuck panel has them all.
const MAX_HANG_TEXTS: usize = 4;

#[derive(Default)]
pub struct FindingsPanel {
    /// Each finding in words.
    texts: Vec<String>,
    /// Why the job hangs, and who waits for whom.
    hang_texts: Vec<String>,
}

impl Panel for FindingsPanel {
    type Request = request::Analyze;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Analyze> {
        Some(request::Analyze { scope: scope.clone() })
    }

    fn prepare(&mut self, _: &request::Analyze, answer: &Findings) {
        let findings = RankedFinding::list(&answer.findings, &answer.symptoms);
        self.texts =
            findings.into_iter().map(|finding| printable(&wording::finding(finding)).into()).collect();
        self.hang_texts.clear();
        if let Some(stuck) = &answer.stuck {
            let mut texts = wording::verdicts(stuck);
            texts.truncate(MAX_HANG_TEXTS);
            if !texts.is_empty() {
                texts.extend(stuck.waits.iter().take(MAX_HANG_TEXTS).map(wording::blocked));
            }
            self.hang_texts = texts.iter().map(|text| brief(text, 1000)).collect();
        }
    }

    /// A click on a finding shows its longest wait.
    fn ui(&mut self, ui: &mut Ui, answer: &Findings, _: &PanelContext<request::Analyze>) -> Option<Action> {
        let mut action = None;
        filling_scroll_area().id_salt("findings").show(ui, |ui| {
            for text in &self.hang_texts {
                ui.add(Label::new(RichText::new(text).color(ui.visuals().warn_fg_color)).wrap());
            }
            if let Some(efficiency) = &answer.efficiency {
                ui.weak(wording::efficiency(efficiency));
            }
            let findings = RankedFinding::list(&answer.findings, &answer.symptoms);
            if findings.is_empty() && self.hang_texts.is_empty() {
                ui.label(wording::without_findings(&answer.accounting));
            }
            for (finding, text) in findings.into_iter().zip(&self.texts) {
                let Some(waits) = finding.wait() else {
                    ui.add_space(4.0);
                    ui.add(Label::new(text).wrap());
                    continue;
                };
                if finding_ui(ui, waits, text) {
                    action = Some(Action::ShowEvidence(Box::new(waits.clone())));
                }
            }
            if answer.unexplained_receives > 0 {
                let receives = count(answer.unexplained_receives);
                let warning =
                    format!("{receives} receives have no send before them, and their waits are not counted.");
                ui.colored_label(ui.visuals().warn_fg_color, warning);
            }
        });
        action
    }
}

/// A finding's text, and a link under it. Returns whether either was clicked.
fn finding_ui(ui: &mut Ui, finding: &Finding, text: &str) -> bool {
    ui.add_space(4.0);
    let paragraph = ui.add(Label::new(text).wrap().sense(Sense::click()));
    let worst = &finding.worst;
    let link = ui.link(format!("Show the worst: {} on rank {}", duration(worst.lost_ns), worst.rank));
    link.clicked() || paragraph.clicked()
}
