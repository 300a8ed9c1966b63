//! A program that records whatever its arguments say: see `programs/script.c`.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use super::{Execute, Outcome, Sandbox};

/// A [`Sandbox`] with that program built in it. Words such as `+solve -solve` enter and leave a region.
pub struct Script {
    sandbox: Sandbox,
    pub program: PathBuf,
}

impl Script {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let program = sandbox.link("script.c");
        Self { sandbox, program }
    }

    /// The command that acts out `words`, in an emptied working directory.
    pub fn command_for(&self, words: &str) -> Command {
        self.clear();
        let mut command = self.command(&self.program);
        command.args(words.split_whitespace()).env("RTRACE_QUIET", "1");
        command
    }

    /// Acts out `words` with `RTRACE` set to `options`, and panics unless the program succeeds.
    #[track_caller]
    pub fn run(&self, options: &str, words: &str) -> Outcome {
        self.command_for(words).env("RTRACE", options).succeeds()
    }

    /// The command that acts out `words` under `rtrace record FLAGS`, in an emptied working directory.
    pub fn record_with(&self, flags: &[&str], words: &str) -> Command {
        self.clear();
        let mut command = self.rtrace(&["record"]);
        command.args(flags).arg("--").arg(&self.program).args(words.split_whitespace());
        command
    }

    /// The names of the files in the working directory, without their tag, rank and pid.
    pub fn file_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(self.cwd()).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            names.push(without_tag_rank_and_pid(&name));
        }
        names.sort();
        names
    }
}

/// Turns `PREFIX.TAG.r0.PID.EXTENSION` into `PREFIX.EXTENSION`, and leaves any other name alone.
fn without_tag_rank_and_pid(name: &str) -> String {
    let Some((prefix_and_tag, pid_and_extension)) = name.split_once(".r0.") else { return name.into() };
    let prefix = &prefix_and_tag[..prefix_and_tag.len() - ".01234567".len()];
    let (_, extension) = pid_and_extension.split_once('.').unwrap();
    format!("{prefix}.{extension}")
}

impl Deref for Script {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
