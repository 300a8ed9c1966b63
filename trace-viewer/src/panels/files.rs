//! What was done to each file.

use egui::{Label, Ui};
use trace_analysis::{FileUse, Scope};
use trace_core::text::brief;
use trace_report::{tables, wording};
use trace_source::request;

use super::listing::Listing;
use super::panel::{Action, Panel, PanelContext};
use super::table::{RowStyle, ShownColumn};
use crate::timeline::Timeline;

const COLUMNS: [ShownColumn; 11] = [
    ShownColumn::names("path", "File"),
    ShownColumn::figures("time_ns", 62.0),
    ShownColumn::figures("read_bytes", 96.0),
    ShownColumn::figures("written_bytes", 96.0),
    ShownColumn::figures("bytes_per_second", 72.0),
    ShownColumn::figures("reads", 66.0),
    ShownColumn::figures("writes", 66.0),
    ShownColumn::figures("usual_size", 100.0),
    ShownColumn::figures("sequential_share", 72.0),
    ShownColumn::figures("metadata_ns", 66.0),
    ShownColumn::figures("ranks", 60.0),
];

pub struct FilesPanel {
    listing: Listing,
    /// All files' figures in a sentence.
    totals: String,
}

impl Default for FilesPanel {
    fn default() -> Self {
        Self { listing: Listing::by("time_ns"), totals: String::new() }
    }
}

impl Panel for FilesPanel {
    type Request = request::Files;

    fn request(&self, scope: &Scope, _: &Timeline) -> Option<request::Files> {
        Some(request::Files { scope: scope.clone() })
    }

    fn options_ui(&mut self, ui: &mut Ui) {
        ui.label(&self.totals);
    }

    fn prepare(&mut self, _: &request::Files, files: &Vec<FileUse>) {
        self.listing.forget_rows();
        self.totals = if files.is_empty() { wording::NO_FILES.into() } else { wording::file_totals(files) };
    }

    fn ui(&mut self, ui: &mut Ui, files: &Vec<FileUse>, _: &PanelContext<request::Files>) -> Option<Action> {
        if files.is_empty() {
            return None;
        }
        self.listing.show(ui, (&tables::files(files), &COLUMNS), "", None, &mut FileRows(files))
    }
}

struct FileRows<'a>(&'a [FileUse]);

impl RowStyle for FileRows<'_> {
    /// Paths tend to start alike, so a file's own name comes first, and its folder after that.
    fn name_ui(&mut self, ui: &mut Ui, row: usize, _: &dyn Fn() -> String) {
        let path = &self.0[row].path;
        let name_start = path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1);
        let (folder, name) = path.split_at(name_start);
        ui.add(Label::new(brief(name, 200)).truncate());
        ui.add(Label::new(egui::RichText::new(brief(folder, 400)).weak()).truncate());
    }
}
