//! A document as one HTML file that has no script and fetches nothing.
//!
//! The files here turn a document's parts into plain values. `page.html` sets those in markup, and escapes each.

mod blocks;
mod chart;
mod text;
mod timeline;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::{AutoEscape, Environment, Value, context};

use self::text::{label, sentence, sentences};
use crate::document::{AccountBar, Document, FindingCard, KeyFigure, Part, Section, Tone};
use crate::units::{count, percent};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");

/// How many warnings a page shows. It counts the rest.
const WARNINGS_SHOWN: usize = 12;
/// A piece of a bar has its share written in it from this part of the longest bar on.
const LEAST_LABELLED_LENGTH: f64 = 0.06;

/// The template has a fault. No document can cause that.
#[derive(Debug, thiserror::Error)]
#[error("the page's template is faulty: {0}")]
pub struct TemplateError(#[from] minijinja::Error);

/// The whole page.
pub fn page(document: &Document) -> Result<String, TemplateError> {
    let mut environment = Environment::empty();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    let template = environment.template_from_named_str("page.html", TEMPLATE)?;

    let verdict = &document.verdict;
    let tone = match verdict.tone {
        Tone::Good => "good",
        Tone::Fair => "fair",
        Tone::Bad => "bad",
    };
    let (warnings, unshown) = document.warnings.split_at(document.warnings.len().min(WARNINGS_SHOWN));
    let more_warnings = if unshown.is_empty() { String::new() } else { count(unshown.len() as u64) };
    Ok(template.render(context! {
        style => Value::from_safe_string(STYLE.into()),
        version => env!("CARGO_PKG_VERSION"),
        kind => document.kind,
        title => label(&document.title),
        subtitles => Value::from_iter(document.subtitles.iter().map(|subtitle| label(subtitle))),
        tone,
        headline => sentence(&verdict.headline),
        details => sentences(&verdict.details),
        key_figures => Value::from_iter(document.key_figures.iter().map(key_figure)),
        warnings => sentences(warnings),
        more_warnings,
        sections => Value::from_iter(document.sections.iter().map(section)),
    })?)
}

fn key_figure(figure: &KeyFigure) -> Value {
    context! { label => figure.label, value => label(&figure.value), remark => label(&figure.remark) }
}

fn section(section: &Section) -> Value {
    let parts = Value::from_iter(section.parts.iter().flat_map(part));
    context! { id => section.id, title => section.title, parts }
}

/// The template's values for one part. Each says by its `kind` which markup it gets.
fn part(part: &Part) -> Vec<Value> {
    let value = match part {
        Part::Page(page) => return blocks::page(page),
        Part::Heading(text) => context! { kind => "heading", text => *text },
        Part::Text(text) => blocks::paragraph(text),
        Part::Command(text) => context! { kind => "command", text => text::command(text) },
        Part::Table(table) => blocks::table(table, table.shown_columns(), &[]),
        Part::AccountTable { table, accounts } => blocks::table(table, table.shown_columns(), accounts),
        Part::Bars(bars) => context! { kind => "bars", bars => Value::from_iter(bars.iter().map(bar)) },
        Part::Findings(cards) => {
            context! { kind => "findings", cards => Value::from_iter(cards.iter().map(card)) }
        }
        Part::Charts(charts) => {
            context! { kind => "charts", charts => Value::from_iter(charts.iter().map(chart::chart)) }
        }
        // Base64 has nothing to escape, but the template would spell out each of its slashes.
        Part::Png(png) => context! { kind => "png", data => Value::from_safe_string(STANDARD.encode(png)) },
        Part::PlainTimeline(plain) => timeline::timeline(plain),
    };
    vec![value]
}

fn bar(bar: &AccountBar) -> Value {
    let mut pieces = Vec::new();
    for piece in &bar.pieces {
        let length = piece.share * bar.length;
        pieces.push(context! {
            account => piece.account.label(),
            words => piece.words,
            width => format!("{:.2}", 100.0 * length),
            share => if length >= LEAST_LABELLED_LENGTH { percent(piece.share) } else { String::new() },
        });
    }
    context! { label => label(&bar.label), pieces => Value::from_iter(pieces) }
}

fn card(card: &FindingCard) -> Value {
    context! {
        name => label(&card.name),
        headline => sentence(&card.headline),
        ranks => label(&card.ranks),
        worth => label(&card.worth),
        details => sentences(&card.details),
        further => sentences(&card.further),
        next_step => text::advice(&card.next_step),
    }
}
