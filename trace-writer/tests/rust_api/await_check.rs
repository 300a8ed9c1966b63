//! What the compiler makes of regions in asynchronous code.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The first line of each program. Its `main` polls the future of `task`, which the second line defines.
const PRELUDE: &str = "use trace_writer::*; async fn wait() {} fn main() { \
    let _ = std::pin::pin!(task()).poll(&mut std::task::Context::from_waker(std::task::Waker::noop())); }";

/// The build of the crate that Cargo has made last in `folder`.
fn newest_library(folder: &Path) -> PathBuf {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libtrace_writer-") && name.ends_with(".rlib")
    };
    let libraries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(is_library);
    libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// The compiler's complaints about a program, with the flags of a debug build and of a release build.
fn complaints(task: &str) -> [String; 2] {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("main.rs"), format!("{PRELUDE}\n{task}")).unwrap();
    let test_program = env::current_exe().unwrap();
    let dependencies = test_program.parent().unwrap();
    ["-Cdebuginfo=2", "-Copt-level=3"].map(|flag| {
        let output = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
            .current_dir(dir.path())
            .args(["main.rs", "--edition=2024", "--emit=obj", "-Adead_code", flag])
            .arg(format!("-Ldependency={}", dependencies.display()))
            .arg(format!("--extern=trace_writer={}", newest_library(dependencies).display()))
            .output()
            .unwrap();
        let complaints = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), complaints.is_empty(), "{complaints}");
        complaints
    })
}

#[track_caller]
fn assert_refused(task: &str, wanted: &str) {
    for complaint in complaints(task) {
        assert!(complaint.contains(wanted), "{task}\n{complaint}");
    }
}

#[test]
fn a_thread_region_around_an_await_is_refused_with_its_remedy_and_line() {
    assert_refused("async fn task() { function!(); wait().await; }", "use_async_function_instead, 2>");
    for code in [r#"scope!("a");"#, r#"scope!("a", 1);"#] {
        let task = format!("async fn task() {{ {code} wait().await; }}");
        assert_refused(&task, "use_async_scope_or_section_instead, 2>");
    }
    for code in ["wait().await", "{ for _ in 0..2 { let _ = [(wait().await, 1)]; } }"] {
        assert_refused(
            &format!(r#"async fn task() {{ section!("a", {code}); }}"#),
            "use_async_scope_instead, 2>",
        );
    }
}

#[test]
fn a_section_is_refused_if_another_macro_hides_its_await() {
    let task =
        r#"macro_rules! hidden { () => { wait().await } } async fn task() { section!("a", hidden!()); }"#;
    assert_refused(task, "too big");
}

#[test]
fn thread_regions_that_cannot_await_compile() {
    let task = r#"
        fn called() { function!(); scope!("a"); section!("b", drop(async { wait().await })); }
        async fn task() -> Option<()> {
            for _ in 0..2 {
                section!("c", Some(called())?,);
                wait().await;
            }
            let _ = [1].map(|number| { scope!("d", number); });
            None
        }"#;
    assert_eq!(complaints(task), ["", ""]);
}
