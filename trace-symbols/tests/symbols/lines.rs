//! Inlined functions, files and lines, in each language.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use trace_symbols::{ElfFile, Options, Resolver};

use crate::support::{Workshop, names, planted_frames};

#[track_caller]
fn assert_planted_frames(compiler: &str) {
    let shop = Workshop::new();
    // The unit that is asked about is not the first.
    shop.run(&format!(
        "echo 'int first(void) {{ return 1; }}' > first.c; {compiler} first.c $SRC/layers.c -o app"
    ));
    let planted = shop.addresses_of("app", "planted").start;
    assert_eq!(shop.frames(&shop.binary("app"), &[planted]), Some(vec![planted_frames()]), "{compiler}");
}

#[test]
fn inlined_c_has_the_planted_lines() {
    for flags in
        ["-O0 -g", "-O2 -g", "-O2 -gdwarf-4", "-O2 -g -gdwarf64", "-O2 -g -flto -rdynamic -fno-inline"]
    {
        assert_planted_frames(&format!("cc {flags}"));
    }
}

#[test]
#[ignore = "needs clang"]
fn clangs_units_are_found_without_a_table_of_their_addresses() {
    assert_planted_frames("clang -O2 -g");
    assert_planted_frames("clang -O2 -gdwarf-4");
}

#[test]
fn a_functions_first_line_is_where_it_begins() {
    let shop = Workshop::new();
    shop.run(
        "cc -O2 -g -finstrument-functions-exclude-file-list=layers.h -finstrument-functions \
              -finstrument-functions-exclude-function-list=middle $SRC/layers.c -o app",
    );
    let resolver = Resolver::new(shop.open("app"), Options::thorough());
    let hidden = resolver.symbols().function_around(shop.addresses_of("app", "hidden").start).unwrap();
    assert!(!resolver.knows_first_line(&hidden));
    let line = resolver.first_line(&hidden).unwrap();
    let source = fs::read_to_string(&*line.file).unwrap();
    assert!(source.lines().nth(line.number as usize - 1).unwrap().ends_with("/* hidden begins */"));
    assert!(resolver.knows_first_line(&hidden));
}

#[test]
fn inlined_cpp_has_readable_names() {
    let shop = Workshop::new();
    shop.run("c++ -O2 -g $SRC/shapes.cpp -o app");
    let binary = shop.binary("app");
    let inlined_at = |label| {
        let frames = shop.frames(&binary, &[shop.addresses_of("app", label).start]).unwrap().remove(0);
        assert_eq!(frames.len(), 2, "{frames:?}");
        assert_eq!(&*frames[0].function, "grid::relax(int, double)");
        frames[1].function.to_string()
    };
    assert_eq!(inlined_at("in_template"), "grid::Box<int>::twice(int) const");
    assert!(inlined_at("in_anonymous").starts_with("grid::(anonymous namespace)::Local::step"));
    let lambda = inlined_at("in_lambda");
    assert!(
        lambda.starts_with("grid::relax(int, double)::{lambda") && lambda.contains("}::operator()"),
        "{lambda}"
    );

    // A static function has the name of its symbol where it is inlined too.
    let relax: Vec<u64> = shop.addresses_of("app", "_ZN4grid5relaxEid").collect();
    let frames = shop.frames(&binary, &relax).unwrap();
    let found: BTreeSet<&str> = frames.iter().flat_map(|frames| names(frames)).collect();
    assert!(found.contains("grid::both_ways(int)"), "{found:?}");
}

