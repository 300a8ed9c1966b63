//! An analysis's findings as cards.

use trace_analysis::Analysis;

use crate::cards::{Card, cards};
use crate::document::{FindingCard, Part, Section};
use crate::units::duration;
use crate::wording;

/// How many cards a document shows.
const CARDS_SHOWN: usize = 6;
/// A card tells of this many findings after its first.
const FURTHER_FINDINGS: usize = 2;
/// A card gives this many sentences of each further finding: who is at fault, and what that costs.
const FURTHER_SENTENCES: usize = 2;

/// A card for each kind of finding. `typed_run` names the run as it would be typed in a shell.
pub fn finding_cards(analysis: &Analysis, typed_run: &str) -> Vec<FindingCard> {
    let cards = cards(&analysis.findings, &analysis.symptoms);
    cards.into_iter().map(|card| in_words(card, analysis.ranks.len() > 1, typed_run)).collect()
}

fn in_words(card: Card, has_several_ranks: bool, typed_run: &str) -> FindingCard {
    let (&first, others) = card.findings.split_first().expect("a card has a finding");
    let mut details = wording::finding_sentences(first);
    details.retain(|sentence| *sentence != card.headline);
    let mut further = Vec::new();
    for &finding in others.iter().take(FURTHER_FINDINGS) {
        let mut sentences = wording::finding_sentences(finding);
        sentences.truncate(FURTHER_SENTENCES);
        further.push(sentences.join(" "));
    }
    if others.len() > FURTHER_FINDINGS {
        further.push(format!("And {} more of this kind.", others.len() - FURTHER_FINDINGS));
    }
    let worth = card.gain_ns.filter(|&ns| ns > 0).map(|ns| match card.balanced_gain_ns {
        Some(balanced_ns) => format!("worth {} to {}", duration(balanced_ns), duration(ns)),
        None => format!("worth about {}", duration(ns)),
    });
    FindingCard {
        name: card.name.into(),
        headline: card.headline,
        ranks: if has_several_ranks { card.ranks } else { String::new() },
        worth: worth.unwrap_or_default(),
        details,
        further,
        next_step: wording::next_step(first, typed_run),
    }
}

/// A section with the first few of `cards`, if there are any.
pub fn findings_section<'a>(
    mut cards: Vec<FindingCard>,
    title: &'static str,
    typed_run: &str,
) -> Option<Section<'a>> {
    if cards.is_empty() {
        return None;
    }
    let left_out = cards.len().saturating_sub(CARDS_SHOWN);
    cards.truncate(CARDS_SHOWN);
    let mut parts = vec![Part::Findings(cards)];
    if left_out > 0 {
        parts
            .push(Part::Text(format!("Left out: {}.", wording::counted(left_out as u64, "smaller finding"))));
    }
    parts.push(Part::Command(format!("rtrace analyze {typed_run} --top 0")));
    Some(Section { id: "findings", title, parts })
}
