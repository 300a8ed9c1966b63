//! The options, from the environment and from `rtrace record`'s flags.

use std::fs;

use crate::support::script::Script;
use crate::support::{Calls, Execute, assert_mentions, calls, count, warnings};

const TREE: &str = "+solve +std::sort +tiny_a -tiny_a -std::sort +a:b -a:b -solve thread +task -task join";

#[test]
fn each_option_and_its_flag_choose_the_same_regions() {
    let script = Script::new();
    let cases: [(&str, &[&str], Calls); 6] = [
        (
            "exclude=std::*,a\\:b",
            &["--exclude", "std::*,a:b"],
            calls([("solve", 1), ("solve/tiny_a", 1), ("task", 1)]),
        ),
        (
            "include=t*,solve:exclude=task",
            &["--include", "t*", "--include=solve", "--exclude=task"],
            calls([("solve", 1), ("solve/tiny_a", 1)]),
        ),
        ("depth=1", &["--depth", "1"], calls([("solve", 1), ("task", 1)])),
        (
            "depth=1:exclude=solve",
            &["--depth=1", "--exclude=solve"],
            calls([("std::sort", 1), ("a:b", 1), ("task", 1)]),
        ),
        (
            "THREADS=main:depth=1:buffer=4K",
            &["--threads=main", "--depth=1", "--buffer=4K"],
            calls([("solve", 1)]),
        ),
        (
            "paused:clock=monotonic:write=plain",
            &["--paused", "--clock=monotonic", "--write=plain"],
            calls([]),
        ),
    ];
    for (options, flags, wanted) in cases {
        assert_eq!(script.run(options, TREE).stderr, "");
        assert_eq!(script.call_paths(), wanted, "{options}");
        script.assert_clean();
        script.record_with(flags, TREE).succeeds();
        assert_eq!(script.call_paths(), wanted, "{flags:?}");
    }
}

#[test]
fn modes_and_prefixes_decide_the_files_and_the_answers() {
    let script = Script::new();
    let cases: [(&str, &[&str], &str, &[&str]); 5] = [
        ("", &[], "1 1 script", &["script.rtrace"]),
        ("off", &["--off"], "0 0 script", &[]),
        ("trace:prefix=Run.1", &["--trace", "--prefix=Run.1"], "1 1 Run.1", &["Run.1.rtrace"]),
        ("time", &["--time"], "1 2 script", &["script.times.txt"]),
        ("both:prefix=a\\:b", &["--both", "--prefix=a:b"], "1 3 a:b", &["a:b.rtrace", "a:b.times.txt"]),
    ];
    for (options, flags, answer, files) in cases {
        assert_eq!(script.run(options, "ask +a -a").stdout.trim(), answer);
        assert_eq!(script.file_names(), files);
        // A flag's mode replaces the variable's.
        let inherited = if flags.is_empty() { "" } else { "time" };
        let outcome = script.record_with(flags, "ask +a -a").env("RTRACE", inherited).succeeds();
        assert!(outcome.stdout.trim() == answer && !outcome.stderr.contains("nothing"), "{outcome:?}");
        assert_eq!(script.file_names(), files);
    }
    assert_mentions(
        &script.record_with(&["-o", "out", "--prefix", "deep/er"], "+a -a").succeeds().stderr,
        &["rtrace view out/deep/er."],
    );
    assert_eq!(script.run("threads=main", "thread ask join ask").stdout, "0 1 script\n1 1 script\n");
    assert_eq!(script.file_names(), [""; 0]);
}

#[test]
fn lama_trace_counts_when_rtrace_is_unset() {
    let script = Script::new();
    let run = |text: &str| script.command_for(TREE).env("LAMA_TRACE", text).succeeds().stderr;
    assert_eq!((run("OFF"), script.file_names()), (String::new(), vec![]));
    run("time");
    assert!(script.file_names() == ["script.times.txt"] && !script.calls().contains_key("task"));
    run("TIME:vt:Thread:prefix=Mine");
    assert!(script.file_names() == ["Mine.rtrace", "Mine.times.txt"] && script.calls()["task"] == 1);
    assert_mentions(&run("vt:threads"), &["\"threads\" in LAMA_TRACE", "\"thread\""]);
    assert_eq!(script.calls().len(), 4);

    script.command_for(TREE).envs([("LAMA_TRACE", "OFF"), ("RTRACE", "trace")]).succeeds();
    assert_eq!(script.calls().len(), 5);
    script.record_with(&["--depth=1"], TREE).env("LAMA_TRACE", "time").succeeds();
    assert_eq!(
        (script.file_names(), script.calls()),
        (vec!["script.times.txt".into()], calls([("solve", 1)]))
    );
}

