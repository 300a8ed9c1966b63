//! The time table: what time mode leaves in place of events, as text. `docs/format.md` specifies it.

use std::fmt::{self, Write};

use crate::meta::{self, Totals};
use crate::text::printable;
use crate::{Category, NameId, TrackId, TrackKind};

/// The first line, up to the version.
pub const TITLE: &str = "rtrace time table, version ";
/// How the name of a table's file ends.
pub const SUFFIX: &str = ".times.txt";

const VERSION: u32 = 1;
const COLUMNS: [&str; 9] = [
    "calls",
    "inclusive_ms",
    "exclusive_ms",
    "min_ms",
    "max_ms",
    "total_ms",
    "unfinished",
    "throttled",
    "category",
];

/// One process's time in each region, by thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimeTable {
    /// Who it was. Its clock is left out.
    pub process: meta::Process,
    /// The time from its first event to its last.
    pub duration_ns: u64,
    /// What users should know.
    pub notes: Vec<meta::Note>,
    /// Each thread or other track, with its rows.
    pub threads: Vec<(meta::Track, Vec<Row>)>,
    /// Whether it ended cleanly.
    pub finished: bool,
}

/// One region on one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// What users call it.
    pub name: String,
    /// The kind of work that it does.
    pub category: Category,
    /// Its figures. Their ids are not part of the table.
    pub totals: Totals,
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&text.replace('\\', r"\\").replace('"', "\\\"")))
}

fn milliseconds(ns: u64) -> String {
    format!("{}.{:06}", ns / 1_000_000, ns % 1_000_000)
}

impl fmt::Display for TimeTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let process = &self.process;
        writeln!(out, "{TITLE}{VERSION}")?;
        let facts = [
            ("command", process.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")),
            ("host", quoted(&process.host)),
            ("run", quoted(&process.run)),
            ("rank", process.rank.to_string()),
            ("world_size", process.world_size.to_string()),
            ("pid", process.pid.to_string()),
            ("started_unix_ns", process.started_unix_ns.to_string()),
            ("duration_ms", milliseconds(self.duration_ns)),
        ];
        let notes = self.notes.iter().map(|note| {
            (
                if note.flags & meta::Note::INCOMPLETE != 0 { "incomplete" } else { "warning" },
                quoted(&note.text),
            )
        });
        facts.into_iter().chain(notes).try_for_each(|(key, value)| writeln!(out, "{key:<16}{value}"))?;
        for (track, rows) in &self.threads {
            let kind = match track.kind {
                TrackKind::Thread => "thread".into(),
                TrackKind::Device => format!("device {}", track.device),
                TrackKind::Async => "async".into(),
            };
            writeln!(out, "\n{kind} {} {}", track.system_id, quoted(&track.name))?;
            let cells = rows.iter().map(|Row { name, category, totals }| {
                let [calls, unfinished, throttled] =
                    [totals.calls, totals.unfinished, totals.throttled].map(|n| n.to_string());
                let times =
                    [totals.inclusive_ns, totals.exclusive_ns, totals.min_ns, totals.max_ns, totals.total_ns];
                let [inclusive, exclusive, min, max, total] = times.map(milliseconds);
                (
                    [
                        calls,
                        inclusive,
                        exclusive,
                        min,
                        max,
                        total,
                        unfinished,
                        throttled,
                        category.label().into(),
                    ],
                    quoted(name),
                )
            });
            let lines: Vec<_> =
                [(COLUMNS.map(String::from), "region".into())].into_iter().chain(cells).collect();
            let widths: [usize; COLUMNS.len()] = std::array::from_fn(|column| {
                lines.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0)
            });
            for (cells, name) in &lines {
                cells.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "  {cell:>width$}"))?;
                writeln!(out, "  {name}")?;
            }
        }
        if self.finished { out.write_str("\nend\n") } else { out.write_char('\n') }
    }
}

/// The rest of one line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        let line = self.0.trim_start();
        let word;
        (word, self.0) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
        word
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T, String> {
        let word = self.word();
        word.parse().map_err(|_| format!("expected a whole number, not {word:?}"))
    }

    fn time(&mut self) -> Result<u64, String> {
        let word = self.word();
        let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
        let ns = format!("{whole}{fraction:0<6}")
            .parse()
            .ok()
            .filter(|_| fraction.len() <= 6 && !whole.is_empty());
        ns.ok_or_else(|| format!("expected milliseconds such as 1.250000, not {word:?}"))
    }

    fn text(&mut self) -> Result<String, String> {
        let mut read = || {
            let mut chars = self.0.trim_start().strip_prefix('"')?.chars();
            let mut text = String::new();
            loop {
                text.push(match chars.next()? {
                    '"' => break,
                    '\\' => match chars.next()? {
                        'n' => '\n',
                        'r' => '\r',
                        't' => '\t',
                        'u' => {
                            let (code, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                            chars = rest.chars();
                            char::from_u32(u32::from_str_radix(code, 16).ok()?)?
                        }
                        other => other,
                    },
                    other => other,
                });
            }
            self.0 = chars.as_str();
            Some(text)
        };
        read().ok_or_else(|| "expected a text in double quotes".into())
    }

    fn row(&mut self) -> Result<Row, String> {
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
        Ok(Row { name: self.text()?, category, totals })
    }
}

