//! A program that records whatever its arguments say: see `programs/script.c`.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use super::{Execute, Outcome, Sandbox};

pub struct Script {
    sandbox: Sandbox,
    pub program: PathBuf,
}

impl Script {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        Self { program: sandbox.link("script.c"), sandbox }
    }

    /// The command that acts out `words`, in an emptied working directory.
    pub fn acting(&self, words: &str) -> Command {
        self.clear();
        let mut command = self.command(&self.program);
        command.args(words.split_whitespace()).env("RTRACE_QUIET", "1");
        command
    }

    #[track_caller]
    pub fn run(&self, options: &str, words: &str) -> Outcome {
        self.acting(words).env("RTRACE", options).succeeds()
    }

    /// `rtrace record` with these flags, in an emptied working directory.
    pub fn recording(&self, flags: &[&str], words: &str) -> Command {
        self.clear();
        let mut command = self.rtrace(&["record"]);
        command.args(flags).arg("--").arg(&self.program).args(words.split_whitespace());
        command
    }

    /// The names of the files in the working directory, without their tag, rank and pid.
    pub fn left(&self) -> Vec<String> {
        let names = std::fs::read_dir(self.cwd())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let plain = |name: String| match name.split_once(".r0.") {
            Some((start, end)) => format!("{}.{}", &start[..start.len() - 9], end.split_once('.').unwrap().1),
            None => name,
        };
        let mut names: Vec<String> = names.map(plain).collect();
        names.sort();
        names
    }
}

impl Deref for Script {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
