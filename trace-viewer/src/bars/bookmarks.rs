//! The menu of bookmarks.

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{PopupCloseBehavior, ScrollArea, TextEdit, Ui};
use trace_core::text::brief;
use trace_report::units::duration;

use crate::saved_views::{Bookmark, SaveError, SavedViews};
use crate::timeline::Timeline;
use crate::widgets::{set_accessible_name, was_submitted};

#[derive(Default)]
pub struct BookmarksMenu {
    /// The name of the next bookmark.
    typed_name: String,
}

impl BookmarksMenu {
    /// Adds the menu's button. A bookmark that is added or removed is saved at once.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        timeline: &mut Timeline,
        views: &mut SavedViews,
    ) -> Result<(), SaveError> {
        let bookmarks = &mut views.current.bookmarks;
        let mut has_changed = false;
        let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
        MenuButton::new("Bookmarks").config(config).ui(ui, |ui| {
            ui.set_width(320.0);
            if let Some(bookmark) = ui.horizontal(|ui| self.new_bookmark_ui(ui, timeline)).inner {
                bookmarks.push(bookmark);
                has_changed = true;
            }
            let list =
                ScrollArea::vertical().max_height(400.0).show(ui, |ui| list_ui(ui, bookmarks, timeline));
            if let Some(removed) = list.inner {
                bookmarks.remove(removed);
                has_changed = true;
            }
        });
        if has_changed { views.save() } else { Ok(()) }
    }

    /// The field and the button that make a bookmark of the view.
    fn new_bookmark_ui(&mut self, ui: &mut Ui, timeline: &Timeline) -> Option<Bookmark> {
        let field = ui.add(TextEdit::singleline(&mut self.typed_name).hint_text("Name").desired_width(190.0));
        set_accessible_name(&field, "Name of the bookmark");
        if ui.memory(|memory| memory.focused().is_none()) && !field.lost_focus() {
            field.request_focus();
        }
        let button = ui.button("Add this view");
        if !button.clicked() && !was_submitted(ui, &field) {
            return None;
        }
        let typed = std::mem::take(&mut self.typed_name);
        let name = if typed.trim().is_empty() { default_name(timeline) } else { typed };
        Some(Bookmark { name, setup: timeline.setup() })
    }
}

/// A name such as "72.0 ms from 194 ms".
fn default_name(timeline: &Timeline) -> String {
    let view = &timeline.viewport.time;
    let (from, _) = view.range();
    format!("{} from {}", duration(view.width() as u64), duration(from.max(0) as u64))
}

/// A row for each bookmark, whose name goes to it. Returns the index of the one to remove, if any.
fn list_ui(ui: &mut Ui, bookmarks: &[Bookmark], timeline: &mut Timeline) -> Option<usize> {
    let mut removed = None;
    for (index, bookmark) in bookmarks.iter().enumerate() {
        let row = ui.horizontal(|ui| {
            if ui.button("Remove").clicked() {
                removed = Some(index);
            }
            ui.button(brief(&bookmark.name, 36)).clicked()
        });
        let was_chosen = row.inner;
        if was_chosen {
            timeline.show(bookmark.setup.clone());
            ui.close();
        }
    }
    removed
}