#[test]
fn a_cpp_programs_lines_agree_with_addr2line() {
    let shop = Workshop::new();
    // With DWARF 5, some versions of binutils take a header's lines for the main file's.
    shop.run("c++ -O2 -gdwarf-4 $SRC/shapes.cpp -o app");
    let file = shop.open("app");
    let mut symbols = shop.symbols("app");
    symbols.retain(|(symbol, _)| symbol.starts_with("_Z") || symbol.starts_with("main"));
    let addresses: Vec<u64> = symbols.into_iter().flat_map(|(_, addresses)| addresses).step_by(5).collect();
    assert!(addresses.len() > 200);
    let listed: String = addresses.iter().map(|address| format!("{address:x}\n")).collect();
    fs::write(shop.path("addresses"), listed).unwrap();
    let answers = shop.run("addr2line --addresses --inlines --basenames -e app < addresses");
    let answers: Vec<&str> = answers.split("0x").skip(1).collect();
    assert_eq!(answers.len(), addresses.len());

    let mut files_by_function = BTreeMap::<_, BTreeSet<_>>::new();
    let named = shop.frames(&file.binary(), &addresses).unwrap();
    for ((&address, frames), answer) in addresses.iter().zip(&named).zip(answers) {
        let expected: Vec<&str> =
            answer.lines().skip(1).map(|line| line.split(' ').next().unwrap()).collect();
        let mut places = Vec::new();
        for frame in frames.iter().rev() {
            places.push(format!("{}:{}", Path::new(&*frame.file).file_name().unwrap().display(), frame.line));
            files_by_function.entry(&frame.function).or_default().insert(&frame.function_file);
        }
        assert_eq!(places, expected, "{address:#x}");
        assert_eq!(*frames[0].function, file.function_name(address));
    }
    for (function, files) in files_by_function {
        assert!(files.len() == 1 && files.iter().all(|file| !file.is_empty()), "{function}: {files:?}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_has_the_names_of_its_source() {
    let shop = Workshop::new();
    shop.run("gfortran -O2 -g $SRC/tides.f90 -o app");
    let file = shop.open("app");
    let paths_in = |symbol| {
        let addresses: Vec<u64> = shop.addresses_of("app", symbol).collect();
        let frames = shop.frames(&file.binary(), &addresses).unwrap();
        frames.iter().map(|frames| names(frames).join(" > ")).collect::<BTreeSet<String>>()
    };
    assert_eq!(Vec::from_iter(paths_in("__ocean_MOD_tide")), ["ocean::tide", "ocean::tide > ocean::swell"]);
    assert_eq!(Vec::from_iter(paths_in("report_")), ["report"]);
    assert_eq!(file.function_name(shop.addresses_of("app", "report_").start), "report");
    assert!(paths_in("MAIN__").contains("MAIN"));

    // A main program that is inlined has the name that its symbol would give it.
    shop.run("printf 'program brief\\ncall flush()\\ncall flush()\\nend\\n' > brief.f90; gfortran -O2 -g brief.f90 -o brief");
    let addresses: Vec<u64> = shop.addresses_of("brief", "main").collect();
    let frames = shop.frames(&shop.binary("brief"), &addresses).unwrap();
    assert!(frames.iter().any(|frames| names(frames) == ["main", "MAIN"]), "{frames:?}");
}

#[test]
fn rust_has_its_paths_and_lines() {
    let marked_line = line!() + 2;
    #[inline(never)]
    fn marked() -> u32 {
        std::hint::black_box(7)
    }
    assert_eq!(marked(), 7);
    let file = ElfFile::open(&std::env::current_exe().unwrap()).unwrap();
    let is_marked = |symbol: &[u8]| symbol.windows(7).any(|part| part == b"6marked");
    let start = file.functions().find(|function| is_marked(function.symbol)).unwrap().addresses.start;
    let name = "symbols::lines::rust_has_its_paths_and_lines::marked";
    assert_eq!(file.function_name(start), name);
    // Only the profile that tests are usually built with has debugging information.
    if cfg!(debug_assertions) {
        let frame = Resolver::new(file, Options::thorough()).frames(start).remove(0);
        assert_eq!((&*frame.function, frame.line), (name, marked_line));
        assert!(frame.file.ends_with(file!()), "{frame:?}");
    }
}
