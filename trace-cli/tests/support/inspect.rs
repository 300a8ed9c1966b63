//! Reading back the run in a sandbox's working directory, mostly through the `rtrace` command.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use trace_core::read::{Options, Run};

use super::process::Execute;
use super::sandbox::Sandbox;

/// Numbers of finished calls, by region or by call path.
pub type Calls = BTreeMap<String, u64>;

/// The [`Calls`] that a test expects.
pub fn calls<const N: usize>(counts: [(&str, u64); N]) -> Calls {
    counts.into_iter().map(|(name, count)| (name.into(), count)).collect()
}

impl Sandbox {
    /// Runs `rtrace ARGUMENTS --json`, and parses its output.
    pub fn json(&self, arguments: &[&str]) -> Value {
        let printed = self.rtrace(arguments).arg("--json").succeeds().stdout;
        serde_json::from_str(&printed).unwrap()
    }

    /// The JSON of `rtrace info`.
    pub fn info(&self) -> Value {
        self.json(&["info", "."])
    }

    /// The JSON of `rtrace analyze`, whose accounting must sum exactly.
    pub fn analysis(&self, run: &str) -> Value {
        let analysis = self.json(&["analyze", run]);
        let sum_ns: u64 = analysis["accounting"].as_array().unwrap().iter().map(|row| count(row, "ns")).sum();
        assert_eq!(sum_ns, count(&analysis, "workers") * count(&analysis, "elapsed_ns"), "{run}");
        analysis
    }

    /// The regions in the JSON of `rtrace profile`.
    pub fn regions(&self) -> Vec<Value> {
        self.json(&["profile", "."])["regions"].as_array().unwrap().clone()
    }

    /// The files in the JSON of `rtrace profile --io`, by their paths from the working directory.
    pub fn file_profile(&self, run: &str) -> BTreeMap<String, Value> {
        let folder = format!("{}/", self.cwd().display());
        let files = self.json(&["profile", run, "--io"])["files"].as_array().unwrap().clone();
        let name_of = |file: &Value| file["path"].as_str().unwrap().trim_start_matches(&folder).to_owned();
        files.into_iter().map(|file| (name_of(&file), file)).collect()
    }

    /// The finished calls of each of the program's own regions, and of its runtimes' calls.
    pub fn calls(&self) -> Calls {
        let mut calls = Calls::new();
        for region in self.regions() {
            let name = region["name"].as_str().unwrap();
            if region["category"] != "tracer" && !is_system_call(&region) {
                *calls.entry(name.into()).or_default() += count(&region, "calls");
            }
        }
        calls
    }

    /// The lines of `rtrace dump`: one for each event.
    pub fn dump(&self) -> Vec<Value> {
        let printed = self.rtrace(&["dump", "."]).succeeds().stdout;
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// How often each call path, such as `main/solve`, was left. The tracer's own spans and system calls are no part of any.
    pub fn call_paths(&self) -> Calls {
        let regions = self.regions();
        self.call_paths_without(&Vec::from_iter(
            regions.iter().filter(|region| is_system_call(region)).map(|region| &region["name"]),
        ))
    }

    /// Like [`Sandbox::call_paths`], with these names left out in place of the system calls.
    pub fn call_paths_without(&self, names: &[&Value]) -> Calls {
        let mut paths = Calls::new();
        let mut stacks = BTreeMap::<_, Vec<String>>::new();
        for line in self.dump() {
            let thread = (count(&line, "pid"), count(&line, "track"));
            let stack = stacks.entry(thread).or_default();
            let name = line["name"].as_str().unwrap_or_default();
            match line["event"].as_str().unwrap() {
                _ if name.starts_with("rtrace: ") || names.contains(&&line["name"]) => {}
                "enter" => stack.push(name.into()),
                "leave" => {
                    *paths.entry(stack.join("/")).or_default() += 1;
                    stack.pop();
                }
                _ => {}
            }
        }
        paths
    }

    /// The events of one kind, such as `mark`, each as its name or key and any value, such as `residual=0.5`.
    pub fn details(&self, kind: &str) -> Vec<String> {
        let mut details = Vec::new();
        for line in self.dump() {
            if line["event"] != kind {
                continue;
            }
            let name = line["name"].as_str().or(line["key"].as_str()).unwrap();
            match line.get("value") {
                Some(value) => details.push(format!("{name}={value}")),
                None => details.push(name.into()),
            }
        }
        details
    }

    /// Opens the run with the reader itself, whose clocks are not fitted.
    pub fn open(&self) -> Run {
        Run::read_native(&[self.cwd()], &Options::default()).unwrap()
    }

    /// Panics unless the run is whole, has no warning, and left no ring file.
    #[track_caller]
    pub fn assert_clean(&self) {
        let info = self.info();
        assert!(info["complete"] == true && warnings(&info).is_empty(), "{info}");
        assert_eq!(count(&info, "unfinished"), 0, "{info}");
        assert_eq!(count(&info, "dropped"), 0, "{info}");
        assert_eq!(self.files("rings"), Vec::<PathBuf>::new());
    }
}

/// Whether a region is one of the C library's calls on files, or one of its waits. Every recorded program has those.
pub fn is_system_call(region: &Value) -> bool {
    let is_of_mpi = region["name"].as_str().unwrap().starts_with("MPI_");
    !is_of_mpi && ["io", "lock", "idle"].iter().any(|category| region["category"] == *category)
}

/// The integer under `key` in a JSON object.
#[track_caller]
pub fn count(object: &Value, key: &str) -> u64 {
    object[key].as_u64().unwrap_or_else(|| panic!("no count called {key} in {object}"))
}

/// The warnings in the JSON of `rtrace info`, one to a line.
pub fn warnings(info: &Value) -> String {
    let warnings = info["warnings"].as_array().unwrap();
    let lines: Vec<&str> = warnings.iter().map(|warning| warning.as_str().unwrap()).collect();
    lines.join("\n")
}

/// Panics unless `text` holds every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
