//! The findings as cards: a name, what it is worth, a headline and its ranks. A click on one shows its evidence.

use egui::{
    Align, Color32, CursorIcon, Frame, Label, Layout, RichText, Role, Sense, Shape, StrokeKind, Ui,
    WidgetInfo, vec2,
};
use trace_analysis::{Account, Accounting, RankedFinding, Ranks, Stuck, SymptomKind};
use trace_core::read::Run;
use trace_core::text::brief;
use trace_report::units::duration;
use trace_report::{cards, wording};
use trace_source::Findings;
use trace_source::request::Standstill;

use super::accounting::color_of;
use super::evidence::Evidence;
use crate::panels::titles;
use crate::theme::Palette;
use crate::widgets::advice_ui;

/// An open card has the sentences of so many of its findings.
const FINDINGS_DETAILED: usize = 3;

pub struct Card {
    pub name: &'static str,
    headline: String,
    ranks: String,
    /// What ending it is worth, such as "gain ~71.2 ms (15%)" or "gain 45 to 90%", or nothing.
    worth: String,
    /// The account that has the lost time, and gives the card its colour.
    account: Account,
    is_training: bool,
    /// Whether the job cannot go on.
    pub is_fatal: bool,
    /// The paragraphs that an open card adds.
    details: Vec<String>,
    /// What to do about it, with any commands between backticks.
    next_step: String,
    pub evidence: Evidence,
}

/// The cards of a run, the gravest first. `typed_run` names the run as it would be typed in a shell.
pub fn list(
    run: &Run,
    findings: Option<&Findings>,
    standstill: Option<&Standstill>,
    typed_run: &str,
) -> Vec<Card> {
    let mut all = Vec::from_iter(standstill.and_then(|standstill| card_of_standstill(run, standstill)));
    let has_verdict = !all.is_empty();
    if let Some(Findings { findings, symptoms, accounting, .. }) = findings {
        let others =
            cards::cards(findings, symptoms).into_iter().map(|card| Card::of(card, accounting, typed_run));
        // A verdict says more than the finding that calls never returned.
        all.extend(others.filter(|card| !(has_verdict && card.is_fatal)));
    }
    all
}

/// A deadlock, or else the crash that has left the other ranks waiting, or else whom they wait for.
fn card_of_standstill(run: &Run, standstill: &Standstill) -> Option<Card> {
    let of_hang = card_of_hang(&standstill.stuck, standstill.now.is_some());
    let Some(death) = standstill.crash.filter(|_| standstill.stuck.cycles.is_empty()) else { return of_hang };
    let rank = run.processes().get(death.process)?.meta.rank;
    Some(Card {
        name: "Crash",
        headline: brief(&wording::crash(run, &death)?, 400),
        ranks: wording::ranks(&Ranks::from_iter([rank])),
        worth: String::new(),
        account: Account::Unfinished,
        is_training: false,
        is_fatal: true,
        details: of_hang.map(|card| card.details).unwrap_or_default(),
        next_step: String::new(),
        evidence: Evidence::Rank(rank),
    })
}

fn card_of_hang(stuck: &Stuck, is_running: bool) -> Option<Card> {
    let mut verdicts = wording::verdicts(stuck).into_iter().map(|verdict| brief(&verdict, 400));
    let verdict = verdicts.next()?;
    // The card's name says that much.
    let headline = wording::capitalised(verdict.trim_start_matches("Deadlock: ").into());
    let mut ranks = stuck.cycles.concat();
    let threads = stuck.thread_cycles.iter().flatten().filter_map(|&index| stuck.threads.get(index));
    ranks.extend(threads.map(|thread| thread.rank));
    let is_deadlock = !ranks.is_empty();
    ranks.extend(stuck.missing.iter().chain(stuck.possible_cycles.iter().flatten()));
    // In a job that is running, a rank that is waited for may only have much to do.
    let may_go_on = is_running
        && !is_deadlock
        && !stuck.absences.is_empty()
        && stuck.absences.iter().all(|missing| missing.may_still_come);
    let waits = stuck.waits.iter().map(|blocked| brief(&wording::blocked(blocked), 400));
    Some(Card {
        name: if is_deadlock { "Deadlock" } else { "Held up" },
        headline,
        ranks: if ranks.is_empty() { String::new() } else { wording::ranks(&Ranks::from_iter(ranks)) },
        worth: String::new(),
        account: Account::Unfinished,
        is_training: false,
        is_fatal: !may_go_on,
        details: verdicts.chain(waits).take(FINDINGS_DETAILED + 1).collect(),
        next_step: String::new(),
        evidence: Evidence::Panel(titles::STUCK),
    })
}

impl Card {
    fn of(card: cards::Card, accounting: &Accounting, typed_run: &str) -> Self {
        let leader = card.findings[0];
        let mut details = Vec::new();
        for &finding in card.findings.iter().take(FINDINGS_DETAILED) {
            let mut sentences = wording::finding_sentences(finding);
            sentences.retain(|sentence| *sentence != card.headline);
            details.push(sentences.join(" "));
        }
        let worth = worth_of(&card, accounting.elapsed_ns);
        Self {
            name: card.name,
            headline: brief(&card.headline, 400),
            ranks: card.ranks,
            worth,
            account: account_of(leader),
            is_training: accounting.is_training,
            is_fatal: matches!(leader, RankedFinding::Other(symptom) if symptom.kind.comes_first()),
            details: details.iter().map(|paragraph| brief(paragraph, 1200)).collect(),
            next_step: brief(&wording::next_step(leader, typed_run), 1200),
            evidence: Evidence::of(leader),
        }
    }
}

