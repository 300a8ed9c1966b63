//! The cheap names, from a file's own tables.

use std::fs;

use trace_symbols::ElfFile;

use crate::support::Workshop;

#[test]
fn clones_and_aliases_have_the_public_name_of_their_function() {
    let shop = Workshop::new();
    shop.run("cc -O2 $SRC/layers.c -o app");
    let file = shop.open("app");
    for (symbol, name) in [
        ("main", "main"),
        ("hidden*", "hidden"),
        ("scaled.constprop*", "scaled"),
        ("__outer_internal", "outer"),
        ("__outer_internal.cold", "outer"),
    ] {
        let addresses = shop.addresses_of("app", symbol);
        assert_eq!(file.function_name(addresses.start), name);
        assert_eq!(file.function_name(addresses.end - 1), name);
    }
}

#[test]
fn stripped_code_is_grouped_by_its_unwind_entry() {
    // A static program has no index of its unwind entries.
    for flags in ["", "-Wl,--no-eh-frame-hdr"] {
        let shop = Workshop::new();
        shop.run(&format!("cc -O2 -shared -fPIC {flags} $SRC/layers.c -o full; strip full -o libapp.so"));
        let file = shop.open("libapp.so");
        for symbol in ["hidden*", "scaled*"] {
            let addresses = shop.addresses_of("full", symbol);
            for address in addresses.clone() {
                assert_eq!(
                    file.function_name(address),
                    format!("libapp.so+{:#x}", addresses.start),
                    "{flags}"
                );
            }
        }
        assert_eq!(file.function_name(shop.addresses_of("full", "outer").start + 1), "outer");
        assert_eq!(file.function_name(u64::MAX), "libapp.so+0xffffffffffffffff");
        assert_eq!(shop.frames(&file.binary(), &[0x1000]), None);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn stubs_have_the_names_that_objdump_gives_them() {
    for flags in ["", "-Wl,-z,now", "-fno-pie -no-pie", "-fcf-protection -Wl,-z,ibtplt"] {
        let shop = Workshop::new();
        shop.run(&format!("cc -O2 {flags} $SRC/layers.c -o app"));
        let file = shop.open("app");
        let listing = shop.run("objdump -d app | grep '@plt>:$'");
        assert!(listing.contains("<puts@plt>"), "{listing}");
        for line in listing.lines() {
            let (address, name) = line.trim_end_matches(">:").split_once(" <").unwrap();
            let address = u64::from_str_radix(address, 16).unwrap();
            assert_eq!(file.function_name(address), name, "{flags}");
            assert_eq!(file.function_name(address + 5), name, "{flags}");
        }
    }
}

#[test]
fn a_binary_is_known_by_its_build_id_or_else_by_its_size_and_date() {
    let shop = Workshop::new();
    shop.run(
        "cc $SRC/layers.c -Wl,--build-id=0x00c0ffee -o with; cc $SRC/layers.c -Wl,--build-id=none -o without",
    );
    assert_eq!(shop.binary("with").id, "00c0ffee");
    assert_eq!(shop.binary("without").id, shop.run("stat --printf %s-%Y without"));

    let image = ElfFile::from_bytes(fs::read(shop.path("with")).unwrap(), "[image]").unwrap();
    assert_eq!(image.binary().path, "[image]");
    assert_eq!(image.function_name(shop.addresses_of("with", "main").start), "main");
}