impl TimeTable {
    /// Reads a table. The error names the line and the cause.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start_matches('\u{feff}').split_inclusive('\n').zip(1..);
        let version = lines.next().and_then(|(line, _)| line.strip_prefix(TITLE)?.trim().parse::<u32>().ok());
        match version {
            None => return Err(format!("line 1: expected \"{TITLE}{VERSION}\"")),
            Some(..=VERSION) => {}
            Some(newer) => {
                return Err(format!(
                    "this time table has version {newer}, newer than this rtrace reads; upgrade rtrace"
                ));
            }
        }
        let mut table = Self::default();
        // A last line with no ending may have been cut anywhere.
        for (line, number) in lines.filter(|(line, _)| line.ends_with('\n') || line.trim() == "end") {
            table.add_line(line).map_err(|cause| format!("line {number}: {cause}"))?;
        }
        Ok(table)
    }

    fn add_line(&mut self, line: &str) -> Result<(), String> {
        let (mut words, process) = (Words(line), &mut self.process);
        match words.word() {
            "" | "calls" => return Ok(()),
            _ if self.finished => return Err("there is more after the end".into()),
            "command" => process.command = std::iter::from_fn(|| words.text().ok()).collect(),
            "host" => process.host = words.text()?,
            "run" => process.run = words.text()?,
            "rank" => process.rank = words.number()?,
            "world_size" => process.world_size = words.number()?,
            "pid" => process.pid = words.number()?,
            "started_unix_ns" => process.started_unix_ns = words.number()?,
            "duration_ms" => self.duration_ns = words.time()?,
            "warning" => self.notes.push(meta::Note { flags: 0, text: words.text()? }),
            "incomplete" => {
                self.notes.push(meta::Note { flags: meta::Note::INCOMPLETE, text: words.text()? })
            }
            "end" => self.finished = true,
            word @ ("thread" | "device" | "async") => {
                let (kind, device) = match word {
                    "thread" => (TrackKind::Thread, 0),
                    "device" => (TrackKind::Device, words.number()?),
                    _ => (TrackKind::Async, 0),
                };
                let (id, system_id) = (TrackId(self.threads.len() as u32 + 1), words.number()?);
                let track = meta::Track { id, kind, device, system_id, name: words.text()? };
                self.threads.push((track, Vec::new()));
            }
            _ => {
                words = Words(line);
                let row = words.row()?;
                self.threads.last_mut().ok_or("a row comes before any thread")?.1.push(row);
            }
        }
        match words.word() {
            "" => Ok(()),
            extra => Err(format!("expected the line to end, not {extra:?}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 1, which must open for ever.
    const TEXT: &str = r#"rtrace time table, version 1
command         "./a b" ""
host            "node"
run             "job"
rank            3
world_size      4
pid             77
started_unix_ns 1800000000000000001
duration_ms     12.000034
incomplete      "lost some"

thread 78 "worker \"1\""
  calls  inclusive_ms  exclusive_ms    min_ms    max_ms   total_ms  unfinished  throttled  category  region
      2      3.000001      0.000004  0.000005  6.000000  70.000000           8          9       mpi  " a\\n\n\u{1b}é"

end
"#;

    #[test]
    fn a_table_reads_and_prints_back() {
        let table = TimeTable::parse(TEXT).unwrap();
        let (track, rows) = &table.threads[0];
        assert_eq!(
            (&table.process.command[..], table.duration_ns),
            (&["./a b".into(), String::new()][..], 12_000_034)
        );
        assert_eq!(
            (track.name.as_str(), rows[0].name.as_str(), rows[0].category),
            ("worker \"1\"", " a\\n\n\x1bé", Category::Mpi)
        );
        let Totals {
            calls, inclusive_ns, exclusive_ns, min_ns, max_ns, total_ns, unfinished, throttled, ..
        } = rows[0].totals;
        let figures = [calls, inclusive_ns, exclusive_ns, min_ns, max_ns, total_ns, unfinished, throttled];
        assert_eq!(figures, [2, 3_000_001, 4, 5, 6_000_000, 70_000_000, 8, 9]);
        assert_eq!(table.to_string(), TEXT);
        assert_eq!(
            TimeTable::parse(&format!("\u{feff}{}", TEXT.replace('\n', " \r\n").trim_end())),
            Ok(table)
        );
    }

    #[test]
    fn a_cut_table_is_unfinished_and_has_only_whole_rows() {
        let whole = TimeTable::parse(TEXT).unwrap();
        for end in (TITLE.len() + 1..TEXT.len() - 1).filter(|&end| TEXT.is_char_boundary(end)) {
            let cut = TimeTable::parse(&TEXT[..end]).unwrap();
            assert!(
                !cut.finished && cut.threads.iter().all(|(_, rows)| whole.threads[0].1.starts_with(rows))
            );
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        let error = |from, to| TimeTable::parse(&TEXT.replace(from, to)).unwrap_err();
        assert_eq!(
            error("3.000001", "3,000001"),
            "line 14: expected milliseconds such as 1.250000, not \"3,000001\""
        );
        assert_eq!(error("pid             77", "pid 7 7"), "line 7: expected the line to end, not \"7\"");
        assert!(error("version 1", "version 2").contains("upgrade rtrace"));
    }
}
