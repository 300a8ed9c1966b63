//! Reading a report's page as its reader sees it.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Execute, Sandbox};

/// The size that no page reaches.
pub const MOST_BYTES: usize = 2_000_000;

/// Every element that the template has.
const ELEMENTS: &str = "!DOCTYPE html head meta title style body header p svg path b h1 span nav a main section h2 small \
                        ul li code h3 dl dt dd div table thead tbody tr th td i article figure figcaption text g \
                        polyline img footer";

/// A page, or a part of one.
pub struct Html(pub String);

impl Html {
    /// Runs `rtrace report WORDS`, and reads its page.
    pub fn report(sandbox: &Sandbox, words: &str) -> Self {
        sandbox.rtrace(&["report", "-o", "../page.html"]).args(words.split(' ')).succeeds();
        Self(fs::read_to_string(sandbox.path("page.html")).unwrap())
    }

    /// Whether the page has a section with this id.
    pub fn has_section(&self, id: &str) -> bool {
        self.0.contains(&format!("<section id=\"{id}\""))
    }

    /// The section with this id.
    #[track_caller]
    pub fn section(&self, id: &str) -> Self {
        let sections = self.between(&format!("<section id=\"{id}\""), "</section>");
        sections.into_iter().next().unwrap_or_else(|| panic!("no section {id} in {}", self.text()))
    }

    /// The contents of each element that begins with `start` and ends with `end`.
    pub fn between(&self, start: &str, end: &str) -> Vec<Self> {
        let mut parts = Vec::new();
        for after_start in self.0.split(start).skip(1) {
            let (_, contents) = after_start.split_once('>').unwrap();
            let (contents, _) = contents.split_once(end).unwrap();
            parts.push(Self(contents.into()));
        }
        parts
    }

    /// The text without markup.
    pub fn text(&self) -> String {
        let pieces = self.0.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
        let mut text: String = pieces.collect();
        let entities = [
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&quot;", "\""),
            ("&#x27;", "'"),
            ("&#x2f;", "/"),
            ("&amp;", "&"),
        ];
        for (entity, character) in entities {
            text = text.replace(entity, character);
        }
        text
    }

    /// The cells of each row of every table, without the headings.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let rows = self.between("<tr", "</tr>").into_iter();
        let cells = rows.map(|row| Vec::from_iter(row.between("<td", "</td>").iter().map(Self::text)));
        cells.filter(|cells| !cells.is_empty()).collect()
    }

    /// The first row whose first cell is `name`.
    #[track_caller]
    pub fn row(&self, name: &str) -> Vec<String> {
        let row = self.rows().into_iter().find(|row| row[0] == name);
        row.unwrap_or_else(|| panic!("no row {name} in {:?}", self.rows()))
    }

    /// Panics if the page has an element that its template lacks, or refers to anything outside itself.
    pub fn assert_self_contained(&self) {
        assert!(self.0.starts_with("<!DOCTYPE html>") && self.0.contains("content=\"default-src 'none';"));
        let known: BTreeSet<&str> = ELEMENTS.split_whitespace().collect();
        for piece in self.0.split('<').skip(1) {
            let (tag, _) = piece.split_once('>').unwrap();
            let element = tag.trim_start_matches('/').split(' ').next().unwrap();
            assert!(known.contains(element), "{tag}");
            assert!(!tag.contains("href=") || tag.starts_with("a href=\"#"), "{tag}");
            assert!(!tag.contains("src=") || tag.contains("src=\"data:image/png;base64,"), "{tag}");
            assert!(!tag.contains("onerror") && !tag.contains("url("), "{tag}");
        }
        let style = self.between("<style", "</style>");
        assert!(style.len() == 1 && !style[0].0.contains("url(") && !style[0].0.contains("@import"));
    }
}

/// Panics unless `shown`, such as `~34.2 ms`, is `ns` to three digits.
#[track_caller]
pub fn assert_time(shown: &str, ns: u64) {
    let (number, unit) = shown.trim_start_matches('~').split_once(' ').unwrap();
    let power = ["ns", "µs", "ms", "s"].iter().position(|&known| known == unit).unwrap();
    let shown_ns = number.parse::<f64>().unwrap() * 1000_f64.powi(power as i32);
    assert!((shown_ns - ns as f64).abs() <= 0.00501 * ns as f64, "{shown} is not {ns} ns");
}
