//! Finding, keeping and making files.

use std::fs;

use fastrand::Rng;
use trace_analysis::Scope;
use trace_core::read::Options;

use crate::contents::{contents, timeline};
use crate::support::{
    TempFile, assert_mentions, convert, file, open, random_run, refusal, summary, try_open_with, warnings,
};

fn one_span(name: &str) -> String {
    format!(r#"[{{"ph":"X","name":"{name}","ts":0,"dur":1}}]"#)
}

#[test]
fn an_archive_opens_under_any_name_and_by_its_folder() {
    let (run, _dir) = random_run(&mut Rng::with_seed(3));
    let TempFile { path: anchor, dir } = convert(&run, &Scope::default(), "traces.otf2");
    let wanted = contents(&open(&anchor));
    let path = |name: &str| dir.path().join(name);
    for ending in [".otf2", ".def", ""] {
        fs::rename(path(&format!("traces{ending}")), path(&format!("my.run{ending}"))).unwrap();
    }
    fs::write(path("scorep.json"), "{}").unwrap();
    assert!(contents(&open(&path("my.run.otf2"))) == wanted);
    assert!(contents(&open(dir.path())) == wanted);
    assert_mentions(&refusal(&path("my.run.def")), &["open the archive's .otf2 file"]);
    fs::remove_dir_all(path("my.run")).unwrap();
    assert_mentions(&refusal(&path("my.run.otf2")), &["events belong in", "my.run"]);
}

#[test]
fn a_folders_files_are_ranks_in_the_order_of_their_numbers_and_a_bad_one_is_a_warning() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["rank10", "rank2", "rank1"] {
        fs::write(dir.path().join(format!("{name}.json")), one_span(name)).unwrap();
    }
    fs::write(dir.path().join("rank3.json"), "[{oops").unwrap();
    fs::write(dir.path().join("log.txt"), "[INFO] started").unwrap();
    let run = open(dir.path());
    let ranks =
        Vec::from_iter(contents(&run).spans.into_iter().map(|span| format!("{} {}", span.rank, span.path)));
    assert_eq!(ranks, ["0 rank1", "1 rank2", "2 rank10"]);
    assert!(warnings(&run).contains("rank3.json: line 1, column 3") && !summary(&run).complete);
    assert!(!warnings(&run).contains("log.txt"), "{}", warnings(&run));
}

#[test]
fn an_import_is_kept_until_its_file_changes_and_works_where_none_can_be_kept() {
    let TempFile { path, dir } = file(one_span("a"));
    let timeline_with_cache = |cache: &str| {
        let options = Options { cache: Some(dir.path().join(cache)), ..Options::default() };
        timeline(&try_open_with(&path, &options).unwrap())
    };
    let kept_imports = || dir.path().join("imports").read_dir().unwrap().count();
    for _ in 0..2 {
        assert_eq!(timeline_with_cache("indexes"), ["a 0-1000"]);
        assert_eq!(kept_imports(), 1);
    }
    fs::write(&path, one_span("bb")).unwrap();
    // The second cache is below a file, and so cannot be made.
    for cache in ["indexes", "trace/indexes"] {
        assert_eq!(timeline_with_cache(cache), ["bb 0-1000"]);
        assert_eq!(kept_imports(), 2);
    }
}

#[test]
fn nothing_is_replaced_and_a_refusal_leaves_nothing() {
    let TempFile { path, dir } = file(one_span("a"));
    let run = open(&path);
    let cases =
        [("a.json", "a.json"), ("b.otf2", "b.def"), ("c.otf2", "c"), ("d.parquet", "d.messages.parquet")];
    for (output, taken) in cases {
        fs::write(dir.path().join(taken), "mine").unwrap();
        let error = trace_convert::convert(&run, &Scope::default(), &dir.path().join(output)).unwrap_err();
        assert_mentions(&error.to_string(), &[&format!("{taken}: this exists already")]);
        assert_eq!(fs::read_to_string(dir.path().join(taken)).unwrap(), "mine");
    }
    let error = trace_convert::convert(&run, &Scope::default(), &dir.path().join("e.csv")).unwrap_err();
    assert_mentions(&error.to_string(), &["e.csv", ".parquet"]);
    assert_eq!(dir.path().read_dir().unwrap().count(), 1 + cases.len());
}
