//! Secrets on a command line reach no file.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::support::{Execute, Sandbox};

#[test]
fn secrets_are_in_no_file_and_the_program_still_gets_them() {
    let sandbox = Sandbox::new();
    let source = sandbox.path("echo.c");
    let code = "#include <rtrace.h>\n#include <stdio.h>\n\
        int main(int count, char **words) { RTRACE_REGION(\"main\"); return puts(words[count - 1]) < 0; }\n";
    fs::write(&source, code).unwrap();
    sandbox.compiler(&source, "echo").args(sandbox.flags()).succeeds();
    let arguments = [
        ("--max-tokens", "--max-tokens"),
        ("512", "512"),
        ("--api-key", "--api-key"),
        ("hunter2", "***"),
        ("postgres://me:hunter2@db/name", "postgres://***@db/name"),
        (r#"{"password": "hunter2"}"#, r#"{"password": "***"}"#),
        ("--token=hunter2", "--token=***"),
    ];
    let given = arguments.map(|(given, _)| given);

    let mut recorded = sandbox.record(sandbox.path("echo"));
    recorded.args(given).env("RTRACE", "both");
    // A file's name comes from the first word, and a run's id from the launcher's variables.
    let mut retitled = sandbox.command(sandbox.path("echo"));
    retitled.arg0("worker --password hunter2").args(given).env("RTRACE", "both");
    retitled.envs([("TORCHELASTIC_RUN_ID", "hunter2"), ("MASTER_ADDR", "hunter2"), ("RANK", "0")]);
    for mut command in [recorded, retitled] {
        sandbox.clear();
        assert_eq!(command.succeeds().stdout, "--token=hunter2\n");
        assert_eq!((sandbox.files("rtrace").len(), sandbox.files("txt").len()), (1, 1));
        for entry in fs::read_dir(sandbox.cwd()).unwrap() {
            let path = entry.unwrap().path();
            let bytes = [path.as_os_str().as_encoded_bytes(), &fs::read(&path).unwrap()].concat();
            let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
            assert!(holds("--max-tokens") && !holds("hunter2"), "{}", path.display());
        }
        assert_eq!(sandbox.open().processes()[0].meta.command[1..], arguments.map(|(_, shown)| shown));
    }
}
