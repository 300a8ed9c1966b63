//! What programs link against stays, and touches no memory that it should not.

use std::collections::BTreeSet;
use std::fs;

use object::{Object, ObjectSymbol};
use trace_writer::adapter::options::ADAPTERS;

use crate::support::{Execute, Sandbox, count};

#[test]
fn the_library_exports_the_listed_symbols_and_the_header_needs_no_others() {
    let lines = include_str!("../../../trace-adapters/symbols.txt").lines();
    let mut listed = BTreeSet::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    for adapter in ADAPTERS {
        listed.extend(adapter.entry_symbols);
    }
    let prefix = Sandbox::new().flags_with(&["--prefix"], "").remove(0);
    let library = fs::read(format!("{prefix}/lib/librtrace.so")).unwrap();
    let library = object::File::parse(&*library).unwrap();
    let exported = library.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    assert_eq!(BTreeSet::from_iter(exported.map(|symbol| symbol.name().unwrap())), listed);

    // Registering a thread-local's destructor allocates, and aborts the program if it cannot.
    let is_imported = |name| library.dynamic_symbols().any(|symbol| symbol.name() == Ok(name));
    assert!(is_imported("pthread_key_create") && !is_imported("__cxa_thread_atexit_impl"));

    let header = include_str!("../../../trace-adapters/include/rtrace.h");
    let (_, declared) = header.split_once("visibility push").unwrap();
    let before_brackets = declared.split_once("visibility pop").unwrap().0.split('(');
    let names = before_brackets.filter_map(|text| text.rsplit([' ', '*']).next());
    let functions = BTreeSet::from_iter(names.filter(|name| name.starts_with("rtrace_")));
    assert!(functions.len() > 30 && functions.is_subset(&listed), "{:?}", functions.difference(&listed));
}

#[test]
#[ignore = "needs valgrind"]
fn memcheck_finds_no_fault_behind_the_c_interface() {
    let sandbox = Sandbox::new();
    for (source, arguments, options) in [
        ("api.c", &[][..], "both:buffer=4K"),
        ("annotated.c", &[], ""),
        ("annotated.c", &[], "write=plain:exclude=*e*:depth=2:throttle=2,1s"),
        ("timers.c", &[], ""),
        ("asynchronous.c", &[], ""),
        ("stray.c", &[], ""),
        ("forks.c", &["2"], ""),
        ("steps.c", &["100000"], ""),
    ] {
        let mut valgrind = sandbox.command("valgrind");
        valgrind.args(["--quiet", "--error-exitcode=77", "--fair-sched=yes"]).arg(sandbox.link(source));
        sandbox.clear();
        valgrind.args(arguments).env("RTRACE", options).succeeds();
        assert!(count(&sandbox.info(), "events") > 0, "{source}");
    }
}
