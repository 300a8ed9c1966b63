//! Users' names and paths stay text in every output.

use std::fs;

use crate::support::{Execute, Sandbox};

const FORMULAS: [&str; 5] = ["=1+1", "+cmd|' /C calc'!A0", "-2", "@SUM(A1)", "\t=1"];
const ESCAPES: [&str; 4] = ["\x1b]0;title\x07", "\u{9b}2J", "over\rwritten", "\"},<b>&\\"];

/// Records a region with each name. The first is also the program's name, and so begins the trace's.
fn recorded(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("list"), names.join("\0") + "\0").unwrap();
    let program = sandbox.path(names[0]);
    fs::rename(sandbox.link("names.c"), &program).unwrap();
    let said = sandbox.record(program).arg(sandbox.path("list")).succeeds().stderr;
    assert!(!has_control(&said), "{said:?}");
    sandbox
}

fn has_control(text: &str) -> bool {
    text.chars().any(|c| c.is_control() && c != '\n')
}

const TABLES: [&str; 6] =
    ["profile .", "profile . --tree", "profile . --flat", "analyze .", "stuck .", "diff . ."];

#[test]
fn no_command_passes_an_escape_code_to_the_terminal() {
    let sandbox = recorded(&ESCAPES);
    fs::write(sandbox.cwd().join(format!("{}.rtrace", ESCAPES[0])), "").unwrap();
    let others = ["info .", "check .", "dump .", "info . --json", "profile . --json", "profile . --csv"];
    for words in TABLES.into_iter().chain(others).chain(["repair . -o ../copy.rtrace", "info \x1b[2J"]) {
        let outcome = sandbox.rtrace(&Vec::from_iter(words.split(' '))).outcome();
        let printed = outcome.stdout + &outcome.stderr;
        assert!(!printed.is_empty() && !has_control(&printed), "{words}: {printed:?}");
    }
    assert_eq!(sandbox.calls(), ESCAPES.map(|name| (name.into(), 1)).into());
}

#[test]
fn no_cell_of_a_csv_is_a_formula() {
    let sandbox = recorded(&FORMULAS);
    let mut guarded = 0;
    for words in TABLES {
        let printed = sandbox.rtrace(&Vec::from_iter(words.split(' '))).arg("--csv").succeeds().stdout;
        for record in csv::Reader::from_reader(printed.as_bytes()).records() {
            for cell in &record.unwrap() {
                assert!(!cell.starts_with(['=', '+', '-', '@', '\t', '\r']), "{words}: {cell:?}");
                guarded += usize::from(cell == "'=1+1");
            }
        }
    }
    assert!(guarded >= 3);
}

#[cfg(feature = "viewer")]
#[test]
fn ssh_gets_no_path_and_takes_no_host_for_an_option() {
    let sandbox = Sandbox::new();
    let ssh = r#"sh -c 'printf "%s\n" "$@" >given' ssh"#;
    sandbox
        .rtrace(&["render", "-o", "a.png", "--ssh", ssh, "--", "-oProxyCommand=x;y:$(touch z); 'run'"])
        .fails();
    let given = fs::read_to_string(sandbox.cwd().join("given")).unwrap();
    assert!(
        given.ends_with("\n--\n-oProxyCommand=x;y\nrtrace serve\n") && !given.contains("touch"),
        "{given}"
    );
}