/// A card's gain in a run of `elapsed_ns`. For surplus work it is a range, from sharing that work to dropping it.
fn worth_of(card: &cards::Card, elapsed_ns: u64) -> String {
    let Some(gain_ns) = card.gain_ns.filter(|&ns| ns > 0) else { return String::new() };
    let percent = |ns: u64| 100.0 * ns as f64 / elapsed_ns.max(1) as f64;
    match card.balanced_gain_ns {
        _ if percent(gain_ns) < 1.0 => format!("gain ~{}", duration(gain_ns)),
        Some(balanced_ns) if percent(balanced_ns).round() < percent(gain_ns).round() => {
            format!("gain {:.0} to {:.0}%", percent(balanced_ns).round(), percent(gain_ns).round())
        }
        _ => format!("gain ~{} ({:.0}%)", duration(gain_ns), percent(gain_ns)),
    }
}

/// The account that has a finding's time.
fn account_of(finding: RankedFinding) -> Account {
    let symptom = match finding {
        RankedFinding::Wait(waits) => return Account::Wait(waits.kind),
        RankedFinding::Other(symptom) => symptom,
    };
    match symptom.kind {
        SymptomKind::Deadlock { .. } | SymptomKind::Hang => Account::Unfinished,
        SymptomKind::NoProcessor { .. } => Account::Preempted,
        SymptomKind::Lock { .. } | SymptomKind::Barrier { .. } => Account::Lock,
        SymptomKind::Io { .. } => Account::Io,
        SymptomKind::SmallMessages { .. } | SymptomKind::Transfer => Account::Transfer,
        SymptomKind::ExposedTransfer | SymptomKind::UnmatchedCommunication { .. } => Account::Transfer,
        SymptomKind::UnevenWork { .. } => Account::Transfer,
        SymptomKind::DataLoading => Account::DataLoading,
        SymptomKind::Synchronising => Account::Synchronising,
        SymptomKind::SmallWaits(kind) => Account::Wait(kind),
        SymptomKind::OtherThreads { .. }
        | SymptomKind::KernelGaps
        | SymptomKind::Serial
        | SymptomKind::Idle => Account::Idle,
        SymptomKind::Runtime => Account::Runtime,
        SymptomKind::Tracer => Account::Tracer,
        SymptomKind::Unexplained | SymptomKind::UnseenTraining => Account::Unexplained,
        SymptomKind::HotFunction(_) => Account::Useful,
    }
}

/// Adds a card, with its details if it `is_open`. Returns whether it was clicked.
pub fn card_ui(ui: &mut Ui, card: &Card, is_open: bool, has_several_ranks: bool) -> bool {
    let palette = Palette::of(ui.ctx().theme());
    let background = ui.painter().add(Shape::Noop);
    let contents = Frame::new().inner_margin(vec2(12.0, 6.0)).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.horizontal(|ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.label(RichText::new(&card.worth).color(palette.good).size(12.5));
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    let color = if card.is_fatal { palette.bad } else { palette.text };
                    ui.add(Label::new(RichText::new(card.name).size(14.5).color(color)).truncate());
                });
            });
        });
        ui.add(Label::new(RichText::new(&card.headline).size(12.5).color(palette.weak)).wrap());
        if is_open {
            for paragraph in &card.details {
                ui.add_space(3.0);
                ui.add(Label::new(RichText::new(paragraph).size(12.5)).wrap());
            }
            if !card.next_step.is_empty() {
                ui.add_space(3.0);
                advice_ui(ui, &card.next_step, palette.accent);
            }
            return;
        }
        ui.horizontal(|ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.label(RichText::new("Show evidence").small().color(palette.accent));
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    let ranks = if has_several_ranks { brief(&card.ranks, 80) } else { String::new() };
                    ui.add(Label::new(RichText::new(ranks).small()).truncate());
                });
            });
        });
    });
    let rect = contents.response.rect;
    let response = ui.interact(rect, ui.scope_id().with(card.name), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Evidence of {}", card.name)));
    let border = if is_open || response.hovered() { palette.accent } else { palette.line };
    let stripe = rect.shrink2(vec2(4.0, 7.0)).with_max_x(rect.left() + 7.0);
    let shapes = vec![
        Shape::rect_filled(rect, 6, palette.canvas),
        Shape::rect_stroke(rect, 6, (1.0, border), StrokeKind::Inside),
        Shape::rect_filled(stripe, 2, color_of(card.account, card.is_training, palette)),
    ];
    ui.painter().set(background, shapes);
    response.on_hover_cursor(CursorIcon::PointingHand).clicked()
}

/// Says that there is no finding, and whether that is good news.
pub fn without_cards_ui(ui: &mut Ui, accounting: &Accounting) {
    let palette = Palette::of(ui.ctx().theme());
    let mostly_works = accounting.share(accounting.ns(Account::Useful)) > 0.5;
    let is_well = accounting.is_well() && mostly_works;
    let color: Color32 = if is_well { palette.good } else { palette.weak };
    ui.add(Label::new(RichText::new(wording::without_findings(accounting)).color(color)).wrap());
}
