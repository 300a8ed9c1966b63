//! All of the workers' time as one bar with its key, and the parallel efficiency.
//!
//! An account has the colour that its calls have in the timeline.

use egui::{Align, Color32, Label, Layout, Rect, RichText, Sense, Ui, vec2};
use trace_analysis::{Account, Accounting, Efficiency, RoleGroup, WaitKind};
use trace_report::units::{duration, percent};
use trace_report::wording;
use trace_source::Findings;

use crate::theme::{Palette, role_color};
use crate::widgets::swatch;

const BAR_HEIGHT: f32 = 16.0;
/// The key lists the accounts from this share on.
const LISTED_SHARE: f64 = 0.01;
/// The key lists at most so many accounts. The bar tells of the others under the pointer.
const MOST_LISTED: usize = 6;

pub fn color_of(account: Account, is_training: bool, palette: &Palette) -> Color32 {
    let [running, _, preempted, blocked] = palette.states;
    let group = match account {
        Account::Useful => return running,
        Account::Preempted => return preempted,
        Account::Blocked => return blocked,
        Account::Unexplained => return palette.line,
        Account::Unfinished => return palette.bad,
        // Late senders are the waits' own colour.
        Account::Wait(WaitKind::LateReceiver) => {
            return role_color(RoleGroup::Wait, palette).lerp_to_gamma(Color32::WHITE, 0.3);
        }
        Account::Wait(WaitKind::Collective) if is_training => RoleGroup::Nccl,
        Account::Wait(WaitKind::Collective) => RoleGroup::Collective,
        Account::Wait(WaitKind::OpenMpBarrier | WaitKind::OpenMpTasks) => RoleGroup::OpenMp,
        Account::Wait(WaitKind::DeviceStarved) => RoleGroup::DeviceCall,
        Account::Wait(_) | Account::Synchronising => RoleGroup::Wait,
        Account::Transfer => RoleGroup::PointToPoint,
        Account::Io | Account::DataLoading => RoleGroup::Io,
        Account::Lock => RoleGroup::Lock,
        Account::Runtime => RoleGroup::StartUp,
        Account::Idle => RoleGroup::Idle,
        Account::Tracer => RoleGroup::Tracer,
    };
    role_color(group, palette)
}

pub fn ui(ui: &mut Ui, findings: &Findings) {
    let accounting = &findings.accounting;
    let mut accounts = Vec::from_iter(Account::ALL.into_iter().filter(|&account| accounting.ns(account) > 0));
    accounts.sort_by_key(|&account| std::cmp::Reverse(accounting.ns(account)));
    ui.add(Label::new(RichText::new(wording::accounting_headline(accounting)).small().weak()).wrap());
    bar_ui(ui, accounting, &accounts);
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        ui.spacing_mut().interact_size.y = 17.0;
        let listed =
            accounts.iter().filter(|&&account| accounting.share(accounting.ns(account)) >= LISTED_SHARE);
        for &account in listed.take(MOST_LISTED) {
            key_ui(ui, accounting, account);
        }
    });
    // The efficiency of a job that hangs says only how soon it was killed.
    let hangs = findings.symptoms.iter().any(|symptom| symptom.kind.comes_first());
    if let Some(efficiency) = &findings.efficiency
        && !hangs
    {
        ui.add_space(2.0);
        efficiency_ui(ui, efficiency, accounting);
    }
}

fn bar_ui(ui: &mut Ui, accounting: &Accounting, accounts: &[Account]) {
    let palette = Palette::of(ui.ctx().theme());
    let (bar, _) = ui.allocate_exact_size(vec2(ui.available_width(), BAR_HEIGHT), Sense::hover());
    let mut left = bar.left();
    for &account in accounts {
        let ns = accounting.ns(account);
        let right = left + bar.width() * accounting.share(ns) as f32;
        let part = Rect::from_x_y_ranges(left..=right, bar.y_range());
        // A gap parts neighbours that have one colour.
        let gap = if part.width() > 4.0 { 1.0 } else { 0.0 };
        ui.painter().rect_filled(
            part.with_max_x(right - gap),
            2,
            color_of(account, accounting.is_training, palette),
        );
        ui.interact(part, ui.scope_id().with(account.label()), Sense::hover()).on_hover_ui(|ui| {
            let name = wording::account(account, accounting.is_training);
            ui.label(format!("{name}: {} ({})", duration(ns), percent(accounting.share(ns))));
        });
        left = right;
    }
}

fn key_ui(ui: &mut Ui, accounting: &Accounting, account: Account) {
    let palette = Palette::of(ui.ctx().theme());
    ui.horizontal(|ui| {
        swatch(ui, color_of(account, accounting.is_training, palette));
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.label(RichText::new(percent(accounting.share(accounting.ns(account)))).size(12.5));
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(
                    Label::new(RichText::new(wording::account(account, accounting.is_training)).size(12.5))
                        .truncate(),
                );
            });
        });
    });
}

/// The parallel efficiency, and the two factors whose product it is.
fn efficiency_ui(ui: &mut Ui, efficiency: &Efficiency, accounting: &Accounting) {
    /// The POP project takes a lower figure as a sign that something is worth mending.
    const GOOD: f64 = 0.8;
    /// From this difference to the share of useful work on, a remark says where it comes from.
    const NOTABLE_DIFFERENCE: f64 = 0.1;
    let palette = Palette::of(ui.ctx().theme());
    let flatters =
        efficiency.parallel - accounting.share(accounting.ns(Account::Useful)) >= NOTABLE_DIFFERENCE;
    let last_name = if accounting.is_training { "× Device use" } else { "× Communication" };
    let figures = [
        ("Efficiency", efficiency.parallel),
        ("= Load balance", efficiency.load_balance),
        (last_name, efficiency.communication),
    ];
    let row = ui.scope(|ui| {
        ui.spacing_mut().item_spacing = vec2(2.0, 0.0);
        ui.columns(figures.len(), |columns| {
            for (ui, (name, figure)) in columns.iter_mut().zip(figures) {
                let color = match figure >= GOOD {
                    true if flatters => palette.weak,
                    true => palette.good,
                    false => palette.warning,
                };
                ui.add(Label::new(RichText::new(name).small().weak()).truncate());
                ui.label(RichText::new(percent(figure)).size(19.0).color(color));
            }
        });
    });
    row.response.on_hover_text(wording::efficiency(efficiency));
    if flatters {
        let remark = "These count sleep, files, locks and waits for a processor as work.";
        ui.add(Label::new(RichText::new(remark).small().weak()).wrap());
    }
}
