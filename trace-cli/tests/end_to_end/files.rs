//! Calls on files: their counts against arithmetic, strace and fio, and programs that must not notice.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::mpi::Family;
use crate::support::{Execute, Sandbox, assert_mentions, count, source};

const FORTIFIED: [&str; 3] = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"];
const COUNTS: [&str; 4] = ["reads", "read_bytes", "writes", "written_bytes"];

/// [`COUNTS`] for each file in the working directory that has any.
fn counts_by_file(sandbox: &Sandbox) -> BTreeMap<String, [u64; 4]> {
    let files = sandbox.file_profile(".").into_iter();
    let counts = files.map(|(name, file)| (name, COUNTS.map(|key| count(&file, key))));
    counts.filter(|(name, counts)| !name.starts_with('/') && *counts != [0; 4]).collect()
}

#[test]
fn each_form_of_call_counts_for_its_own_file() {
    let sandbox = Sandbox::new();
    for flags in [&["-O0"][..], &FORTIFIED, &["-fno-plt", "-Wl,-z,now"]] {
        sandbox.clear();
        sandbox.record(sandbox.compile("files/forms.c", flags)).succeeds();
        sandbox.assert_clean();
        let mut counts = counts_by_file(&sandbox);
        // How stdio cuts its calls is its own affair.
        let [_, read_bytes, _, written_bytes] = counts.remove("stdio").unwrap();
        assert_eq!((read_bytes, written_bytes), (100_000, 100_000), "{flags:?}");
        let wanted = [
            ("plain", [4 + 1, 10_000 + 1234, 10, 10_000]),
            ("backwards", [1, 4000, 8, 8 * 4096]),
            ("vectored", [2, 200, 3, 300]),
            ("unclosed", [0, 0, 1, 12]),
            ("duplicated", [0, 0, 2, 21]),
            ("reused", [0, 0, 2, 4300]),
            ("inherited", [0, 0, 3, 765]),
            ("copy", [0, 0, 1, 1234]),
            ("flood", [0, 0, 50_000, 400_000]),
            ("flood of a thread", [0, 0, 50_000, 400_000]),
        ];
        assert_eq!(counts, wanted.map(|(name, counts)| (name.into(), counts)).into(), "{flags:?}");
    }
}

#[test]
fn the_summary_has_sizes_and_order_and_the_trace_stays_small_and_free_of_contents() {
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.compile("files/forms.c", &[])).succeeds();
    let files = sandbox.file_profile(".");
    assert_eq!(files["flood"]["writes_by_size"], json!([50_000, 0, 0, 0, 0, 0, 0, 0, 0, 0]));
    assert_eq!(files["backwards"]["writes_by_size"], json!([0, 0, 8, 0, 0, 0, 0, 0, 0, 0]));
    assert_eq!(
        (&files["flood"]["sequential_share"], &files["backwards"]["sequential_share"]),
        (&json!(1.0), &json!(0.0))
    );
    // Opening twice, seeking, syncing and closing.
    assert_eq!(count(&files["plain"], "metadata_calls"), 5);
    for file in files.values() {
        assert_eq!(
            count(file, "time_ns"),
            ["read_ns", "write_ns", "metadata_ns"].map(|key| count(file, key)).iter().sum::<u64>()
        );
    }
    assert!(files.keys().all(|path| !path.starts_with('/')), "{files:?}");
    assert_mentions(
        &sandbox.rtrace(&["profile", ".", "--io"]).succeeds().stdout,
        &["400,000", "0-100 B", "/flood of a thread"],
    );

    let profile = sandbox.json(&["profile", "."]);
    let writes =
        profile["regions"].as_array().unwrap().iter().find(|region| region["name"] == "write").unwrap();
    assert!(count(writes, "calls") > 100_000 && count(writes, "bytes") > 800_000, "{writes}");
    let io_ns =
        count(profile["time"].as_array().unwrap().iter().find(|row| row["kind"] == "io").unwrap(), "ns");
    assert!(io_ns > count(&files["flood"], "time_ns") / 2, "{profile} {files:?}");

    let offsets: Vec<String> =
        sandbox.details("attribute").into_iter().filter(|detail| detail.starts_with("offset=")).collect();
    assert_eq!(offsets[..3], ["offset=0", "offset=1000", "offset=2000"]);
    assert!(count(&sandbox.info(), "spans") < 5000);
    let dump = sandbox.rtrace(&["dump", "."]).succeeds().stdout;
    assert!(!dump.contains("QQQQ") && !dump.contains("twelve bytes"));
}

