//! Each row of the table of adapters reaches the options, `--help`, the program's environment and `rtrace doctor`.
//!
//! The tests that loop over the table cover a new row with no edit. The others spell out what released rows give.

use std::collections::BTreeMap;
use std::process::Command;

use trace_writer::adapter::options::{ADAPTERS, Adapter, Loading};

use crate::support::{Execute, Sandbox, assert_mentions};

/// `rtrace record FLAGS -- env`, which prints the environment that a program gets.
fn record_env(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.rtrace(&["record"]);
    command.args(flags).args(["--", "env"]);
    command
}

/// Runs a command of [`record_env`], and returns the variables that it printed.
fn variables(command: &mut Command) -> BTreeMap<String, String> {
    let printed = command.succeeds().stdout;
    let assignments = printed.lines().filter_map(|line| line.split_once('='));
    assignments.map(|(name, value)| (name.into(), value.into())).collect()
}

/// The variable through which the adapter is loaded, and the library that it must name for that.
fn variable_and_library(adapter: &Adapter) -> (&'static str, &'static str) {
    match adapter.loading {
        Loading::ToolVariable { variable, .. } | Loading::ToolList { variable, .. } => {
            (variable, "/librtrace.so")
        }
        Loading::Imports => ("LD_PRELOAD", "/librtrace-mpi.so"),
    }
}

fn is_injected(adapter: &Adapter, variables: &BTreeMap<String, String>) -> bool {
    let (variable, library) = variable_and_library(adapter);
    variables.get(variable).is_some_and(|value| value.contains(library))
}

#[test]
fn each_adapter_is_injected_unless_its_own_flag_or_option_is_off() {
    let sandbox = Sandbox::new();
    let by_default = variables(&mut record_env(&sandbox, &[]));
    let all_off = variables(&mut record_env(&sandbox, &["--off"]));
    let without_imports = variables(&mut record_env(
        &sandbox,
        &["--mpi=off", "--io=off", "--locks=off", "--openmp=off", "--cuda=off"],
    ));
    assert!(!is_injected(Adapter::by_key("mpi"), &without_imports));
    for adapter in ADAPTERS {
        assert!(is_injected(adapter, &by_default), "{}", adapter.key);
        assert!(!is_injected(adapter, &all_off), "{}", adapter.key);

        let option = format!("{}=off", adapter.key);
        let by_flag = variables(&mut record_env(&sandbox, &[&format!("--{option}")]));
        let by_option = variables(record_env(&sandbox, &[]).env("RTRACE", &option));
        assert_eq!(by_flag["RTRACE"], option);
        for other in ADAPTERS {
            // The library that wraps imports is preloaded for as long as any adapter needs it.
            let stays_on = other.key != adapter.key || matches!(other.loading, Loading::Imports);
            assert_eq!(is_injected(other, &by_flag), stays_on, "{} with --{option}", other.key);
            assert_eq!(is_injected(other, &by_option), stays_on, "{} with {option}", other.key);
        }
    }
}

#[test]
fn each_adapter_is_in_the_help_the_doctor_and_the_message_for_an_empty_run() {
    let sandbox = Sandbox::new();
    let help = sandbox.rtrace(&["record", "--help"]).succeeds().stdout;
    let doctor = sandbox.rtrace(&["doctor"]).succeeds().stdout;
    let empty_run = sandbox.rtrace(&["record", "--sample=off", "true"]).succeeds().stderr;
    for Adapter { key, name, .. } in ADAPTERS {
        assert_mentions(&help, &[&format!("--{key}"), &format!("off leaves {name} alone")]);
        assert!(doctor.to_lowercase().contains(&format!("\n{} ", name.to_lowercase())), "{name}: {doctor}");
        assert_mentions(&empty_run, &[name]);
        let refusal = record_env(&sandbox, &[&format!("--{key}=maybe")]).fails();
        assert_mentions(&refusal, &[&format!("--{key}: expected"), &format!("--{key}=auto or --{key}=off")]);
    }
}

#[test]
fn each_adapters_variable_is_passed_to_other_hosts() {
    let sandbox = Sandbox::new();
    let variables = variables(record_env(&sandbox, &[]).env("SLURM_EXPORT_ENV", "NONE"));
    for adapter in ADAPTERS {
        let (variable, _) = variable_and_library(adapter);
        for list in ["SLURM_EXPORT_ENV", "PMIX_MCA_pmdl_ompi_include_envars"] {
            assert!(variables[list].split(',').any(|name| name == variable), "{variable} is not in {list}");
        }
    }
}

#[test]
fn a_users_own_tool_stays_alone_or_ahead_in_a_list() {
    const TOOL: &str = "/opt/tool.so";
    let sandbox = Sandbox::new();
    for adapter in ADAPTERS {
        match adapter.loading {
            Loading::ToolVariable { variable, .. } => {
                let outcome = record_env(&sandbox, &[]).env(variable, TOOL).succeeds();
                assert_mentions(&outcome.stdout, &[&format!("{variable}={TOOL}\n")]);
                assert_mentions(&outcome.stderr, &[&format!("another tool is named in {variable},")]);
                let doctor = sandbox.rtrace(&["doctor"]).env(variable, TOOL).succeeds().stdout;
                assert_mentions(&doctor, &[&format!("{:<8} no: ", adapter.name)]);
            }
            Loading::ToolList { variable, separator } => {
                let list = &variables(record_env(&sandbox, &[]).env(variable, TOOL))[variable];
                let (first, rest) = list.split_once(char::from(separator)).unwrap();
                assert_eq!(first, TOOL);
                assert!(rest.ends_with("/librtrace.so"), "{list}");
            }
            Loading::Imports => {}
        }
    }
}

#[test]
fn the_released_adapters_keep_their_variables_and_their_words() {
    let sandbox = Sandbox::new();
    let by_default = variables(&mut record_env(&sandbox, &[]));
    let tool_variables =
        ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH", "OMP_TOOL_LIBRARIES", "KOKKOS_TOOLS_LIBS"];
    for variable in tool_variables.into_iter().chain(["OPENCL_LAYERS"]) {
        assert!(by_default[variable].ends_with("/lib/librtrace.so"), "{variable}");
    }
    assert!(!by_default.contains_key("KOKKOS_PROFILE_LIBRARY"));
    let for_old_kokkos = variables(&mut record_env(&sandbox, &["--kokkos"]));
    assert_eq!(for_old_kokkos["KOKKOS_PROFILE_LIBRARY"], by_default["KOKKOS_TOOLS_LIBS"]);

    let other_tools = tool_variables.map(|variable| (variable, "/opt/tool.so"));
    let warning = record_env(&sandbox, &[]).envs(other_tools).succeeds().stderr;
    let mut rest = warning.as_str();
    for variable in tool_variables {
        (_, rest) = rest.split_once(variable).unwrap_or_else(|| panic!("{variable} is misplaced: {warning}"));
    }

    let help = sandbox.rtrace(&["record", "--help"]).succeeds().stdout;
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(
        &help,
        &[
            "--mpi <auto|off> off leaves MPI alone --sync-clocks Have the ranks",
            "--openmp <auto|off> off leaves OpenMP alone --libomp[=<PATH>] Run a program",
            "--cuda[=<auto|off>] Say so if CUDA cannot be recorded; --cuda=off leaves CUDA alone",
        ],
    );
}
