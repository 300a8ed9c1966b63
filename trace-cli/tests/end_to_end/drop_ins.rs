//! The headers that stand in for LAMA's, Axom's and TAU's.

use crate::support::{Execute, Sandbox, calls, source};

fn check(compiler: &str) {
    let sandbox = Sandbox::new();
    let program = source("drop_ins.cpp");
    for flags in ["-std=c++11 -pedantic", "-O2 -DLAMA_TRACE_ON"] {
        let printed = sandbox.build_and_run(compiler, &program, &sandbox.flags_with(&[], flags)).stdout;
        assert_eq!(printed, "1 3\n6 0 1\n1 1\n1 1\n1 1\n");
        let wanted = calls([
            ("CG", 1),
            ("CG/CG.step", 1),
            ("CG/AMG.cycle_0", 1),
            ("CG/AMG.cycle_0/AMG.cycle_1", 1),
            ("kernel", 1),
            ("kernel/outer", 1),
            ("kernel/outer/inner", 1),
        ]);
        assert_eq!(sandbox.call_paths(), wanted);
        sandbox.assert_clean();
    }
    let printed = sandbox
        .build_and_run(compiler, &program, &sandbox.flags_with(&["--cflags"], "-DRTRACE_DISABLE"))
        .stdout;
    assert_eq!(printed, "0 3\n6 0 1\n0 1\n1 1\n0 1\n");
    let symbols = sandbox.command("nm").arg(sandbox.path("built")).succeeds().stdout;
    assert!(!symbols.contains("rtrace") && !symbols.contains("tulip"), "{symbols}");
}

#[test]
fn their_code_compiles_unchanged() {
    check("c++");
}

#[test]
#[ignore = "needs clang"]
fn their_code_compiles_unchanged_under_clang() {
    check("clang++");
}
