//! The programs that start a job, and are not its work.

/// The programs that only start or watch others.
const LAUNCHERS: [&str; 19] = [
    "flux",
    "hydra_bstrap_proxy",
    "hydra_pmi_proxy",
    "mpiexec",
    "mpirun",
    "orted",
    "orterun",
    "prte",
    "prted",
    "prterun",
    "pt_elastic",
    "rtrace",
    "signal-witness",
    "slurmstepd",
    "srun",
    "ssh",
    "time",
    "timeout",
    "torchrun",
];
/// The shells, which count as launchers. Their forks can take much of a short job's time.
const SHELLS: [&str; 8] = ["ash", "bash", "csh", "dash", "ksh", "sh", "tcsh", "zsh"];

/// Whether a command line is a launcher's, also with a suffix as in `mpirun.openmpi`, or as a Python script.
pub fn is_launcher(command: &[String]) -> bool {
    let file_name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
    let is_python = command.first().is_some_and(|program| file_name(program).starts_with("python"));
    command.iter().take(if is_python { 2 } else { 1 }).any(|word| {
        let name = file_name(word);
        let stem = if word.ends_with(".py") { &name } else { name.split('.').next().unwrap_or_default() };
        LAUNCHERS.contains(&stem) || SHELLS.contains(&stem)
    })
}
