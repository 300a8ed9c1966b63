//! `HOST:PATH`, through a real sshd on loopback and through shells that stand in for ssh.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Child;

use trace_source::{RunLocation, Ssh};
use trace_viewer::OpenRequest;

use crate::panels::{follow, write_job};
use crate::support::headless::Window;
use crate::support::{Execute, RTRACE, Sandbox, assert_mentions, signal};

/// A stand-in for ssh, which gives its last argument to a shell on this host.
const SHELL: [&str; 4] = ["sh", "-c", r#"for last; do :; done; exec sh -c "$last""#, "ssh"];

/// An sshd, which ends when this is dropped.
struct Server {
    process: Child,
}

impl Drop for Server {
    fn drop(&mut self) {
        signal(self.process.id() as i32, libc::SIGTERM);
        let _ = self.process.wait();
    }
}

/// Starts an sshd that only a new key opens, and returns the ssh command for it.
fn sshd(sandbox: &Sandbox) -> (Server, Vec<String>) {
    let path = |name: &str| sandbox.path(name).to_str().unwrap().to_owned();
    for key in ["host", "user"] {
        sandbox.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &path(key)]).succeeds();
    }
    // As root, sshd needs this folder, which only its service makes.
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
    let mut server = Server { process: command.start() };
    let mut lines = BufReader::new(server.process.stderr.take().unwrap()).lines().map_while(Result::ok);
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
    let name = "a job; $(touch x)'";
    let (_server, command) = sshd(&sandbox);
    let mut request = write_job(&sandbox, name, 4);
    let there = format!("127.0.0.1:{}", request.place.paths[0].display());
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
        let mut render_there = sandbox.rtrace(&["render", &there, "-o", "there.png"]);
        render_there.args(["--ssh", &command.join(" "), "--remote-rtrace", &rtrace]).args(look).succeeds();
        let picture = |name: &str| fs::read(sandbox.cwd().join(name)).unwrap();
        assert!(picture("here.png") == picture("there.png"), "{look:?}");
    }

    let mut here = Window::open(&sandbox, request.clone());
    request.place.host = Some("127.0.0.1".into());
    request.place.ssh = Ssh { command, rtrace };
    let mut window = Window::open(&sandbox, request);
    assert_eq!(window.row("force"), here.row("force"));

    signal(fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap(), libc::SIGKILL);
    window.wait_until(|window| window.text("the connection to 127.0.0.1 is lost").is_some());
    window.press("Rank 1");
    window.press("Findings");
    assert!(window.text("Receivers lose").is_none());
    window.press("Reconnect");
    window.wait_until(|window| window.text("is lost").is_none() && window.text("Opening").is_none());
    here.press("Findings");
    window.press("Findings");
    assert_eq!(window.text("Receivers lose").unwrap(), here.text("Receivers lose").unwrap());
    // The window has come back to the same view.
    assert!(window.text("Track 0:0").is_some() && window.text("Track 1:0").is_none());
}

#[test]
fn a_job_on_another_machine_is_followed() {
    let sandbox = Sandbox::new();
    let ssh = Ssh { command: SHELL.map(String::from).into(), rtrace: RTRACE.into() };
    follow(
        &sandbox,
        RunLocation { host: Some("far".into()), paths: vec![sandbox.cwd()], ssh, ..RunLocation::default() },
    );
}

#[test]
fn the_overview_the_summaries_and_a_comparison_are_the_same_from_another_machine() {
    let sandbox = Sandbox::new();
    let before = write_job(&sandbox, "before", 1).place.paths.remove(0);
    let mut request = OpenRequest { compare: Some(before), ..write_job(&sandbox, "job", 4) };
    let mut here = Window::open(&sandbox, request.clone());
    request.place.host = Some("far".into());
    request.place.ssh = Ssh { command: SHELL.map(String::from).into(), rtrace: RTRACE.into() };
    let mut there = Window::open(&sandbox, request);
    for (label, expected) in [
        ("Differential flames", "Before: 40.0 ms"),
        ("Summary", "Own time of recorded calls, exact"),
        ("By rank", "rank 3"),
        ("Over time", "100%: 4 threads"),
        ("Message sizes", "2 KiB"),
        ("Messages", "160 kB"),
        ("By waiting time", "Waited for"),
        ("Evidence of Late sender", "Back to the first view"),
    ] {
        let [local, remote] = [&mut here, &mut there].map(|window| {
            window.press(label);
            Vec::from_iter(window.painted().into_iter().filter(|text| !text.ends_with("job")))
        });
        assert_eq!(local, remote, "{label}");
        assert!(remote.iter().any(|text| text == expected), "{expected} is not in {remote:?}");
    }
}

#[test]
fn samples_look_the_same_from_another_machine() {
    let sandbox = Sandbox::new();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../trace-core/tests/golden/v1-samples.rtrace");
    let ssh = Vec::from_iter(SHELL.map(trace_core::text::quoted)).join(" ");
    let picture = |name: &str| fs::read_to_string(sandbox.cwd().join(name)).unwrap();
    for look in
        [&["--layout=dense"][..], &["--collapse"], &["--whole-stacks", "--dormant", "--search=a"], &[]]
    {
        sandbox.rtrace(&["render", path, "-o", "here.svg"]).args(look).succeeds();
        let mut render_there = sandbox.rtrace(&["render", &format!("far:{path}"), "-o", "there.svg"]);
        render_there.args(["--ssh", &ssh, "--remote-rtrace", RTRACE]).args(look).succeeds();
        assert!(picture("here.svg") == picture("there.svg"), "{look:?}");
    }
    assert_mentions(&picture("there.svg"), &[">~main<"]);

    let place = RunLocation { paths: vec![path.into()], ..RunLocation::default() };
    let mut request = OpenRequest { place, ..Default::default() };
    let mut here = Window::open(&sandbox, request.clone());
    request.place.host = Some("far".into());
    request.place.ssh = Ssh { command: SHELL.map(String::from).into(), rtrace: RTRACE.into() };
    let mut there = Window::open(&sandbox, request);
    here.press("Source");
    there.press("Source");
    assert_eq!(there.text("hottest at").unwrap(), here.text("hottest at").unwrap());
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
    let garbage = format!(
        "printf 'rtrace serves version {}+protocol.5\\n\\5\\0\\0\\0hello'; :",
        env!("CARGO_PKG_VERSION")
    );
    assert_mentions(&through(&garbage), &["the connection to far is lost: a message is garbled"]);
    assert_mentions(
        &sandbox.rtrace(&["render", "far:run", "-o", "a.png", "--ssh", "./no-ssh"]).fails(),
        &["cannot run ./no-ssh"],
    );
}
