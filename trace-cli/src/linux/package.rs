//! All that an installation holds beside the command. `packaging/build.py` asks for it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::library;
use crate::args::Command;

const DESKTOP: [(&str, &[u8]); 3] = [
    ("share/applications/rtrace.desktop", include_bytes!("../../../packaging/rtrace.desktop")),
    ("share/mime/packages/rtrace.xml", include_bytes!("../../../packaging/mime.xml")),
    ("share/icons/hicolor/scalable/apps/rtrace.svg", include_bytes!("../../../assets/icon.svg")),
];

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/rtrace"),
    (Shell::Zsh, "share/zsh/site-functions/_rtrace"),
    (Shell::Fish, "share/fish/vendor_completions.d/rtrace.fish"),
];

/// The command line without its hidden commands, which completions would offer.
fn shown() -> clap::Command {
    let all = Command::command();
    let shown = clap::Command::new("rtrace").version(env!("CARGO_PKG_VERSION"));
    let [about, examples] =
        [all.get_about(), all.get_before_help()].map(|text| text.cloned().unwrap_or_default());
    let shown = shown.about(about).before_help(examples);
    shown.subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

/// A manual page has its examples at the end, and each on a line of its own.
fn for_manual(command: clap::Command) -> clap::Command {
    let examples = command.get_before_help().map(ToString::to_string).unwrap_or_default();
    let command = command.before_help(None::<&str>).mut_subcommands(for_manual);
    if examples.is_empty() { command } else { command.after_help(examples) }
}

pub fn write(prefix: &Path) -> Result<()> {
    library::unpack(prefix.into(), &library::FILES)?;
    if cfg!(feature = "viewer") {
        library::unpack(prefix.into(), &DESKTOP)?;
    }
    for (shell, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut shown(), "rtrace", &mut script);
        library::unpack(prefix.into(), &[(name, &script)])?;
    }
    let manual = prefix.join("share/man/man1");
    fs::create_dir_all(&manual)?;
    Ok(clap_mangen::generate_to(for_manual(shown()), manual)?)
}
