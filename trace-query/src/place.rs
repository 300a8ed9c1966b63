//! Where a run is.

use std::path::{Path, PathBuf};

use trace_core::read::Pick;

/// How to reach `rtrace` on another machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ssh {
    /// The user's ssh, and its options.
    pub command: Vec<String>,
    /// The program there. Its shell reads this, so `~/bin/rtrace` works.
    pub rtrace: String,
}

impl Default for Ssh {
    fn default() -> Self {
        Self { command: vec!["ssh".into()], rtrace: "rtrace".into() }
    }
}

/// Files and directories that make one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The machine that they are on, as ssh takes it, unless it is this one.
    pub host: Option<String>,
    /// The paths there.
    pub paths: Vec<PathBuf>,
    /// Which run, where a directory holds several.
    pub pick: Pick,
    /// How to reach the host.
    pub ssh: Ssh,
}

/// As scp has it, a colon before any slash ends a host, and brackets hold an address. A file that exists wins.
fn split(path: &Path) -> Option<(String, PathBuf)> {
    let text = path.to_str().filter(|_| path.is_relative() && path.symlink_metadata().is_err())?;
    let (host, rest) = match text.split_once("]:") {
        Some((host, rest)) if host.contains('[') => (host.replacen('[', "", 1), rest),
        _ => text.split_once(':').map(|(host, rest)| (host.to_owned(), rest))?,
    };
    let rest = if rest.is_empty() { "." } else { rest };
    (!host.is_empty() && !host.contains('/')).then(|| (host, rest.into()))
}

impl Place {
    /// Paths as users type them: all on this machine, or all as `host:path` with one host.
    pub fn typed(paths: &[PathBuf], pick: Pick, ssh: Ssh) -> Result<Self, String> {
        let parts =
            |path: &PathBuf| split(path).map_or((None, path.clone()), |(host, path)| (Some(host), path));
        let (mut hosts, paths): (Vec<_>, _) = paths.iter().map(parts).unzip();
        hosts.dedup();
        if hosts.len() > 1 {
            return Err("the files of one run must all be on one machine".into());
        }
        Ok(Self { host: hosts.pop().flatten(), paths, pick, ssh })
    }

    /// The words of a command line that name it from here.
    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::from_iter(self.paths.iter().map(|path| match &self.host {
            Some(host) => {
                let (user, address) = host.split_at(host.rfind('@').map_or(0, |at| at + 1));
                let host = if address.contains(':') { format!("{user}[{address}]") } else { host.clone() };
                format!("{host}:{}", path.display())
            }
            None => std::path::absolute(path).unwrap_or(path.clone()).to_string_lossy().into(),
        }));
        match &self.pick {
            Pick::Newest => {}
            Pick::All => words.push("--run=all".into()),
            Pick::Run(tag) => words.push(format!("--run={tag}")),
        }
        let usual = Ssh::default();
        if self.host.is_some() {
            let command = Vec::from_iter(self.ssh.command.iter().map(|word| trace_core::text::quoted(word)));
            words.extend((self.ssh.command != usual.command).then(|| format!("--ssh={}", command.join(" "))));
            words.extend(
                (self.ssh.rtrace != usual.rtrace).then(|| format!("--remote-rtrace={}", self.ssh.rtrace)),
            );
        }
        words
    }

    /// What a window calls it.
    pub fn title(&self) -> String {
        let first = self.paths.first().cloned().unwrap_or_default();
        let first = if self.host.is_some() { first } else { std::path::absolute(first).unwrap_or_default() };
        let name = first.file_name().unwrap_or(first.as_os_str()).to_string_lossy();
        let host = self.host.as_ref().map(|host| format!("{host}:")).unwrap_or_default();
        match self.paths.len() {
            ..=1 => format!("{host}{name}"),
            paths => format!("{host}{name} and {} more", paths - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_before_any_slash_names_a_host() {
        let place = |text: &str| Place::typed(&[text.into()], Pick::Newest, Ssh::default()).unwrap();
        for (text, host, path) in [
            ("me@login:runs/a:b", Some("me@login"), "runs/a:b"),
            ("me@[::1]:/run", Some("me@::1"), "/run"),
            ("./12:30", None, "./12:30"),
            (":run", None, ":run"),
        ] {
            assert_eq!((place(text).host.as_deref(), &place(text).paths[0]), (host, &path.into()));
            assert!(host.is_none() || place(text).words() == [text]);
        }
        assert!(Place::typed(&["a:x".into(), "x".into()], Pick::Newest, Ssh::default()).is_err());
    }
}
