//! A report for people: tables among sentences, in no particular format.

use crate::table::Table;
use crate::units::count;

/// One part of a [`Page`]. Its texts may be users' text, which the renderer escapes.
pub enum Block<'a> {
    /// A line of text.
    Line(String),
    /// The end of a paragraph or of a table.
    Break,
    /// A value with its label.
    Fact {
        /// What the value is.
        label: &'static str,
        /// The value, in words.
        value: String,
    },
    /// A value with its label, which belongs to the line above.
    Detail {
        /// What the value is.
        label: &'static str,
        /// The value, in words.
        value: String,
    },
    /// An item of a numbered list.
    Numbered {
        /// The item's number, from 1.
        number: usize,
        /// The item's lines.
        lines: Vec<String>,
    },
    /// A table's [shown columns](Table::shown_columns), under their headings.
    Table(Table<'a>),
}

/// How many rows of a long table or list people see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowLimit {
    /// Every row is shown.
    All,
    /// Only so many rows are shown, from the top.
    Top(usize),
}

impl RowLimit {
    /// The limit that `--top` gives, where 0 asks for all rows.
    pub fn from_top(top: usize) -> Self {
        if top == 0 { Self::All } else { Self::Top(top) }
    }

    /// How many of `rows` are shown.
    pub fn shown_of(self, rows: usize) -> usize {
        match self {
            Self::All => rows,
            Self::Top(top) => top.min(rows),
        }
    }

    /// This limit, lowered to `most` unless it asks for all rows.
    pub fn capped_at(self, most: usize) -> Self {
        match self {
            Self::All => Self::All,
            Self::Top(top) => Self::Top(top.min(most)),
        }
    }
}

/// A sequence of blocks, which a renderer writes from top to bottom.
#[derive(Default)]
pub struct Page<'a> {
    blocks: Vec<Block<'a>>,
}

impl<'a> Page<'a> {
    /// The page's blocks, from the top.
    pub fn blocks(&self) -> &[Block<'a>] {
        &self.blocks
    }

    /// Adds any block.
    pub fn push(&mut self, block: Block<'a>) {
        self.blocks.push(block);
    }

    /// Adds a line of text.
    pub fn line(&mut self, text: impl Into<String>) {
        self.push(Block::Line(text.into()));
    }

    /// Adds each of some lines of text.
    pub fn lines(&mut self, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            self.line(text);
        }
    }

    /// Ends a paragraph or a table.
    pub fn end_paragraph(&mut self) {
        self.push(Block::Break);
    }

    /// Adds a value with its label.
    pub fn fact(&mut self, label: &'static str, value: impl Into<String>) {
        self.push(Block::Fact { label, value: value.into() });
    }

    /// Adds a value with its label, which belongs to the line above.
    pub fn detail(&mut self, label: &'static str, value: String) {
        self.push(Block::Detail { label, value });
    }

    /// Adds the top of a table, and says how many rows are left out. `plural` names the rows, as "regions" does.
    pub fn top_rows(&mut self, table: Table<'a>, limit: RowLimit, plural: &str) {
        let shown = limit.shown_of(table.len());
        let left_out = table.len() - shown;
        self.push(Block::Table(table.truncated(shown)));
        self.note_left_out(left_out, plural);
    }

    /// Says that `--top 0` shows so many more rows, unless there are none.
    pub fn note_left_out(&mut self, rows: usize, plural: &str) {
        self.note_left_out_with_flags(rows, plural, "--top 0");
    }

    /// Says that `flags` show so many more rows, unless there are none.
    pub fn note_left_out_with_flags(&mut self, rows: usize, plural: &str, flags: &str) {
        if rows == 0 {
            return;
        }
        let noun = if rows == 1 { plural.trim_end_matches('s') } else { plural };
        self.line(format!("and {} more {noun}, which {flags} shows", count(rows as u64)));
    }
}