#[test]
fn files_can_be_left_out_and_a_scripts_tools_count_without_becoming_processes() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("files/forms.c", &[]);
    sandbox.rtrace(&["record", "--io=off"]).arg(&program).succeeds();
    assert_eq!(sandbox.file_profile("."), BTreeMap::new());
    assert_mentions(&sandbox.rtrace(&["profile", ".", "--io"]).succeeds().stdout, &["No call on a file"]);

    sandbox.clear();
    let script =
        "echo 12345 >log; for turn in 1 2 3 4 5 6 7 8; do head -c 1000 /dev/zero >>log; done; wc -l <log";
    sandbox.record("sh").args(["-c", script]).succeeds();
    let [_, read_bytes, writes, written_bytes] = counts_by_file(&sandbox)["log"];
    assert_eq!((read_bytes, writes, written_bytes), (8006, 9, 8006));
    assert_eq!(count(&sandbox.info(), "processes"), 1);
}

#[test]
fn a_region_of_the_programs_own_is_not_the_call_of_the_same_name() {
    let sandbox = Sandbox::new();
    let text = r#"#include <fcntl.h>
        #include <rtrace.h>
        #include <unistd.h>
        int main(void) {
            RTRACE_REGION("write");
            int file = creat("out", 0600);
            return write(file, "a", 1) + write(file, "b", 1) != 2;
        }"#;
    fs::write(sandbox.path("own.c"), text).unwrap();
    sandbox.compiler(&sandbox.path("own.c"), "own").args(sandbox.flags()).succeeds();
    sandbox.record("../own").succeeds();
    let writes = sandbox.regions().into_iter().filter(|region| region["name"] == "write");
    let calls = BTreeMap::from_iter(
        writes.map(|region| (region["category"].as_str().unwrap().to_owned(), count(&region, "calls"))),
    );
    assert_eq!(json!(calls), json!({"io": 2, "user": 1}));
}

#[test]
fn a_process_that_is_killed_as_it_waits_or_that_aborts_keeps_its_counts() {
    let sandbox = Sandbox::new();
    sandbox.record(sandbox.compile("files/killed.c", &[])).succeeds();
    let wanted = ["aborting", "reading", "sleeping"].map(|name| (name.into(), [0, 0, 1000, 10_000]));
    assert_eq!(counts_by_file(&sandbox), wanted.into());
}

#[test]
fn errors_cancellation_vfork_and_handlers_are_as_they_are_untraced() {
    let sandbox = Sandbox::new();
    for flags in [&[][..], &["-O2", "-fexceptions", "-D_FORTIFY_SOURCE=2"]] {
        let program = sandbox.compile("files/guest.c", flags);
        sandbox.clear();
        let plain = sandbox.command(&program).succeeds().stdout;
        assert_mentions(&plain, &["cleaned up write", "mode: 500", "not early: 1"]);
        sandbox.clear();
        assert_eq!(sandbox.record(&program).succeeds().stdout, plain);
        sandbox.assert_clean();
        let counts = counts_by_file(&sandbox);
        for (name, bytes) in
            [("constructor", 11), ("parent", 21), ("child", 300), ("handler", 1500), ("after the jump", 7)]
        {
            assert_eq!(counts[name][3], bytes, "{name}");
        }
    }
}

/// [`COUNTS`] for each file in the working directory, by strace.
fn counts_by_strace(sandbox: &Sandbox, program: &Path) -> BTreeMap<String, [u64; 4]> {
    let logs = sandbox.path("logs");
    fs::create_dir(&logs).unwrap();
    let calls = "trace=read,readv,pread64,preadv,preadv2,write,writev,pwrite64,pwritev,pwritev2,sendfile";
    sandbox
        .command("strace")
        .args(["-ff", "-y", "-s0", "-e", calls, "-o"])
        .arg(logs.join("log"))
        .arg(program)
        .succeeds();
    let start_of_name = format!("<{}/", sandbox.cwd().display());
    let mut counts = BTreeMap::<String, [u64; 4]>::new();
    for log in fs::read_dir(&logs).unwrap() {
        for line in fs::read_to_string(log.unwrap().path()).unwrap().lines() {
            // `sendfile` names its target, and then its source.
            for (position, rest) in line.split(&start_of_name).skip(1).enumerate() {
                let is_read = position == 1 || line.split('(').next().unwrap().contains("read");
                let own = &mut counts.entry(rest.split('>').next().unwrap().into()).or_default()
                    [if is_read { 0..2 } else { 2..4 }];
                own[0] += 1;
                own[1] += line.rsplit("= ").next().unwrap().parse::<u64>().unwrap();
            }
        }
    }
    fs::remove_dir_all(logs).unwrap();
    counts
}

