//! Reads a time table's text.

use std::str::{Chars, FromStr};

use super::table::{TITLE, TimeTable, TimeTableRow, VERSION};
use crate::model::meta::{self, Note, Totals};
use crate::model::{Category, NameId, TrackId, TrackKind};

/// Milliseconds with this many decimals are whole nanoseconds.
const DECIMALS: usize = 6;

/// Why a text is no time table that this build can read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum TimeTableError {
    #[error("line 1: expected \"{TITLE}{VERSION}\"")]
    NoTitle,
    #[error("this time table has version {0}, newer than this rtrace reads; upgrade rtrace")]
    Newer(u32),
    #[error("line {number}: {fault}")]
    BadLine { number: usize, fault: LineFault },
}

/// What is wrong with one line of a time table. A variant that holds a text holds the word that was found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LineFault {
    #[error("expected a whole number, not {0:?}")]
    NotANumber(String),
    #[error("expected milliseconds such as 1.250000, not {0:?}")]
    NotATime(String),
    #[error("expected a text in double quotes")]
    NotAText,
    #[error("expected the line to end, not {0:?}")]
    ExtraWord(String),
    #[error("a row comes before any thread")]
    RowBeforeThread,
    #[error("there is more after the end")]
    AfterEnd,
}

impl TimeTable {
    /// Reads a table. The error names the line and the cause.
    pub fn parse(text: &str) -> Result<Self, TimeTableError> {
        let mut lines = text.trim_start_matches('\u{feff}').split_inclusive('\n');
        let version = lines.next().and_then(version_in_title).ok_or(TimeTableError::NoTitle)?;
        if version > VERSION {
            return Err(TimeTableError::Newer(version));
        }
        let mut table = Self::default();
        for (number, line) in (2..).zip(lines) {
            // A last line with no ending may have been cut anywhere.
            if line.ends_with('\n') || line.trim() == "end" {
                table.add_line(line).map_err(|fault| TimeTableError::BadLine { number, fault })?;
            }
        }
        Ok(table)
    }

    fn add_line(&mut self, line: &str) -> Result<(), LineFault> {
        let mut words = LineReader { rest: line };
        match words.word() {
            // An empty line and the columns' titles say nothing.
            "" | "calls" => return Ok(()),
            _ if self.finished => return Err(LineFault::AfterEnd),
            "command" => self.process.command = words.texts(),
            "host" => self.process.host = words.text()?,
            "run" => self.process.run = words.text()?,
            "rank" => self.process.rank = words.number()?,
            "world_size" => self.process.world_size = words.number()?,
            "pid" => self.process.pid = words.number()?,
            "started_unix_ns" => self.process.started_unix_ns = words.number()?,
            "duration_ms" => self.duration_ns = words.time()?,
            "status" => self.status = Some(words.number()?),
            "warning" => self.notes.push(Note { flags: 0, text: words.text()? }),
            "incomplete" => self.notes.push(Note { flags: Note::INCOMPLETE, text: words.text()? }),
            "end" => self.finished = true,
            "thread" => self.add_track(TrackKind::Thread, &mut words)?,
            "device" => self.add_track(TrackKind::Device, &mut words)?,
            "async" => self.add_track(TrackKind::Async, &mut words)?,
            _ => {
                // The first word is the row's first cell.
                words = LineReader { rest: line };
                let row = words.row()?;
                let (_track, rows) = self.threads.last_mut().ok_or(LineFault::RowBeforeThread)?;
                rows.push(row);
            }
        }
        match words.word() {
            "" => Ok(()),
            extra => Err(LineFault::ExtraWord(extra.into())),
        }
    }

    fn add_track(&mut self, kind: TrackKind, words: &mut LineReader) -> Result<(), LineFault> {
        let id = TrackId(self.threads.len() as u32 + 1);
        let device = if kind == TrackKind::Device { words.number()? } else { 0 };
        let system_id = words.number()?;
        let name = words.text()?;
        self.threads.push((meta::Track { id, kind, device, system_id, name }, Vec::new()));
        Ok(())
    }
}

fn version_in_title(line: &str) -> Option<u32> {
    line.strip_prefix(TITLE)?.trim().parse().ok()
}

/// Reads the words of one line in turn.
struct LineReader<'a> {
    rest: &'a str,
}

impl<'a> LineReader<'a> {
    /// The next word, which is empty at the end of the line.
    fn word(&mut self) -> &'a str {
        let line = self.rest.trim_start();
        let word_len = line.find(char::is_whitespace).unwrap_or(line.len());
        let (word, rest) = line.split_at(word_len);
        self.rest = rest;
        word
    }

    fn number<T: FromStr>(&mut self) -> Result<T, LineFault> {
        let word = self.word();
        word.parse().map_err(|_| LineFault::NotANumber(word.into()))
    }

    /// Reads milliseconds, and returns them as nanoseconds.
    fn time(&mut self) -> Result<u64, LineFault> {
        let word = self.word();
        let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
        if whole.is_empty() || fraction.len() > DECIMALS {
            return Err(LineFault::NotATime(word.into()));
        }
        let nanosecond_digits = format!("{whole}{fraction:0<DECIMALS$}");
        nanosecond_digits.parse().map_err(|_| LineFault::NotATime(word.into()))
    }

    /// Reads a text in double quotes. If there is none, the reader stays where it is.
    fn text(&mut self) -> Result<String, LineFault> {
        let mut chars = self.rest.trim_start().strip_prefix('"').ok_or(LineFault::NotAText)?.chars();
        let mut text = String::new();
        loop {
            match chars.next().ok_or(LineFault::NotAText)? {
                '"' => break,
                '\\' => text.push(read_escape(&mut chars).ok_or(LineFault::NotAText)?),
                other => text.push(other),
            }
        }
        self.rest = chars.as_str();
        Ok(text)
    }

    /// Reads as many texts as follow.
    fn texts(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        while let Ok(text) = self.text() {
            texts.push(text);
        }
        texts
    }

    fn row(&mut self) -> Result<TimeTableRow, LineFault> {
        let totals = Totals {
            track: TrackId(0),
            name: NameId::NONE,
            calls: self.number()?,
            inclusive_ns: self.time()?,
            exclusive_ns: self.time()?,
            min_ns: self.time()?,
            max_ns: self.time()?,
            total_ns: self.time()?,
            unfinished: self.number()?,
            throttled: self.number()?,
        };
        let label = self.word();
        let category =
            Category::ALL.into_iter().find(|category| category.label() == label).unwrap_or_default();
        Ok(TimeTableRow { name: self.text()?, category, totals })
    }
}

/// Reads what follows a backslash, and returns the character that it stands for.
fn read_escape(chars: &mut Chars) -> Option<char> {
    match chars.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'u' => {
            let (code, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
            *chars = rest.chars();
            char::from_u32(u32::from_str_radix(code, 16).ok()?)
        }
        other => Some(other),
    }
}