#[test]
fn an_unknown_option_gets_one_line_and_a_bad_flag_stops_the_launch() {
    let script = Script::new();
    let stderr = script.run("exlude=solve:depth=1", &format!("{TREE} fork +c -c")).stderr;
    assert_eq!(
        stderr,
        "rtrace: ignoring \"exlude=solve\" in RTRACE: there is no such option; the nearest is \"exclude\"\n"
    );
    assert_eq!(script.calls(), calls([("solve", 1), ("task", 1), ("c", 2)]));
    assert_mentions(&script.record_with(&["--max-size", "lots"], "ask").fails(), &["--max-size=2G"]);
}

#[test]
fn a_region_is_recorded_if_it_is_entered_while_recording_is_on() {
    let script = Script::new();
    let words =
        "+a +b pause ask -b +a =lost !lost thread +t -t join resume ask =lost +c =kept -c -a +d -d -a";
    assert_eq!(script.run("", words).stdout, "0 1 script\n1 1 script\n");
    assert_eq!(script.call_paths(), calls([("a", 1), ("a/b", 1), ("a/c", 1), ("a/d", 1)]));
    assert_eq!(
        [script.details("attribute"), script.details("mark")].concat(),
        ["kept=1", "rtrace: pause", "rtrace: resume"]
    );
    script.assert_clean();

    script.run(
        "paused",
        "+main +setup -setup thread resume join +solve -solve thread pause join +late -late -main",
    );
    assert_eq!(script.call_paths(), calls([("solve", 1)]));
    script.assert_clean();
}

/// Random balanced programs under random options, against a model that works on the tree of calls.
#[test]
fn options_agree_with_a_model() {
    struct Model {
        random: fastrand::Rng,
        words: String,
        paused: bool,
        depth: usize,
        /// Whether `x` is among the names. Without options a thread goes in and out of its slow path.
        filters: bool,
        wanted: Calls,
        attributes: Vec<String>,
    }
    impl Model {
        fn attach(&mut self, shown: bool) {
            let key = self.words.len();
            self.words += &format!(" ={key}");
            if shown {
                self.attributes.push(format!("{key}=1"));
            }
        }

        fn calls(&mut self, path: &[&str], levels: u32) {
            for _ in 0..self.random.u32(1..4) {
                if self.random.u32(..6) == 0 {
                    self.paused = !self.paused;
                    self.words += if self.paused { " pause" } else { " resume" };
                }
                let name = ["a", "b", "x"][self.random.usize(..2 + usize::from(self.filters))];
                let shown = !self.paused && name != "x" && path.len() < self.depth;
                let mut inner = path.to_vec();
                if shown {
                    inner.push(name);
                }
                let is_scope = self.random.bool();
                self.words += &format!(" {}{name}", if is_scope { '{' } else { '+' });
                self.attach(shown);
                if levels > 0 {
                    self.calls(&inner, levels - 1);
                }
                self.attach(shown);
                self.words += &if is_scope { " }".into() } else { format!(" -{name}") };
                if shown {
                    *self.wanted.entry(inner.join("/")).or_default() += 1;
                }
            }
        }
    }
    let script = Script::new();
    for seed in 0..30 {
        let depth = [1, 3, 99][seed as usize % 3];
        let mut model = Model {
            random: fastrand::Rng::with_seed(seed),
            words: String::new(),
            paused: false,
            depth,
            filters: depth < 99 || seed % 2 == 0,
            wanted: Calls::new(),
            attributes: Vec::new(),
        };
        model.calls(&[], 6);
        let filter = if model.filters { ":exclude=x" } else { "" };
        let limit = if depth < 99 { format!(":depth={depth}") } else { String::new() };
        script.run(&format!("buffer=4K{filter}{limit}"), &model.words);
        assert_eq!(script.details("attribute"), model.attributes, "seed {seed}");
        assert_eq!(script.call_paths(), model.wanted, "seed {seed}");
        script.assert_clean();
    }
}

