//! The waits for each lock, or for work.

use egui::Ui;
use trace_analysis::{LockProfile, Scope};
use trace_report::{tables, wording};
use trace_source::request;

use super::listing::Listing;
use super::panel::{Action, Panel, PanelContext};
use super::table::ShownColumn;
use crate::timeline::Timeline;

const COLUMNS: [ShownColumn; 7] = [
    ShownColumn::names("name", "Waiting for"),
    ShownColumn::figures("wait_ns", 78.0),
    ShownColumn::figures("waits", 78.0),
    ShownColumn::figures("max_ns", 70.0),
    ShownColumn::figures("threads", 60.0),
    ShownColumn::figures("holder_share", 190.0),
    ShownColumn::figures("ranks", 70.0),
];

pub struct LocksPanel {
    shows_idle: bool,
    listing: Listing,
}

impl Default for LocksPanel {
    fn default() -> Self {
        Self { shows_idle: false, listing: Listing::by("wait_ns") }
    }
}

impl Panel for LocksPanel {
    type Request = request::Locks;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Locks> {
        Some(request::Locks { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        let locks = ui.radio_value(&mut self.shows_idle, false, "Contended locks");
        let idle = ui.radio_value(&mut self.shows_idle, true, "Waits for work");
        if locks.changed() || idle.changed() {
            self.listing.forget_rows();
        }
    }

    fn prepare(&mut self, _: &request::Locks, _: &LockProfile) {
        self.listing.forget_rows();
    }

    fn ui(&mut self, ui: &mut Ui, profile: &LockProfile, _: &PanelContext<request::Locks>) -> Option<Action> {
        let table = if self.shows_idle {
            tables::waits_for_work(&profile.idle)
        } else {
            tables::locks(&profile.contended)
        };
        if table.is_empty() {
            ui.weak(if self.shows_idle { "No wait for work is recorded here." } else { wording::NO_LOCKS });
            return None;
        }
        self.listing.show(ui, (&table, &COLUMNS), "", None, &mut ())
    }
}
