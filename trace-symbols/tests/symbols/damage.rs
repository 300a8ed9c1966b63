//! Binaries that are gone, rebuilt, cut short or garbage.

use std::fs;

use trace_core::samples::Binary;
use trace_core::text::mix;
use trace_symbols::{ElfFile, Finding, Options, Resolver, Symbolizer};

use crate::support::Workshop;

#[test]
fn only_the_recorded_build_gives_names() {
    let shop = Workshop::new();
    shop.run("cc -O2 -g $SRC/layers.c -o app");
    let binary = shop.binary("app");
    let finding_after = |change: &str| {
        shop.run(change);
        assert_eq!(shop.frames(&binary, &[0x1100]), None, "{change}");
        Symbolizer::default().finding(&binary)
    };
    assert_eq!(finding_after("cc -O1 -g $SRC/layers.c -o app"), Finding::Changed);
    assert_eq!(finding_after("rm app"), Finding::Missing);
    for change in [": > app", "echo text > app", "rm app; mkfifo app", "rm app; mkdir app"] {
        assert!(matches!(finding_after(change), Finding::Unreadable(_)), "{change}");
    }
    for id in ["", "a", "../../etc", "é€€"] {
        assert_eq!(shop.frames(&Binary { path: "[nothing]".into(), id: id.into() }, &[1]), None);
    }
}

#[test]
fn a_file_that_changes_while_it_is_mapped_gives_no_signal_and_no_wrong_name() {
    for change in [": > app", "truncate -s 5000 app", "cat other > app"] {
        let shop = Workshop::new();
        shop.run("cc -O2 -g $SRC/layers.c -o app; cc -O0 -g3 $SRC/layers.c -o other");
        let main = shop.addresses_of("app", "main").start;
        let file = shop.open("app");
        let symbolizer = Symbolizer::default();
        assert!(file.is_intact() && symbolizer.name_addresses(&file.binary(), &[main]).is_some());
        shop.run(change);
        assert!(!file.is_intact(), "{change}");
        assert_eq!(file.function_name(main), format!("app+{main:#x}"));
        assert_eq!(symbolizer.name_addresses(&file.binary(), &[main + 1]), None);
    }
}

#[test]
fn random_damage_causes_no_panic() {
    let shop = Workshop::new();
    shop.run(
        "cc -O2 -g -Wl,-z,noseparate-code $SRC/layers.c -o app; objcopy --compress-debug-sections app packed",
    );
    let mut addresses: Vec<u64> = shop.symbols("app").into_iter().map(|(_, range)| range.start).collect();
    let first = *addresses.iter().min().unwrap();
    // The stubs follow the first function.
    addresses.extend((first..first + 128).step_by(16).chain([0, u64::MAX]));
    let mut counter = 0;
    let mut random_below = |limit: usize| {
        counter += 1;
        mix(counter) as usize % limit
    };
    let mut with_lines = 0;
    for name in ["app", "packed"] {
        let sound = fs::read(shop.path(name)).unwrap();
        for _ in 0..200 {
            let mut bytes = sound.clone();
            for _ in 0..=random_below(20) {
                bytes[random_below(sound.len())] = [0, 0xff, random_below(256) as u8][random_below(3)];
            }
            let Ok(file) = ElfFile::from_bytes(bytes, "damaged") else { continue };
            for &address in &addresses {
                assert!(!file.function_name(address).is_empty());
            }
            let resolver = Resolver::new(file, shop.isolated(Options::for_recording()));
            for &address in &addresses {
                with_lines += usize::from(resolver.frames(address)[0].line != 0);
                if let Some(function) = resolver.symbols().function_around(address) {
                    resolver.first_line(&function);
                }
            }
        }
    }
    assert!(with_lines > 100, "the damage should leave most lines readable");
}
