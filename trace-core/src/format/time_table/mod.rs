//! The time table: what time mode leaves in place of events, as text. `docs/format.md` specifies it.

mod parse;
mod print;
mod table;

pub use parse::{LineFault, TimeTableError};
pub use table::{SUFFIX, TITLE, TimeTable, TimeTableRow};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Category;
    use crate::model::meta::Totals;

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
        let error = |from, to| TimeTable::parse(&TEXT.replace(from, to)).unwrap_err().to_string();
        assert_eq!(
            error("3.000001", "3,000001"),
            "line 14: expected milliseconds such as 1.250000, not \"3,000001\""
        );
        assert_eq!(error("pid             77", "pid 7 7"), "line 7: expected the line to end, not \"7\"");
        assert!(error("version 1", "version 2").contains("upgrade rtrace"));
    }
}
