//! Reading device tracks back, and finding NVIDIA's wheels.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Sandbox, count};

/// The folder into which `.ci/run` unpacks the wheels of one CUDA version.
pub fn wheels(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/nvidia").join(name);
    assert!(folder.is_dir(), "{} is missing; .ci/run installs it", folder.display());
    folder
}

/// One interval.
#[derive(Debug)]
pub struct Interval {
    pub name: String,
    pub track: String,
    pub lane: u64,
    pub start: u64,
    pub ns: u64,
    pub attributes: BTreeMap<String, Value>,
    /// The call that launched it, and its start.
    pub launch: Option<(String, u64)>,
}

impl Sandbox {
    /// Every interval of the one process in the working directory, by start.
    pub fn intervals(&self) -> Vec<Interval> {
        let run = self.open();
        let tracks: HashMap<u64, &str> = run.processes()[0]
            .tracks
            .iter()
            .map(|track| (track.meta.id.0.into(), track.meta.name.as_str()))
            .collect();
        let (mut intervals, mut calls, mut stack) = (Vec::<Interval>::new(), HashMap::new(), Vec::new());
        for line in self.dump() {
            let name = || line["name"].as_str().unwrap().to_owned();
            match line["event"].as_str().unwrap() {
                "enter" => stack.push((name(), count(&line, "time_ns"))),
                "leave" => drop(stack.pop()),
                "link_source" => drop(calls.insert(count(&line, "link"), stack.last().unwrap().clone())),
                "attribute" if !intervals.is_empty() => {
                    intervals
                        .last_mut()
                        .unwrap()
                        .attributes
                        .insert(line["key"].as_str().unwrap().into(), line["value"].clone());
                }
                "interval" => intervals.push(Interval {
                    name: name(),
                    track: tracks[&count(&line, "track")].into(),
                    lane: count(&line, "lane"),
                    start: count(&line, "time_ns"),
                    ns: count(&line, "duration_ns"),
                    attributes: BTreeMap::new(),
                    launch: calls.get(&count(&line, "link")).cloned(),
                }),
                _ => {}
            }
        }
        intervals.sort_by_key(|interval| interval.start);
        intervals
    }

    /// The names of the tracks, in order.
    pub fn track_names(&self) -> Vec<String> {
        self.info()["tracks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|track| track["name"].as_str().unwrap().into())
            .collect()
    }
}
