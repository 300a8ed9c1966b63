//! The public traces of other tools, which lie outside the repository in `../shared/traces`.
//!
//! No other test needs that folder. Without it, run the tests with `--skip public_traces`.

mod devices;

use std::path::Path;

use serde_json::{Map, Value};

use crate::support::{Execute, RTRACE, Sandbox};

#[test]
#[ignore = "needs Python, and the public traces in ../shared"]
fn the_public_traces_have_the_figures_of_independent_readers() {
    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/traces/check.py");
    assert!(
        check.is_file(),
        "there is no {}; leave this test out with --skip public_traces",
        check.display()
    );
    Sandbox::new().command("python3").arg(check).arg(RTRACE).succeeds();
}

#[test]
#[ignore = "needs the public traces in ../shared"]
fn the_accounting_of_each_public_trace_sums_exactly_and_the_stencil_has_its_late_rank() {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/traces");
    let sandbox = Sandbox::new();
    for folder in [traces.clone(), traces.join("cases")] {
        let listed: Map<String, Value> =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        assert!(!listed.is_empty());
        for name in listed.keys() {
            sandbox.analysis(folder.join(name).to_str().unwrap());
        }
    }
    let stencil = sandbox.analysis(traces.join("otf2/stencil4d-32").to_str().unwrap());
    assert!(
        stencil["findings"].as_array().unwrap().iter().any(|finding| finding["cause_rank"] == 26),
        "{stencil:#}"
    );
}
