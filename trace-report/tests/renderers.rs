//! The three renderers, on tables whose right output is written out by hand.

use std::io::{self, Write};

use trace_report::page::{Block, Page, RowLimit};
use trace_report::render::{csv, json, text};
use trace_report::table::{Cell, Direction, Table, TableBuilder, Unit, WhenMissing};

struct Lock {
    name: &'static str,
    waits: u64,
    mean_wait_ns: Option<f64>,
    ranks: &'static [u32],
}

const LOCKS: [Lock; 3] = [
    Lock { name: "queue", waits: 12_345, mean_wait_ns: Some(1499.5), ranks: &[0, 1, 2, 5] },
    Lock { name: "log, \"main\"", waits: 7, mean_wait_ns: None, ranks: &[] },
    Lock { name: "héap", waits: 7, mean_wait_ns: Some(2e9), ranks: &[3] },
];

fn locks(locks: &[Lock]) -> Table<'_> {
    let mut table = TableBuilder::of_slice(locks);
    table.column("name", "Lock", Unit::Text, |lock| lock.name);
    table.column("waits", "Waits", Unit::Count, |lock| lock.waits);
    table.column("mean_ns", "Mean", Unit::Nanoseconds, |lock| lock.mean_wait_ns);
    table.column("ranks", "Ranks", Unit::Ranks, |lock| Cell::ranks(lock.ranks));
    table.derived("share", "Share", Unit::Share, |lock| lock.waits as f64 / 20_000.0);
    table.build().showing(&["waits", "share", "mean_ns", "ranks", "name"])
}

