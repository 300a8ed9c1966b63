//! Caches and temporary folders from which no code may run.

use std::fs;
use std::process::Command;

use crate::support::{Execute, RTRACE, Sandbox, assert_mentions, source};

/// A script that runs with the cache and these other folders mounted noexec, in a mount namespace of its own.
///
/// `$TMPDIR` is the sandbox's `temp`, and `$RT` is the `rtrace` command.
fn with_noexec(sandbox: &Sandbox, folders: &str, script: &str) -> Command {
    for folder in ["cache", "temp"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    // The checkout may be in /tmp itself, so it gets a mount of its own first.
    let mounts = format!(
        r#"mount --rbind "$CHECKOUT" "$CHECKOUT"
        for folder in "$XDG_CACHE_HOME" {folders}; do
            mount --rbind "$folder" "$folder"
            mount -o remount,bind,noexec "$folder"
        done
        cd "$PWD"
        "#
    );
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", &(mounts + script)]);
    command.env("CHECKOUT", std::path::Path::new(RTRACE).ancestors().nth(2).unwrap()).env("RT", RTRACE);
    command.env("XDG_CACHE_HOME", sandbox.path("cache")).env("TMPDIR", sandbox.path("temp"));
    command
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_noexec_cache_is_passed_over() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("hooked.c"), "int main(void) { return 0; }\n").unwrap();
    sandbox.compiler(&sandbox.path("hooked.c"), "hooked").arg("-finstrument-functions").succeeds();
    with_noexec(&sandbox, "", "$RT record ../hooked").succeeds();
    assert_eq!(sandbox.calls()["main"], 1);

    sandbox.clear();
    let script = format!("cc {} $($RT flags) -o ../steps; ../steps 7", source("steps.c").display());
    with_noexec(&sandbox, "", &script).succeeds();
    assert_eq!(sandbox.calls()["step"], 7);

    // Other hosts see the output folder, and not this host's temporary one.
    sandbox.clear();
    std::os::unix::fs::symlink("/usr/bin/env", sandbox.path("srun")).unwrap();
    let preloaded =
        with_noexec(&sandbox, "", "$RT record ../srun sh -c '../hooked; echo $LD_PRELOAD'").succeeds();
    assert!(preloaded.stdout.starts_with(sandbox.cwd().to_str().unwrap()), "{preloaded:?}");
    assert_eq!(sandbox.calls()["main"], 1);
}

#[test]
#[ignore = "needs mount namespaces"]
fn with_no_place_to_load_from_the_program_is_not_started() {
    let sandbox = Sandbox::new();
    for script in ["$RT record touch started", "$RT flags"] {
        let message = with_noexec(&sandbox, "$TMPDIR /tmp /var/tmp", script).fails();
        assert_mentions(&message, &["cache/rtrace: it is mounted noexec", " /tmp: it is mounted noexec"]);
        assert_mentions(&message, &["XDG_CACHE_HOME"]);
        assert!(!sandbox.cwd().join("started").exists());
    }
}
