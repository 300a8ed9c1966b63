//! Pages and tables as the template's values.

use minijinja::{Value, context};
use trace_analysis::Account;

use super::text::{label, sentence};
use crate::page::{Block, Page};
use crate::table::{Table, Unit};

/// A column whose cells have at most this many characters stays on one line.
const LONGEST_UNBROKEN: usize = 24;

/// A value for each paragraph, table and run of facts in `page`.
pub fn page(page: &Page) -> Vec<Value> {
    let mut values = Vec::new();
    let mut follows_table = false;
    for blocks in page.blocks().chunk_by(|a, b| fact(a).is_some() && fact(b).is_some()) {
        match &blocks[0] {
            Block::Break => {}
            Block::Line(text) if follows_table => {
                values.push(context! { kind => "note", text => sentence(text) })
            }
            Block::Line(text) => values.push(paragraph(text)),
            Block::Numbered { number, lines } => {
                values.push(paragraph(&format!("{number}. {}", lines.join(" "))))
            }
            Block::Table(rows) => values.push(table(rows, &names_first(rows), &[])),
            Block::Fact { .. } | Block::Detail { .. } => {
                let facts = blocks.iter().filter_map(fact);
                let facts = facts.map(|(label, value)| context! { label, value => sentence(value) });
                values.push(context! { kind => "facts", facts => Value::from_iter(facts) });
            }
        }
        follows_table = matches!(blocks[0], Block::Table(_));
    }
    values
}

/// A paragraph of `text`.
pub fn paragraph(text: &str) -> Value {
    context! { kind => "paragraph", text => sentence(text) }
}

/// The label and the value of a block that has those.
fn fact<'a>(block: &'a Block) -> Option<(&'static str, &'a str)> {
    match block {
        Block::Fact { label, value } | Block::Detail { label, value } => Some((label, value)),
        _ => None,
    }
}

/// The shown columns of `table`. A terminal has the names last because it cannot wrap them, and a page has them first.
fn names_first(table: &Table) -> Vec<usize> {
    let mut columns = table.shown_columns().to_vec();
    if columns.last().is_some_and(|&last| holds_text(table, last)) {
        columns.rotate_right(1);
    }
    columns
}

fn holds_text(table: &Table, column: usize) -> bool {
    matches!(table.columns()[column].unit(), Unit::Text | Unit::CallPath)
}

/// Those `columns` of `table`. If there are `accounts`, each row begins with the colour of its own.
pub fn table(table: &Table, columns: &[usize], accounts: &[Account]) -> Value {
    let mut headings = Vec::new();
    let mut rows = vec![Vec::new(); table.len()];
    for (position, &column) in columns.iter().enumerate() {
        let description = &table.columns()[column];
        let texts: Vec<String> = (0..table.len()).map(|row| label(&table.text(row, column))).collect();
        let class = if texts.iter().any(|text| text.chars().count() > LONGEST_UNBROKEN) {
            "long"
        } else if position == 0 {
            "name"
        } else {
            ""
        };
        headings.push(context! { class, text => label(description.heading()) });
        for (row, text) in texts.into_iter().enumerate() {
            let mut meter = None;
            if description.key() == "share" {
                meter =
                    table.cell(row, column).as_f64().map(|share| format!("{:.1}", 100.0 * share.min(1.0)));
            }
            rows[row].push(context! { class, text, meter });
        }
    }
    let mut values = Vec::new();
    for (row, cells) in rows.into_iter().enumerate() {
        let account = accounts.get(row).map(|account| account.label());
        values.push(context! { account, cells => Value::from_iter(cells) });
    }
    let rows = Value::from_iter(values);
    context! { kind => "table", headings => Value::from_iter(headings), rows }
}