/// A table with the one column `value`.
fn one_column<'a, Value: Copy + Into<Cell<'a>>>(unit: Unit, values: &'a [Value]) -> Table<'a> {
    let mut table = TableBuilder::of_slice(values);
    table.column("value", "Value", unit, |&value| value);
    table.build()
}

fn written(render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    render(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn as_text(table: &Table) -> String {
    written(|out| text::write_table(out, table))
}

fn as_csv(table: &Table) -> String {
    written(|out| csv::write(out, table))
}

fn as_json(table: &Table) -> String {
    written(|out| json::write(out, table, json::Layout::Indented))
}

fn as_json_lines(table: &Table) -> String {
    written(|out| json::write(out, table, json::Layout::RowPerLine))
}

fn texts(table: &Table) -> Vec<String> {
    (0..table.len()).map(|row| table.text(row, 0)).collect()
}

#[test]
fn text_aligns_the_shown_columns_by_characters() {
    let expected = [
        " Waits  Share     Mean  Ranks  Lock\n",
        "12,345  61.7%  1.50 µs  0-2,5  queue\n",
        "     7   0.0%        -         log, \"main\"\n",
        "     7   0.0%   2.00 s      3  héap\n",
    ];
    assert_eq!(as_text(&locks(&LOCKS)), expected.concat());
}

#[test]
fn text_pads_to_a_name_of_any_length() {
    let long = "x".repeat(70_000);
    let names = [long.as_str(), "y"];
    let output = as_text(&one_column(Unit::Text, &names).showing(&["value", "value"]));
    assert_eq!(output.lines().last().unwrap(), " ".repeat(69_999) + "y  y");
}

#[test]
fn csv_has_the_exported_columns_in_the_order_of_their_declarations() {
    let expected = [
        "name,waits,mean_ns,ranks\n",
        "queue,12345,1500,0 1 2 5\n",
        "\"log, \"\"main\"\"\",7,,\n",
        "héap,7,2000000000,3\n",
    ];
    assert_eq!(as_csv(&locks(&LOCKS)), expected.concat());
}

#[test]
fn indented_json_has_a_line_for_each_value() {
    let expected = r#"{
  "locks": [
    {
      "name": "log, \"main\"",
      "waits": 7,
      "mean_ns": null,
      "ranks": []
    },
    {
      "name": "héap",
      "waits": 7,
      "mean_ns": 2000000000,
      "ranks": [
        3
      ]
    }
  ]
}
"#;
    assert_eq!(as_json(&locks(&LOCKS[1..]).under_key("locks")), expected);
}

#[test]
fn streamed_json_has_a_line_for_each_row() {
    let mut record = TableBuilder::record(());
    record.column("ranks", "Ranks", Unit::Ranks, |()| Cell::ranks(&[0, 1]));
    record.nested("locks", "Locks", locks(&LOCKS).with_rows([2, 0]));
    let expected = r#"{
  "ranks": [0,1],
  "locks": [
    {"name":"héap","waits":7,"mean_ns":2000000000,"ranks":[3]},
    {"name":"queue","waits":12345,"mean_ns":1500,"ranks":[0,1,2,5]}
  ]
}
"#;
    assert_eq!(as_json_lines(&record.build()), expected);
}

#[test]
fn an_empty_table_is_valid_in_every_format() {
    assert_eq!(as_text(&locks(&[])), "Waits  Share  Mean  Ranks  Lock\n");
    assert_eq!(as_csv(&locks(&[])), "");
    assert_eq!(as_json(&locks(&[]).under_key("locks")), "{\n  \"locks\": []\n}\n");
    assert_eq!(as_json_lines(&locks(&[]).under_key("locks")), "{\n  \"locks\": [\n  ]\n}\n");
}

#[test]
fn a_record_is_an_object_or_null() {
    let record = |value: Option<u64>| {
        let mut record = TableBuilder::optional_record(value);
        record.column("n", "N", Unit::Count, |value| value);
        record.build().under_key("inner")
    };
    assert_eq!(as_json(&record(Some(4))), "{\n  \"inner\": {\n    \"n\": 4\n  }\n}\n");
    assert_eq!(as_json(&record(None)), "{\n  \"inner\": null\n}\n");
    assert_eq!(as_json_lines(&record(Some(4))), "{\n  \"inner\": {\"n\":4}\n}\n");
}

#[test]
fn each_column_chooses_what_stands_for_a_missing_value() {
    let mut table = TableBuilder::of_items([None::<u64>]);
    table.column("a", "A", Unit::Count, |value| value);
    table
        .column("b", "B", Unit::Count, |value| value)
        .export_missing_as(WhenMissing::Zero)
        .show_missing_as("");
    table.column("c", "C", Unit::Count, |value| value).export_missing_as(WhenMissing::OmitKey);
    let table = table.build();
    assert_eq!(as_json_lines(&table), "[\n  {\"a\":null,\"b\":0}\n]\n");
    assert_eq!(as_csv(&table), "a,b,c\n,0,\n");
    assert_eq!(as_text(&table), "A  B  C\n-     -\n");
}

#[test]
fn exported_times_are_whole_and_other_floats_keep_their_digits() {
    assert_eq!(as_csv(&one_column(Unit::NanosecondChange, &[-2.5, -0.3, 7.0])), "value\n-3\n0\n7\n");
    assert_eq!(as_csv(&one_column(Unit::Count, &[2.0, 0.125])), "value\n2.0\n0.125\n");
    assert_eq!(as_csv(&one_column(Unit::Nanoseconds, &[u64::MAX])), "value\n18446744073709551615\n");
    assert_eq!(as_json_lines(&one_column(Unit::Share, &[f64::NAN])), "[\n  {\"value\":null}\n]\n");
}

#[test]
fn people_see_each_unit_in_its_own_way() {
    assert_eq!(texts(&one_column(Unit::Nanoseconds, &[34_210_000_i64, -1500])), ["34.2 ms", "-1.50 µs"]);
    assert_eq!(texts(&one_column(Unit::NanosecondChange, &[20.0, -0.3])), ["+20 ns", "-0 ns"]);
    assert_eq!(texts(&one_column(Unit::Bytes, &[1_048_576_u64])), ["1,048,576"]);
    assert_eq!(texts(&one_column(Unit::Number, &[1_048_576_u64])), ["1048576"]);
    assert_eq!(texts(&one_column(Unit::Imbalance, &[0.126])), ["+13%"]);
    assert_eq!(texts(&one_column(Unit::Growth, &[0.125, f64::INFINITY])), ["+12.5%", "new"]);
    assert_eq!(texts(&one_column(Unit::Flag, &[true, false])), ["yes", "no"]);
}

#[test]
fn no_format_lets_a_name_act_on_a_terminal() {
    let names = ["a\x1b[2J\nb\u{9b}\u{202e}"];
    let table = one_column(Unit::Text, &names);
    let spelled_out = r"a\u{1b}[2J\nb\u{9b}\u{202e}";
    assert_eq!(as_text(&table), format!("Value\n{spelled_out}\n"));
    assert_eq!(as_csv(&table), format!("value\n{spelled_out}\n"));
    for output in [as_json(&table), as_json_lines(&table)] {
        assert!(output.contains(r#""a\u001b[2J\nb\u009b\u202e""#), "{output}");
        let parsed: serde_json::Value = serde_json::from_str(&output).unwrap();
        assert_eq!(parsed[0]["value"], names[0]);
    }
}

#[test]
fn csv_disarms_formulas_and_leaves_negative_numbers() {
    let names = ["=1+1", " @sum", "-x", "+x", "a=b"];
    assert_eq!(as_csv(&one_column(Unit::Text, &names)), "value\n'=1+1\n' @sum\n'-x\n'+x\na=b\n");
    assert_eq!(as_csv(&one_column(Unit::Number, &[-5_i64])), "value\n-5\n");

    let mut paths = TableBuilder::record(());
    paths.column("path", "Path", Unit::CallPath, |()| Cell::list(["=main", "solve"]));
    assert_eq!(as_csv(&paths.build()), "path\n'=main > solve\n");
}

#[test]
fn a_page_escapes_every_block_and_counts_what_it_leaves_out() {
    let mut page = Page::default();
    page.line("one\tline");
    page.fact("Command", "a\nb");
    page.detail("Busy", "\x07".into());
    page.push(Block::Numbered { number: 2, lines: vec!["First.".into(), "Second\r".into()] });
    page.end_paragraph();
    page.top_rows(locks(&LOCKS).showing(&["name"]), RowLimit::from_top(1), "locks");
    page.top_rows(locks(&LOCKS[..2]).showing(&["name"]), RowLimit::from_top(1), "locks");
    page.top_rows(locks(&LOCKS[..1]).showing(&["name"]), RowLimit::from_top(0), "locks");
    let expected = r"one\tline
Command    a\nb
  Busy     \u{7}
2. First.
   Second\r

Lock
queue
and 2 more locks, which --top 0 shows
Lock
queue
and 1 more lock, which --top 0 shows
Lock
queue
";
    assert_eq!(written(|out| text::write_page(out, &page)), expected);
}

#[test]
fn sorting_is_stable_and_puts_missing_values_lowest() {
    let by_mean = locks(&LOCKS).sorted_by("mean_ns", Direction::Descending);
    assert_eq!(texts(&by_mean), ["héap", "queue", "log, \"main\""]);
    let then_by_waits = by_mean.sorted_by("waits", Direction::Descending);
    assert_eq!(texts(&then_by_waits), ["queue", "héap", "log, \"main\""]);
    let by_ranks = then_by_waits.sorted_by("ranks", Direction::Ascending);
    assert_eq!(texts(&by_ranks), ["log, \"main\"", "queue", "héap"]);
}

#[test]
fn a_table_computes_only_the_cells_that_are_read() {
    let cells_computed = std::cell::Cell::new(0);
    let mut table = TableBuilder::of_fn(1_000_000_000, |row| row);
    table.column("row", "Row", Unit::Count, |row| {
        cells_computed.set(cells_computed.get() + 1);
        row
    });
    assert_eq!(as_text(&table.build().truncated(2)), "Row\n0\n1\n");
    assert_eq!(cells_computed.get(), 2);
}

struct ClosedPipe;

impl Write for ClosedPipe {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_closed_pipe_keeps_its_kind_of_error() {
    // These are more rows than the CSV writer buffers.
    let numbers = vec![1_000_000_u64; 10_000];
    let table = one_column(Unit::Count, &numbers);
    let results = [
        text::write_table(&mut ClosedPipe, &table),
        csv::write(&mut ClosedPipe, &table),
        json::write(&mut ClosedPipe, &table, json::Layout::Indented),
        json::write(&mut ClosedPipe, &table, json::Layout::RowPerLine),
    ];
    for result in results {
        assert_eq!(result.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
