//! Each place where debugging information may be kept.

use std::fs;

use trace_core::samples::SourceFrame;
use trace_symbols::{Detail, Finding, Options, Symbolizer};

use crate::support::{Workshop, names, planted_frames};

const BY_BUILD_ID: &str = ".build-id/ab/cdef01.debug";

/// Builds `full`, and splits it into the stripped `app` and `app.debug`. Returns the planted address too.
fn split_program(flags: &str) -> (Workshop, u64) {
    let shop = Workshop::new();
    shop.run(&format!("cc -O2 -g -Wl,--build-id=0xabcdef01 {flags} $SRC/layers.c -o full"));
    shop.run("objcopy --only-keep-debug full app.debug; strip full -o app");
    let planted = shop.addresses_of("full", "planted").start;
    (shop, planted)
}

fn planted() -> Option<Vec<Vec<SourceFrame>>> {
    Some(vec![planted_frames()])
}

#[track_caller]
fn assert_inflates(format: &str) {
    let (shop, address) = split_program("");
    shop.run(&format!("objcopy --compress-debug-sections={format} full app"));
    let binary = shop.binary("app");
    assert_eq!(shop.frames(&binary, &[address]), planted());

    let frugal = Symbolizer::new(shop.isolated(Options { max_inflated: 100, ..Options::thorough() }));
    assert_eq!(frugal.name_addresses(&binary, &[address]), None);
    assert_eq!(frugal.finding(&binary), Finding::Found(Detail::TooLarge));
}

#[test]
fn sections_may_be_compressed_with_zlib() {
    assert_inflates("zlib");
    assert_inflates("zlib-gnu");
}

#[test]
#[ignore = "needs binutils 2.40"]
fn sections_may_be_compressed_with_zstd() {
    assert_inflates("zstd");
}

#[test]
fn a_debug_link_is_followed_to_a_file_with_its_checksum() {
    let (shop, address) = split_program("-Wl,--build-id=none");
    shop.run("objcopy --add-gnu-debuglink=app.debug app; mv app.debug kept");
    let binary = shop.binary("app");
    let under_system = format!("system{}", shop.path("").display());
    for folder in [".", ".debug", &under_system] {
        assert_eq!(shop.frames(&binary, &[address]), None);
        shop.run(&format!("mkdir -p {folder}; cp kept {folder}/app.debug"));
        assert_eq!(shop.frames(&binary, &[address]), planted(), "{folder}");
        // The file stays, with another checksum, and must not hide the next one.
        shop.run(&format!("echo >> {folder}/app.debug"));
    }
    shop.run("mkdir elsewhere; cp kept elsewhere/app.debug");
    let options = Options { folders: vec![shop.path("elsewhere")], ..Options::for_recording() };
    assert_eq!(Symbolizer::new(options).name_addresses(&binary, &[address]), planted());
}

#[test]
fn a_build_id_finds_the_debug_file_even_if_the_binary_is_gone_or_rebuilt() {
    let (shop, address) = split_program("");
    let binary = shop.binary("app");
    shop.run(&format!("install -D app.debug system/{BY_BUILD_ID}"));
    for change in ["true", "cc $SRC/layers.c -o app", "rm app"] {
        shop.run(change);
        assert_eq!(shop.frames(&binary, &[address]), planted(), "{change}");
    }
    // An address that the debug file knows nothing of keeps the name that the trace has.
    assert_eq!(shop.frames(&binary, &[1]), Some(vec![Vec::new()]));

    shop.run(&format!("cc -g $SRC/layers.c -o system/{BY_BUILD_ID}"));
    assert_eq!(shop.frames(&binary, &[address]), None);
}

#[test]
fn a_recording_takes_only_symbols_from_the_systems_compressed_files() {
    let (shop, address) = split_program("");
    shop.run(&format!(
        "objcopy --compress-debug-sections app.debug; install -D app.debug system/{BY_BUILD_ID}"
    ));
    let binary = shop.binary("app");
    let mut options = shop.isolated(Options::for_recording());
    let hidden = shop.addresses_of("full", "hidden*").start;
    let frames = Symbolizer::new(options.clone()).name_addresses(&binary, &[hidden]).unwrap();
    assert_eq!(frames, [[SourceFrame { function: "hidden".into(), ..SourceFrame::default() }]]);

    assert_eq!(shop.frames(&binary, &[address]), planted());
    options.folders.push(shop.path("system"));
    assert_eq!(Symbolizer::new(options).name_addresses(&binary, &[address]), planted());
}

#[test]
fn nothing_is_parsed_without_the_memory_for_it() {
    let (shop, address) = split_program("");
    let options = Options { may_allocate: |bytes| bytes == 0, ..Options::thorough() };
    let frames = Symbolizer::new(options).name_addresses(&shop.binary("full"), &[address]).unwrap();
    assert_eq!(names(&frames[0]), ["outer"]);
}

#[test]
#[ignore = "needs dwz"]
fn entries_that_dwz_has_moved_are_found_in_its_file() {
    let shop = Workshop::new();
    shop.run("c++ -O2 -g $SRC/shapes.cpp -o app; cp app twin");
    let binary = shop.binary("app");
    let addresses: Vec<u64> =
        shop.symbols("app").into_iter().flat_map(|(_, addresses)| addresses).step_by(3).collect();
    let before = shop.frames(&binary, &addresses).unwrap();

    // As in a Debian package that is unpacked elsewhere.
    shop.run("dwz -m shared.debug -M /usr/lib/debug/.dwz/rtrace-test.debug app twin");
    let missing = Detail::NoSupplement("/usr/lib/debug/.dwz/rtrace-test.debug".into());
    assert_eq!(Symbolizer::new(shop.isolated(Options::thorough())).finding(&binary), Finding::Found(missing));
    shop.run("objcopy --compress-debug-sections shared.debug; install -D shared.debug system/.dwz/rtrace-test.debug");
    assert!(fs::metadata(shop.path("shared.debug")).unwrap().len() > 10_000);
    for (after, before) in shop.frames(&binary, &addresses).unwrap().iter().zip(&before) {
        assert_eq!(after, before);
    }
}
