//! `HOST:PATH`, through a real sshd on loopback and through shells that stand in for ssh.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Child;

use trace_query::{Place, Ssh};

use crate::panels::{follow, write_job};
use crate::support::headless::Window;
use crate::support::{Execute, Sandbox, assert_mentions, signal};

const RTRACE: &str = env!("CARGO_BIN_EXE_rtrace");

/// Like ssh, it gives its last argument to a shell.
const SHELL: [&str; 4] = ["sh", "-c", r#"for last; do :; done; exec sh -c "$last""#, "ssh"];

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        signal(self.0.id() as i32, libc::SIGTERM);
        let _ = self.0.wait();
    }
}

/// Starts an sshd that only a new key opens, and returns the ssh command for it.
fn sshd(sandbox: &Sandbox) -> (Server, Vec<String>) {
    let path = |name: &str| sandbox.path(name).to_str().unwrap().to_owned();
    for key in ["host", "user"] {
        sandbox.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &path(key)]).succeeds();
    }
    // As root it needs this, which only its service makes.
    let _ = fs::create_dir("/run/sshd");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let settings = [
        &format!("AuthorizedKeysFile={}", path("user.pub")),
        "ListenAddress=127.0.0.1",
        "StrictModes=no",
        "PidFile=none",
        "PasswordAuthentication=no",
        "UsePAM=no",
    ];
    let mut command = sandbox.command("/usr/sbin/sshd");
    command
        .args(["-D", "-e", "-f", "/dev/null", "-h", &path("host"), "-p", &port])
        .args(settings.map(|setting| format!("-o{setting}")));
    let mut server = Server(command.start());
    let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.contains("listening")), "sshd did not start");
    std::thread::spawn(move || lines.count());
    let known = format!("-oUserKnownHostsFile={}", path("known"));
    let ssh = [
        "ssh",
        "-F",
        "/dev/null",
        "-p",
        &port,
        "-i",
        &path("user"),
        &known,
        "-oStrictHostKeyChecking=accept-new",
        "-oBatchMode=yes",
    ];
    (server, ssh.map(String::from).into())
}

#[test]
#[ignore = "needs sshd and ssh"]
fn a_run_is_read_through_sshd_and_a_dropped_connection_can_be_taken_up_again() {
    let sandbox = Sandbox::new();
    let (name, (_server, command)) = ("a job; $(touch x)'", sshd(&sandbox));
    let mut wish = write_job(&sandbox, name, 4);
    let there = format!("127.0.0.1:{}", wish.place.paths[0].display());
    let pid_file = sandbox.path("session");
    // The login's own sshd is the shell's parent.
    let rtrace = format!(
        "echo Welcome; echo $PPID > {}; XDG_CACHE_HOME={} exec {RTRACE}",
        pid_file.display(),
        sandbox.path("cache").display()
    );

    for look in [
        &["--waits", "--critical-path", "--search=force"][..],
        &["--layout=stragglers", "--fold"],
        &["--collapse"],
    ] {
        sandbox.rtrace(&["render", name, "-o", "here.png"]).args(look).succeeds();
        sandbox
            .rtrace(&[
                "render",
                &there,
                "-o",
                "there.png",
                "--ssh",
                &command.join(" "),
                "--remote-rtrace",
                &rtrace,
            ])
            .args(look)
            .succeeds();
        assert!(
            fs::read(sandbox.cwd().join("here.png")).unwrap()
                == fs::read(sandbox.cwd().join("there.png")).unwrap(),
            "{look:?}"
        );
    }

    let mut here = Window::open(&sandbox, wish.clone());
    (wish.place.host, wish.place.ssh) = (Some("127.0.0.1".into()), Ssh { command, rtrace });
    let mut window = Window::open(&sandbox, wish);
    assert_eq!(window.row("force"), here.row("force"));

    signal(fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap(), libc::SIGKILL);
    window.wait_until(|window| window.text("the connection to 127.0.0.1 is lost").is_some());
    window.press("Rank 1");
    window.press("Findings");
    assert!(window.text("sends late").is_none());
    window.press("Reconnect");
    window.wait_until(|window| window.text("is lost").is_none() && window.text("Opening").is_none());
    here.press("Findings");
    window.press("Findings");
    assert_eq!(window.text("sends late").unwrap(), here.text("sends late").unwrap());
    // It has come back to the same view.
    assert!(window.text("Track 0:0").is_some() && window.text("Track 1:0").is_none());
}

#[test]
fn a_job_on_another_machine_is_followed() {
    let sandbox = Sandbox::new();
    let ssh = Ssh { command: SHELL.map(String::from).into(), rtrace: RTRACE.into() };
    follow(&sandbox, Place { host: Some("far".into()), paths: vec![sandbox.cwd()], ssh, ..Place::default() });
}

#[test]
fn what_goes_wrong_on_the_other_machine_is_explained() {
    let sandbox = Sandbox::new();
    let through = |rtrace: &str| {
        let ssh = Vec::from_iter(SHELL.map(trace_core::text::quoted)).join(" ");
        sandbox
            .rtrace(&["render", "far:missing", "-o", "a.png", "--ssh", &ssh, "--remote-rtrace", rtrace])
            .fails()
    };
    assert_mentions(&through(RTRACE), &["far: missing: No such file"]);
    assert_mentions(
        &through("no-rtrace"),
        &["cannot start rtrace on far", "no-rtrace", "not found", "--remote-rtrace"],
    );
    assert_mentions(
        &through("echo rtrace serves version 0.0.1; :"),
        &["far has rtrace 0.0.1", env!("CARGO_PKG_VERSION")],
    );
    let garbage =
        format!("printf 'rtrace serves version {}\\n\\5\\0\\0\\0hello'; :", env!("CARGO_PKG_VERSION"));
    assert_mentions(&through(&garbage), &["the connection to far is lost: a message is garbled"]);
    assert_mentions(
        &sandbox.rtrace(&["render", "far:run", "-o", "a.png", "--ssh", "./no-ssh"]).fails(),
        &["cannot run ./no-ssh"],
    );
}
