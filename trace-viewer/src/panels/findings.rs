//! Why the range was slow.

use egui::{Label, ScrollArea, Ui};
use trace_analysis::units::{count, duration};
use trace_core::text::printable;
use trace_query::Findings;

use super::Action;

/// A click on a finding shows its longest wait.
pub fn ui(ui: &mut Ui, Findings { findings, efficiency, unexplained_receives }: &Findings) -> Option<Action> {
    let mut action = None;
    ScrollArea::vertical().id_salt("findings").auto_shrink(false).min_scrolled_height(0.0).show(ui, |ui| {
        if let Some(efficiency) = efficiency {
            ui.weak(efficiency.in_words());
        }
        if findings.is_empty() {
            ui.label("No findings: no rank causes waits of 2% of this time.");
        }
        for finding in findings {
            ui.add_space(4.0);
            let text = ui.add(Label::new(printable(&finding.text)).wrap().sense(egui::Sense::click()));
            let link = ui.link(format!(
                "Show the worst: {} on rank {}",
                duration(finding.worst.lost_ns),
                finding.worst.rank
            ));
            if link.clicked() || text.clicked() {
                action = Some(Action::ShowEvidence(Box::new(finding.clone())));
            }
        }
        if *unexplained_receives > 0 {
            let text = format!(
                "{} receives have no send before them, and their waits are not counted.",
                count(*unexplained_receives)
            );
            ui.colored_label(ui.visuals().warn_fg_color, text);
        }
    });
    action
}