#[test]
#[ignore = "needs strace and gfortran"]
fn calls_and_bytes_equal_straces_in_c_cpp_and_fortran() {
    let sandbox = Sandbox::new();
    sandbox
        .command("gfortran")
        .args(["-Wall", "-Werror", "-o", "../units"])
        .arg(source("files/units.f90"))
        .succeeds();
    for program in [
        sandbox.compile("files/forms.c", &FORTIFIED),
        sandbox.compile("files/streams.cpp", &[]),
        sandbox.path("units"),
    ] {
        sandbox.clear();
        let wanted = counts_by_strace(&sandbox, &program);
        assert!(wanted.len() >= 2, "{wanted:?}");
        sandbox.clear();
        sandbox.record(&program).succeeds();
        assert_eq!(counts_by_file(&sandbox), wanted, "{program:?}");
    }
}

#[test]
#[ignore = "needs fio"]
fn calls_and_bytes_equal_fios_own() {
    let sandbox = Sandbox::new();
    for engine in ["sync", "psync", "pvsync", "pvsync2", "posixaio", "psync --thread"] {
        sandbox.clear();
        fs::write(sandbox.cwd().join("data"), vec![0; 8 << 20]).unwrap();
        let flags = format!(
            "--name=job --filename=data --rw=randrw --bsrange=1k-64k --numjobs=2 --group_reporting --output-format=json --ioengine={engine}"
        );
        let report: Value =
            serde_json::from_str(&sandbox.record("fio").args(flags.split(' ')).succeeds().stdout).unwrap();
        let figure = |direction: &str, key| count(&report["jobs"][0][direction], key);
        let wanted = [
            figure("read", "total_ios"),
            figure("read", "io_bytes"),
            figure("write", "total_ios"),
            figure("write", "io_bytes"),
        ];
        assert_eq!(counts_by_file(&sandbox)["data"], wanted, "{engine}");
        // The time of asynchronous calls is not known.
        assert_eq!(sandbox.file_profile(".")["data"]["bytes_per_second"].is_null(), engine == "posixaio");
    }
}

#[test]
#[ignore = "needs Open MPI and Python's h5py for MPI"]
fn hdf5s_independent_writes_are_many_and_small_and_its_collective_ones_are_few() {
    let sandbox = Sandbox::new();
    let record = |mode: &str| {
        sandbox.clear();
        sandbox
            .record_ranks(Family::OpenMpi, 4, &[], "/usr/bin/python3")
            .arg(source("files/slabs.py"))
            .arg(mode)
            .succeeds();
        let file = sandbox.file_profile(".").remove("matrix.h5").unwrap();
        assert!(count(&file, "written_bytes").abs_diff(32 << 20) < 10_000, "{file}");
        file
    };
    let independent = record("independent");
    assert!(independent["writes_by_size"][2].as_u64().unwrap() >= 4096, "{independent}");
    assert_eq!(independent["ranks"], json!([0, 1, 2, 3]));
    let collective = record("collective");
    assert!(count(&collective, "writes") < 30, "{collective}");
}

#[test]
#[ignore = "needs git, make, Python and jemalloc"]
fn everyday_tools_give_the_same_output_and_status() {
    const SCRIPT: &str = r#"
        mkdir work; cd work
        printf 'all: a b\n\t@cat a b; exit 3\na b:\n\t@echo $@ >$@\n' >Makefile
        make -j2 2>&1; echo "make: $?"
        export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'
        git init -q -b main; git add .; git -c user.name=n -c user.email=e commit -qm m; git gc -q; git log --stat; git fsck
        tar --sort=name --mtime=@0 -czf ../all.tgz a b; tar -tzf ../all.tgz; tar -xf absent 2>&1; echo "tar: $?"
        exec 3>three 255>last; echo 3 >&3; echo 255 >&255; cat three last <(echo substituted); ls /proc/self/fd
        /usr/bin/python3 -c '
import concurrent.futures as futures, os, subprocess
with futures.ProcessPoolExecutor(2) as processes, futures.ThreadPoolExecutor(2) as threads:
    print(list(processes.map(abs, [-1, -2])), list(threads.map(os.path.getsize, "ab")))
print(subprocess.run(["cat", "a"], capture_output=True), open("b").read(), os.open("a", 0))'
        exit 7"#;
    let sandbox = Sandbox::new();
    for allocator in ["", "libjemalloc.so.2"] {
        let outcomes = [sandbox.command("bash"), sandbox.record("bash")].map(|mut command| {
            sandbox.clear();
            let outcome = command
                .args(["-c", SCRIPT])
                .env("LD_PRELOAD", allocator)
                .env("HOME", sandbox.path(""))
                .outcome();
            let complaints = Vec::from_iter(
                outcome.stderr.lines().filter(|line| !line.starts_with("rtrace: recorded")).map(String::from),
            );
            (outcome.status.code(), outcome.stdout, complaints)
        });
        assert_eq!((outcomes[0].0, outcomes[0].2.len()), (Some(7), 0), "{:?}", outcomes[0]);
        assert_eq!(outcomes[1], outcomes[0]);
        assert_eq!(counts_by_file(&sandbox)["work/three"], [2, 2, 1, 2]);
    }
}