#[test]
fn a_scope_that_is_left_out_still_ends_the_regions_left_open_in_it() {
    let script = Script::new();
    let words =
        "+main {x +one {x +two } +three } =kept +next -next pause {a resume +four } jump +last -last -main";
    script.run("exclude=x,jumped*", words);
    let paths = ["main", "main/one", "main/one/two", "main/one/three", "main/next", "main/four", "main/last"];
    assert_eq!(script.call_paths(), calls(paths.map(|path| (path, 1))));
    assert_eq!(script.details("attribute"), ["kept=1"]);
    script.assert_clean();
}

#[test]
fn a_trace_stays_under_its_cap_and_says_so() {
    let script = Script::new();
    let words = "+main repeat 2000000 +a -a again ask -main";
    let size = || fs::metadata(&script.files("rtrace")[0]).unwrap().len();
    let outcome = script.run("max-size=200K", words);
    assert!(outcome.stdout == "0 1 script\n" && outcome.stderr.lines().count() == 1, "{outcome:?}");
    let info = script.info();
    assert!(
        (100_000..=200 << 10).contains(&size())
            && info["complete"] == false
            && count(&info, "spans") > 10_000
    );
    assert_mentions(&warnings(&info), &["size cap"]);
    assert_eq!(script.file_names(), ["script.rtrace"]);

    script.record_with(&["--max-size=200K", "--both"], words).succeeds();
    assert!(size() <= 200 << 10);
    let table = script.json(&["profile", script.files("txt")[0].to_str().unwrap()]);
    assert!(
        table["regions"].as_array().unwrap().iter().any(|region| region["calls"] == 2_000_000),
        "{table}"
    );
}

#[test]
fn throttling_counts_brief_frequent_regions_and_names_them() {
    let script = Script::new();
    let work = "+outer repeat 30 +slow nap -slow again repeat 50000 +tiny -tiny again +rare -rare -outer";
    for mode in ["trace", "time"] {
        script.run(&format!("{mode}:throttle=10,1ms"), &format!("{work} thread {work} join"));
        assert_eq!(script.calls(), calls([("outer", 2), ("slow", 60), ("tiny", 100_000), ("rare", 2)]));
        let throttled: Vec<u64> = script
            .regions()
            .iter()
            .map(|region| count(region, "throttled"))
            .filter(|&calls| calls > 0)
            .collect();
        let info = script.info();
        assert!(
            matches!(throttled[..], [99_900..=99_980]) && info["throttled"] == throttled[0],
            "{throttled:?}"
        );
        assert_eq!(count(&info, "spans") + throttled[0], 100_064);
        assert!(info["complete"] == true && warnings(&info).ends_with(": \"tiny\""), "{info}");
    }
    script.record_with(&["--throttle"], "repeat 300000 +tiny -tiny again").succeeds();
    assert_mentions(
        &script.rtrace(&["profile", "."]).succeeds().stdout,
        &["300,000", "tiny (200,000 throttled)"],
    );
}

#[test]
fn the_suggested_filter_removes_what_it_says() {
    let script = Script::new();
    let words = "+main repeat 120 +slow nap repeat 50 +f<a,b>::g:h* -f<a,b>::g:h* again +tiny -tiny -slow again +f<a,b>::g:hh -f<a,b>::g:hh -main";
    script.run("", words);
    let suggestion = script.json(&["profile", ".", "--suggest-filter"]);
    let filter = script.rtrace(&["profile", ".", "--suggest-filter"]).succeeds().stdout;
    assert_eq!(filter, "exclude=f<a\\,b>::g\\:h\\*,tiny\n");
    assert_eq!((count(&suggestion, "calls"), count(&suggestion, "calls_removed")), (6242, 6120));
    script.run(filter.trim(), words);
    assert_eq!(script.calls(), calls([("main", 1), ("slow", 120), ("f<a,b>::g:hh", 1)]));
    assert_eq!(script.rtrace(&["profile", ".", "--suggest-filter"]).succeeds().stdout, "");
}

#[test]
fn a_forked_child_has_a_cap_of_its_own() {
    let script = Script::new();
    script.run("max-size=16K", "repeat 500000 +a -a again fork +child -child");
    assert_eq!(script.calls()["child"], 1);
}

#[test]
fn a_region_that_is_recorded_keeps_its_attributes_in_a_pause() {
    let script = Script::new();
    script.run("", "+a pause =kept -a");
    assert_eq!(script.details("attribute"), ["kept=1"]);
}
