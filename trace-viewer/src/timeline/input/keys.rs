//! The timeline's keys. `dialogs::help` lists them for users.

use egui::{Event, Key, Popup, Ui};
use trace_analysis::Direction;

/// A tap counts as a hold of this many seconds.
const TAP_SECONDS: f64 = 0.08;
/// A held key acts for no longer than this in one frame, however slow the frame was.
const MAX_SECONDS_PER_FRAME: f32 = 0.1;

/// What a key does once each time that it is pressed. The keys that act while held are in `navigation`.
#[derive(Clone, Copy)]
pub enum Command {
    FitSelection,
    ShowWholeRun,
    UndoMove,
    ToggleCollapsed,
    /// Goes from nested to dense, to stragglers, and back.
    CycleDenseLayouts,
    ToggleFolding,
    ZoomToSelectedRanks,
    ToggleMessages,
    ToggleWholeStacks,
    GoToMatch {
        forward: bool,
    },
    GoToNeighbour(Direction),
    ClearSelection,
}

/// Whether the keys are free: no text field or open menu has them, and no modifier makes them a shortcut.
pub fn are_free(ui: &Ui) -> bool {
    let are_taken = ui.text_edit_focused() || Popup::is_any_open(ui.ctx());
    !are_taken && !ui.input(|input| input.modifiers.command || input.modifiers.alt)
}

/// The commands of the keys that were pressed in this frame, in order.
pub fn commands(ui: &Ui) -> Vec<Command> {
    // The arrows move the focus while a widget has it.
    let are_arrows_free = ui.memory(|memory| memory.focused().is_none());
    ui.input(|input| {
        let command_of_event = |event: &Event| match event {
            Event::Key { key, pressed: true, .. } => command_of(*key, input.modifiers.shift, are_arrows_free),
            _ => None,
        };
        input.events.iter().filter_map(command_of_event).collect()
    })
}

fn command_of(key: Key, shift: bool, are_arrows_free: bool) -> Option<Command> {
    Some(match key {
        Key::F => Command::FitSelection,
        Key::Home => Command::ShowWholeRun,
        Key::Backspace => Command::UndoMove,
        Key::C => Command::ToggleCollapsed,
        Key::R => Command::CycleDenseLayouts,
        Key::G => Command::ToggleFolding,
        Key::Z => Command::ZoomToSelectedRanks,
        Key::M => Command::ToggleMessages,
        Key::X => Command::ToggleWholeStacks,
        Key::N => Command::GoToMatch { forward: !shift },
        Key::ArrowUp if are_arrows_free => Command::GoToNeighbour(Direction::Parent),
        Key::ArrowDown if are_arrows_free => Command::GoToNeighbour(Direction::Child),
        Key::ArrowLeft if are_arrows_free => Command::GoToNeighbour(Direction::Earlier),
        Key::ArrowRight if are_arrows_free => Command::GoToNeighbour(Direction::Later),
        Key::Escape => Command::ClearSelection,
        _ => return None,
    })
}

/// For how many seconds `key` acts in this frame. While it is down, frames keep coming.
pub fn seconds_held(ui: &Ui, key: Key) -> f64 {
    let is_tap = |event: &&Event| matches!(event, Event::Key { key: tapped, pressed: true, repeat: false, .. } if *tapped == key);
    let taps = ui.input(|input| input.events.iter().filter(is_tap).count());
    let is_down = ui.input(|input| input.key_down(key));
    if is_down {
        ui.ctx().request_repaint();
    }
    if is_down && taps == 0 {
        f64::from(ui.input(|input| input.stable_dt).min(MAX_SECONDS_PER_FRAME))
    } else {
        taps as f64 * TAP_SECONDS
    }
}
