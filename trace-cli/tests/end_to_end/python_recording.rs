//! `--python` and `import rtrace`, on the oldest, a middle and the newest CPython. The tests are in `python/tests`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::slurm::launcher_folder;
use crate::support::{Execute, RTRACE, Sandbox, files_in};

const PYTHON_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python");

/// The modules of tests that need only the standard library.
const STANDARD_TESTS: [&str; 3] = ["test_calls", "test_regions", "test_forks"];

/// Runs these modules of tests in a virtual environment of this Python, which has the files that the wheel would install.
fn run_tests_on(python: &str, modules: &[&str]) {
    let sandbox = Sandbox::new();
    let environment = sandbox.path("venv");
    let mut make_environment = sandbox.command(launcher_folder(python).join("bin/python"));
    make_environment
        .args(["-m", "venv", "--without-pip", "--system-site-packages"])
        .arg(&environment)
        .succeeds();
    let interpreter = environment.join("bin/python");
    symlink(RTRACE, environment.join("bin/rtrace")).unwrap();

    let print_packages = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let packages = sandbox.command(&interpreter).args(["-c", print_packages]).succeeds().stdout;
    let package = Path::new(packages.trim()).join("rtrace");
    fs::create_dir(&package).unwrap();
    for source in files_in(&Path::new(PYTHON_FOLDER).join("rtrace"), "py") {
        fs::copy(&source, package.join(source.file_name().unwrap())).unwrap();
    }
    let prefix = sandbox.flags_with(&["--prefix"], "").remove(0);
    symlink(format!("{prefix}/lib/librtrace.so"), package.join("librtrace.so")).unwrap();

    let mut tests = sandbox.command(&interpreter);
    tests.args(["-B", "-m", "unittest"]).args(modules);
    tests.current_dir(Path::new(PYTHON_FOLDER).join("tests")).succeeds();

    assert_functions_have_places(&sandbox, &interpreter);
}

/// No command prints a region's place, so this reads the trace itself.
fn assert_functions_have_places(sandbox: &Sandbox, interpreter: &Path) {
    let script = sandbox.path("places.py");
    fs::write(&script, "import rtrace\ndef step(): pass\nrtrace.region('decorated')(step)()\n").unwrap();
    sandbox.rtrace(&["record", "--python", "--"]).arg(interpreter).arg(&script).succeeds();
    let run = sandbox.open();
    for region in ["__main__.step", "decorated"] {
        let mut names = run.processes().iter().flat_map(|process| process.names().all());
        let name = names.find(|name| name.text == region).unwrap();
        assert_eq!((Path::new(&name.file), name.line), (script.as_path(), 2), "{region}");
    }
}

#[test]
#[ignore = "needs Python 3.9"]
fn calls_and_regions_on_python_3_9() {
    run_tests_on("python39", &STANDARD_TESTS);
}

#[test]
#[ignore = "needs Python 3.11"]
fn calls_and_regions_on_python_3_11() {
    run_tests_on("python311", &STANDARD_TESTS);
}

#[test]
#[ignore = "needs the newest Python"]
fn calls_and_regions_on_the_newest_python() {
    run_tests_on("python-newest", &STANDARD_TESTS);
}

#[test]
#[ignore = "needs the newest Python, with greenlet"]
fn greenlets_on_the_newest_python() {
    run_tests_on("python-newest", &["test_greenlets"]);
}
