//! Where a run is: on which machine, and at which paths.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trace_core::read::Pick;
use trace_core::text::quoted;

/// How to reach `rtrace` on another machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ssh {
    /// The user's ssh, and its options.
    pub command: Vec<String>,
    /// The program on the other machine. The shell there reads this, so `~/bin/rtrace` works.
    pub rtrace: String,
}

impl Default for Ssh {
    fn default() -> Self {
        Self { command: vec!["ssh".into()], rtrace: "rtrace".into() }
    }
}

impl Ssh {
    /// The flags that give these settings. Defaults need none.
    fn flags(&self) -> Vec<String> {
        let default = Self::default();
        let mut flags = Vec::new();
        if self.command != default.command {
            let command: Vec<_> = self.command.iter().map(|word| quoted(word)).collect();
            flags.push(format!("--ssh={}", command.join(" ")));
        }
        if self.rtrace != default.rtrace {
            flags.push(format!("--remote-rtrace={}", self.rtrace));
        }
        flags
    }
}

/// The files and directories that make one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunLocation {
    /// The machine that holds the files, as ssh takes it. `None` is this machine.
    pub host: Option<String>,
    /// The paths on that machine.
    pub paths: Vec<PathBuf>,
    /// Which run, where a directory holds several.
    pub pick: Pick,
    /// How to reach the host.
    pub ssh: Ssh,
}

/// The paths of one run name more than one machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the files of one run must all be on one machine")]
pub struct SeveralHosts;

impl RunLocation {
    /// Reads paths as users type them: all on this machine, or all as `host:path` with one host.
    pub fn typed(typed_paths: &[PathBuf], pick: Pick, ssh: Ssh) -> Result<Self, SeveralHosts> {
        let mut hosts = Vec::new();
        let mut paths = Vec::new();
        for typed_path in typed_paths {
            let (host, path) = match split_host(typed_path) {
                Some((host, path)) => (Some(host), path),
                None => (None, typed_path.clone()),
            };
            hosts.push(host);
            paths.push(path);
        }
        hosts.dedup();
        if hosts.len() > 1 {
            return Err(SeveralHosts);
        }
        Ok(Self { host: hosts.pop().flatten(), paths, pick, ssh })
    }

    /// The words of a command line that name this run from this machine.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = self.paths.iter().map(|path| self.word_for(path)).collect();
        match &self.pick {
            Pick::Newest => {}
            Pick::All => words.push("--run=all".into()),
            Pick::Run(tag) => words.push(format!("--run={tag}")),
        }
        if self.host.is_some() {
            words.extend(self.ssh.flags());
        }
        words
    }

    fn word_for(&self, path: &Path) -> String {
        let Some(host) = &self.host else {
            let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
            return absolute.to_string_lossy().into();
        };
        let address_start = host.rfind('@').map_or(0, |at| at + 1);
        let (user, address) = host.split_at(address_start);
        if address.contains(':') {
            format!("{user}[{address}]:{}", path.display())
        } else {
            format!("{host}:{}", path.display())
        }
    }

    /// What a window calls this run.
    pub fn title(&self) -> String {
        let mut first = self.paths.first().cloned().unwrap_or_default();
        let mut title = String::new();
        match &self.host {
            Some(host) => title += &format!("{host}:"),
            None => first = std::path::absolute(first).unwrap_or_default(),
        }
        title += &first.file_name().unwrap_or(first.as_os_str()).to_string_lossy();
        if self.paths.len() > 1 {
            title += &format!(" and {} more", self.paths.len() - 1);
        }
        title
    }
}

/// Splits `host:path` as scp does: a colon before any slash ends the host, and brackets hold an IPv6 address. A
/// local file of that name wins.
fn split_host(path: &Path) -> Option<(String, PathBuf)> {
    if !path.is_relative() || path.symlink_metadata().is_ok() {
        return None;
    }
    let text = path.to_str()?;
    let (host, rest) = match text.split_once("]:") {
        Some((host, rest)) if host.contains('[') => (host.replacen('[', "", 1), rest),
        _ => {
            let (host, rest) = text.split_once(':')?;
            (host.to_owned(), rest)
        }
    };
    if host.is_empty() || host.contains('/') {
        return None;
    }
    let remote_path = if rest.is_empty() { "." } else { rest };
    Some((host, remote_path.into()))
}

/// Replaces a leading `~`. No shell has read a path that is typed in the window, or sent to another machine.
pub fn expand_home(path: &Path) -> PathBuf {
    if let Ok(below_home) = path.strip_prefix("~")
        && !Path::new("~").exists()
        && let Some(home) = std::env::home_dir()
    {
        return home.join(below_home);
    }
    path.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(paths: &[&str]) -> Result<RunLocation, SeveralHosts> {
        let paths: Vec<PathBuf> = paths.iter().map(PathBuf::from).collect();
        RunLocation::typed(&paths, Pick::Newest, Ssh::default())
    }

    #[test]
    fn a_colon_before_any_slash_names_a_host() {
        for (text, host, path) in [
            ("me@login:runs/a:b", Some("me@login"), "runs/a:b"),
            ("me@[::1]:/run", Some("me@::1"), "/run"),
            ("./12:30", None, "./12:30"),
            (":run", None, ":run"),
        ] {
            let location = typed(&[text]).unwrap();
            assert_eq!(location.host.as_deref(), host);
            assert_eq!(location.paths, [PathBuf::from(path)]);
            if host.is_some() {
                assert_eq!(location.words(), [text]);
            }
        }
        assert_eq!(typed(&["a:x", "x"]), Err(SeveralHosts));
    }
}
